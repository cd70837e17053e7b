"""Read a config file as its author meant it.

PyYAML follows YAML 1.1, in which `1e-3` is text, `no` is false, `010` is 8 and a repeated key
silently wins. So PyYAML only parses here: values follow YAML 1.2, and keys stay as they were typed.
"""

import json
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from ratebench.errors import InputError

MAX_BYTES = 4 * 2**20
MAX_VALUES = 500_000
"""With every alias written out."""

_INTEGER = re.compile(r"[-+]?[0-9]{1,100}(_[0-9]{3})*")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(_[0-9]{3})*(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_PLAIN_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map", "int", "float")}

Key = tuple[str, ...]


def read_config(path: Path) -> dict[str, Any]:
    """The settings in a YAML or JSON file, not yet validated."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than a config may be ({MAX_BYTES // 2**20} MiB)")
        if path.suffix == ".json":
            settings = json.loads(path.read_bytes(), object_pairs_hook=_json_mapping)
        else:
            root = yaml.compose(path.read_bytes(), Loader=yaml.BaseLoader)
            settings = root and _value(root, (), count())
    except OSError as error:
        remedy = "`ratebench init .` writes a starter config"
        raise InputError(f"cannot read {path}: {error.strerror}; {remedy}") from None
    except (yaml.reader.ReaderError, UnicodeDecodeError):
        raise InputError(f"{path} is not UTF-8 text; save it with the encoding UTF-8") from None
    except yaml.MarkedYAMLError as error:
        raise InputError(_describe(error, path)) from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from None
    except RecursionError:
        raise InputError(f"{path} nests too deeply, or an alias contains itself") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path} should hold lines of `key: value`, such as `seed: 0`")
    return settings


def _value(node: yaml.Node, key: Key, counter: Iterator[int]) -> Any:
    if next(counter) > MAX_VALUES:
        raise InputError(f"a config may hold at most {MAX_VALUES:,} values", key[:2])
    if node.tag not in _PLAIN_TAGS:
        raise InputError(f"line {_line(node)}: tags are not supported; remove {node.tag}", key)
    if isinstance(node, yaml.MappingNode):
        return _mapping(node, key, counter)
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, (*key, str(index)), counter) for index, item in enumerate(node.value)]
    text = node.value
    if getattr(node, "style", None):
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else _WORDS.get(text.lower(), text)


def _mapping(node: yaml.MappingNode, key: Key, counter: Iterator[int]) -> dict[str, Any]:
    inherited: dict[str, Any] = {}
    own: dict[str, Any] = {}
    lines: dict[str, int] = {}
    for name_node, value_node in node.value:
        name, line = name_node.value, _line(name_node)
        if not isinstance(name, str):
            raise InputError(f"line {line}: a key should be plain text; put it in quotes", key)
        if name in lines:
            problem = f"given twice, on lines {lines[name]} and {line}; remove or rename one"
            raise InputError(problem, (*key, name))
        lines[name] = line
        value = _value(value_node, (*key, name), counter)
        if name != "<<":
            own[name] = value
            continue
        for source in value if isinstance(value, list) else [value]:
            if not isinstance(source, dict):
                raise InputError(f"line {line}: `<<` takes the alias of a mapping", key)
            inherited = source | inherited
    return inherited | own


def _json_mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for name, value in pairs:
        if name in mapping:
            raise InputError("given twice; remove or rename one", (name,))
        mapping[name] = value
    return mapping


def _line(node: yaml.Node) -> int:
    return node.start_mark.line + 1


def _describe(error: yaml.MarkedYAMLError, path: Path) -> str:
    mark, problem = error.problem_mark, str(error.problem)
    if r"'\t'" in problem:
        problem = "YAML does not allow a tab here; use spaces"
    elif mark and "\N{NO-BREAK SPACE}" in path.read_text(errors="replace"):
        problem += "; the file has no-break spaces, which YAML reads as letters: retype them"
    elif error.context and error.context_mark:
        problem += f" ({error.context}, from line {error.context_mark.line + 1})"
    return f"{path}, line {mark.line + 1}: {problem}" if mark else f"{path}: {problem}"
