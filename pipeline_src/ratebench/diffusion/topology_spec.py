"""The `topologies` axis of a diffusion study."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from ratebench.data.spec import NetworkFileSpec
from ratebench.errors import InputError
from ratebench.spec import Spec

MAX_NODES = 100_000
MAX_EDGES = 2_000_000

NodeCount = Annotated[int, Field(ge=1, le=MAX_NODES)]


class Plain(Spec):
    """A graph that its size decides. A hypercube needs a power of two."""

    kind: Literal["path", "star", "complete", "hypercube"]
    nodes: NodeCount


class Circulant(Spec):
    """Node k sends to k + 1 (ring), or to k + 1, k + 2, k + 4 and so on (exponential)."""

    kind: Literal["ring", "exponential"]
    nodes: NodeCount
    directed: bool = False


class Lattice(Spec):
    kind: Literal["grid", "torus"]
    nodes: NodeCount
    rows: int | None = Field(None, ge=1)
    """By default the lattice is as square as `nodes` allows."""

    @model_validator(mode="after")
    def _rows_divide_nodes(self) -> "Lattice":
        if self.rows and self.nodes % self.rows:
            raise InputError(f"must divide the {self.nodes} nodes", ("rows",))
        return self


class Random(Spec):
    nodes: NodeCount
    seed: int | None = Field(None, ge=0)
    """Draws the graph; by default the config's seed."""


class Geometric(Random):
    """Points in the unit square, linked when they are within `radius`."""

    kind: Literal["geometric"]
    radius: float | None = Field(None, gt=0)
    """By default √(2·ln N / (π·N)), at which such graphs are usually connected."""


class ErdosRenyi(Random):
    kind: Literal["erdos_renyi"]
    probability: float | None = Field(None, gt=0, le=1)
    """Of each link; by default 2·ln N / N."""


class SmallWorld(Random):
    """Watts and Strogatz's graph."""

    kind: Literal["small_world"]
    degree: int = Field(4, ge=2, multiple_of=2)
    probability: float = Field(0.2, ge=0, le=1)
    """Of rewiring each link."""


class ScaleFree(Random):
    """Barabási and Albert's graph."""

    kind: Literal["scale_free"]
    attachments: int = Field(2, ge=1)
    """Links from each new node."""


class RandomRegular(Random):
    kind: Literal["random_regular"]
    degree: int = Field(4, ge=2)


class Bundled(Spec):
    """A real social network that networkx ships."""

    kind: Literal["karate_club", "florentine_families", "les_miserables"]


TopologySpec = Annotated[
    Plain
    | Circulant
    | Lattice
    | Geometric
    | ErdosRenyi
    | SmallWorld
    | ScaleFree
    | RandomRegular
    | Bundled
    | NetworkFileSpec,
    Field(discriminator="kind"),
]
