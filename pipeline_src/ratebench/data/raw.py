"""A file's rows as a table of text, with its column names and the line of each row."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ratebench.data.header import Body, table_header
from ratebench.data.numbers import MISSING_NUMBER
from ratebench.data.rows import FileRows, Row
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
    """Whether a column that is never mentioned is zero, as in LIBSVM."""
    numeric: dict[str, bool] = field(default_factory=dict)
    """Whether each column holds numbers, where the format declares its type."""
    outputs: list[str] = field(default_factory=list)
    """The columns that the file declares to be targets."""
    no_features: list[str] = field(default_factory=list)
    """The columns that the file declares to be no features, such as an index."""
    ends_empty: bool = False
    """Whether an empty last column with no name was left out."""
    header_line: int | None = None
    """The line of the column names, if they are a row of the table."""

    @property
    def has_row_labels(self) -> bool:
        """Whether the first column has no name and labels the rows, as pandas and R save them."""
        first = self.frame.iloc[:, 0]
        is_unnamed = self.named and first.name in ("column 0", "Unnamed: 0")
        return is_unnamed and (first.is_unique or first.astype(str).str.isdecimal().all())

    def place(self, position: int, column: str) -> str:
        row = f"row {position + 1}"
        line = f"line {self.frame.index[position]} (data {row})"
        return f"{line if self.has_lines else row}, column '{column}'"


def locate(found: FileRows, layout: Layout, missing: tuple[str, ...] = ()) -> RawTable:
    rows, markers = found.rows, MISSING_NUMBER | set(missing)
    body = Body.of(rows, markers)
    start, named = table_header(found, layout, body, markers)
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
    frame = _frame(data, names, body)
    ends_empty = names is None and frame.shape[1] < body.width
    table = RawTable(frame, names is not None, notes, found.separator, ends_empty=ends_empty)
    table.header_line = rows[start].line if named else None
    return table


def _refuse_totals(data: list[Row]) -> None:
    column, word = next((i, cell) for i, cell in enumerate(data[-1].cells) if cell)
    if _TOTAL.fullmatch(word) and sum(r.cells[column : column + 1] == [word] for r in data) == 1:
        problem = f"line {data[-1].line} ('{word}') looks like a summary of the rows above"
        raise InputError(f"{problem}; delete it", ("path",))


def _frame(data: list[Row], names: list[str] | None, body: Body) -> pd.DataFrame:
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
