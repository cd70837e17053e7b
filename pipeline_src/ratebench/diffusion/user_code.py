"""A user's method file with the user's own modules that it imports, as text that travels.

It is loaded under a private package, so a worker needs none of the files, and neither another
method's `helper` nor an earlier version of this one can stand in for it.
"""

import ast
import builtins
import site
import sys
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module, metadata
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from ratebench.inputs import read_input
from ratebench.runtime.imports import import_closure, is_package, source_in
from ratebench.runtime.keys import NUMERICAL_LIBRARIES, PACKAGE, content_digest, digest
from ratebench.runtime.provenance import installation

LONE_FILE = "__method__"
"""The module name of a method that is given by its path."""
_RANDOM_SOURCES = {"random", "secrets", "urandom", "rand", "randn"}


@dataclass(frozen=True, eq=False)
class UserCode:
    main: str
    """The name of the module that defines the step."""
    modules: dict[str, tuple[Path, bytes]]
    """The path and the source of each module, by its name."""
    libraries: dict[str, str]
    """A key for each other package that the modules import."""
    copy: str = ""
    """The name of this copy. Copies with different names share no module once they are loaded."""

    @cached_property
    def key(self) -> str:
        sources = {name: content_digest(source) for name, (_, source) in self.modules.items()}
        return digest(self.main, sources, self.libraries)

    @cached_property
    def draws_by_itself(self) -> bool:
        """Whether the code names a source of random numbers other than `net.random`."""
        for _, source in self.modules.values():
            with suppress(SyntaxError):  # of a helper that is never loaded
                if _names_random(list(ast.walk(ast.parse(source)))):
                    return True
        return False

    def load(self) -> ModuleType:
        root = f"ratebench_method_{self.key}{self.copy}"
        if root not in sys.modules:
            sys.meta_path.insert(0, _Importer(root, self.modules))
        return import_module(f"{root}.{self.main}")


def _names_random(nodes: list[ast.AST]) -> bool:
    aliases = [node for node in nodes if isinstance(node, ast.alias)]
    imported = {each.asname or each.name.partition(".")[0] for each in aliases}
    modules = [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    names = [part for name in (*modules, *(a.name for a in aliases)) for part in name.split(".")]
    for node in nodes:
        match node:
            case ast.Attribute(ast.Name(module), name) if module in imported:
                names.append(name)
            case ast.Call(ast.Attribute(_, "rvs"), _, keywords):  # a distribution of SciPy's
                if all(each.arg != "random_state" for each in keywords):
                    return True
    return not _RANDOM_SOURCES.isdisjoint(names)


def collect(file: Path, name: str) -> UserCode:
    """The module `name`, whose source is `file`, and all that its import statements lead to."""
    own_package = name.partition(".")[0]
    beside = file.absolute().parents[name.count(".") + is_package(file)]

    def locate(module: str) -> Path | None:
        top = module.partition(".")[0]
        if module == name:
            return file
        folders = [beside] if top == own_package else _own_folders(top, beside, file)
        return next(filter(None, (source_in(folder, module) for folder in folders)), None)

    found = import_closure([name], locate, read_input)
    modules = {
        module: (path, read_input(path) if path.suffix or path == file else b"")
        for module, path in found.items()
        if path
    }
    others = {module for module in found if "." not in module} - {*modules, *_COVERED}
    return UserCode(name, modules, {other: _library_key(other) for other in others})


_COVERED = {*sys.stdlib_module_names, *NUMERICAL_LIBRARIES}
"""The packages whose versions every cell's key covers already."""


def _own_folders(top: str, beside: Path, method: Path) -> list[Path]:
    """Where a top-level name is the user's own: beside the method, or on the path uninstalled."""
    if top in _COVERED or top == PACKAGE.name:
        return []
    near = None if _is_installed(beside) else source_in(beside, top)
    if near and near.suffix and near != method.absolute():
        return [beside]
    if (spec := _spec(top)) is None:
        return [beside] if near else []
    places = map(Path, spec.submodule_search_locations or filter(None, [spec.origin]))
    return [place.parent for place in places if not _is_installed(place)]


def _spec(top: str) -> ModuleSpec | None:
    with suppress(ValueError):  # A module such as __main__ has none.
        return find_spec(top)
    return None


def _is_installed(path: Path) -> bool:
    sites = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    return any(path.is_relative_to(folder) for folder in sites)


def _library_key(top: str) -> str:
    """A package's key, from pip's checksums, as a user's package often keeps its version number."""
    if top == PACKAGE.name:
        return installation()["ratebench source"]
    if distributions := _distributions().get(top):
        files = (file for each in distributions for file in metadata.files(each) or ())
        own = (file for file in files if file.hash and file.parts[0].partition(".")[0] == top)
        return digest(sorted(file.hash.value for file in own if file.hash))
    spec = _spec(top)  # Compiled, or not there at all.
    return content_digest(Path(spec.origin).read_bytes()) if spec and spec.origin else ""


_distributions = cache(metadata.packages_distributions)


class _Importer(MetaPathFinder, Loader):
    """Serves the modules under the package `root`, and sends their own imports there."""

    def __init__(self, root: str, modules: dict[str, tuple[Path, bytes]]) -> None:
        self._root = root
        self._modules = {root: (Path(root), b"")} | {f"{root}.{n}": m for n, m in modules.items()}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        file = self._modules[name][0]
        spec = ModuleSpec(name, self, origin=str(file))
        spec.has_location = True
        if is_package(file):  # Its folder may hold compiled modules.
            spec.submodule_search_locations = [str(file.parent if file.suffix else file)]
        return spec

    def exec_module(self, module: ModuleType) -> None:
        file, source = self._modules[module.__name__]
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top = f"{self._root}.{name.partition('.')[0]}"
        if level or top not in self._modules:
            return __import__(name, globals, locals, fromlist, level)
        module = __import__(f"{self._root}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[top]
