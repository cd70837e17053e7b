"""One raw table from any supported source: text, a workbook, Parquet, LIBSVM or a DataFrame."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ratebench.data.files import MAX_TABLE_BYTES, check_shape, decode, read_bytes
from ratebench.data.header import RawTable, locate, unique_names
from ratebench.data.numbers import spell
from ratebench.data.rows import is_workbook, split_text, split_workbook
from ratebench.data.spec import TableOptions
from ratebench.errors import InputError

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LIBSVM_ROW = re.compile(rf"{_NUMBER}(?:\s+qid:\d+)?(?:\s+\d+:{_NUMBER})*")


def read_raw(path: Path, options: TableOptions) -> RawTable:
    """The format follows from the content, whatever the file is called."""
    content = read_bytes(path, MAX_TABLE_BYTES)
    if content.startswith(b"PAR1"):
        return _read_parquet(content)
    if is_workbook(content):
        return locate(split_workbook(content, options), options, options.missing)
    text = decode(content, options.encoding)
    if options.separator is None and _is_libsvm(text):
        return _read_libsvm(text, options.skip_rows or 0)
    return locate(split_text(text, options), options, options.missing)


def from_frame(frame: pd.DataFrame) -> RawTable:
    """Numeric columns stay numbers; the others become the text that a CSV file would hold."""
    names = unique_names([str(name) for name in frame.columns])
    columns = {}
    for name, (_, column) in zip(names, frame.reset_index(drop=True).items(), strict=True):
        if column.dtype.kind in "iuf":
            columns[name] = column
        else:
            cells = column.astype(object).where(column.notna(), None).map(spell)
            columns[name] = cells.astype("string[pyarrow]")
    return RawTable(pd.DataFrame(columns), named=True, has_lines=False)


def _read_parquet(content: bytes) -> RawTable:
    try:
        file = pq.ParquetFile(io.BytesIO(content))
        check_shape(file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it is a damaged Parquet file ({error})", ("path",)) from None
    for column in table.schema:
        if pa.types.is_nested(column.type):
            problem = f"column '{column.name}' holds lists or records"
            raise InputError(f"{problem}; save one value per cell", ("path",))
    frame = table.to_pandas()
    if frame.empty:
        raise InputError("it has no rows of data", ("path",))
    return from_frame(frame.reset_index(drop=frame.index.names == [None]))


def _data_lines(text: str) -> list[tuple[int, str]]:
    lines = enumerate((line.partition("#")[0].strip() for line in text.split("\n")), 1)
    return [(number, line) for number, line in lines if line]


def _is_libsvm(text: str) -> bool:
    starts = [line.split()[:2] for _, line in _data_lines(text[:100_000])[:50]]
    pairs = [words for words in starts if len(words) == 2]
    # An index has no leading zero, which tells it from most times of day.
    pattern = rf"{_NUMBER} (?:qid|0|[1-9]\d*):(?!0\d){_NUMBER}"
    return 2 * sum(bool(re.fullmatch(pattern, " ".join(words))) for words in pairs) > len(pairs)


def _read_libsvm(text: str, skip: int) -> RawTable:
    from sklearn.datasets import load_svmlight_file

    lines = [(number, line) for number, line in _data_lines(text) if number > skip]
    for number, line in lines:
        if not _LIBSVM_ROW.fullmatch(line):
            raise InputError(
                f"line {number} is not a LIBSVM row, `label index:value ...`; correct it, or set "
                "separator if this is another kind of table",
                ("path",),
            )
    try:
        stream = io.BytesIO("\n".join(line for _, line in lines).encode())
        features, labels = load_svmlight_file(stream, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(f"it is not a valid LIBSVM file: {error}", ("path",)) from None
    check_shape(*features.shape)
    first = 0 if 0 in features.indices else 1
    frame = pd.DataFrame(
        np.column_stack([labels, features[:, first:].toarray()]),
        index=[number for number, _ in lines],
        columns=["label", *(f"feature {i}" for i in range(first, features.shape[1]))],
    )
    return RawTable(frame, named=True, sparse=True)
