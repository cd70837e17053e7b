"""Numbers, counts and users' labels, as they read in a sentence or a table."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

MISSING = "–"
LABEL_START, LABEL_END = "\x02", "\x03"
"""The marks around a label in a sentence. No label can hold them, as `printable` removes them."""

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_LABEL_OR_KEY = re.compile(
    rf"{LABEL_START}.*?{LABEL_END}|(?<!\w)'.*?'(?!\w)|`(?P<key>[a-z][^`'{LABEL_START}]*)`"
)
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def printable(text: object) -> str:
    """One line without control characters, which neither SVG nor LaTeX allows."""
    return _CONTROL.sub(" ", str(text))


def shortened(text: object, length: int) -> str:
    """A label without its middle, since those of a sweep often differ only in their ends."""
    line = printable(text)
    if len(line) <= length:
        return line
    return f"{line[: length // 2]}…{line[-((length - 1) // 2) :]}"


def named(label: object) -> str:
    return f"{LABEL_START}{printable(label)}{LABEL_END}"


def unmarked(sentence: str) -> str:
    return printable(sentence.replace(LABEL_START, "").replace(LABEL_END, ""))


def power_of_ten(exponent: int) -> str:
    return "10" + str(exponent).translate(_SUPERSCRIPT)


def number(value: Any, digits: int = 3) -> str:
    """A number to `digits` significant digits, or with all before the point up to a million."""
    if pd.isna(value):
        return MISSING
    sign, size = when(value < 0, "−"), abs(float(value))
    if math.isinf(size):
        return f"{sign}∞"
    mantissa, exponent = f"{size:.{digits - 1}e}".split("e")
    if not -3 <= int(exponent) < 6:
        return f"{sign}{mantissa}×{power_of_ten(int(exponent))}"
    decimals = 0 if size.is_integer() else max(0, digits - 1 - int(exponent))
    return f"{sign}{size:,.{decimals}f}"


def unpadded(value: float, digits: int = 6) -> str:
    """A number that the user chose, without padding: 0.1, not 0.100."""
    if pd.isna(value):
        return MISSING
    if value == 0 or 1e-3 <= abs(value) < 1e6:
        return f"{float(f'{value:.{digits}g}'):,.12g}".replace("-", "−")
    return scientific(value, digits)


def scientific(value: float, digits: int = 6) -> str:
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    return f"{unpadded(float(mantissa))}×{power_of_ten(int(exponent))}".removeprefix("1×")


def whole(value: Any) -> str:
    return MISSING if pd.isna(value) else f"{value:,.0f}"


def percent(share: Any) -> str:
    return MISSING if pd.isna(share) else f"{number(100 * share)}%"


def _digits_apart(low: Any, high: Any) -> int:
    """The digits that tell an interval's ends apart, and from 1 if it does not hold 1."""

    def is_clear(digits: int) -> bool:
        ends = number(low, digits), number(high, digits)
        one = f"{1:.{digits - 1}f}"
        return ends[0] != ends[1] and not (one in ends and not low <= 1 <= high)

    return next(filter(is_clear, (3, 4, 5)), 3)


def inside(value: Any, low: Any, high: Any) -> str:
    """An estimate with the digits of its `interval`, so that it is never rounded out of it."""
    return number(value, _digits_apart(low, high))


def interval(low: Any, high: Any) -> str:
    """An interval as text, with enough digits to tell its ends apart. Near ends share a power."""
    if pd.isna(low) or pd.isna(high):
        return MISSING
    digits = _digits_apart(low, high)
    ends = number(low, digits), number(high, digits)
    if "×" not in "".join(ends) or not 1e-300 < low <= high <= 10 * low:
        return " to ".join(ends)
    exponent = math.floor((math.log10(low) + math.log10(high)) / 2)
    low, high = (f"{end / 10.0**exponent:.{digits - 1}f}" for end in (low, high))
    return f"({low} to {high})×{power_of_ten(exponent)}"


def span(values: Iterable[float]) -> str:
    """The range of some values: "0.97 to 1.06", or one number if the ends read the same."""
    known = pd.Series(list(values), dtype=float)
    low, high = number(known.min()), number(known.max())
    return low if low == high else f"{low} to {high}"


def count(amount: int, noun: str, plural: str = "") -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def listing(items: Sequence[str], most: int = 5) -> str:
    """The items as "a, b and c", ending in "and 7 more" past `most` of them."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def capital(text: str) -> str:
    """The text as the start of a sentence. Its other letters stay as they are."""
    return text[:1].upper() + text[1:]


def split_sentences(text: str) -> list[str]:
    """The sentences of a text. A full stop within a label ends none."""
    return re.split(rf"(?<=\.) (?=[A-Z{LABEL_START}])(?![^{LABEL_START}]*{LABEL_END})", text)


def split_at_keys(text: str) -> list[str]:
    """Prose and the config keys between its backticks, in turn.

    Backticks within a label, marked or between single quotes, are the user's, and stay.
    """
    parts: list[str] = []
    start = 0
    for found in _LABEL_OR_KEY.finditer(text):
        if found["key"]:
            parts += text[start : found.start()], found["key"]
            start = found.end()
    return [*parts, text[start:]]


def when(condition: object, text: str) -> str:
    return text if condition else ""


def part_shown(shown: int, total: int, noun: str) -> str:
    return when(shown < total, f"Shown: {shown:,} of {total:,} {noun}.")


def data_name(data: dict[str, Any]) -> str:
    """The data set or file that a config's `data` names."""
    return named(data.get("dataset") or Path(data["path"]).name)
