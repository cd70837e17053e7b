"""Graphs that are written as tables: edge lists, adjacency matrices and node coordinates."""

import re
import unicodedata
from collections.abc import Sequence

import networkx as nx
import numpy as np
from scipy.spatial import KDTree

from ratebench.data.columns import loose, two_spellings, typed_columns
from ratebench.data.header import RawTable, locate
from ratebench.data.matrices import is_square, to_matrix
from ratebench.data.numbers import MISSING_NUMBER, is_number, to_number
from ratebench.data.rows import Rows
from ratebench.data.spec import NetworkOptions, TableOptions
from ratebench.errors import InputError

MAX_NODES = 100_000
MAX_EDGES = 2_000_000
EARTH_RADIUS_KM = 6371.0088

_SOURCE = re.compile(
    r"(source|from|src|start|origin|tail)( ?(node|bus))?( ?id)?|fbus|node ?[1a]|[ui]"
)
_TARGET = re.compile(
    r"(target|to|dst|end|dest|destination|head)( ?(node|bus))?( ?id)?|tbus|node ?[2b]|[vj]"
)
_LATITUDE, _LONGITUDE = re.compile("lat(itude)?"), re.compile("lon(g|gitude)?|lng")
_NODE = re.compile(r"(node|sensor|station|site)? ?(id|name|label)?")


def check_size(nodes: int, edges: int) -> None:
    if nodes > MAX_NODES or edges > MAX_EDGES:
        raise InputError(
            f"{nodes:,} nodes and {edges:,} links exceed the limit of {MAX_NODES:,} nodes and "
            f"{MAX_EDGES:,} links; use a smaller or sparser network"
        )


def guess_format(found: Rows, options: NetworkOptions) -> str:
    first, left = found.rows[0].cells, {row.cells[0] for row in found.rows[1:]}
    if _link_columns(first):
        return "edges"
    if not first[0] and len(left.intersection(first) - {""}) > 1:
        return "adjacency"
    if not is_square(found, options):
        return "edges"
    if len(found.rows[-1].cells) > 4:
        return "adjacency"
    # A list of two or three links is square too; its entries are node ids, not weights.
    try:
        matrix = to_matrix(found, options)[0]
    except InputError:
        return "edges"
    hollow = not matrix.diagonal().any() and (matrix == matrix.T).all()
    return "adjacency" if len(matrix) > 3 or hollow or matrix.max() <= 1 else "edges"


