"""The kinds of graph: each one's keys in the config, and how it is built."""

import math
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, TypeVar

import networkx as nx
import numpy as np
from pydantic import Field, model_validator

from ratebench.data.spec import MAX_EDGES, MAX_NODES, NetworkFileSpec
from ratebench.errors import InputError
from ratebench.spec import LARGEST, Spec

CONNECTION_ATTEMPTS = 50

NodeCount = Annotated[int, Field(ge=1, le=MAX_NODES)]
TopologyClass = TypeVar("TopologyClass", bound=type)

KINDS: list[Any] = []


def topology(kind: TopologyClass) -> TopologyClass:
    """Make a class a choice in the config."""
    KINDS.append(kind)
    return kind


def refuse_past_limits(nodes: int, edges: float) -> None:
    if nodes > MAX_NODES or edges > MAX_EDGES:
        raise InputError(
            f"the graph has {nodes:,} nodes and about {edges:,.0f} edges; "
            f"the limits are {MAX_NODES:,} and {MAX_EDGES:,}"
        )


def powers_of_two(below: int) -> list[int]:
    return [2**bit for bit in range((below - 1).bit_length())]


class Topology(Spec):
    is_matched: ClassVar[bool] = False
    """Whether each iteration uses only a random matching of the graph's links."""

    def graph(self, seed: int) -> nx.Graph:
        """The graph, with its nodes in the order of the results. `seed` is the config's."""
        raise NotImplementedError


@topology
class Plain(Topology):
    """A graph that its size decides. A hypercube needs a power of two."""

    kind: Literal["path", "star", "complete", "hypercube"]
    nodes: NodeCount

    def graph(self, seed: int) -> nx.Graph:
        nodes, graph = self.nodes, nx.empty_graph(self.nodes)
        match self.kind:
            case "path":
                nx.add_path(graph, range(nodes))
            case "star":
                nx.add_star(graph, range(nodes))
            case "complete":
                refuse_past_limits(nodes, nodes * (nodes - 1) / 2)
                graph = nx.complete_graph(nodes)
            case "hypercube":
                if nodes.bit_count() != 1:
                    raise InputError(f"a hypercube needs a power of two, not {nodes}", ("nodes",))
                bits = powers_of_two(nodes)
                graph.add_edges_from((k, k ^ bit) for k in range(nodes) for bit in bits)
        return graph


@topology
class Circulant(Topology):
    """Node k sends to k + 1 (ring), or to k + 1, k + 2, k + 4 and so on (exponential)."""

    kind: Literal["ring", "exponential"]
    nodes: NodeCount
    directed: bool = False

    def graph(self, seed: int) -> nx.Graph:
        nodes, hops = self.nodes, [1] if self.kind == "ring" else powers_of_two(self.nodes)
        graph = nx.empty_graph(nodes, nx.DiGraph if self.directed else nx.Graph)
        graph.add_edges_from((k, (k + hop) % nodes) for k in range(nodes) for hop in hops)
        return graph


