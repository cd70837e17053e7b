"""Pajek's .net files. networkx's reader misreads lists of links, and arcs beside edges."""

import re
from collections.abc import Iterator
from itertools import takewhile

import networkx as nx

from ratebench.data.graphs.reading import Reading, by_labels, check_count, check_size, node_ids
from ratebench.data.numbers import to_number
from ratebench.data.spec import NetworkOptions
from ratebench.errors import InputError

_LINKS = ("*edges", "*arcs", "*edgeslist", "*arcslist")
_COUNT = re.compile("[0-9]{1,9}")


Line = tuple[int, list[str]]
"""A line's number and its words."""


def read(text: str, options: NetworkOptions) -> Reading:
    graph, first_mode = nx.DiGraph(), 0
    for (number, (title, *details)), *lines in _sections(text):
        counts = [int(word) for word in takewhile(_COUNT.fullmatch, details)]
        if (section := title.lower()) == "*vertices" and counts and not graph:
            check_size(counts[0], 0)
            graph.add_nodes_from(range(1, counts[0] + 1))
            first_mode = counts[1] if counts[1:] else 0
            _label(graph, lines)
        elif section == "*matrix":
            graph.add_edges_from(_matrix(lines, len(graph), first_mode))
        elif section in _LINKS:
            check_count("links", counts[0] if counts else None, len(lines))
            for line, words in lines:
                ends = words if section.endswith("list") else [*words, ""][:2]
                first, *others = (_node(word, graph, line) for word in ends)
                graph.add_edges_from((first, other) for other in others)
                graph.add_edges_from((other, first) for other in others if "edges" in section)
        elif graph or section != "*network":
            problem = f"line {number} starts a further network, or a part that is no network"
            raise InputError(f"{problem} ({title:.40}); delete it from there on", ("path",))
    for a, b in graph.edges if 0 < first_mode < len(graph) else ():
        if (a > first_mode) == (b > first_mode):
            problem = f"it declares two modes, but links {a} and {b} within one"
            raise InputError(f"{problem}; number the second mode from {first_mode + 1}", ("path",))
    named = by_labels(graph)
    ids = node_ids(list(map(str, named)))
    if len(set(ids)) == len(ids):
        named = nx.relabel_nodes(named, dict(zip(named, ids, strict=True)))
    return Reading(named, "Pajek")


def _sections(text: str) -> list[list[Line]]:
    """Each line that starts with a star, and then the lines below it."""
    sections: list[list[Line]] = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line.startswith("*"):
            sections.append([])
        if sections and line and not line.startswith("%"):
            words = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', line)]
            sections[-1].append((number, words))
    return sections


def _label(graph: nx.Graph, lines: list[Line]) -> None:
    for line, (word, *more) in lines:
        if attributes := graph.nodes[_node(word, graph, line)]:
            raise InputError(f"line {line} names vertex {word} again; correct it", ("path",))
        attributes.update({"label": more[0]} if more else {})


def _matrix(lines: list[Line], nodes: int, first_mode: int) -> Iterator[tuple[int, int]]:
    """The links in a matrix. With two modes, its rows are the first and its columns the second."""
    check_count("rows of the matrix", first_mode or nodes, len(lines))
    for row, (line, words) in enumerate(lines, 1):
        values = [to_number(word, ".") for word in words]
        if len(values) != nodes - first_mode or any(v != v for v in values):
            raise InputError(f"line {line} is no row of the matrix; correct it", ("path",))
        yield from ((row, k) for k, value in enumerate(values, first_mode + 1) if value)


def _node(word: str, graph: nx.Graph, line: int) -> int:
    if to_number(word, ".") not in graph:
        problem = f"line {line}: {word!r:.40} is not the number of one of the {len(graph)} vertices"
        raise InputError(f"{problem}; correct it", ("path",))
    return int(to_number(word, "."))
