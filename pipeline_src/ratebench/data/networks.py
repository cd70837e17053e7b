"""`read_network`: a simple connected graph from a file."""

import os
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd

from ratebench.data.encoder import listing
from ratebench.data.files import MAX_NETWORK_BYTES, decode, naming, read_bytes
from ratebench.data.foreign import format_of, refuse_foreign
from ratebench.data.graphs import adjacency, gml, graphml, links, metis, neighbours, pajek, points
from ratebench.data.graphs.declared import Declared
from ratebench.data.graphs.lines import split_lines
from ratebench.data.graphs.reading import Reading, check_size, unused_columns
from ratebench.data.header import link_columns, loose
from ratebench.data.rows import FileRows, is_workbook, lines_of, split_workbook
from ratebench.data.spec import NetworkOptions
from ratebench.errors import InputError
from ratebench.spec import parse

_OF_TEXT = {
    "graphml": graphml.read,
    "gml": gml.read,
    "pajek": pajek.read,
    "matrix_market": adjacency.from_market,
}
_OF_ROWS = {"adjacency": adjacency.read, "neighbours": neighbours.read, "coordinates": points.read}
_SUFFIXES = {"graphml": "graphml", "gml": "gml", "adjlist": "neighbours"}
_OWN_OPTIONS = {
    "coordinates": ("radius", "node", "coordinates", "latitude", "longitude", "ignore"),
    "edges": ("source", "target", "ignore"),
    "graphml": ("graph",),
    "gml": ("graph",),
}


def read_network(path: str | os.PathLike[str], **options: Any) -> nx.Graph:
    """Read GraphML, GML, Pajek, Matrix Market, METIS, a list of links or of neighbours, an
    adjacency matrix, or node coordinates with `radius`.

    Parallel links and self-loops collapse, and weights are dropped. A disconnected graph is
    refused unless `largest_component=True`. `directed=True` gives a DiGraph. The other options
    are the keys of a topology of `kind: file`.
    """
    return read_connected(Path(path), parse(NetworkOptions, options)).graph


def read_connected(path: Path, options: NetworkOptions) -> Reading:
    reading = read_links(path, options)
    before = len(reading.graph)
    with naming(path.expanduser()):
        _keep_connected(reading.graph, options)
    dropped = before - len(reading.graph)
    note = f"Nodes outside the largest component were left out: {dropped:,}."
    return replace(reading, notes=reading.notes + [note] * bool(dropped))


def read_links(path: Path, options: NetworkOptions) -> Reading:
    """The simple graph that a file holds, connected or not."""
    with naming(file := path.expanduser()):
        suffix = re.sub(r"\.(gz|bz2|xz|zst|zip)$", "", file.name.lower()).rpartition(".")[2]
        reading = _read(read_bytes(file, MAX_NETWORK_BYTES), suffix, options)
        return replace(reading, graph=_simple(reading.graph, options.directed))


def describe_reading(path: Path, reading: Reading, used: Collection[str] = ()) -> str:
    """`used` names the attributes of the links that are read too."""
    graph, table = reading.graph, reading.links.attributes
    columns = list(table) if isinstance(table, pd.DataFrame) else []
    read = [name for name in columns if loose(name) in map(loose, used)]
    notes = reading.notes + unused_columns(columns, read)
    kind = "one-way links" if graph.is_directed() else "links"
    size = f"{len(graph):,} nodes and {graph.number_of_edges():,} {kind}"
    return " ".join([f"{path.name} was read as {reading.form}: {size}.", *notes])


def _read(content: bytes, suffix: str, options: NetworkOptions) -> Reading:
    kind: str | None = options.format
    if is_workbook(content):
        if kind in _OF_TEXT:
            raise InputError(f"a workbook cannot hold {kind}; remove format", ("format",))
        found, declared = split_workbook(content, options), Declared()
    else:
        text = "\n".join(lines_of(decode(content, options.encoding)))
        own = format_of(content, text)
        refuse_foreign(own, _OF_TEXT, "a list of links or GraphML")
        declared = Declared.of("" if own else text)
        lists = None if own or declared.konect else metis.read(text)
        own = "METIS" if lists else "edges" if declared.konect else own
        if own and kind not in (None, own):
            raise InputError(f"this file's format is {own}; remove format", ("format",))
        kind = kind or own or _SUFFIXES.get(suffix)
        if kind and (lists or kind in _OF_TEXT):
            _refuse_unused(kind, options)
            return lists or _OF_TEXT[kind](text, options)
        found = split_lines(text, options)
    kind = kind or _form_of(found, suffix, options)
    _refuse_unused(kind, options)
    if kind == "edges":
        return links.read(found, options, declared)
    return _OF_ROWS[kind](found, options)


def _form_of(found: FileRows, suffix: str, options: NetworkOptions) -> str:
    for kind in ("coordinates", "edges"):
        if any(_is_given(options, key) for key in _OWN_OPTIONS[kind] if key != "ignore"):
            return kind
    if link_columns(found.rows[0].cells) or suffix in ("edgelist", "edges") or options.ignore:
        return "edges"
    if neighbours.fits(found, options):
        return "neighbours"
    return "adjacency" if adjacency.fits(found, options) else "edges"


def _is_given(options: NetworkOptions, key: str) -> bool:
    return getattr(options, key) not in (None, ())


def _refuse_unused(kind: str, options: NetworkOptions) -> None:
    for key in (key for keys in _OWN_OPTIONS.values() for key in keys):
        if _is_given(options, key) and key not in _OWN_OPTIONS.get(kind, ()):
            raise InputError(f"{key} does not apply to the format {kind}; remove it", (key,))


def _simple(written: nx.Graph, directed: bool) -> nx.Graph:
    check_size(len(written), written.number_of_edges() // 2)
    graph = nx.DiGraph() if directed else nx.Graph()
    graph.add_nodes_from(written.nodes(data=True))
    links = (written.to_directed(as_view=True) if directed else written).edges()
    graph.add_edges_from((source, target) for source, target in links if source != target)
    return graph


def _keep_connected(graph: nx.Graph, options: NetworkOptions) -> None:
    find = nx.strongly_connected_components if options.directed else nx.connected_components
    components = sorted(find(graph), key=len, reverse=True)
    if len(components) > 1 and not options.largest_component:
        sizes = listing([str(len(component)) for component in components])
        opening, header = list(graph)[:2], ""
        if options.header is None and set(opening) in components and isinstance(opening[0], str):
            header = f". If {opening[0]} and {opening[1]} name the columns, set header to true"
        stray = listing([str(node) for node in graph if node in components[-1]], most=3)
        raise InputError(
            f"the graph is {'not strongly connected' if options.directed else 'disconnected'}: its "
            f"{len(components)} components have {sizes} nodes (the smallest holds {stray}); "
            f"{'raise radius' if options.radius else 'link them'}, "
            f"or set largest_component to true{header}",
            ("path",),
        )
    if not components or len(components[0]) < 2:
        raise InputError("it holds no link between two nodes", ("path",))
    graph.remove_nodes_from([node for node in graph if node not in components[0]])
