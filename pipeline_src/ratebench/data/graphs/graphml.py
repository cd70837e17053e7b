"""GraphML. networkx's reader stops at any odd attribute, and drops nested and further graphs."""

from contextlib import suppress
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import networkx as nx

from ratebench.data.graphs.reading import (
    Reading,
    WrittenLinks,
    check_count,
    check_size,
    chosen_graph,
)
from ratebench.data.spec import NetworkOptions
from ratebench.errors import InputError

_TYPES: dict[str, Any] = {
    **dict.fromkeys(["int", "integer", "long"], int),
    **dict.fromkeys(["float", "double"], float),
    "boolean": lambda text: text.strip().lower() in ("true", "1"),
}


def read(text: str, options: NetworkOptions) -> Reading:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except (ElementTree.ParseError, ValueError) as error:
        raise _invalid(str(error)) from None
    tops = root.findall("{*}graph")
    top = tops[chosen_graph([each.get("id") for each in tops], options.graph)]
    keys = {key.get("id"): key for key in root.findall("{*}key")}
    graph, groups, waiting = nx.DiGraph(), [], [(top, top.get("edgedefault"))]
    is_flat = top.find(".//{*}graph") is None
    links: list[tuple[str, str]] = []
    attributes, usual = [], {kind: _defaults(kind, keys) for kind in ("node", "edge")}
    for part, default in waiting:
        default = part.get("edgedefault", default)
        if part.find("{*}hyperedge") is not None or part.find("{*}locator") is not None:
            problem = "it has a hyperedge, or a graph in another file"
            raise InputError(f"{problem}; write every link as an edge", ("path",))
        nodes, edges = part.findall("{*}node"), part.findall("{*}edge")
        check_size(len(graph) + len(nodes), len(edges) // 2)
        for what, found in (("nodes", nodes), ("edges", edges)):
            if (count := part.get(f"parse.{what}", "")).isdecimal() and is_flat:
                check_count(what, int(count), len(found))
        for node in nodes:
            if (own := _required(node, "id")) in graph:
                raise _invalid(f"two nodes have the id {own!r}")
            graph.add_nodes_from([(own, usual["node"] | _attributes(node, keys))])
        groups += [node.get("id") for node in nodes if node.find("{*}graph") is not None]
        waiting += [(inner, default) for inner in part.findall("*/{*}graph")]
        for edge in edges:
            ends = _required(edge, "source"), _required(edge, "target")
            one_way = edge.get("directed", str(default == "directed")).lower() in ("true", "1")
            links += (ways := [ends] if one_way else [ends, ends[::-1]])
            attributes += [usual["edge"] | _attributes(edge, keys)] * len(ways)
    # A file that declares no node at all contradicts nothing.
    if graph and (unknown := [end for ends in links for end in ends if end not in graph]):
        raise _invalid(f"an edge ends at {unknown[0]!r}, which is no node's id")
    graph.add_edges_from(links)
    frames = [node for node in set(groups) if not graph.degree(node)]
    graph.remove_nodes_from(frames)
    nested = f"Its {len(waiting) - 1} nested graphs are part of the network."
    left_out = f"Nodes that only hold one, and have no link, were left out: {len(frames)}."
    notes = [nested] * bool(waiting[1:]) + [left_out] * bool(frames)
    return Reading(graph, "GraphML", notes, WrittenLinks(links, attributes))


def _invalid(cause: str) -> InputError:
    return InputError(f"it is not valid GraphML ({cause:.200}); correct it", ("path",))


def _required(element: Element, name: str) -> str:
    if (value := element.get(name)) is None:
        tag = element.tag.rpartition("}")[2]
        raise _invalid(f"a <{tag}> has no {name}")
    return value


def _attributes(element: Element, keys: dict[str | None, Element]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for data in element.findall("{*}data"):
        key = keys.get(data.get("key"), data)
        if (label := data.find(".//{*}NodeLabel")) is not None:  # as yEd writes it
            found["label"] = label.text
        elif name := key.get("attr.name"):
            found[name] = _typed(data, key)
    return found


def _defaults(kind: str, keys: dict[str | None, Element]) -> dict[str, Any]:
    """The attributes of every node, or of every edge, that does not give its own."""
    return {
        name: _typed(default, key)
        for key in keys.values()
        for default in key.findall("{*}default")
        if key.get("for", "all") in (kind, "all") and (name := key.get("attr.name"))
    }


def _typed(value: Element, key: Element) -> Any:
    """A value in its declared type if it can be read so, or else as text."""
    with suppress(ValueError):
        return _TYPES.get(key.get("attr.type", "").lower(), str)(value.text or "")
    return value.text or ""
