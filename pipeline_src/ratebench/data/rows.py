"""Split a text file or a workbook into rows of cells."""

import csv
import io
import re
import zipfile
from dataclasses import dataclass, field
from typing import NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from ratebench.data.files import MAX_TABLE_BYTES, check_bytes, decode
from ratebench.data.foreign import format_of, refuse_foreign
from ratebench.data.numbers import is_number, spell
from ratebench.data.spec import Layout
from ratebench.errors import InputError, suggest

WHITESPACE = "whitespace"
_ZIP, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_COMMENT = re.compile(r"\s*(```|[#%]+( |$)|##|%%)")


class Row(NamedTuple):
    line: int
    """The row's line, counted from 1, as an editor or a spreadsheet shows it."""
    cells: list[str]


@dataclass
class FileRows:
    """A file's rows that hold anything, with the spaces around each cell removed."""

    rows: list[Row]
    separator: str | None = None
    comments: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP, _XLS))


def split_file(content: bytes, layout: Layout) -> FileRows:
    if is_workbook(content):
        return split_workbook(content, layout)
    text = decode(content, layout.encoding)
    refuse_foreign(format_of(content, text), (), "CSV")
    return split_text(text, layout)


def lines_of(text: str) -> list[str]:
    return io.StringIO(text, newline=None).getvalue().split("\n")


def split_text(text: str, layout: Layout, comments: bool = True) -> FileRows:
    lines = lines_of(text.replace("\0", "").rstrip("\x1a"))
    skipped = min(layout.skip_rows or 0, len(lines))
    lines[:skipped] = [""] * skipped
    separator = layout.separator
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\W*', lines[0])):
        separator, lines[0] = separator or declared[1], ""
    remarks = {i: line for i, line in enumerate(lines) if comments and _COMMENT.match(line)}
    for i in remarks:
        lines[i] = ""
    separator = separator or _separator(lines, layout.decimal)
    first = next((i for i, line in enumerate(lines) if line.strip()), len(lines))
    # Below the first row, a line that is shaped like a row is one, whatever it starts with.
    marks = {line.count(separator) for line in lines[first:][:100]} - {0}
    for i in [i for i, line in remarks.items() if i > first and line.count(separator) in marks]:
        lines[i] = remarks.pop(i)
    rows = _parse(lines, separator)
    if not rows:
        raise InputError("the file holds no rows", ("path",))
    if lines[first].lstrip().startswith('"') and _lacks_corner(rows):
        rows[0].cells.insert(0, "")
    # NumPy writes column names as a comment above the data, so those comments are kept.
    above = [
        Row(i + 1, words.split(None if separator == WHITESPACE else separator))
        for i, line in remarks.items()
        if i < first and (words := re.sub(r"^\s*(#+(?! of )|```.*)", "", line).strip())
    ]
    notes = [f"Lines that start with # or % were skipped as comments: {len(remarks)}."]
    return FileRows(rows, separator, above, notes if remarks else [])


def _lacks_corner(rows: list[Row]) -> bool:
    """Whether the header is one name short, as R gives none to the column of row labels."""
    names, body = rows[0].cells, [row.cells for row in rows[1:]]
    widths, labels = set(map(len, body)), {cells[0] for cells in body}
    is_labelled = len(labels) == len(body) and any(cells[-1] for cells in body)
    return len(names) > 1 and all(names) and widths == {len(names) + 1} and is_labelled


