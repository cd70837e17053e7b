"""Splits that the user gives, as the numbers of their rows."""

import re
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, StrictInt, model_validator

from ratebench.errors import InputError, under_key
from ratebench.spec import Spec


def _as_python(raw: Any) -> Any:
    return raw.tolist() if hasattr(raw, "tolist") else raw


RowNumbers = Annotated[
    Path | Annotated[tuple[StrictInt, ...], Field(min_length=1)], BeforeValidator(_as_python)
]


class GivenSplit(Spec):
    """Rows by their position among the table's rows of data: a list, or a file that holds one."""

    test: RowNumbers
    train: RowNumbers | None = None
    """The training rows; by default all other rows."""
    count_from: Annotated[StrictInt, Field(ge=0, le=1)] = 0
    """The number of the first row: 1 for numbers from R or MATLAB."""

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, raw: Any) -> Any:
        """Accept the test rows alone, or scikit-learn's pair of training and test rows."""
        if isinstance(raw, int):
            raise InputError("each split is a list of test rows or a file, as in [[0, 5], [2, 7]]")
        if isinstance(raw, list | tuple) and len(raw) == 2 and not any(map(np.isscalar, raw)):
            return {"train": raw[0], "test": raw[1]}
        return raw if isinstance(raw, dict | GivenSplit) else {"test": raw}

    def masks(self, usable: np.ndarray, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The masks of training and of test rows, over the `usable` of a table's `rows`."""
        with under_key("test"):
            test = self._positions(self.test, rows)
        with under_key("train"):
            others = np.setdiff1d(np.arange(rows), test)
            train = others if self.train is None else self._positions(self.train, rows)
            if len(both := np.intersect1d(train, test)):
                raise InputError(f"row {both[0] + self.count_from} is a test row too; remove it")
        kept, held_out = np.isin(usable, train), np.isin(usable, test)
        if kept.sum() < 2 or not held_out.any():
            raise InputError("it must leave two usable rows to train on, and one to test on")
        return kept, held_out

    def _positions(self, given: Path | tuple[int, ...], rows: int) -> np.ndarray:
        numbers = _read(given) if isinstance(given, Path) else given
        where, first = f"{given}: " if isinstance(given, Path) else "", self.count_from
        if outside := [number for number in numbers if not first <= number < first + rows]:
            hint = f"; set count_from: {1 - first} if they start there"
            raise InputError(
                f"{where}there is no row {outside[0]}, as rows run from {first} to "
                f"{first + rows - 1}{hint * (set(outside) == {0 if first else rows})}"
            )
        distinct, counts = np.unique(numbers, return_counts=True)
        if (counts > 1).any():
            problem = f"row {distinct[counts > 1][0]} is listed more than once"
            raise InputError(f"{where}{problem}; give each row's number once, and no mask")
        return distinct - first


def _read(path: Path) -> list[int]:
    """The row numbers in a file: one column or one row, with or without a name above them."""
    from ratebench.data.files import MAX_NETWORK_BYTES, naming, read_bytes
    from ratebench.data.numbers import to_number
    from ratebench.data.rows import split_file
    from ratebench.data.spec import Layout

    try:
        with naming(path):
            rows = split_file(read_bytes(path, MAX_NETWORK_BYTES), Layout()).rows
            cells = [[cell.strip("[]") for cell in row.cells if cell.strip("[]")] for row in rows]
            is_name = len(cells) > 1 and len(cells[0]) == 1 and cells[0][0][0].isalpha()
            cells = cells[is_name:]
            if len(cells) > 1 and max(map(len, cells)) > 1:
                raise InputError("it has several rows and columns; keep one list of row numbers")
            numbers = [(cell, to_number(cell, ".")) for row in cells for cell in row]
            if wrong := [cell for cell, number in numbers if not float(number).is_integer()]:
                raise InputError(f"{wrong[0]!r:.40} is not a row's number; correct it")
    except InputError as error:
        # A split has no options for its file.
        remedy = re.sub(r"(, or|;) set \w+.*", "; save one number on each line", error.problem)
        raise InputError(remedy) from None
    return [int(number) for _, number in numbers]
