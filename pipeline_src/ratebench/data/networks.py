"""`read_network`: a simple connected graph from a file."""

import io
import os
import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx

from ratebench.data import graph_tables
from ratebench.data.encoder import listing
from ratebench.data.files import MAX_NETWORK_BYTES, decode, naming, read_bytes
from ratebench.data.rows import is_workbook, split_text, split_workbook
from ratebench.data.spec import NetworkOptions
from ratebench.errors import InputError
from ratebench.spec import parse

_FORMATS = {".graphml": "graphml", ".gml": "gml", ".edgelist": "edges", ".edges": "edges"}
_GML_START = re.compile(r"^\s*graph\s*\[", re.MULTILINE)
_MALFORMED = (nx.NetworkXError, ParseError, ValueError, KeyError, TypeError, AttributeError)


def read_network(path: str | os.PathLike[str], **options: Any) -> nx.Graph:
    """Read GraphML, GML, an edge list, an adjacency matrix, or node coordinates with `radius`.

    Parallel links and self-loops collapse, and weights are dropped. A disconnected graph is
    refused unless `largest_component=True`. `directed=True` gives a DiGraph. The other options
    are `format`, `encoding`, `separator`, `decimal`, `header`, `skip_rows` and `sheet`.
    """
    settings, file = parse(NetworkOptions, options), Path(path).expanduser()
    with naming(file):
        written = _read(read_bytes(file, MAX_NETWORK_BYTES), file.suffix.lower(), settings)
        return _connected(_simple(written, settings.directed), settings)


def _read(content: bytes, suffix: str, options: NetworkOptions) -> nx.Graph:
    kind: str | None = options.format or ("coordinates" if options.radius else None)
    if options.radius and kind != "coordinates":
        raise InputError("radius applies only to node coordinates; remove it", ("radius",))
    if is_workbook(content):
        found = split_workbook(content, options)
    else:
        text = decode(content, options.encoding)
        markup = "graphml" if "<graphml" in text else "gml" if _GML_START.search(text) else None
        if markup and options.radius:
            raise InputError("this file lists its own links; remove radius", ("radius",))
        kind = kind or markup or _FORMATS.get(suffix)
        if kind in ("graphml", "gml"):
            return _parse_markup(text, kind)
        # Edge lists carry comments anywhere, and networkx appends each link's attributes in braces.
        noise = r"^[ \t]*[#%]\S.*$|[ \t]+#.*$|[ \t,;]\{.*\}[ \t]*$"
        found = split_text(re.sub(noise, "", text, flags=re.MULTILINE), options)
    kind = kind or graph_tables.guess_format(found, options)
    readers = {
        "edges": graph_tables.from_edges,
        "adjacency": graph_tables.from_adjacency,
        "coordinates": graph_tables.from_coordinates,
    }
    if kind not in readers:
        raise InputError(f"a workbook cannot hold {kind}; remove format", ("format",))
    return readers[kind](found, options)


def _parse_markup(text: str, kind: str) -> nx.Graph:
    try:
        if kind == "graphml":
            return nx.read_graphml(io.StringIO(text.lstrip()), force_multigraph=True)
        # networkx refuses parallel links unless the file declares them, and anything but ASCII.
        text = re.sub(r"^\s*multigraph\s+\d", "", text, flags=re.MULTILINE)
        text = _GML_START.sub(r"\g<0> multigraph 1 ", text, count=1)
        graph = nx.parse_gml(text.encode("ascii", "xmlcharrefreplace").decode(), label="id")
    except (*_MALFORMED, RecursionError) as error:
        name = "GraphML" if kind == "graphml" else "GML"
        raise InputError(f"it is not valid {name} ({error!s:.200})", ("path",)) from None
    labels = {node: str(label) for node, label in graph.nodes(data="label") if label is not None}
    return nx.relabel_nodes(graph, labels) if len(set(labels.values())) == len(graph) else graph


def _simple(written: nx.Graph, directed: bool) -> nx.Graph:
    graph_tables.check_size(len(written), written.number_of_edges() // 2)
    graph = nx.DiGraph() if directed else nx.Graph()
    graph.add_nodes_from(written.nodes(data=True))
    links = (written.to_directed(as_view=True) if directed else written).edges()
    graph.add_edges_from((source, target) for source, target in links if source != target)
    return graph


def _connected(graph: nx.Graph, options: NetworkOptions) -> nx.Graph:
    find = nx.strongly_connected_components if options.directed else nx.connected_components
    components = sorted(find(graph), key=len, reverse=True)
    if len(components) > 1 and not options.largest_component:
        sizes = listing([str(len(component)) for component in components])
        stray = listing([str(node) for node in graph if node in components[-1]], most=3)
        raise InputError(
            f"the graph is {'not strongly connected' if options.directed else 'disconnected'}: its "
            f"{len(components)} components have {sizes} nodes (the smallest holds {stray}); "
            f"{'raise radius' if options.radius else 'link them'}, "
            "or set largest_component to true",
            ("path",),
        )
    if not components or len(components[0]) < 2:
        raise InputError("it holds no link between two nodes", ("path",))
    graph.remove_nodes_from([node for node in graph if node not in components[0]])
    return graph
