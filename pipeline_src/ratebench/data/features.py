"""Read new rows for an estimator that was fitted on numbers, and so has no encoding of a table."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ratebench.data.columns import typed_columns
from ratebench.data.every_row import read_every_row, skipped_lines
from ratebench.data.files import naming
from ratebench.data.libsvm import Libsvm
from ratebench.data.new_rows import NewRows, as_raw_table, matching
from ratebench.data.raw import RawTable, unique_names
from ratebench.data.spec import Layout, TableOptions
from ratebench.errors import InputError
from ratebench.spec import parse


def read_features(rows: NewRows, estimator: Any, layout: dict[str, Any]) -> tuple[Any, list[str]]:
    """The rows as the estimator takes them, and sentences on what had to be assumed."""
    if estimator.kernel == "precomputed":
        problem = "a model with a precomputed kernel takes a kernel matrix, and no rows"
        raise InputError(f"{problem}; open it with ratebench.load_estimator")
    options = parse(TableOptions, parse(Layout, layout).model_dump())
    if not isinstance(rows, str | os.PathLike):
        return _features(as_raw_table(rows), estimator, options)
    with naming(file := Path(rows).expanduser()):
        if isinstance(found := read_every_row(file, options), Libsvm):
            raise InputError(
                "a saved estimator does not say whether its LIBSVM features count from 0 or 1; "
                "save the rows as CSV, or fit the model in an rls study"
            )
        return _features(found, estimator, options)


def _features(raw: RawTable, estimator: Any, options: TableOptions) -> tuple[Any, list[str]]:
    names, notes = getattr(estimator, "feature_names_in_", None), skipped_lines(raw)
    columns = list(raw.frame.columns)
    if raw.named and names is not None:
        columns = matching(columns, needed := unique_names(list(names)), needed)
    else:
        columns = _by_position(raw, estimator.n_features_in_)
        if raw.named:
            notes.append("The estimator has no names for its features, so columns go by position.")
    numbers = typed_columns(raw, columns, options, (), columns).to_numpy(float)
    if len(gaps := np.argwhere(np.isnan(numbers))):
        raise InputError(
            f"{raw.place(gaps[0, 0], columns[gaps[0, 1]])}: the value is missing, and a saved "
            "estimator has none to put there; fill it in"
        )
    return numbers if names is None else pd.DataFrame(numbers, columns=names), notes


def _by_position(raw: RawTable, count: int) -> list[str]:
    labels = len(raw.no_features) or int(raw.has_row_labels)
    if len(columns := list(raw.frame.columns[labels:])) != count:
        raise InputError(
            f"the rows have {len(columns)} columns, and the estimator has {count} features that "
            "cannot be matched to them by name; give just those, in the order of the fit"
        )
    return columns
