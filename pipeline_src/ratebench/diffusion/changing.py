"""The kinds of graph that change from one iteration to the next. They bring their own weights."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import networkx as nx
from pydantic import Field

from ratebench.data.spec import NetworkFileSpec
from ratebench.diffusion.topologies import (
    KINDS,
    FixedSpec,
    NodeCount,
    Plain,
    Topology,
    powers_of_two,
    topology,
)
from ratebench.errors import InputError, under_key
from ratebench.spec import Spec

MAX_PHASES = 1_000


class Scheduled(Spec):
    def phases(self, seed: int) -> list[nx.Graph]:
        """The graphs of iterations 1, 2 and so on, which then repeat."""
        raise NotImplementedError


@topology
class OnePeerExponential(Scheduled):
    """At iteration i, node k sends to k + 2^((i − 1) mod log₂N). N must be a power of two."""

    kind: Literal["one_peer_exponential"]
    nodes: NodeCount

    def phases(self, seed: int) -> list[nx.Graph]:
        nodes, graphs = self.nodes, []
        if nodes.bit_count() != 1:
            raise InputError(f"this graph needs a power of two, not {nodes}", ("nodes",))
        for hop in powers_of_two(nodes) or [0]:
            graphs.append(nx.empty_graph(nodes, nx.DiGraph))
            graphs[-1].add_edges_from((k, (k + hop) % nodes) for k in range(nodes))
        return graphs


@topology
class RandomMatching(Topology):
    """At each iteration the nodes are paired at random, and each pair takes its mean."""

    kind: Literal["random_matching"]
    nodes: NodeCount
    is_matched: ClassVar[bool] = True

    def graph(self, seed: int) -> nx.Graph:
        return Plain(kind="complete", nodes=self.nodes).graph(seed)


@topology
class Sequence(Scheduled):
    """Graphs that take turns, one for each iteration. Only together must they be connected."""

    kind: Literal["sequence"]
    graphs: list[FixedSpec | list[tuple[str, str]]] = Field(min_length=1, max_length=MAX_PHASES)
    """The graphs in turn: topologies, or links such as [[0, 1], [2, 3]]. Nodes match by name."""
    directed: bool = False
    """Whether the listed links go one way, from the first node to the second."""

    def phases(self, seed: int) -> list[nx.Graph]:
        graphs = []
        for index, written in enumerate(self.graphs):
            with under_key("graphs", str(index)):
                if isinstance(written, list):
                    graph = nx.from_edgelist(written, nx.DiGraph if self.directed else nx.Graph)
                elif isinstance(written, NetworkFileSpec):
                    from ratebench.data.networks import read_links

                    graph = read_links(written.path, written).graph
                else:
                    graph = written.graph(seed)
            graphs.append(nx.relabel_nodes(graph, str))
        names = list(dict.fromkeys(name for graph in graphs for name in graph))
        if not names:
            raise InputError("these graphs have no node", ("graphs",))
        first = type(graphs[0])()
        # The first graph decides the order of the nodes, which for numbers must be their own.
        first.add_nodes_from(sorted(names, key=int) if all(map(str.isdecimal, names)) else names)
        return [nx.compose(first, graphs[0]), *graphs[1:]]


if TYPE_CHECKING:
    TopologySpec = Topology | Scheduled | NetworkFileSpec
else:
    TopologySpec = Annotated[reduce(or_, [*KINDS, NetworkFileSpec]), Field(discriminator="kind")]
