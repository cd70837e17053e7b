"""Find columns by name or position, and give each its type: numbers or categories."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from ratebench.data import numbers
from ratebench.data.header import loose
from ratebench.data.raw import RawTable
from ratebench.data.spec import Column, TableOptions
from ratebench.errors import InputError, suggest

_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?[^\W\d]{1,5}")
_FEW_CATEGORIES = 20


def find_column(names: Sequence[str], column: Column, key: str) -> str:
    if isinstance(column, int) and -len(names) <= column < len(names):
        return names[column]
    if str(column) in names:
        return str(column)
    alike = [name for name in names if loose(name) == loose(str(column))]
    if len(alike) == 1:
        return alike[0]
    if isinstance(column, int):
        remedy = f"positions run from 0 to {len(names) - 1}"
    else:
        remedy = f"{suggest(column, names):.300}"
    raise InputError(f"there is no column {column!r}; {remedy}", (key,))


def typed_columns(
    raw: RawTable,
    names: Sequence[str],
    options: TableOptions,
    categorical: Collection[str],
    numeric: Collection[str] = (),
    known: Mapping[str, Collection[str]] | None = None,
) -> pd.DataFrame:
    """The named columns as float64 or as `str` objects, with NaN wherever a value is missing.

    A column that is in neither `categorical` nor `numeric` has its declared type, or else is judged
    by its cells. `known` lists a column's categories, which are then never taken as missing.
    """
    declared_text = {name for name in names if raw.numeric.get(name) is False}
    categorical = {*categorical, *(declared_text - set(numeric))}
    candidates = [name for name in names if name not in categorical]
    mark = options.decimal or _decimal_mark(raw, candidates)
    typed = {}
    for name in names:
        column = raw.frame[name]
        if name in categorical:
            usual = {""} if name in declared_text else numbers.MISSING_MARKS
            absent = {*usual, *options.missing} - {*(known or {}).get(name, ())}
            typed[name] = _categories(column, absent)
        elif name in numeric or name in raw.numeric or _is_numeric(column, options.missing):
            typed[name] = _numbers(raw, name, mark, options.missing, name in numeric)
        else:
            typed[name] = _categories(column, {*numbers.MISSING_MARKS, *options.missing})
            _refuse_two_spellings(raw, name, typed[name])
    return pd.DataFrame(typed, index=range(len(raw.frame)))


def _is_text(column: pd.Series) -> bool:
    return column.dtype.kind not in "iuf"


def _decimal_mark(raw: RawTable, names: Sequence[str]) -> str:
    columns = [raw.frame[name] for name in names if _is_text(raw.frame[name])]
    if not any(column.str.contains(",", regex=False).any() for column in columns):
        columns = columns if raw.separator == ";" else []
    marked = [column[column.str.contains("[.,]")].unique()[:1000].tolist() for column in columns]
    return numbers.decimal_mark((cell for cells in marked for cell in cells), raw.separator)


def _is_numeric(column: pd.Series, missing: tuple[str, ...]) -> bool:
    """Whether at least half of the values are numbers, so that no typing error makes categories."""
    if not _is_text(column):
        return True
    values = column[~column.isin([*numbers.MISSING_NUMBER, *missing])]
    sample = values.iloc[:: len(values) // 200 + 1].tolist()
    if sample and all(map(str.isdecimal, sample)) and max(map(len, sample)) > 15:
        # Long ids stay text if floats could not tell them apart.
        ids = {cell for cell in values.unique() if cell.isdecimal()}
        return len(set(map(float, ids))) == len(ids)
    if 2 * sum(map(numbers.is_meant_as_number, sample)) >= len(sample):
        return True
    return len(set(sample)) > _FEW_CATEGORIES and all(map(_WITH_UNIT.fullmatch, sample))


def _numbers(
    raw: RawTable, name: str, mark: str, missing: tuple[str, ...], forced: bool
) -> pd.Series:
    column = raw.frame[name]
    if _is_text(column):
        present = ~column.isin([*numbers.MISSING_NUMBER, *missing]).to_numpy(bool)
        values = np.full(len(column), np.nan)
        values[present] = numbers.to_numbers(column[present], mark)
    else:
        values = column.to_numpy(float, na_value=np.nan, copy=True)
        present = ~np.isnan(values)
    markers = np.isin(values, [numbers.to_number(marker, ".") for marker in missing])
    if len(bad := np.flatnonzero(present & ~markers & ~np.isfinite(values))):
        raise _mistyped(raw, name, bad, mark, forced)
    return pd.Series(np.where(markers, np.nan, values))


def _mistyped(
    raw: RawTable, name: str, positions: np.ndarray, mark: str, forced: bool
) -> InputError:
    """The error for a cell of a numeric column that is no finite number.

    A column that the caller `forced` to be numeric can be neither ignored nor categories.
    """
    cell = str(raw.frame[name].iloc[positions[0]])
    others = f" (and {len(positions) - 1:,} more in this column)" if len(positions) > 1 else ""
    if not np.isnan(numbers.to_number(cell, mark)):
        problem, remedy = "is not finite", "correct it, or list it under missing"
    elif numbers.is_number(cell):
        problem = f"is not a number with the decimal mark '{mark}'"
        remedy = "correct it, or set decimal"
    elif len(words := cell.split()) > 1 and all(map(numbers.is_number, words)):
        problem, remedy = "is not a number", "correct it, or set separator to whitespace"
    elif numbers.is_meant_as_number(cell):
        problem, remedy = "is not a number", "correct it to a plain number"
    else:
        few = "categorical or " * (raw.frame[name].nunique() <= _FEW_CATEGORIES)
        problem = "is not a number"
        remedy = f"correct it, list it under missing, or list the column under {few}ignore"
    remedy = "correct it" if forced and "missing" in remedy else remedy
    return InputError(f"{raw.place(positions[0], name)}: {cell!r:.60} {problem}{others}; {remedy}")


def _categories(column: pd.Series, absent: set[str]) -> pd.Series:
    codes, distinct = pd.factorize(column)
    labels = [_label(numbers.spell(value)) for value in distinct.tolist()]
    # factorize gives a missing number the code -1, which picks the last entry.
    lookup = np.array([np.nan if label in absent else label for label in [*labels, ""]], object)
    return pd.Series(lookup[codes], dtype=object)


def _label(cell: str) -> str:
    """One spelling for the same category, however its accents or a whole number are stored."""
    whole = re.fullmatch(r"(-?\d+)\.0+", cell)
    return whole[1] if whole else unicodedata.normalize("NFC", cell)


def two_spellings(labels: Iterable[str]) -> tuple[str, str] | None:
    """A label and a commoner one that differ only as `loose` allows. Short codes may do so."""
    seen: dict[str, str] = {}
    for label, _ in Counter(labels).most_common():
        usual = seen.setdefault(loose(label), label)
        if len(usual) > 2 and _label(usual) != _label(label):
            return label, usual
    return None


def respelled(labels: pd.Series, known: Collection[str]) -> pd.Series:
    """Each label as the one known label that it differs from only as `loose` allows.

    Short codes that stand side by side, such as Aa and AA, stay apart.
    """
    present, counts = set(labels.dropna()), Counter(map(loose, known))
    usual = {loose(own): own for own in known if len(own) > 2 or own not in present}
    changed = {a: usual[loose(a)] for a in present if loose(a) in usual and counts[loose(a)] == 1}
    return labels.map(lambda label: changed.get(label, label)).astype(object)


def _refuse_two_spellings(raw: RawTable, name: str, labels: pd.Series) -> None:
    # A column with more values is free text or an id, where near misses mean nothing.
    if labels.nunique() <= 5 * _FEW_CATEGORIES and (clash := two_spellings(labels.dropna())):
        raise InputError(
            f"{raw.place(int(np.argmax(labels == clash[0])), name)}: {clash[0]!r:.60} is spelled "
            f"{clash[1]!r:.60} elsewhere; correct it, or list the column under categorical to "
            "keep both"
        )