@topology
class Lattice(Topology):
    kind: Literal["grid", "torus"]
    nodes: NodeCount
    rows: int | None = Field(None, ge=1, le=MAX_NODES)
    """The lattice's rows. By default it is as square as `nodes` allows."""

    @model_validator(mode="after")
    def _rows_divide_nodes(self) -> "Lattice":
        if self.rows and self.nodes % self.rows:
            raise InputError(f"must divide the {self.nodes} nodes", ("rows",))
        return self

    def graph(self, seed: int) -> nx.Graph:
        nodes = self.nodes
        rows = self.rows or max(r for r in range(1, math.isqrt(nodes) + 1) if nodes % r == 0)
        lattice = nx.grid_2d_graph(rows, nodes // rows, periodic=self.kind == "torus")
        return nx.convert_node_labels_to_integers(lattice, label_attribute="pos")


class Random(Topology):
    nodes: NodeCount
    seed: int | None = Field(None, ge=0)
    """The seed that draws the graph; by default the config's."""

    def graph(self, seed: int) -> nx.Graph:
        """Redraw until connected; large graphs get fewer attempts, so that a refusal is quick."""
        attempts = max(5, min(CONNECTION_ATTEMPTS, 500_000 // self.nodes))
        seeds = np.random.SeedSequence(seed if self.seed is None else self.seed)
        for attempt_seed in seeds.generate_state(attempts).tolist():
            if nx.is_connected(graph := self.draw(attempt_seed)):
                return graph
        keys = tuple(key for key in ("radius", "degree", "probability") if hasattr(self, key))
        raise InputError(
            f"the graph was disconnected in all of {attempts} draws; raise this", keys[:1]
        )

    def draw(self, seed: int) -> nx.Graph:
        raise NotImplementedError

    @property
    def _connecting(self) -> float:
        """The share of all pairs that usually connects a graph."""
        return 2 * math.log(max(self.nodes, 3)) / self.nodes

    def _check_density(self, share: float) -> None:
        refuse_past_limits(self.nodes, share * self.nodes * (self.nodes - 1) / 2)

    def _check_links(self, key: str, edges_per_node: float) -> None:
        if getattr(self, key) >= self.nodes:
            raise InputError(f"must be below the {self.nodes} nodes", (key,))
        refuse_past_limits(self.nodes, self.nodes * edges_per_node)


@topology
class Geometric(Random):
    """Points in the unit square, linked when they are within `radius`."""

    kind: Literal["geometric"]
    radius: float | None = Field(None, gt=0, le=LARGEST)
    """The links' reach; by default √(2·ln N / (π·N)), which usually connects the graph."""

    def draw(self, seed: int) -> nx.Graph:
        from scipy.spatial import KDTree

        radius = self.radius or math.sqrt(self._connecting / math.pi)
        self._check_density(min(1, math.pi * radius**2))
        points = np.random.default_rng(seed).random((self.nodes, 2))
        graph = nx.Graph()
        graph.add_nodes_from((k, {"pos": point}) for k, point in enumerate(points))
        graph.add_edges_from(KDTree(points).query_pairs(radius))
        return graph


@topology
class ErdosRenyi(Random):
    kind: Literal["erdos_renyi"]
    probability: float | None = Field(None, gt=0, le=1)
    """The probability of each link; by default 2·ln N / N."""

    def draw(self, seed: int) -> nx.Graph:
        self._check_density(probability := self.probability or self._connecting)
        if 1 - probability == 1:  # networkx would divide by zero.
            return nx.empty_graph(self.nodes)
        return nx.fast_gnp_random_graph(self.nodes, probability, seed)


@topology
class SmallWorld(Random):
    """Watts and Strogatz's graph."""

    kind: Literal["small_world"]
    degree: int = Field(4, ge=2, le=MAX_NODES, multiple_of=2)
    probability: float = Field(0.2, ge=0, le=1)
    """The probability that a link is rewired."""

    def draw(self, seed: int) -> nx.Graph:
        self._check_links("degree", self.degree / 2)
        return nx.watts_strogatz_graph(self.nodes, self.degree, self.probability, seed)


@topology
class ScaleFree(Random):
    """Barabási and Albert's graph."""

    kind: Literal["scale_free"]
    attachments: int = Field(2, ge=1, le=MAX_NODES)
    """The number of links from each new node."""

    def draw(self, seed: int) -> nx.Graph:
        self._check_links("attachments", self.attachments)
        return nx.barabasi_albert_graph(self.nodes, self.attachments, seed)


@topology
class RandomRegular(Random):
    kind: Literal["random_regular"]
    degree: int = Field(4, ge=2, le=MAX_NODES)

    def draw(self, seed: int) -> nx.Graph:
        self._check_links("degree", self.degree / 2)
        if self.nodes * self.degree % 2:
            raise InputError("nodes × degree must be even", ("degree",))
        if 3 * self.degree <= 2 * self.nodes:
            return nx.random_regular_graph(self.degree, self.nodes, seed)
        # networkx starts again after any dead end, and near the complete graph all attempts end so.
        missing = nx.random_regular_graph(self.nodes - 1 - self.degree, self.nodes, seed)
        return nx.complement(missing)


@topology
class Bundled(Topology):
    """A real social network that networkx ships."""

    kind: Literal["karate_club", "florentine_families", "les_miserables"]

    def graph(self, seed: int) -> nx.Graph:
        return getattr(nx, f"{self.kind}_graph")()


if TYPE_CHECKING:
    FixedSpec = Topology | NetworkFileSpec
else:
    FixedSpec = Annotated[reduce(or_, [*KINDS, NetworkFileSpec]), Field(discriminator="kind")]
