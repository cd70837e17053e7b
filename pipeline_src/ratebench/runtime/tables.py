"""Tables on disk: safe to open in a spreadsheet, and read back exactly as they were written.

CSV has no types, so each folder of tables has a manifest with its format and every column's type.
From format 2 it also counts each table's rows, and describes the study that made them.
"""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ratebench.errors import RunError
from ratebench.runtime.files import write_atomically
from ratebench.runtime.keys import digest

FORMAT = 2
MANIFEST = "manifest.json"
CLAIMS = "claims.csv"

# A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
_NEEDS_APOSTROPHE = r"^(?=\s*[=+\-@]|['\t\r])"
_TEXT, _OPTIONAL_TEXT = "text", "optional text"
_TYPE_OF_OBJECTS = {
    "boolean": "boolean",
    "integer": "Int64",
    "floating": "float64",
    "mixed-integer-float": "float64",
}
_LONGEST_NAME_BYTES = 100


def study_directory(tables_root: Path, label: str) -> Path:
    """A study's folder: its label, with @ and a hex code for each character unsafe in a path."""
    unsafe = r"\W" if label.lower() in (CLAIMS, MANIFEST) else r"[^\w .+-]|^[ .-]|[ .]\Z"
    name = re.sub(unsafe, lambda match: "@" + match[0].encode().hex("@").upper(), label)
    if len(name.encode()) > _LONGEST_NAME_BYTES:
        name = f"{name[:20]}@@{digest(label)[:16]}"
    return tables_root / name


def write_tables(
    directory: Path,
    files: Mapping[str, pd.DataFrame | bytes],
    fingerprint: str = "",
    study: Mapping[str, Any] | None = None,
) -> None:
    """Write frames as CSV or Parquet, by their file name's suffix, and bytes as they are."""
    types: dict[str, dict[str, str]] = {}
    for name, content in files.items():
        with write_atomically(directory / name) as file:
            if isinstance(content, bytes):
                file.write(content)
                continue
            types[name] = {str(column): _type_of(content[column]) for column in content}
            if name.endswith(".parquet"):
                content.to_parquet(file, index=False)
            else:
                # With this line end, and only with it, csv quotes a bare carriage return too.
                spreadsheet_safe(content).to_csv(file, index=False, lineterminator="\r\n")
    with write_atomically(directory / MANIFEST) as file:
        manifest = {"format": FORMAT, "fingerprint": fingerprint, "study": study}
        rows = {name: len(files[name]) for name in types}
        file.write(json.dumps(manifest | {"rows": rows, "tables": types}, indent=1).encode())


def stored_fingerprint(directory: Path) -> str | None:
    """The fingerprint of what made a folder's tables, if they are there and have one."""
    return _our_manifest(directory).get("fingerprint")


def holds_tables(directory: Path) -> bool:
    return bool(_our_manifest(directory))


def read_manifest(directory: Path) -> dict[str, Any]:
    if not (manifest := _our_manifest(directory)):
        raise damaged(directory, f"{MANIFEST} is missing or unreadable")
    if manifest["format"] > FORMAT:
        raise RunError(
            f"{directory} holds tables of format {manifest['format']}, and this ratebench reads "
            f"up to format {FORMAT}; upgrade it"
        )
    return manifest


def table_files(directory: Path) -> list[Path]:
    """The files that `read_tables` reads."""
    return [directory / name for name in (MANIFEST, *read_manifest(directory)["tables"])]


def read_tables(directory: Path) -> dict[str, pd.DataFrame]:
    """The frames that `write_tables` was given, keyed by file name without its suffix.

    They keep the columns of their format; `studies.stored.read_study` gives those of today's.
    """
    manifest, tables = read_manifest(directory), {}
    for name, types in manifest["tables"].items():
        path = directory / name
        try:
            table = pd.read_parquet(path) if path.suffix == ".parquet" else _read_csv(path, types)
        except (OSError, ValueError, TypeError, OverflowError) as error:
            cause = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            raise damaged(directory, f"cannot read {name}: {cause}") from None
        if len(table) != (written := manifest.get("rows", {}).get(name, len(table))):
            raise damaged(directory, f"{name} has {len(table):,} of its {written:,} rows")
        tables[path.stem] = table
    return tables


def damaged(directory: Path, how: str) -> RunError:
    return RunError(
        f"the tables in {directory} are damaged ({how}). Restore them from a copy, or move that "
        "folder away and enter `ratebench run`"
    )


def _our_manifest(directory: Path) -> dict[str, Any]:
    """A folder's manifest; empty if it has none, or one that ratebench did not write."""
    try:
        manifest = json.loads((directory / MANIFEST).read_bytes())
    except (OSError, ValueError):
        return {}
    match manifest:
        case {"format": int(), "tables": dict()}:
            return manifest
    return {}


def spreadsheet_safe(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy in which no text cell and no column name would run as a formula."""
    safe = frame.copy()
    for column in frame:
        if _type_of(frame[column]) in (_TEXT, _OPTIONAL_TEXT):
            texts = frame[column].astype(object)
            safe[column] = texts.map({text: _guard(text) for text in texts.dropna().unique()})
    return safe.rename(columns=_guard)


def _guard(text: object) -> str:
    return re.sub(_NEEDS_APOSTROPHE, "'", str(text))


def _type_of(column: pd.Series) -> str:
    if pd.api.types.is_numeric_dtype(column):
        return str(column.dtype)
    if column.dtype == object and len(column) and column.isna().all():
        return "float64"
    text = _OPTIONAL_TEXT if column.isna().any() else _TEXT
    return _TYPE_OF_OBJECTS.get(pd.api.types.infer_dtype(column), text)


def _read_csv(path: Path, types: dict[str, str]) -> pd.DataFrame:
    if not types:
        return pd.DataFrame()
    texts = [column for column, kind in types.items() if kind in (_TEXT, _OPTIONAL_TEXT)]
    header = pd.read_csv(
        path, header=None, nrows=1, dtype=str, na_filter=False, skip_blank_lines=False
    )
    if list(header.iloc[0]) != list(map(_guard, types)):
        raise ValueError("its columns are not those that were written")
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        if file.read() != b"\n":
            raise ValueError("its last row is cut short")
    frame = pd.read_csv(
        path,
        header=0,
        names=list(types),
        dtype=types | dict.fromkeys(texts, str),
        keep_default_na=False,
        na_values={column: [""] for column, kind in types.items() if kind != _TEXT},
        skip_blank_lines=False,
    )
    for column in texts:
        frame[column] = frame[column].str.removeprefix("'")
    return frame
