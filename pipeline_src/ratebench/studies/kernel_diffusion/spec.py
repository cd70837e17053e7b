"""The config section `kernel_diffusion`: what does it cost not to move the data?"""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ratebench.data.spec import DataSpec
from ratebench.diffusion.changing import TopologySpec
from ratebench.diffusion.problems import spec as problems
from ratebench.errors import InputError
from ratebench.spec import MAX_ITERATIONS, Positive, Spec
from ratebench.studies.diffusion.search.keys import OpenStep, OpenStrategy
from ratebench.studies.diffusion.spec import MAX_SEEDS


class SharedFeatures(Spec):
    """Random Fourier features of the kernel exp(−gamma·‖x − x'‖²), the same at every node."""

    count: int = Field(200, ge=1, le=problems.MAX_DIMENSION - 1)
    gamma: Positive | None = None
    """The kernel's γ; by default the median-distance value of the training rows."""


class KernelDiffusionSpec(Spec):
    """Nodes that keep their rows and exchange models, beside pooling the rows and working alone."""

    data: DataSpec
    """A table with a numeric target or two classes."""
    topologies: dict[str, TopologySpec] = Field(min_length=1)
    strategies: dict[str, OpenStrategy] = Field(
        {"diffusion": {"kind": "atc"}}, min_length=1, validate_default=True
    )
    partition: problems.PartitionSpec = problems.RandomPartition()
    random_features: SharedFeatures = SharedFeatures()
    alpha: Positive = 1.0
    """The regularization in (K + αI)c = y, for the pooled rows and for each node alone."""
    test_fraction: float = Field(0.2, gt=0, lt=1)
    splits: int = Field(10, ge=1, le=100)
    """Repeats of the whole study, each with its own held-out rows, features and random graphs."""
    batch: Annotated[int, Field(ge=1, le=4096)] | Literal["full"] = 1
    """Rows that a node draws, with replacement, for one gradient."""
    step: OpenStep | None = None
    """The step; by default 5/√(i + 100), and less where a node holds far more than its share."""
    iterations: int = Field(1000, ge=1, le=MAX_ITERATIONS)
    seeds: int = Field(8, ge=1, le=MAX_SEEDS)

    @model_validator(mode="after")
    def _splits_share_their_rounds(self) -> Self:
        for label, strategy in self.strategies.items():
            for key in ("local_steps", "local_epochs"):
                if self.splits > 1 and isinstance(getattr(strategy, key, None), list):
                    problem = "splits could choose unlike rounds, whose curves have no mean"
                    remedy = "give each value its own strategy, or set `splits` to 1"
                    raise InputError(f"{problem}; {remedy}", ("strategies", label, key))
        return self
