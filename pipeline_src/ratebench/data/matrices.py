"""Square matrices from files: adjacency matrices and combination matrices."""

import io
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import mmread
from scipy.sparse import csr_array

from ratebench.data import numbers
from ratebench.data.files import MAX_NETWORK_BYTES, decode, naming, read_bytes
from ratebench.data.foreign import format_of
from ratebench.data.header import matrix_header
from ratebench.data.rows import FileRows, Row, is_workbook, split_file
from ratebench.data.spec import Layout
from ratebench.errors import InputError
from ratebench.spec import parse

MAX_DENSE = 10_000
_PLAIN = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


def read_matrix(
    path: str | os.PathLike[str], **options: Any
) -> tuple[np.ndarray, list[str] | None]:
    """An (N, N) matrix, and its nodes' names if it has a header row or a first column of them.

    Entries may be fractions such as 1/3. The options are those of `Layout`.
    """
    layout, file = parse(Layout, options), Path(path).expanduser()
    with naming(file):
        content = read_bytes(file, MAX_NETWORK_BYTES)
        text = "" if is_workbook(content) else decode(content, layout.encoding)
        if format_of(content, text) == "matrix_market":
            return read_market(text, MAX_DENSE).toarray(), None
        return to_matrix(split_file(content, layout), layout)


def read_market(text: str, most_rows: int) -> csr_array:
    """A square matrix in Matrix Market's format."""
    # SciPy's reader allocates what the size line says, and passes over what follows a number.
    lines = [line.split() for line in text.lower().strip().splitlines()]
    banner, body = lines[0], [words for words in lines[1:] if words and words[0][0] != "%"]
    try:
        sizes = [int(word) for word in body[0]]
        if sizes[0] != sizes[1] or re.search(r"(?im)^%.*\b(kind:.*bipartite|bip)\b", text):
            raise InputError(
                f"its {sizes[0]:,} rows and {sizes[1]:,} columns stand for different nodes; "
                "save a square matrix with a row and a column for every node"
            )
        if not 0 < sizes[0] <= most_rows:
            raise InputError(f"it has {sizes[0]:,} rows; it must have 1 to {most_rows:,}")
        if len(body) - 1 < (sizes[2] if sizes[2:] else sizes[0] * (sizes[0] - 1) / 2):
            raise ValueError("it has fewer entries than its size line says")
        if not all(_PLAIN.fullmatch(word) for words in body for word in words):
            raise ValueError("an entry is not a number")
        width = 2 * (len(sizes) - 2) + {"pattern": 0, "complex": 2}.get(banner[3], 1)
        if any(len(words) != width for words in body[1:]):
            raise ValueError(f"each entry of a {banner[3]} matrix must be {width} numbers")
        banner = ["%%MatrixMarket", *(word.replace("integer", "real") for word in banner[1:])]
        clean = "".join(" ".join(words) + "\n" for words in (banner, *body))
        matrix = csr_array(mmread(io.BytesIO(clean.encode())))
        if not np.isfinite(matrix.data).all():
            raise ValueError("an entry is too large")
        return abs(matrix) if matrix.dtype.kind == "c" else matrix.astype(float)
    except InputError:
        raise
    except (ValueError, IndexError, OverflowError, RuntimeError) as error:
        raise InputError(f"it is not valid Matrix Market ({error})", ("path",)) from None


def _trim(rows: list[Row]) -> list[Row]:
    """The rows without blank columns on either side, and without the titles above them."""
    last = rows[-1].cells
    left = next(i for i, cell in enumerate(last) if cell)
    if any(any(row.cells[:left]) for row in rows[len(rows) // 2 :]):
        left = 0
    rows = [
        Row(line, cells[left : len(cells) - next(i for i, c in enumerate(reversed(cells)) if c)])
        for line, cells in rows
    ]
    width = len(rows[-1].cells)
    for start, (_, cells) in enumerate(rows):
        is_header = len(cells) >= width - 1 and len(rows) - start <= len(cells) + 1
        if is_header or (cells and all(map(numbers.is_fraction, cells))):
            return rows[start:]
    return rows


def _dissect(
    found: FileRows, layout: Layout
) -> tuple[list[Row], list[str] | None, list[str] | None]:
    """The rows of entries, the names above them and the names to their left."""
    rows = _trim(found.rows)
    first, width = rows[0].cells, len(rows[-1].cells)
    header = matrix_header(rows, layout, ends_empty=not found.rows[-1].cells[-1])
    rows = rows[header:]
    labelled = width == len(rows) + 1 and (
        header or not any(numbers.is_fraction(row.cells[0]) for row in rows if row.cells)
    )
    return (
        [Row(line, cells[labelled:]) for line, cells in rows],
        first[-len(rows) :] if header else None,
        [row.cells[0] for row in rows] if labelled else None,
    )


def is_square(found: FileRows, layout: Layout) -> bool:
    rows = _dissect(found, layout)[0]
    return len(rows) > 1 and len(rows[-1].cells) == len(rows) == len(rows[len(rows) // 2].cells)


def to_matrix(found: FileRows, layout: Layout) -> tuple[np.ndarray, list[str] | None]:
    rows, above, beside = _dissect(found, layout)
    if not rows:
        raise InputError("it has names but no rows of numbers", ("path",))
    for line, cells in rows:
        if len(cells) != len(rows):
            problem = f"line {line} has {len(cells)} entries but the matrix has {len(rows)} rows"
            raise InputError(f"{problem}; it must be square, with 0 for no link", ("path",))
    codes, distinct = pd.factorize(np.array([row.cells for row in rows], object).ravel())
    mark = layout.decimal or numbers.decimal_mark(distinct, found.separator)
    matrix = np.array([_entry(cell, mark) for cell in distinct])[codes].reshape(len(rows), -1)
    for i, j in np.argwhere(~np.isfinite(matrix))[:1]:
        place = f"line {rows[i].line}, entry {j + 1}"
        problem = f"{place}: {rows[i].cells[j]!r:.60} is not a finite number"
        raise InputError(f"{problem}; correct it, with 0 for no link", ("path",))
    names = beside or above
    if names and (len(set(names)) != len(rows) or set(above or names) != set(names)):
        problem = "rows and columns must name the same nodes, each once"
        raise InputError(f"{problem}; correct the names, or set header to false", ("path",))
    if above and beside:
        matrix = matrix[:, pd.Index(above).get_indexer(beside)]
    return matrix, names


def _entry(cell: str, mark: str) -> float:
    numerator, slash, denominator = cell.partition("/")
    divisor = numbers.to_number(denominator, mark) if slash else 1.0
    return numbers.to_number(numerator, mark) / divisor if divisor else np.nan
