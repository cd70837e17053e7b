"""Encode rows that arrive after training exactly as the training rows were."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ratebench.data.columns import find_column, loose, typed_columns
from ratebench.data.encoder import Encoder, TextColumn, describe_gaps, listing
from ratebench.data.files import naming
from ratebench.data.formats import from_frame, read_raw
from ratebench.data.header import RawTable
from ratebench.data.spec import Layout, TableOptions
from ratebench.errors import InputError
from ratebench.spec import parse

NewRows: TypeAlias = (
    str | os.PathLike[str] | pd.DataFrame | pd.Series | Mapping[str, Any] | np.ndarray
)


@dataclass(frozen=True)
class Schema:
    """What must be remembered of a training table."""

    encoder: Encoder
    columns: list[str]
    """The names of all its columns, in order."""
    target: str
    missing: list[str]
    """The user's own markers of a missing value."""


def encode_new_rows(
    rows: NewRows, schema: Schema, layout: dict[str, Any]
) -> tuple[np.ndarray, list[str]]:
    """(rows, encoded features), and sentences on any values that had to be made up for."""
    options = parse(TableOptions, parse(Layout, layout).model_dump() | {"missing": schema.missing})
    if isinstance(rows, str | os.PathLike):
        with naming(file := Path(rows).expanduser()):
            return _encode(read_raw(file, options), schema, options)
    frame = pd.DataFrame([rows] if _is_one_row(rows) else rows).infer_objects()
    if frame.empty:
        raise InputError("there are no rows to predict")
    named = not isinstance(frame.columns, pd.RangeIndex)
    return _encode(replace(from_frame(frame), named=named), schema, options)


def _is_one_row(rows: Any) -> bool:
    if isinstance(rows, Mapping):
        return all(map(pd.api.types.is_scalar, rows.values()))
    return isinstance(rows, pd.Series)


def _encode(raw: RawTable, schema: Schema, options: TableOptions) -> tuple[np.ndarray, list[str]]:
    needed = [column.name for column in schema.encoder.columns]
    if raw.sparse:
        frame = raw.frame.reindex(columns=needed, fill_value=0.0)
    elif raw.named:
        found = _matching(list(raw.frame.columns), needed, schema)
        frame = raw.frame[found].set_axis(needed, axis=1)
    else:
        frame = raw.frame.set_axis(_names_by_position(raw.frame.shape[1], schema), axis=1)
    text = {column.name for column in schema.encoder.columns if isinstance(column, TextColumn)}
    features = typed_columns(replace(raw, frame=frame), needed, options, text, numeric=needed)
    return schema.encoder.transform(features), describe_gaps(schema.encoder, features)


def _matching(names: list[str], needed: list[str], schema: Schema) -> list[str]:
    """The new rows' own name for each column that the model needs."""
    present, known = set(map(loose, names)), set(map(loose, schema.columns))
    if absent := [repr(name) for name in needed if loose(name) not in present]:
        spare = [repr(name) for name in names if loose(name) not in known]
        remedy = f". These have names that it does not know: {listing(spare)}" if spare else ""
        raise InputError(
            f"there is no column {listing(absent)}; give all that the model was trained on{remedy}"
        )
    return [find_column(names, name, "rows") for name in needed]


def _names_by_position(width: int, schema: Schema) -> list[str]:
    if width == len(schema.columns):
        return schema.columns
    if width == len(schema.columns) - 1:
        return [name for name in schema.columns if name != schema.target]
    raise InputError(
        f"the rows have {width} unnamed columns, but the training table had "
        f"{len(schema.columns)} with its target; give the same columns, or name them"
    )
