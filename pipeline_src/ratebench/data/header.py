"""The one place that decides what a header is: above a table, a list of links or a matrix."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from ratebench.data.files import check_shape
from ratebench.data.numbers import is_fraction, is_meant_as_number, is_number
from ratebench.data.rows import WHITESPACE, FileRows, Row
from ratebench.data.spec import Layout
from ratebench.errors import InputError

_SOURCE = re.compile(
    r"(source|from|src|start|origin|tail)( ?(node|bus))?( ?id)?|f ?bus|init node|node ?[1a]|[ui]"
)
_TARGET = re.compile(
    r"(target|to|dst|end|dest|destination|head)( ?(node|bus))?( ?id)?"
    r"|t ?bus|term node|node ?[2b]|[vj]"
)
_FIRST_END = re.compile(r"(bus|node|vertex|id|end(point)?)( ?(id|name))? ?[01a]")
_SECOND = {"0": "1", "1": "2", "a": "b"}


def loose(text: str) -> str:
    """What is left of a name when case, spacing and a final period are set aside."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", text).casefold()).strip(" .")


def link_columns(names: Sequence[str]) -> list[tuple[int, int]]:
    """Each pair that is named like a link's ends: `from, to`, or `bus0, bus1` or `id_a, id_b`."""
    plain = [loose(name) for name in names]
    sources, targets = (
        [i for i, name in enumerate(plain) if pattern.fullmatch(name)]
        for pattern in (_SOURCE, _TARGET)
    )
    numbered = [
        (i, plain.index(name[:-1] + _SECOND[name[-1]]))
        for i, name in enumerate(plain)
        if _FIRST_END.fullmatch(name) and name[:-1] + _SECOND[name[-1]] in plain
    ]
    return sorted({*product(sources, targets), *numbered})


@dataclass(frozen=True)
class Body:
    """What the rows well below any title look like."""

    width: int
    used: set[int]
    numeric: set[int]

    @classmethod
    def of(cls, rows: list[Row], missing: frozenset[str]) -> "Body":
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


def table_header(
    found: FileRows, layout: Layout, body: Body, missing: frozenset[str]
) -> tuple[int, bool]:
    """The row at which a table starts, and whether that row holds its column names."""
    rows = found.rows
    start = 0 if layout.skip_rows is not None else _first_row(rows, body, missing)
    named = layout.header
    if named is None:
        named = _is_header(rows[start:][:2000], body, missing)
    if not named and layout.skip_rows is None:
        start = _first_data_row(rows, start, body, missing, found.separator)
    return start, named


def link_header(rows: list[Row], layout: Layout, ends: Sequence[object]) -> tuple[int, bool | None]:
    """Where a list of links starts, and whether with names. None leaves that to `table_header`.

    `ends` are the user's own names or positions of the two columns, or None.
    """
    first, last, named = rows[0].cells, rows[-1].cells, layout.header
    own = {loose(end) for end in ends if isinstance(end, str) and not end.startswith("column ")}

    def names_ends(cells: list[str]) -> bool:
        return own <= set(map(loose, cells)) if own else bool(link_columns(cells))

    # Nodes may be called node1 and node2 too, and then come again.
    named_rows = [
        i
        for i, row in enumerate(rows[:10])
        if names_ends(row.cells) and (own or not _recurs(row.cells, rows[:i] + rows[i + 1 :]))
    ]
    if named is None and named_rows:
        named = True
    elif named is None and not any(map(is_number, last)):
        # Among names of nodes, only the usual names of columns can be told from a link.
        named = False
    elif named is None and len(first) == len(last) and all(map(is_number, first[:2])):
        named = False
    return named_rows[0] if named and named_rows and layout.skip_rows is None else 0, named


def _recurs(cells: list[str], rows: list[Row]) -> bool:
    ends = {cells[i] for i in link_columns(cells)[0]}
    return any(ends.intersection(row.cells) and row.cells != cells for row in rows)


def matrix_header(rows: list[Row], layout: Layout, ends_empty: bool) -> bool:
    """Whether the first row of a square matrix names its nodes."""
    if layout.header is not None:
        return layout.header
    first, width = rows[0].cells, len(rows[-1].cells)
    has_words = 2 * sum(map(is_fraction, first[-width + 1 :])) < width - 1
    has_corner = len(first) == width - 1 or not is_fraction(first[0])
    labels_match = first[-width + 1 :] == [row.cells[0] for row in rows[1:] if row.cells]
    # One row too many may also be an empty last column, or a column that was lost.
    numbered = len(rows) > width and not ends_empty and all(map(str.isdecimal, first))
    all_differ = len(set(first)) == len(first)
    return has_words or (all_differ and ((has_corner and labels_match) or numbered))


def _first_row(rows: list[Row], body: Body, missing: frozenset[str]) -> int:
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


def _is_header(rows: list[Row], body: Body, missing: frozenset[str]) -> bool:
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
    rows: list[Row], start: int, body: Body, missing: frozenset[str], separator: str | None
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
            problem = f"line {row.line} has {count} cells but the rows below have {body.width}"
            remedy = "name every column, quote decimal commas, or delete the line if it is a title"
            raise InputError(f"{problem}; {remedy}", ("path",))
        break
    return start
