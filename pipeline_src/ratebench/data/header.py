"""Find the table among a file's rows: where it starts, how wide it is, and its column names."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ratebench.data.files import check_shape
from ratebench.data.numbers import MISSING_NUMBER, is_meant_as_number, is_number
from ratebench.data.rows import WHITESPACE, Row, Rows
from ratebench.data.spec import Layout
from ratebench.errors import InputError

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)


@dataclass
class RawTable:
    """Columns of text cells, or of numbers where the format is typed. The index counts lines."""

    frame: pd.DataFrame
    named: bool
    """Whether the column names are the file's own."""
    notes: list[str] = field(default_factory=list)
    separator: str | None = None
    has_lines: bool = True
    sparse: bool = False
    """LIBSVM: the target comes first, and a column that is never mentioned is zero."""

    def place(self, position: int, column: str) -> str:
        row = f"row {position + 1}"
        line = f"line {self.frame.index[position]} (data {row})"
        return f"{line if self.has_lines else row}, column '{column}'"


@dataclass(frozen=True)
class _Body:
    """What the rows well below any title look like."""

    width: int
    used: set[int]
    numeric: set[int]

    @classmethod
    def of(cls, rows: list[Row], missing: frozenset[str]) -> "_Body":
        sample = [row.cells for row in rows[min(len(rows) // 2, 50) :][:200]]
        width = Counter(map(len, sample)).most_common(1)[0][0]
        check_shape(len(rows), width)
        columns = list(zip(*(cells for cells in sample if len(cells) == width), strict=True))
        values = [[cell for cell in column if cell not in missing][:25] for column in columns]
        used = {i for i, column in enumerate(columns) if any(column)}
        numeric = {
            i for i, v in enumerate(values) if v and 2 * sum(map(is_meant_as_number, v)) >= len(v)
        }
        return cls(width, used, numeric)

    def spans(self, cells: list[str]) -> bool:
        """Whether the row is as wide as the table and mostly filled, as no title is."""
        fits = max(self.used) < len(cells) and not any(cells[self.width + 1 :])
        filled = sum(bool(cells[i]) for i in self.used) if fits else 0
        return 2 * filled > len(self.used) or (filled > 0 and not cells[0])

    def split(self, cells: list[str], missing: frozenset[str]) -> tuple[list[str], list[str]]:
        """The numbers and the words that the row has in the numeric columns."""
        found = [c for i, c in enumerate(cells) if i in self.numeric and c not in missing]
        numbers = [cell for cell in found if is_meant_as_number(cell)]
        return numbers, [cell for cell in found if not is_meant_as_number(cell)]


def locate(found: Rows, layout: Layout, missing: tuple[str, ...] = ()) -> RawTable:
    rows, markers = found.rows, MISSING_NUMBER | set(missing)
    body = _Body.of(rows, markers)
    start = 0 if layout.skip_rows is not None else _first_row(rows, body, markers)
    named = layout.header
    if named is None:
        named = _is_header(rows[start:][:2000], body, markers)
    if not named and layout.skip_rows is None:
        start = _first_data_row(rows, start, body, markers, found.separator)
    data = rows[start + named :]
    if not data:
        raise InputError("it has column names but no rows of data", ("path",))
    names = rows[start].cells if named else None
    if layout.header is None and not named and found.comments:
        commented = [cell.strip() for cell in found.comments[-1].cells]
        names = commented if len(commented) == body.width else None
    _refuse_totals(data)
    notes = list(found.notes)
    if start:
        notes.append(f"The table starts at line {rows[start].line}; the lines above were skipped.")
    if names is None:
        notes.append("The file has no header, so its columns are named by position from 0.")
    return RawTable(_frame(data, names, body), names is not None, notes, found.separator)


def _first_row(rows: list[Row], body: _Body, missing: frozenset[str]) -> int:
    """The header, or else the first full row of data."""
    start = next((i for i, row in enumerate(rows[:60]) if body.spans(row.cells)), 0)
    # Text that is as wide as the table may still be a title, export details or group names.
    for i in range(start + 1, min(start + 10, len(rows) - 1)):
        row, above = rows[i], rows[i - 1]
        numbers, words = body.split(row.cells, missing)
        numbers_above, words_above = body.split(above.cells, missing)
        if numbers_above and not words_above:
            break
        if numbers or not words or len(words) < len(body.numeric) or not body.spans(row.cells):
            continue
        fuller = len({*row.cells} - {""}) > len({*rows[start].cells} - {""})
        if fuller or numbers_above or row.line > above.line + 1:
            start = i
        elif len(words) > 1:
            raise InputError(
                f"lines {above.line} and {row.line} both look like column names; delete a row "
                f"of units, or set skip_rows to {above.line} if the names are in the second",
                ("skip_rows",),
            )
    return start


def _is_header(rows: list[Row], body: _Body, missing: frozenset[str]) -> bool:
    first, rest = rows[0], [row.cells for row in rows[1:]]
    if not body.numeric:
        return not any(a == b != "" for cells in rest for a, b in zip(first.cells, cells))  # noqa: B905
    numbers, words = body.split(first.cells, missing)
    if not numbers:
        return bool(words)
    # Whole numbers in even steps above fractions are likely names: years, or pandas' 0, 1, 2.
    steps = np.diff([int(n) for n in numbers]) if all(map(str.isdecimal, numbers)) else np.zeros(1)
    below = (cell for cells in rest[:50] for cell in body.split(cells, missing)[0])
    counting = len(steps) > 1 and steps[0] > 0 and (steps == steps[0]).all()
    counting = counting and not all(cell.lstrip("-").isdecimal() for cell in below)
    if counting and numbers[:2] == ["0", "1"] and (words or len(numbers) > 3):
        return True
    if words or counting:
        seen = f"'{words[0]}' among numbers" if words else f"{', '.join(numbers[:3])}, …"
        column = first.cells.index(words[0] if words else numbers[0])
        raise InputError(
            f"line {first.line} (row 1) has {seen} in column {column}, so it could be column names "
            "or data; correct the cell, or set header to true or false",
            ("header",),
        )
    return False


def _first_data_row(
    rows: list[Row], start: int, body: _Body, missing: frozenset[str], separator: str | None
) -> int:
    """Take in sparse rows of data above `start`; never drop what may be data or names."""
    for row in reversed(rows[:start]):
        numbers, words = body.split(row.cells, missing)
        adjoins = row.line + 1 == rows[start].line
        if numbers and not words and (adjoins or all(map(is_number, filter(None, row.cells)))):
            start -= 1
            continue
        count = len(row.cells)
        names = count == body.width - 1 if separator == WHITESPACE else count != body.width
        if adjoins and names and count > 1:
            raise InputError(
                f"line {row.line} has {count} cells but the rows below have {body.width}; name "
                f"every column, quote decimal commas, or set skip_rows to {row.line} for a title",
                ("skip_rows",),
            )
        break
    return start


def _refuse_totals(data: list[Row]) -> None:
    column, word = next((i, cell) for i, cell in enumerate(data[-1].cells) if cell)
    if _TOTAL.fullmatch(word) and sum(r.cells[column : column + 1] == [word] for r in data) == 1:
        problem = f"line {data[-1].line} ('{word}') looks like a summary of the rows above"
        raise InputError(f"{problem}; delete it", ("path",))


def _frame(data: list[Row], names: list[str] | None, body: _Body) -> pd.DataFrame:
    width = max(i + 1 for i, name in enumerate(names) if name) if names else body.width
    width = max(width, max(body.used) + 1) if names and len(names) >= body.width else width
    needed = width if names else max(body.used) + 1
    for i, (line, cells) in enumerate(data):
        if len(cells) != width:
            if len(cells) < needed or any(cells[width:]):
                raise InputError(
                    f"line {line} has {len(cells)} cells where the table has {width}; "
                    "correct the line, or set separator",
                    ("path",),
                )
            data[i] = Row(line, (cells + [""] * width)[:width])
    grid = np.array([row.cells for row in data], dtype=object)
    titles = (names + [""] * width)[:width] if names else [""] * width
    kept = [i for i in range(width) if titles[i] or any(grid[:, i])]
    if names is None:
        # Without names, columns are known by position, so an empty one must keep its place.
        kept = list(range(kept[-1] + 1))
    frame = pd.DataFrame(grid[:, kept], index=[row.line for row in data], dtype="string[pyarrow]")
    frame.columns = unique_names([titles[i] for i in kept])
    return frame


def unique_names(titles: list[str]) -> list[str]:
    """Name a column by its position where its title is blank or repeated."""
    titles = [unicodedata.normalize("NFC", " ".join(title.split())) for title in titles]
    counts = Counter(titles)
    return [
        f"column {i}" if not title else title if counts[title] == 1 else f"{title} (column {i})"
        for i, title in enumerate(titles)
    ]