def _separator(lines: list[str], decimal: str | None) -> str:
    sample = [line[:5000] for line in lines[:200] if line.strip()][:40]
    body = sample[-max(len(sample) // 2, 2) :]
    candidates = [";", "\t", "|"] + ([","] if decimal != "," or '"' in "".join(body) else [])
    # A space or a comma that is only part of a title or of some text separates nothing.
    bare = [re.sub('"[^"]*"', "", line) for line in body]
    candidates = [c for c in candidates if sum(c in line for line in bare) >= len(body) / 2 > 0]
    if len(candidates) > 1:
        import clevercsv

        dialect = clevercsv.Detector().detect("\n".join(sample), delimiters=candidates)
        if dialect is None or dialect.delimiter not in candidates:
            choices = " or ".join(map(repr, candidates))
            problem = f"cells could be separated by {choices}"
            raise InputError(f"{problem}; set separator", ("separator",))
        candidates = [dialect.delimiter]
    if not candidates or (candidates == ["\t"] and _tabs_are_padding(body)):
        return WHITESPACE
    if candidates != ["\t"] and _spaces_fit_better(lines[:200], candidates[0]):
        problem = f"its rows hold {candidates[0]!r}, but spaces seem to separate their cells"
        raise InputError(f"{problem}; set separator to whitespace", ("separator",))
    return candidates[0]


def _spaces_fit_better(lines: list[str], mark: str) -> bool:
    """Whether spaces cut the rows evenly, and into more numbers or into ids that recur."""
    lines = [re.sub('"[^"]*"', "text", line) for line in lines if mark in line]
    spaced, marked = ([line.split(cut) for line in lines] for cut in (None, mark))
    # A mark separates cells if a word ends with it, or if it joins a number to some text.
    joins = (word for row in spaced for word in row if mark in word and not is_number(word))
    if len(set(map(len, spaced))) != 1 or any(
        word.endswith(mark) or any(map(is_number, word.split(mark))) for word in joins
    ):
        return False

    def numbers(rows: list[list[str]]) -> int:
        return sum(is_number(cell.strip()) for row in rows for cell in row)

    def recur(rows: list[list[str]]) -> bool:
        places = {(cell.strip(), i) for row in rows for i, cell in enumerate(row)}
        return len(dict(places)) < len(places)

    return numbers(spaced) > max(numbers(marked), len(lines)) or recur(spaced) > recur(marked)


def _tabs_are_padding(lines: list[str]) -> bool:
    """Whether tabs and spaces are mixed at will, so that a tab does not end exactly one cell."""
    lines = [re.sub('"[^"]*"', "text", line) for line in lines]
    if len({len(line.split()) for line in lines}) > 1:
        return False
    uneven = len({line.rstrip().count("\t") for line in lines}) > 1
    cells = [cell.strip() for line in lines for cell in line.split("\t")]
    return uneven or any(
        " " in cell and not is_number(cell) and all(map(is_number, cell.split())) for cell in cells
    )


def _parse(lines: list[str], separator: str) -> list[Row]:
    if separator == WHITESPACE:
        lines, separator = [line.replace("\t", " ").strip() for line in lines], " "
    reader = csv.reader(
        (line + "\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True
    )
    rows, line = [], 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                rows.append(Row(line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        problem = f"line {line} has a quotation mark that does not close its cell ({error})"
        raise InputError(f"{problem}; correct it", ("path",)) from None
    return rows


def split_workbook(content: bytes, layout: Layout) -> FileRows:
    try:
        if content.startswith(_ZIP):
            parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
            check_bytes(sum(part.file_size for part in parts), MAX_TABLE_BYTES)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if layout.sheet is not None and layout.sheet not in book.sheet_names:
            remedy = suggest(layout.sheet, book.sheet_names)
            raise InputError(f"it has no sheet '{layout.sheet}'; {remedy}", ("sheet",))
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = {
            name: _sheet_rows(book, name, layout.skip_rows or 0)
            for name in (shown if layout.sheet is None else [layout.sheet])
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        problem = f"it is not a workbook that can be opened ({error})"
        raise InputError(f"{problem}; unpack it or save it again", ("path",)) from None
    filled = [name for name, rows in sheets.items() if rows]
    tables = [name for name in filled if _holds_numbers(sheets[name])] or filled
    if not tables:
        raise InputError("the workbook holds no rows", ("path",))
    if len(tables) > 1:
        raise InputError(f"the sheets {', '.join(tables)} all hold data; set sheet", ("sheet",))
    return FileRows(sheets[tables[0]], notes=[f"The sheet '{tables[0]}' was read."])


def _sheet_rows(book: CalamineWorkbook, name: str, skip: int) -> list[Row]:
    sheet = book.get_sheet_by_name(name)
    lines = enumerate(sheet.to_python(), sheet.start[0] + 1 if sheet.start else 1)
    rows = (Row(line, [_cell(value) for value in row]) for line, row in lines)
    return [row for row in rows if row.line > skip and any(row.cells)]


def _cell(value: object) -> str:
    text = spell(value)
    # A typed 1.234 gets a fourth decimal, so that its point can never be taken to group thousands.
    return text + "0" if isinstance(value, float) and re.search(r"\.\d{3}$", text) else text


def _holds_numbers(rows: list[Row]) -> bool:
    return sum(len(row.cells) > 1 and any(map(is_number, row.cells)) for row in rows[:100]) > 1
