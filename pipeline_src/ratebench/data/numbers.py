"""Which cells are numbers, and what numbers they are."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratebench.errors import InputError

MISSING_MARKS = frozenset(
    {"", "?", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "<NA>"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
)
MISSING_NUMBER = MISSING_MARKS | {"None", "none", "na", "-", "--", "–", "—", "."}
"""The markers of a missing number, with those that a text column could hold in earnest."""


def _pattern(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{grouping} '’][0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    return re.compile(rf"[-+]?(?:{digits}|[iI]nf(?:inity)?)")


NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
"""The spelling of a number, for each decimal mark."""

_DECORATED = re.compile(
    r"[-+]?[$€£¥] ?-?[0-9][0-9.,]*|[-+]?[0-9][0-9.,]* ?[$€£¥%]|\([0-9][0-9.,]*\)|[0-9][0-9.,]*-"
    r"|[-+]?[0-9][0-9.,]* +[-+]?[0-9][0-9.,]*|[-+]?[0-9]+[.,][0-9]+ ?[^\W\d]{1,5}"
    r"|[-+]?[0-9]*\.[0-9]+[dD][-+][0-9]+"
)


def in_ascii(cell: str) -> str:
    """A cell with full-width digits, no-break spaces and the typographic minus in ASCII."""
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    return any(pattern.fullmatch(in_ascii(cell)) for pattern in NUMBER.values())


def is_fraction(cell: str) -> bool:
    """Whether the cell is a number, or one number over another."""
    return all(map(is_number, cell.split("/", 1)))


def is_meant_as_number(cell: str) -> bool:
    """Whether the cell is a number or like one: `$5`, `12%` or `1.5 kg` must not be categories."""
    return is_number(cell) or bool(_DECORATED.fullmatch(in_ascii(cell)))


def decimal_mark(cells: Iterable[str], separator: str | None) -> str:
    """The mark that most cells allow. `1,234` allows both, and alone it settles nothing."""
    votes = {".": 0, ",": 0}
    doubtful = None
    for cell in cells:
        if "," not in cell and "." not in cell:
            continue
        marks = [mark for mark, pattern in NUMBER.items() if pattern.fullmatch(in_ascii(cell))]
        if len(marks) == 1:
            votes[marks[0]] += 1
            if votes[marks[0]] == 1000:
                break
        # Points group thousands only where commas are decimal, as in files with semicolons.
        elif marks and ("," in cell or separator == ";"):
            doubtful = doubtful or cell
    if doubtful and votes["."] == votes[","]:
        raise InputError(
            f"'{doubtful}' could have a decimal mark or a thousands mark; "
            'set decimal to "." or ","',
            ("decimal",),
        )
    return "," if votes[","] > votes["."] else "."


def to_number(cell: str, mark: str) -> float:
    """The cell's value, or NaN if it is no number."""
    cell = in_ascii(cell)
    if not NUMBER[mark].fullmatch(cell):
        return np.nan
    return float(cell.translate(_TO_PYTHON[mark]))


_TO_PYTHON = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}


def to_numbers(cells: pd.Series, mark: str) -> np.ndarray:
    """`to_number` of each cell. A column of plainly written numbers is converted in one call."""
    text = pa.array(cells, pa.string())
    if mark == "." or not cells.str.contains(".", regex=False).any():
        try:
            pointed = pc.replace_substring(text, mark, ".")
            return pointed.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            pass
    codes, distinct = pd.factorize(cells)
    return np.array([to_number(cell, mark) for cell in distinct.tolist()], float)[codes]


def spell(value: object) -> str:
    """The text of a typed cell, such that it reads back as the same number or category."""
    if not isinstance(value, float | np.floating):
        return "" if value is None else str(value).strip()
    return repr(float(value)).removesuffix(".0")