def from_adjacency(found: Rows, options: NetworkOptions) -> nx.DiGraph:
    matrix, names = to_matrix(found, options)
    for i, j in np.argwhere(matrix < 0)[:1]:
        problem = f"row {i + 1}, column {j + 1} of the adjacency matrix is negative"
        raise InputError(f"{problem}; write 0 for no link and a positive number for a link")
    check_size(len(matrix), int(np.count_nonzero(matrix)) // 2)
    nodes = node_ids(names) if names else list(range(len(matrix)))
    graph = nx.DiGraph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from((nodes[i], nodes[j]) for i, j in np.argwhere(matrix).tolist())
    return graph


def node_ids(cells: Sequence[str]) -> list:
    """Whole numbers if every id is one, else text."""
    values = {cell: to_number(cell, ".") for cell in set(cells)}
    if all(value.is_integer() and abs(value) < 2**53 for value in values.values()):
        return [int(values[cell]) for cell in cells]
    return [unicodedata.normalize("NFC", cell) for cell in cells]


def _matching(names: Sequence[str], *patterns: re.Pattern[str]) -> list[int]:
    """The position of the first name that fits each pattern, or nothing unless all are found."""
    found = [[i for i, name in enumerate(names) if p.fullmatch(loose(name))] for p in patterns]
    return [positions[0] for positions in found] if all(found) else []


def _link_columns(names: Sequence[str]) -> list[int]:
    return _matching(names, _SOURCE, _TARGET)


def _locate_links(found: Rows, options: NetworkOptions) -> RawTable:
    rows, first, last = found.rows, found.rows[0].cells, found.rows[-1].cells
    if options.header is None and not any(map(is_number, last)):
        # Among names of nodes, only the usual names of columns can be told from a link.
        named = any(_link_columns(row.cells) for row in rows[:10])
        options = options.model_copy(update={"header": named})
    elif options.header is None and len(first) == len(last) and all(map(is_number, first[:2])):
        options = options.model_copy(update={"header": False})
    if options.header and options.skip_rows is None:
        start = next((i for i, row in enumerate(rows[:10]) if _link_columns(row.cells)), 0)
        found = Rows(rows[start:], found.separator)
    return locate(found, options)


def from_edges(found: Rows, options: NetworkOptions) -> nx.DiGraph:
    """Each row links its first two cells, or those under `source` and `target`."""
    raw = _locate_links(found, options)
    names = list(raw.frame.columns)
    if len(names) < 2:
        raise InputError("each row of an edge list needs two nodes; set separator or format")
    named = _link_columns(names)
    ends = raw.frame.iloc[:, named or [0, 1]]
    cells = ends.to_numpy(object).ravel().tolist()
    check_size(len(set(cells)), len(ends))
    numeric = {cell for cell in set(cells) if is_number(cell)}
    nodes = node_ids(cells)
    fractional = len(numeric) == len(set(cells)) and any("." in cell for cell in numeric)
    fractional = fractional and isinstance(nodes[0], str)
    if options.format is None and not named:
        if fractional or _matching(names, _LATITUDE) or _matching(names, re.compile("x")):
            raise InputError("these look like node coordinates; set radius", ("radius",))
        if len(names) > 3 and len(set(cells)) <= 2 < len(ends):
            shape = f"{len(ends)} rows and {len(names)} columns"
            raise InputError(f"this looks like an adjacency matrix, but it has {shape}")
    mostly_numbers = sum(cell in numeric for cell in cells) > 0.8 * len(cells)
    for position, cell in enumerate(cells):
        if not cell or (mostly_numbers and options.format is None and cell not in numeric):
            place = raw.place(position // 2, ends.columns[position % 2])
            if not cell or cell in MISSING_NUMBER:
                raise InputError(f"{place}: a link needs a node at each end; correct the line")
            problem = f"{place}: {cell!r:.60} is not a number, as the other nodes are"
            raise InputError(f"{problem}; correct it, or set format to edges to keep it")
    if options.format is None and (clash := two_spellings(cells)):
        problem = f"the nodes {clash[0]!r:.60} and {clash[1]!r:.60} are spelled almost alike"
        raise InputError(f"{problem}; correct one, or set format to edges to keep both")
    graph = nx.DiGraph()
    # Numbered nodes go in numeric order, which is the order that a list of variances follows.
    graph.add_nodes_from(sorted(set(nodes)) if isinstance(nodes[0], int) else nodes)
    graph.add_edges_from(zip(nodes[::2], nodes[1::2], strict=True))
    return graph


def from_coordinates(found: Rows, options: NetworkOptions) -> nx.Graph:
    """Link the nodes within `radius`: in kilometres for latitudes and longitudes."""
    if options.radius is None:
        raise InputError("node coordinates need a radius within which to link", ("radius",))
    raw = locate(found, options)
    check_size(len(raw.frame), 0)
    names = list(raw.frame.columns)
    globe = _matching(names, _LONGITUDE, _LATITUDE)
    plane = _matching(names, *map(re.compile, "xyz")) or _matching(names, *map(re.compile, "xy"))
    label = _label_column(raw, globe or plane)
    axes = [names[i] for i in globe or plane] or [name for name in names if name != label]
    typed = typed_columns(raw, axes, TableOptions(decimal=options.decimal), (), numeric=axes)
    points = position = typed.to_numpy(float)
    for i, j in np.argwhere(np.isnan(points))[:1]:
        raise InputError(f"{raw.place(i, axes[j])}: the coordinate is missing; fill it in")
    reach = options.radius
    if globe:
        for i in np.flatnonzero(np.abs(points[:, 1]) > 90)[:1]:
            raise InputError(f"{raw.place(i, axes[1])}: a latitude lies between -90 and 90")
        lon, lat = np.radians(points.T)
        points = np.column_stack(
            [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
        )
        # An arc of angle θ on the unit sphere has the chord 2 sin(θ/2).
        reach = 2 * np.sin(min(reach / EARTH_RADIUS_KM, np.pi) / 2)
    reach *= 1 + 1e-9  # Nodes exactly one radius apart are linked whatever the rounding.
    tree = KDTree(points)
    check_size(len(points), (tree.count_neighbors(tree, reach) - len(points)) // 2)
    nodes = node_ids(raw.frame[label].tolist()) if label else list(range(len(points)))
    if len(set(nodes)) < len(nodes):
        raise InputError(f"column '{label}' names a node twice; give each node one row")
    graph = nx.Graph()
    graph.add_nodes_from(
        (n, {"pos": tuple(p)}) for n, p in zip(nodes, position.tolist(), strict=True)
    )
    graph.add_edges_from((nodes[i], nodes[j]) for i, j in sorted(tree.query_pairs(reach)))
    return graph


def _label_column(raw: RawTable, axes: list[int]) -> str | None:
    """The column that names the nodes: by its name, or a first one of text or rising integers."""
    names = list(raw.frame.columns)
    for position in _matching(names, _NODE):
        return names[position]
    first = raw.frame[names[0]].tolist()
    ids = node_ids(first)
    counts_up = isinstance(ids[0], int) and (np.diff(ids) > 0).all() and len(names) > 2
    is_text = 2 * sum(map(is_number, first)) < len(first) == len(set(first))
    return names[0] if 0 not in axes and (counts_up or is_text) else None
