"""From a topology's spec to its neighbourhoods."""

from collections.abc import Collection
from dataclasses import replace
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np

from ratebench.data.spec import NetworkFileSpec
from ratebench.diffusion.changing import Scheduled, TopologySpec
from ratebench.diffusion.network import Network
from ratebench.diffusion.topologies import refuse_past_limits
from ratebench.errors import InputError

MAX_SCHEDULED_LINKS = 5_000_000


def build_network(spec: TopologySpec, seed: int, attributes: Collection[str] = ()) -> Network:
    """`attributes` names those of a file's links that are read elsewhere, for its description."""
    if isinstance(spec, Scheduled):
        network = _changing(spec.phases(seed))
        files = [each for each in getattr(spec, "graphs", ()) if isinstance(each, NetworkFileSpec)]
        return replace(network, origin=" ".join(map(_described, files)))
    if isinstance(spec, NetworkFileSpec):
        return _from_file(spec, attributes)
    return replace(_fixed(spec.graph(seed)), matched=spec.is_matched)


def _from_file(file: NetworkFileSpec, attributes: Collection[str]) -> Network:
    from ratebench.data.networks import describe_reading, read_connected

    reading = read_connected(file.path, file)
    refuse_past_limits(len(reading.graph), reading.graph.number_of_edges())
    return replace(_fixed(reading.graph), origin=describe_reading(file.path, reading, attributes))


def _described(file: NetworkFileSpec) -> str:
    from ratebench.data.networks import describe_reading, read_links

    return describe_reading(file.path, read_links(file.path, file))


def _changing(phases: list[nx.Graph]) -> Network:
    """The network of all phases' links, with a mark on those that each phase has."""
    directed = any(phase.is_directed() for phase in phases)
    phases = [phase.to_directed() if directed else phase for phase in phases]
    union = nx.compose_all(phases)
    refuse_past_limits(len(union), union.number_of_edges())
    if (size := union.number_of_edges() * len(phases)) > MAX_SCHEDULED_LINKS:
        raise InputError(f"links × phases is {size:,}; the limit is {MAX_SCHEDULED_LINKS:,}")
    if not (nx.is_strongly_connected if directed else nx.is_connected)(union):
        raise InputError("even together, these graphs do not connect all nodes", ("graphs",))
    network, nodes = _fixed(union), list(union)
    ends = [(nodes[s], nodes[r]) for s, r in zip(network.senders, network.receivers, strict=True)]
    present = [[s == r or phase.has_edge(s, r) for s, r in ends] for phase in phases]
    return replace(network, phases=np.array(present))


def _fixed(graph: nx.Graph) -> Network:
    index = {node: position for position, node in enumerate(graph)}
    heard = graph.pred if graph.is_directed() else graph.adj
    neighbourhoods = [
        [k, *sorted({index[n] for n in heard[node]} - {k})] for node, k in index.items()
    ]
    positions = [at for _, at in graph.nodes(data="pos") if _is_point(at)]
    return Network(
        names=_names(graph),
        starts=np.cumsum([0, *map(len, neighbourhoods)]),
        senders=np.concatenate(neighbourhoods),
        directed=graph.is_directed(),
        positions=np.array(positions) if len(positions) == len(graph) else None,
    )


def _is_point(value: Any) -> bool:
    """Whether a node's `pos`, which in a file may hold anything, is a point of the plane."""
    is_pair = isinstance(value, tuple | list | np.ndarray) and len(value) == 2
    return is_pair and all(isinstance(x, Real) and -1e100 < float(x) < 1e100 for x in value)


def _names(graph: nx.Graph) -> tuple[str, ...]:
    """The nodes' labels if these all differ, as people know them by those; else their ids."""
    labels = tuple(map(str, nx.get_node_attributes(graph, "label").values()))
    return labels if len(set(labels)) == len(graph) else tuple(map(str, graph))
