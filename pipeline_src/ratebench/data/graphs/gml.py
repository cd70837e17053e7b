"""GML. networkx's reader stops at parallel links, other alphabets and odd attributes."""

import html
import re
from contextlib import suppress
from typing import Any

import networkx as nx

from ratebench.data.graphs.reading import Reading, WrittenLinks, by_labels, check_size, chosen_graph
from ratebench.data.spec import NetworkOptions
from ratebench.errors import InputError

_TOKEN = re.compile(r'#.*|"[^"]*"|[\[\]]|[^\s\[\]]+')

GmlBlock = dict[str, list[Any]]
"""The values of each key between two brackets."""


def read(text: str, options: NetworkOptions) -> Reading:
    tops = _blocks(_parse(text), "graph")
    titles = [str(_one(each, "id", _one(each, "label", ""))) for each in tops]
    top = tops[chosen_graph(titles, options.graph)]
    nodes, edges = _blocks(top, "node"), _blocks(top, "edge")
    check_size(len(nodes), len(edges) // 2)
    if any(_blocks(block, "graph") for block in (top, *nodes)):
        raise InputError("it has a graph inside a graph; save it flat, or as GraphML", ("path",))
    graph = nx.DiGraph() if _one(top, "directed", 0) else nx.Graph()
    for node in nodes:
        if (own := _one(node, "id")) in graph:
            raise _invalid(f"two nodes have the id {own!r}")
        graph.add_nodes_from([(own, _attributes(node, but=("id",)))])
    links = []
    for edge in edges:
        ends = _one(edge, "source"), _one(edge, "target")
        if unknown := [end for end in ends if end not in graph]:
            raise _invalid(f"an edge ends at {unknown[0]!r}, which is no node's id")
        for way in [ends] if graph.is_directed() else [ends, ends[::-1]]:
            links.append((way, _attributes(edge, but=("source", "target"))))
    graph.add_edges_from(ends for ends, _ in links)
    names = dict(zip(graph, labelled := by_labels(graph), strict=True))
    named = [(names[source], names[target]) for (source, target), _ in links]
    return Reading(labelled, "GML", links=WrittenLinks(named, [each for _, each in links]))


def _attributes(block: GmlBlock, but: tuple[str, ...]) -> dict[str, Any]:
    return {key: _plain(values) for key, values in block.items() if key not in but}


def _invalid(cause: str) -> InputError:
    return InputError(f"it is not valid GML ({cause:.200})", ("path",))


def _parse(text: str) -> GmlBlock:
    open_blocks: list[GmlBlock] = [{}]
    key = None
    for token in (token for token in _TOKEN.findall(text) if token[0] != "#"):
        if token == "]":
            if len(open_blocks) == 1:
                raise _invalid("a bracket closes nothing")
            open_blocks.pop()
            key = None
        elif token == "[":
            open_blocks.append({})
            open_blocks[-2].setdefault(key or "", []).append(open_blocks[-1])
            key = None
        elif key is None or (token in ("id", "source", "target", "node", "edge")):
            key = token  # The second case resumes after an attribute with no value, or several.
        else:
            open_blocks[-1].setdefault(key, []).append(_value(token))
            key = None
    if len(open_blocks) > 1:
        raise _invalid("a bracket is never closed")
    return open_blocks[0]


def _value(token: str) -> Any:
    for kind in (int, float) if token[0] != '"' else ():
        with suppress(ValueError):
            return kind(token)
    return html.unescape(token.strip('"'))


def _blocks(block: GmlBlock, key: str) -> list[GmlBlock]:
    return [value for value in block.get(key, ()) if isinstance(value, dict)]


def _one(block: GmlBlock, key: str, default: Any = None) -> Any:
    values = [value for value in block.get(key, ()) if not isinstance(value, dict)]
    if len(values) != 1 and default is None:
        raise _invalid(f"a node or an edge has {len(values)} values for {key}")
    return values[0] if values else default


def _plain(values: list[Any], depth: int = 8) -> Any:
    """A key's one value, or the list of them."""
    plain = [
        {key: _plain(inner, depth - 1) for key, inner in value.items() if depth}
        if isinstance(value, dict)
        else value
        for value in values
    ]
    return plain[0] if len(plain) == 1 else plain
