"""From a topology's spec to its neighbourhoods."""

import math
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from ratebench.data.networks import read_network
from ratebench.data.spec import NetworkFileSpec
from ratebench.diffusion import topology_spec as specs
from ratebench.errors import InputError

CONNECTION_ATTEMPTS = 50


@dataclass(frozen=True, eq=False)
class Network:
    """Node k hears from senders[starts[k]:starts[k + 1]], itself first.

    A combination matrix is an array beside `senders`: its entry is the weight a_lk that the
    receiver k gives to the sender l.
    """

    names: tuple[str, ...]
    starts: np.ndarray
    senders: np.ndarray
    directed: bool
    positions: np.ndarray | None = None
    """nodes × 2, where the graph has a geometry."""

    @property
    def nodes(self) -> int:
        return len(self.names)

    @property
    def sizes(self) -> np.ndarray:
        """|Nₖ|, each node included in its own neighbourhood."""
        return np.diff(self.starts)

    @cached_property
    def receivers(self) -> np.ndarray:
        return np.repeat(np.arange(self.nodes), self.sizes)

    @cached_property
    def key(self) -> str:
        return sha256(self.starts.tobytes() + self.senders.tobytes()).hexdigest() + (
            "/directed" * self.directed
        )

    def matrix(self, weights: np.ndarray) -> sparse.csr_array:
        """A, with A[l, k] = a_lk."""
        return sparse.csr_array((weights, (self.senders, self.receivers)), (self.nodes,) * 2)

    def column_sums(self, weights: np.ndarray) -> np.ndarray:
        return np.add.reduceat(weights, self.starts[:-1])


def isolated_nodes(names: tuple[str, ...]) -> Network:
    return Network(names, np.arange(len(names) + 1), np.arange(len(names)), directed=False)


def build_network(spec: specs.TopologySpec, seed: int) -> Network:
    if isinstance(spec, NetworkFileSpec):
        graph = read_network(spec.path, **spec.options())
        _refuse_past_limits(len(graph), graph.number_of_edges())
    elif isinstance(spec, specs.Random):
        graph = _draw_connected(spec, seed if spec.seed is None else spec.seed)
    else:
        graph = _construct(spec)
    index = {node: position for position, node in enumerate(graph)}
    heard = graph.pred if graph.is_directed() else graph.adj
    neighbourhoods = [
        [k, *sorted({index[n] for n in heard[node]} - {k})] for node, k in index.items()
    ]
    positions = list(nx.get_node_attributes(graph, "pos").values())
    return Network(
        names=_names(graph),
        starts=np.cumsum([0, *map(len, neighbourhoods)]),
        senders=np.concatenate(neighbourhoods),
        directed=graph.is_directed(),
        positions=np.array(positions) if np.shape(positions) == (len(graph), 2) else None,
    )


def _names(graph: nx.Graph) -> tuple[str, ...]:
    """The nodes' labels if these all differ, as people know them by those; else their ids."""
    labels = tuple(map(str, nx.get_node_attributes(graph, "label").values()))
    return labels if len(set(labels)) == len(graph) else tuple(map(str, graph))


def _refuse_past_limits(nodes: int, edges: float) -> None:
    if nodes > specs.MAX_NODES or edges > specs.MAX_EDGES:
        raise InputError(
            f"the graph has {nodes:,} nodes and about {edges:,.0f} edges; "
            f"the limits are {specs.MAX_NODES:,} and {specs.MAX_EDGES:,}"
        )


def _construct(spec: specs.Plain | specs.Circulant | specs.Lattice | specs.Bundled) -> nx.Graph:
    if isinstance(spec, specs.Bundled):
        return getattr(nx, f"{spec.kind}_graph")()
    nodes = spec.nodes
    powers_of_two = [2**bit for bit in range((nodes - 1).bit_length())]
    graph = nx.empty_graph(nodes, nx.DiGraph if getattr(spec, "directed", False) else nx.Graph)
    match spec:
        case specs.Circulant():
            hops = [1] if spec.kind == "ring" else powers_of_two
            graph.add_edges_from((k, (k + hop) % nodes) for k in range(nodes) for hop in hops)
        case specs.Lattice():
            rows = spec.rows or max(r for r in range(1, math.isqrt(nodes) + 1) if nodes % r == 0)
            lattice = nx.grid_2d_graph(rows, nodes // rows, periodic=spec.kind == "torus")
            graph = nx.convert_node_labels_to_integers(lattice, label_attribute="pos")
        case specs.Plain(kind="path"):
            nx.add_path(graph, range(nodes))
        case specs.Plain(kind="star"):
            nx.add_star(graph, range(nodes))
        case specs.Plain(kind="complete"):
            _refuse_past_limits(nodes, nodes * (nodes - 1) / 2)
            graph = nx.complete_graph(nodes)
        case specs.Plain(kind="hypercube"):
            if nodes.bit_count() != 1:
                raise InputError(f"a hypercube needs a power of two, not {nodes}", ("nodes",))
            graph.add_edges_from((k, k ^ bit) for k in range(nodes) for bit in powers_of_two)
    return graph


def _draw_connected(spec: specs.Random, seed: int) -> nx.Graph:
    """Redraw until connected; large graphs get fewer attempts, so that a refusal is quick."""
    attempts = max(5, min(CONNECTION_ATTEMPTS, 500_000 // spec.nodes))
    for attempt_seed in np.random.SeedSequence(seed).generate_state(attempts).tolist():
        graph = _draw(spec, attempt_seed)
        if nx.is_connected(graph):
            return graph
    key = next(key for key in ("radius", "degree", "probability") if hasattr(spec, key))
    raise InputError(f"the graph was disconnected in all of {attempts} draws; raise this", (key,))


def _draw(spec: specs.Random, seed: int) -> nx.Graph:
    nodes = spec.nodes
    pairs, connecting = nodes * (nodes - 1) / 2, 2 * math.log(max(nodes, 3)) / nodes
    for key in ("degree", "attachments"):
        if getattr(spec, key, 0) >= nodes:
            raise InputError(f"must be below the {nodes} nodes", (key,))
        _refuse_past_limits(nodes, nodes * getattr(spec, key, 0) / (2 if key == "degree" else 1))
    match spec:
        case specs.Geometric():
            radius = spec.radius or math.sqrt(connecting / math.pi)
            _refuse_past_limits(nodes, pairs * min(1, math.pi * radius**2))
            points = np.random.default_rng(seed).random((nodes, 2))
            graph = nx.Graph()
            graph.add_nodes_from((k, {"pos": point}) for k, point in enumerate(points))
            graph.add_edges_from(KDTree(points).query_pairs(radius))
            return graph
        case specs.ErdosRenyi():
            _refuse_past_limits(nodes, pairs * (spec.probability or connecting))
            return nx.fast_gnp_random_graph(nodes, spec.probability or connecting, seed)
        case specs.SmallWorld():
            return nx.watts_strogatz_graph(nodes, spec.degree, spec.probability, seed)
        case specs.ScaleFree():
            return nx.barabasi_albert_graph(nodes, spec.attachments, seed)
        case specs.RandomRegular():
            if nodes * spec.degree % 2:
                raise InputError("nodes × degree must be even", ("degree",))
            return nx.random_regular_graph(spec.degree, nodes, seed)
    raise TypeError(spec)
