"""Node coordinates, with a link between nodes that lie within a radius."""

import re

import networkx as nx
import numpy as np
from scipy.spatial import KDTree

from ratebench.data.columns import find_column, typed_columns
from ratebench.data.encoder import listing
from ratebench.data.graphs.reading import Reading, check_size, node_ids, unused_columns
from ratebench.data.numbers import is_number
from ratebench.data.raw import RawTable, locate
from ratebench.data.rows import FileRows
from ratebench.data.spec import NetworkOptions, TableOptions
from ratebench.errors import InputError

EARTH_RADIUS_KM = 6371.0088

_GLOBE = "lon|long|lng|longitude", "lat|latitude"
_PLANE = "x|easting|xcoord|xpos", "y|northing|ycoord|ypos", "z|zcoord|zpos"
_NODE = re.compile(r"(.* )?(id|name|label)|(node|sensor|station|site|mote)(id)?", re.IGNORECASE)
_CHOOSE = "set coordinates, or latitude and longitude, to the columns of the position"


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _with_word(names: list[str], word: str) -> list[str]:
    """The columns called so or, if there is none, those with the word in their name."""
    exact = [name for name in names if re.fullmatch(word, _words(name))]
    return exact or [name for name in names if re.search(rf"\b({word})\b", _words(name))]


def has_axes(names: list[str]) -> bool:
    return any(all(_with_word(names, word) for word in words[:2]) for words in (_GLOBE, _PLANE))


def read(found: FileRows, options: NetworkOptions) -> Reading:
    """The graph of points within the radius, in kilometres for latitudes and longitudes."""
    if options.radius is None:
        raise InputError("node coordinates need a radius within which to link", ("radius",))
    raw = locate(found, options)
    check_size(len(raw.frame), 0)
    names = list(raw.frame.columns)
    ignored = {find_column(names, column, "ignore") for column in options.ignore}
    label = None if options.node is None else find_column(names, options.node, "node")
    free = [name for name in names if name not in {label, *ignored}]
    axes, globe = _named_axes(names, free, options)
    label = label or _label_column(raw, [name for name in free if name not in axes], bool(axes))
    axes = axes or _other_axes(raw, [name for name in free if name != label])
    graph = _within(raw, axes, globe, label, options)
    place = "longitude and latitude" if globe else "coordinates"
    form = f"{place} in {listing(list(map(repr, axes)))}"
    form += f", linked within {options.radius:g}{' km' * globe}"
    form += f", of the nodes in '{label}'" if label else ""
    return Reading(graph, form, raw.notes + unused_columns(names, (*axes, label)))


def _named_axes(
    names: list[str], free: list[str], options: NetworkOptions
) -> tuple[list[str], bool]:
    """The columns that the user or their names give, and whether these are on the globe."""
    if options.latitude is not None and options.longitude is not None:
        longitude = find_column(names, options.longitude, "longitude")
        return [longitude, find_column(names, options.latitude, "latitude")], True
    if options.coordinates:
        free = [find_column(names, column, "coordinates") for column in options.coordinates]
    for words in (_GLOBE, _PLANE):
        found = [_with_word(free, word) for word in words]
        if options.coordinates and (words is _PLANE or len(free) != 2 or not all(found)):
            continue
        axes = [name for each in found for name in each]
        if all(found[:2]) and len(set(axes)) == len(axes) == sum(map(bool, found)):
            return axes, words is _GLOBE
        if axes and (words is _GLOBE or all(found[:2])):
            problem = f"it is not clear what {listing(list(map(repr, axes)))} give"
            raise InputError(f"{problem}; {_CHOOSE}", ("coordinates",))
    return free if options.coordinates else [], False


def _label_column(raw: RawTable, names: list[str], has_named_axes: bool) -> str | None:
    """The column that names the nodes: by its name, or a first one of text or rising integers."""
    named = [name for name in names if _NODE.fullmatch(_words(name))]
    if label := next((name for name in named if raw.frame[name].is_unique), None):
        return label
    if named and not has_named_axes:
        return named[0]
    if not names or names[0] != raw.frame.columns[0]:
        return None
    first = raw.frame[names[0]].tolist()
    ids = node_ids(first)
    counts_up = isinstance(ids[0], int) and (np.diff(ids) > 0).all()
    is_text = 2 * sum(map(is_number, first)) < len(first) == len(set(first))
    room = has_named_axes or len(names) > 2 or raw.has_row_labels
    return names[0] if (counts_up and room) or is_text else None


def _other_axes(raw: RawTable, names: list[str]) -> list[str]:
    """The columns that are left, as axes, if they can only be a position."""
    whole = [name for name in names if isinstance(node_ids(raw.frame[name].tolist())[0], int)]
    ids = [name for name in whole if raw.frame[name].is_unique]
    if not 0 < len(names) <= (2 if raw.named or ids else 3):
        problem = f"its columns {listing(list(map(repr, names)))} may not all be coordinates"
        raise InputError(f"{problem}; {_CHOOSE}, and node to that of any ids", ("coordinates",))
    return names


def _within(
    raw: RawTable, axes: list[str], globe: bool, label: str | None, options: NetworkOptions
) -> nx.Graph:
    assert options.radius
    typed = typed_columns(raw, axes, TableOptions(decimal=options.decimal), (), numeric=axes)
    points = position = typed.to_numpy(float)
    for i, j in np.argwhere(np.isnan(points))[:1]:
        raise InputError(f"{raw.place(i, axes[j])}: the coordinate is missing; fill it in")
    if np.abs(points).max() > 1e100:
        raise InputError("a coordinate is above 1e100; correct it")
    reach = min(options.radius, 1e101)
    if globe:
        for i in np.flatnonzero(np.abs(points[:, 1]) > 90)[:1]:
            raise InputError(f"{raw.place(i, axes[1])}: a latitude lies between -90 and 90")
        lon, lat = np.radians(points.T)
        from_axis = np.cos(lat)
        points = np.column_stack([from_axis * np.cos(lon), from_axis * np.sin(lon), np.sin(lat)])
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
