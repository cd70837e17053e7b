"""The config of a diffusion study."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, NonNegativeFloat, PositiveFloat, model_validator

from ratebench.data.spec import Column, DataSpec
from ratebench.diffusion.topology_spec import TopologySpec
from ratebench.errors import InputError, suggest
from ratebench.spec import Spec

MAX_DIMENSION = 1_024
MAX_SEEDS = 100_000
MAX_CELLS = 2_000_000
MAX_ITERATIONS = 1_000_000_000


class Mixture(Spec):
    """Features from an even mixture of N(+offset·1, I) and N(−offset·1, I)."""

    kind: Literal["mixture"]
    offset: float = 2.0


class Gaussian(Spec):
    """Independent features with mean zero."""

    kind: Literal["gaussian"]
    variances: PositiveFloat | list[PositiveFloat] = 1.0


class RandomPartition(Spec):
    """Equal shares of shuffled rows."""

    kind: Literal["random"] = "random"


class DirichletPartition(Spec):
    """Each class, or each decile of a numeric target, is split in Dirichlet proportions."""

    kind: Literal["dirichlet"]
    concentration: PositiveFloat = 0.5
    """Smaller is more uneven."""


class ColumnPartition(Spec):
    """One node per value of a column, which is then not a feature."""

    kind: Literal["column"]
    column: Column


PartitionSpec = Annotated[
    RandomPartition | DirichletPartition | ColumnPartition, Field(discriminator="kind")
]


class RandomFeatures(Spec):
    """Random Fourier features of the kernel exp(−gamma·‖x − x'‖²), the same at every node."""

    count: int = Field(200, ge=1, le=MAX_DIMENSION - 1)
    gamma: PositiveFloat


class Problem(Spec):
    loss: Literal["logistic", "least_squares"] = "logistic"
    regularization: NonNegativeFloat = 0.0
    """ρ in the penalty ρ‖w‖²/2."""
    dimension: int | None = Field(None, ge=1, le=MAX_DIMENSION)
    """By default the length of `truth` or of the features' variances, or else 2."""
    features: Annotated[Mixture | Gaussian, Field(discriminator="kind")] | None = None
    """By default the mixture for logistic loss and Gaussian for least squares."""
    truth: list[float] | None = Field(None, min_length=1, max_length=MAX_DIMENSION)
    """The weights that generate the labels; by default 1/dimension each."""
    data: DataSpec | None = None
    """Learn from a table instead. The keys below apply only with it."""
    partition: PartitionSpec = RandomPartition()
    batch: Annotated[int, Field(ge=1, le=4096)] | Literal["full"] = 1
    """Rows that a node draws, with replacement, for one gradient."""
    test_fraction: float = Field(0.2, ge=0, lt=1)
    random_features: RandomFeatures | None = None

    @property
    def synthetic_dimension(self) -> int:
        return self.dimension or next((len(values) for _, values in self._vectors()), 2)

    def _vectors(self) -> list[tuple[tuple[str, ...], list[float]]]:
        variances = getattr(self.features, "variances", None)
        named = [(("truth",), self.truth), (("features", "variances"), variances)]
        return [(key, values) for key, values in named if isinstance(values, list)]

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        synthetic_keys = ("dimension", "features", "truth")
        data_keys = ("partition", "batch", "test_fraction", "random_features")
        for key in synthetic_keys if self.data else data_keys:
            if getattr(self, key) != type(self).model_fields[key].default:
                condition = "without" if self.data else "with"
                raise InputError(f"applies only {condition} `data`; remove it", (key,))
        for path, values in self._vectors():
            if len(values) != self.synthetic_dimension or not 0 < len(values) <= MAX_DIMENSION:
                problem = f"has {len(values)} values; the dimension is {self.synthetic_dimension}"
                raise InputError(problem, path)
        return self


class Step(Spec):
    """The step size at iteration i = 1, 2, … is mu / (i + offset) ** decay."""

    mu: PositiveFloat
    offset: NonNegativeFloat = 0.0
    decay: float = Field(1.0, ge=0, le=1)
    """Zero gives a constant step."""


class WeightsFile(Spec):
    """A square matrix whose entry in row l and column k is the weight that k gives to l."""

    path: Path


WeightRule = Literal["metropolis", "uniform", "hastings", "hastings_approximate", "adaptive"]


class AnyStrategy(Spec):
    step: Step | None = None
    """Replaces the study's step for this strategy."""
    average_from: int | None = Field(None, ge=1)
    """Report the mean of the iterates from this iteration on."""


class Noncooperative(AnyStrategy):
    kind: Literal["noncooperative"]


class Centralized(AnyStrategy):
    kind: Literal["centralized"]
    weights: Literal["uniform", "optimal"] = "uniform"
    """`optimal` weights each node's gradient by its noise, as in equation (24)."""


class Peer(AnyStrategy):
    kind: Literal["atc", "cta", "consensus"]
    weights: Literal[WeightRule, "tuned"] | WeightsFile = "metropolis"
    local_steps: int = Field(1, ge=1)
    """Combine only at iterations that are multiples of this."""


class BiasCorrecting(AnyStrategy):
    kind: Literal["exact_diffusion", "extra", "gradient_tracking"]
    weights: Literal["metropolis"] | WeightsFile = "metropolis"
    """These methods need a symmetric matrix."""


class PushSum(AnyStrategy):
    """Each node splits what it holds evenly between itself and the nodes that it sends to."""

    kind: Literal["push_sum"]


class Custom(AnyStrategy):
    """A user's method: a Python file, or an entry point in the group `ratebench.methods`."""

    kind: Literal["custom"]
    path: Path | None = None
    entry_point: str | None = None
    weights: Literal[WeightRule, "push_sum"] | WeightsFile = "metropolis"
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments of the step."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.path is None) == (self.entry_point is None):
            raise InputError("give either `path` or `entry_point`")
        return self


StrategySpec = Annotated[
    Noncooperative | Centralized | Peer | BiasCorrecting | PushSum | Custom,
    Field(discriminator="kind"),
]


class NoisyNodes(Spec):
    """Nodes with a variance of their own: named, or drawn with the config's seed."""

    variance: NonNegativeFloat
    fraction: float | None = Field(None, ge=0, le=1)
    count: int | None = Field(None, ge=0)
    nodes: list[str] | None = None

    @model_validator(mode="after")
    def _one_choice(self) -> Self:
        if [self.fraction, self.count, self.nodes].count(None) != 2:
            raise InputError("give one of `fraction`, `count` and `nodes`")
        return self


class Noise(Spec):
    variances: NonNegativeFloat | list[NonNegativeFloat] = 1.0
    """One number or one per node: of each gradient coordinate, or of synthetic measurements."""
    noisy: NoisyNodes | None = None


class Links(Spec):
    """Faults of the network, drawn afresh at every iteration."""

    loss: float = Field(0.0, ge=0, lt=1)
    """The probability that a link is down."""
    sleep: float = Field(0.0, ge=0, lt=1)
    """The probability that a node takes no gradient and neither sends nor receives."""
    noise: NonNegativeFloat = 0.0
    """The variance of Gaussian noise on each coordinate of each message."""
    quantization: NonNegativeFloat = 0.0
    """Messages are rounded, at random and without bias, to multiples of this."""


class Study(Spec):
    problem: Problem
    step: Step
    iterations: int = Field(1000, ge=1, le=MAX_ITERATIONS)
    seeds: int = Field(64, ge=1, le=MAX_SEEDS)
    strategies: dict[str, StrategySpec] = Field(min_length=1)
    topologies: dict[str, TopologySpec] = Field(min_length=1)
    noise: dict[str, Noise] = Field({"none": Noise(variances=0)}, min_length=1)
    links: dict[str, Links] = Field({"reliable": Links()}, min_length=1)
    baseline: str | None = None
    """The strategy that the others are compared with; by default the first."""
    target_risk: PositiveFloat | None = None
    """For the cost-to-target columns; by default ten times the study's lowest final risk."""

    @property
    def cells(self) -> int:
        settings = len(self.strategies) * len(self.topologies) * len(self.noise) * len(self.links)
        return settings * self.seeds

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.baseline not in (None, *self.strategies):
            remedy = suggest(self.baseline, self.strategies)
            raise InputError(f"no strategy has this label; {remedy}", ("baseline",))
        if self.cells > MAX_CELLS:
            problem = f"the study has {self.cells:,} cells and the limit is {MAX_CELLS:,}; split it"
            raise InputError(problem, ("seeds",))
        return self
