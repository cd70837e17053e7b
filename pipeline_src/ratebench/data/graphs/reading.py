"""What every reader of a graph returns, and what they share."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import networkx as nx

from ratebench.data.encoder import listing
from ratebench.data.numbers import in_ascii, to_number
from ratebench.data.spec import MAX_EDGES, MAX_NODES
from ratebench.errors import InputError


@dataclass(frozen=True)
class WrittenLinks:
    """A file's links one by one, parallel ones too, with what it says of each."""

    ends: Sequence[tuple[Any, Any]] = ()
    attributes: Any = ()
    """A table with a row for each link, or a mapping for each."""
    separator: str | None = None


@dataclass(frozen=True)
class Reading:
    graph: nx.Graph
    """The graph as it is written: a DiGraph if the file's links have a direction."""
    form: str
    """The format and the columns used, as in "a list of links from 'a' to 'b'"."""
    notes: list[str] = field(default_factory=list)
    links: WrittenLinks = WrittenLinks()


def check_size(nodes: int, edges: int) -> None:
    if nodes > MAX_NODES or edges > MAX_EDGES:
        raise InputError(
            f"{nodes:,} nodes and {edges:,} links exceed the limit of {MAX_NODES:,} nodes and "
            f"{MAX_EDGES:,} links; use a smaller or sparser network"
        )


def check_count(what: str, declared: int | None, found: int) -> None:
    if declared not in (None, found):
        problem = f"the number of {what} is declared as {declared:,}, but it holds {found:,}"
        raise InputError(f"{problem}; restore what is missing, or correct the count", ("path",))


def unused_columns(names: Iterable[str], used: Collection[str | None]) -> list[str]:
    """A note that lists the columns that were not used, if there are any."""
    unused = [repr(name) for name in names if name not in used]
    return [f"Columns that were not used: {listing(unused)}."] if unused else []


def node_ids(cells: Sequence[str]) -> list:
    """Whole numbers if every id is one, else text."""
    values = {cell: to_number(cell, ".") for cell in set(cells)}
    # Programs write 7 as 7.0 or 7e+00 too, whereas 007, +7 and 7e0 are other names.
    names = {in_ascii(c): value for c, value in values.items() if not re.search(r"\.|[eE]\+", c)}
    stay_apart = len(set(names.values())) == len(names)
    if stay_apart and all(value.is_integer() and abs(value) < 2**53 for value in values.values()):
        return [int(values[cell]) for cell in cells]
    return [unicodedata.normalize("NFC", cell) for cell in cells]


def from_ends(cells: Sequence[str], also: Sequence[str] = ()) -> nx.DiGraph:
    """The graph whose links are the cells in pairs, after any nodes that `also` names."""
    nodes = node_ids([*also, *cells])
    check_size(len(set(nodes)), len(cells) // 2)
    graph, ends = nx.DiGraph(), nodes[len(also) :]
    # Numbered nodes go in numeric order, which is the order that a list of variances follows.
    graph.add_nodes_from(sorted(set(nodes)) if nodes and isinstance(nodes[0], int) else nodes)
    graph.add_edges_from(zip(ends[::2], ends[1::2], strict=True))
    return graph


def by_labels(graph: nx.Graph) -> nx.Graph:
    """The graph with its nodes called by their labels, if these all differ."""
    labels = {node: str(label) for node, label in graph.nodes(data="label") if label is not None}
    return nx.relabel_nodes(graph, labels) if len(set(labels.values())) == len(graph) else graph


def chosen_graph(names: Sequence[str | None], wanted: int | str | None) -> int:
    """The position of the graph to read, among the `names` of a file's graphs."""
    if not names:
        raise InputError("it holds no graph", ("path",))
    if wanted is None and len(names) == 1:
        return 0
    if isinstance(wanted, str) and wanted in names:
        return names.index(wanted)
    if isinstance(wanted, int) and 0 <= wanted < len(names):
        return wanted
    problem = f"it holds {len(names)} graphs" if wanted is None else f"it has no graph {wanted!r}"
    remedy = f"set graph to an id, or to a position from 0 to {len(names) - 1}"
    raise InputError(f"{problem}; {remedy}", ("graph",))
