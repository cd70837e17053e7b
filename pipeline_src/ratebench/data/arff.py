"""ARFF files. SciPy's reader takes no string attribute, sparse row or letter outside ASCII."""

import re

import pandas as pd

from ratebench.data.columns import find_column
from ratebench.data.files import check_shape
from ratebench.data.raw import RawTable, unique_names
from ratebench.data.rows import lines_of
from ratebench.errors import InputError

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_CELL = re.compile(rf"{_QUOTED}|%.*|[^,\s{{}}%]+")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_ROLE = re.compile(r"@(input|output)s?\s+(.+)", re.IGNORECASE)
_WEIGHT = re.compile(r"\S\s*\{\s*[-+.\deE]+\s*\}\s*(%.*)?$")
_NUMERIC = ("numeric", "real", "integer")


def read_arff(text: str) -> RawTable:
    lines = ((number, line.strip()) for number, line in enumerate(lines_of(text), 1))
    names, kinds, roles = [], [], {}
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if found := _ATTRIBUTE.fullmatch(line):
            if found[2].lower().startswith("relational"):
                raise InputError(f"line {number} declares a relation; save one value per cell")
            _refuse_weight(number, found[2])
            names.append(_unquoted(found[1]))
            kinds.append(found[2])
        elif found := _ROLE.fullmatch(line):
            roles[found[1].lower()] = list(map(_unquoted, _cells(found[2])))
    data = {number: line for number, line in lines if line and line[0] != "%"}
    if not (names and data):
        raise InputError("it has no attributes, or no rows under @data", ("path",))
    check_shape(len(data), len(names))
    # A sparse row leaves out zeros, and the first of an attribute's categories.
    blanks = [[*_cells(kind), "?"][0] if kind[0] == "{" else "0" for kind in kinds]
    rows = [_row(number, line, blanks) for number, line in data.items()]
    names = unique_names(names)
    frame = pd.DataFrame(rows, list(data), names, dtype="string[pyarrow]")
    is_number = [kind.lower().startswith(_NUMERIC) for kind in kinds]
    raw = RawTable(frame, named=True, numeric=dict(zip(names, is_number, strict=True)))
    inputs, outputs = (
        [find_column(names, name, "path") for name in roles.get(role, ())]
        for role in ("input", "output")
    )
    others = [name for name in names if inputs and name not in inputs]
    raw.outputs = outputs or others or _meka_outputs(text, names)
    raw.no_features = others or raw.outputs
    for name, kind in zip(names, kinds, strict=True):
        if kind[0] != "{":
            continue
        allowed = frame[name].isin(["", *map(_unquoted, _cells(kind))])
        if not allowed.all():
            place, cell = raw.place(int(allowed.argmin()), name), frame[name][~allowed].iloc[0]
            raise InputError(f"{place}: {cell!r:.60} is not among its declared values; correct it")
    return raw


def _meka_outputs(text: str, names: list[str]) -> list[str]:
    """The labels that MEKA's `-C n` in the relation's name declares: the first n or the last −n."""
    found = re.search(r"(?m)^\s*@(?i:relation)\s[^:\n]*:(?:.*\s)?-C\s+(-?\d{1,9})", text)
    count = int(found[1]) if found else 0
    return names[count:] if count < 0 else names[:count]


def _refuse_weight(number: int, line: str) -> None:
    if "{" in line and _WEIGHT.search(line):
        problem = f"line {number} ends in a weight, but every row and feature counts alike here"
        raise InputError(f"{problem}; remove the weights in braces", ("path",))


def _cells(line: str) -> list[str]:
    return [cell for cell in _CELL.findall(line) if cell[0] != "%"]


def _unquoted(cell: str) -> str:
    return re.sub(r"\\(.)", r"\1", cell[1:-1]) if re.fullmatch(_QUOTED, cell) else cell


def _row(number: int, line: str, blanks: list[str]) -> list[str]:
    _refuse_weight(number, line)
    cells = _cells(line)
    if line[0] == "{":
        given = dict(zip(cells[::2], cells[1::2], strict=False))
        is_paired = len(cells) == 2 * len(given)
        row = [given.pop(str(i), blank) for i, blank in enumerate(blanks)]
        cells = row if is_paired and not given else []
    if len(cells) != len(blanks):
        problem = f"line {number} does not have one value for each of the {len(blanks)} attributes"
        raise InputError(f"{problem}; correct it, and quote any value with a space", ("path",))
    return ["" if cell in ("?", "<null>") else _unquoted(cell) for cell in cells]
