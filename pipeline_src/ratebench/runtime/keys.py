"""Keys of stored cells: digests of the settings, files and source code that decide a result."""

import hashlib
import json
import sys
from collections.abc import Callable
from functools import cache
from importlib import metadata
from pathlib import Path

from ratebench.runtime.imports import import_closure, source_in

PACKAGE = Path(__file__).parent.parent
NUMERICAL_LIBRARIES = ("numpy", "numba", "scipy", "pandas", "scikit-learn", "networkx")


def digest(*parts: object) -> str:
    """A key for JSON values. The order of a mapping's keys does not matter."""
    return content_digest(json.dumps(parts, sort_keys=True).encode())


def content_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


@cache
def code_key(*modules: str, without: tuple[str, ...] = ()) -> str:
    """A key for these modules, all of ratebench that they import, and the libraries' versions.

    Imports of the modules `without` are not followed: the caller knows that they do not run.
    """
    sources = code_files(*modules, without=without)
    return digest(
        {name: content_digest(_read(path)) for name, path in sources.items()}, _versions()
    )


def code_files(*modules: str, without: tuple[str, ...] = ()) -> dict[str, Path]:
    def locate(name: str) -> Path | None:
        if name.partition(".")[0] == PACKAGE.name:
            return None if name in without else source_in(PACKAGE.parent, name)
        return Path(str(sys.modules[name].__file__)) if name in modules else None

    found = import_closure(modules, locate, _read)
    return {name: path for name, path in found.items() if path and path.suffix == ".py"}


def package_key(wanted: Callable[[Path], bool]) -> str:
    """A key for those of the package's files whose path within it is wanted."""
    paths = (path.relative_to(PACKAGE) for path in PACKAGE.rglob("[!.]*") if path.is_file())
    kept = (path for path in paths if "__pycache__" not in path.parts and wanted(path))
    return digest({path.as_posix(): content_digest(_read(PACKAGE / path)) for path in kept})


@cache
def _read(path: Path) -> bytes:
    return path.read_bytes()


@cache
def _versions() -> list[str]:
    return [metadata.version(library) for library in NUMERICAL_LIBRARIES]
