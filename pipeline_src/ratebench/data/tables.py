"""`read_table`: features and a target from a file, with every row kept."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ratebench.data.columns import find_column, typed_columns
from ratebench.data.files import naming
from ratebench.data.formats import read_raw
from ratebench.data.header import RawTable
from ratebench.data.spec import Column, TableOptions
from ratebench.errors import InputError
from ratebench.spec import parse


@dataclass(frozen=True)
class Table:
    """A table's rows. Numbers are float64, text is `str`, and a missing value is NaN."""

    features: pd.DataFrame
    y: np.ndarray
    """(rows,)"""
    target_name: str
    columns: list[str]
    """The names of all the file's columns, in order."""
    notes: list[str]
    """How the file was read."""

    @cached_property
    def X(self) -> np.ndarray:
        """(rows, features): float64 if every feature is numeric, else objects."""
        return self.features.to_numpy(copy=True)

    @property
    def feature_names(self) -> list[str]:
        return list(self.features.columns)


def read_table(path: str | os.PathLike[str], target: Column | None = None, **options: Any) -> Table:
    """Read a CSV, TSV, whitespace-separated, Parquet, Excel or LIBSVM file.

    `target` is a column's name or its position from 0: by default the last column, or a LIBSVM
    file's label. The options are the keys of a config's `data` section: `ignore`, `categorical`,
    `missing`, `encoding`, `separator`, `decimal`, `header`, `skip_rows` and `sheet`.
    """
    target = int(target) if isinstance(target, np.integer) else target
    settings = parse(TableOptions, {"target": target, **options})
    file = Path(path).expanduser()
    with naming(file):
        return select(read_raw(file, settings), settings)


def select(raw: RawTable, options: TableOptions) -> Table:
    """Choose the target and the features among a raw table's columns, and type them."""
    names = list(raw.frame.columns)
    ignored = {find_column(names, column, "ignore") for column in options.ignore}
    categorical = {find_column(names, column, "categorical") for column in options.categorical}
    used = [name for name in names if name not in ignored]
    if len(used) < 2:
        remedy = "ignore fewer" if ignored else "set separator if its rows hold several cells"
        raise InputError(f"a table needs a feature and a target, so two columns or more; {remedy}")
    if options.target is None:
        target = used[0 if raw.sparse else -1]
    elif (target := find_column(names, options.target, "target")) in ignored:
        raise InputError(f"the target '{target}' is also listed under ignore", ("target",))
    notes = list(raw.notes)
    if _has_row_labels(raw) and len(used) > 2 and names[0] not in {target, *ignored, *categorical}:
        notes.append("The unnamed first column labels the rows and was left out.")
        used.remove(names[0])
    frame = typed_columns(raw, used, options, categorical)
    return Table(
        frame.drop(columns=target), frame[target].to_numpy(copy=True), target, names, notes
    )


def _has_row_labels(raw: RawTable) -> bool:
    """pandas and R save row labels in a first column without a name."""
    first = raw.frame.iloc[:, 0]
    return raw.named and first.name in ("column 0", "Unnamed: 0") and first.is_unique
