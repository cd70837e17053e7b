"""The parts of a config that describe strategies, noise and links."""

from inspect import getdoc
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from ratebench.data.spec import Layout
from ratebench.diffusion.compressors import Compression, Uncompressed
from ratebench.diffusion.methods import METHODS, WIDEST, options_of
from ratebench.diffusion.server import Server
from ratebench.diffusion.traits import Family, Method
from ratebench.errors import InputError
from ratebench.spec import MAX_ITERATIONS, NotNegative, Positive, Spec, as_list, extend

Offset = Annotated[float, Field(ge=0, le=1e15)]
Decay = Annotated[float, Field(ge=0, le=1)]


class Step(Spec):
    """The step size at iteration i = 1, 2, … is mu / (i + offset) ** decay."""

    mu: Positive
    """The step size, or a list or `tuned`: each strategy then gets its best in each setting."""
    offset: Offset = 0.0
    decay: Decay = 1.0
    """The exponent of the step's decay. Zero gives a constant step."""


class OwnStep(Spec):
    """The keys in which a strategy's step differs from the study's."""

    mu: Positive | None = None
    offset: Offset | None = None
    decay: Decay | None = None


class WeightsFile(Layout):
    """A square matrix whose entry in row l and column k is the weight that k gives to l."""

    path: Path


WeightRule = Literal["metropolis", "uniform", "hastings", "hastings_approximate", "adaptive"]


class AnyStrategy(Spec):
    kind: str
    step: OwnStep | None = None
    """The strategy's own step. The keys that it leaves out are those of the study's step."""
    average_from: int | None = Field(None, ge=1, le=MAX_ITERATIONS)
    """Report the mean of the iterates from this iteration on."""


class WithMomentum(AnyStrategy):
    momentum: float = Field(0.0, ge=0, lt=1)
    """β: each node uses m ← βm + g in place of its gradient g."""


class CentreKeys(WithMomentum):
    weights: Literal["uniform", "optimal"] = "uniform"
    """The centre's weights. `optimal` weights each gradient by its noise, as in equation (24)."""


class MixingKeys(WithMomentum):
    weights: Literal[WeightRule, "tuned"] | WeightsFile = "metropolis"


class BiasCorrectingKeys(WithMomentum):
    weights: Literal["metropolis"] | WeightsFile = "metropolis"
    """The combination weights. A file must hold a symmetric matrix."""


class CompressingKeys(WithMomentum):
    weights: Literal["metropolis", "uniform"] | WeightsFile = "metropolis"
    gamma: float = Field(gt=0, le=1)
    """The step of the averaging, or `tuned`. The harder the compression, the smaller it must be."""
    compression: Compression = Uncompressed()


class ServerKeys(AnyStrategy):
    clients: int | None = Field(None, ge=1, le=1_000_000)
    """Nodes drawn for each round, without replacement; by default all that the topology has."""
    local_epochs: int | None = Field(None, ge=1, le=10_000)
    """In place of `local_steps`: each client passes this often over its shuffled rows."""
    stragglers: float = Field(0.0, ge=0, le=1)
    """The share of a round's clients that finish only some of their epochs, or of their steps."""
    server: Server | None = None
    """The server's own step along the mean of its clients' moves; by default it takes that mean."""

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        steps = vars(self)["local_steps"]
        if self.local_epochs and as_list(steps) != [1]:
            raise InputError("give this or `local_steps`, not both", ("local_epochs",))
        if any(as_list(self.stragglers)) and min(as_list(self.local_epochs or steps)) < 2:
            problem = "a straggler does at least one epoch or step, and fewer than the others"
            remedy = "raise `local_epochs` or `local_steps` to 2 or more"
            raise InputError(f"{problem}; {remedy}", ("stragglers",))
        return self


_FAMILY_KEYS: dict[Family, type[AnyStrategy]] = {
    Family.CENTRE: CentreKeys,
    Family.MIXING: MixingKeys,
    Family.BIAS_CORRECTING: BiasCorrectingKeys,
    Family.COMPRESSING: CompressingKeys,
    Family.SERVER: ServerKeys,
    Family.SKIPPING: AnyStrategy,
}
"""The keys that all methods of a family take. Other families take those of WithMomentum."""


def _keys_of(kind: str, method: Method) -> type[AnyStrategy]:
    """A built-in method takes its family's keys, and one for each option of its step."""
    family = _FAMILY_KEYS.get(method.family, WithMomentum)
    own: dict[str, Any] = {
        name: (option.annotation, ... if option.default is option.empty else option.default)
        for name, option in options_of(method.step).items()
        if name not in (*family.model_fields, WIDEST)
    }
    own["kind"], title = (Literal[kind], ...), kind.title().replace("_", "")
    return extend(family, title, getdoc(method.step), own)


class Custom(AnyStrategy):
    """A user's method: a Python file, or an entry point in the group `ratebench.methods`."""

    kind: Literal["custom"]
    path: Path | None = None
    entry_point: str | None = None
    weights: Literal[WeightRule, "push_sum"] | WeightsFile = "metropolis"
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments of the step."""
    files: dict[str, Path] = Field(default_factory=dict)
    """More keyword arguments: the step gets the content of each file, as bytes."""

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if (self.path is None) == (self.entry_point is None):
            raise InputError("give either `path` or `entry_point`")
        for name in sorted(self.files.keys() & self.options.keys()):
            raise InputError("`options` gives this argument too; remove one", ("files", name))
        return self


BUILT_IN = {kind: _keys_of(kind, method) for kind, method in METHODS.items() if method.step}
"""The config's model of each built-in method, by its `kind`."""


class SomeNodes(Spec):
    fraction: float | None = Field(None, ge=0, le=1)
    count: int | None = Field(None, ge=0)
    nodes: list[str] | None = None

    @model_validator(mode="after")
    def _one_choice(self) -> Self:
        if [self.fraction, self.count, self.nodes].count(None) != 2:
            raise InputError("give one of `fraction`, `count` and `nodes`")
        return self


class NoisyNodes(SomeNodes):
    """Nodes with a variance of their own: named, or drawn with the config's seed."""

    variance: NotNegative


class Noise(Spec):
    variances: NotNegative | list[NotNegative] = 1.0
    """The variance of gradient coordinates or synthetic measurements: one, or one per node."""
    noisy: NoisyNodes | None = None


class Links(Spec):
    """Faults of the network, drawn afresh at every iteration, or for a server in every round."""

    loss: float = Field(0.0, ge=0, lt=1)
    """The probability that a link is down."""
    sleep: float = Field(0.0, ge=0, lt=1)
    """The probability that a node takes no gradient and neither sends nor receives."""
    noise: NotNegative = 0.0
    """The variance of Gaussian noise on each coordinate of each message."""
    quantization: NotNegative = 0.0
    """Messages are rounded, at random and without bias, to multiples of this."""

    @property
    def are_reliable(self) -> bool:
        return not any(vars(self).values())

    @property
    def presence(self) -> float:
        """The probability that a server's client is awake, and its link up."""
        return (1 - self.loss) * (1 - self.sleep)
