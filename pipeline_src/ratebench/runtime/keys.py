"""Keys of stored cells: digests of the settings, files and source code that decide a result."""

import hashlib
import json
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent.parent


def digest(*parts: object) -> str:
    """A key for JSON values. The order of a mapping's keys does not matter."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@cache
def source_digest(*patterns: str) -> str:
    """A key for the package's files that match glob patterns, such as `rls/solvers/*.py`."""
    matches = [sorted(filter(_is_source, PACKAGE.glob(pattern))) for pattern in patterns]
    if not all(matches):
        raise FileNotFoundError(f"a pattern in {patterns} matches no source file")
    return digest([file_digest(path) for paths in matches for path in paths])


def _is_source(path: Path) -> bool:
    """Not a folder, compiled code or an editor's hidden file."""
    return path.is_file() and path.parent.name != "__pycache__" and not path.name.startswith(".")
