"""The modules that a module imports, and those that they import, read from their source."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import accumulate
from pathlib import Path

_TYPE_CHECKING = re.compile(r"(typing\.)?TYPE_CHECKING")

Locate = Callable[[str], Path | None]
"""From a module's full name to its source, or to None if it is not to be followed."""


def import_closure(
    modules: Iterable[str], locate: Locate, read: Callable[[Path], bytes]
) -> dict[str, Path | None]:
    """These modules and every name that they lead to, each with what `locate` gave for it."""
    found: dict[str, Path | None] = {}
    waiting = list(modules)
    while waiting:
        for name in accumulate(waiting.pop().split("."), "{}.{}".format):
            if name in found:
                continue
            found[name] = path = locate(name)
            if path and path.suffix == ".py":
                waiting += _imported(read(path), name if is_package(path) else parent_of(name))
    return dict(sorted(found.items()))


def source_in(folder: Path, name: str) -> Path | None:
    """A module's file; for a package its __init__.py or, if it has none, its folder."""
    stem = folder.joinpath(*name.split("."))
    return next(filter(Path.exists, (stem / "__init__.py", stem.with_suffix(".py"), stem)), None)


def is_package(source: Path) -> bool:
    return source.name == "__init__.py" or not source.suffix


def parent_of(name: str) -> str:
    return name.rpartition(".")[0]


@cache
def _imported(source: bytes, package: str) -> list[str]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return []  # Importing it will say what is wrong.
    return [name for node in _statements(tree) for name in _names(node, package)]


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """The statements at any depth under a node, except those that only a type checker reads."""
    children: Iterable[ast.AST] = ast.iter_child_nodes(node)
    if isinstance(node, ast.If) and _TYPE_CHECKING.fullmatch(ast.unparse(node.test)):
        children = node.orelse
    for child in children:
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)


def _names(node: ast.AST, package: str) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if not isinstance(node, ast.ImportFrom):
        return []
    parents = package.split(".") if package and node.level else []
    base = [*parents[: len(parents) - node.level + 1], *filter(None, [node.module])]
    return [".".join([*base, alias.name]) for alias in node.names]  # Each may be a module.
