"""The config section `diffusion`."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Discriminator, Field, PositiveInt, Tag, model_validator

from ratebench.diffusion.changing import TopologySpec
from ratebench.diffusion.problems.spec import ProblemSpec
from ratebench.diffusion.spec import Links, Noise
from ratebench.diffusion.timing import Timing
from ratebench.errors import InputError, suggest
from ratebench.spec import MAX_ITERATIONS, Claims, Positive, Spec
from ratebench.studies.diffusion.axes import AXES, ONLY_PROBLEM, SweepAxis
from ratebench.studies.diffusion.budget import Budget
from ratebench.studies.diffusion.claim_names import ClaimName
from ratebench.studies.diffusion.plot import Plot, check_plot
from ratebench.studies.diffusion.search.auto import FAMILIES
from ratebench.studies.diffusion.search.keys import OpenStep, OpenStrategy

MAX_SEEDS = 100_000
MAX_CELLS = 2_000_000
AUTO = "auto"

Strategies = Annotated[
    Annotated[dict[str, OpenStrategy], Field(min_length=1), Tag("[labels]")]
    | Annotated[Literal["auto"], Tag("[word]")],
    Discriminator(lambda raw: "[word]" if isinstance(raw, str) else "[labels]"),
]


class DiffusionSpec(Spec):
    # An editor must not ask for the `step` that `_needs_no_step` supplies.
    model_config = ConfigDict(json_schema_extra=lambda schema: schema["required"].remove("step"))

    problem: ProblemSpec
    problems: dict[str, ProblemSpec] = Field(default_factory=dict)
    """An axis of variants. The keys of each are laid over those of `problem`."""
    step: OpenStep
    """Optional if each strategy has its whole step, or for `auto`, which then tunes a constant."""
    iterations: int = Field(1000, ge=1, le=MAX_ITERATIONS)
    """The gradient steps of a run, unless its `budget` ends first."""
    rounds: int | None = Field(None, ge=1, le=MAX_ITERATIONS)
    """In place of `iterations`: each strategy runs until it has communicated this often."""
    budget: Budget | None = None
    timing: Timing | None = None
    """What gradients and messages take, which gives each curve its `seconds`."""
    seeds: int = Field(64, ge=1, le=MAX_SEEDS)
    strategies: Strategies
    """The strategies by label, or `auto` to search the built-in methods that suit the network."""
    topologies: dict[str, TopologySpec] = Field(min_length=1)
    noise: dict[str, Noise] = Field({"none": Noise(variances=0)}, min_length=1)
    links: dict[str, Links] = Field({"reliable": Links()}, min_length=1)
    baseline: str | None = None
    """The strategy that the others are compared with; by default the first."""
    target_risk: Positive | None = None
    """The risk of the cost-to-target columns; by default between the lowest and the start."""
    target_score: Positive | None = None
    """The test accuracy, from 0 to 1, or the test RMSE that `rounds_to_target` counts up to."""
    cost: Literal["bits", "messages", "rounds", "seconds", "iterations"] | None = None
    """What reaching the target should take least of, in a study without a `budget`."""
    precision: Literal["double", "single"] = "double"
    """`single` lets a wide model train in 32-bit numbers, which is faster."""
    plot: Plot = Plot()
    transient_factor: float = Field(2.0, gt=1)
    """A transient is over once the risk stays within this factor of the centralized one."""
    checkpoints: list[PositiveInt] = Field(default_factory=list, max_length=10_000)
    """Iterations to report beside the usual ones; rounds in a study of `rounds`."""
    claims: Claims[ClaimName] = None
    """The claims that the study is meant to test. By default it is judged on all that it can be."""

    def along(self, axis: SweepAxis) -> dict[str, Any]:
        """An axis's entries, by label. Without `problems`, that axis has the one `problem`."""
        entries = getattr(self, axis.key)
        return FAMILIES if entries == AUTO else entries or self.all_problems

    @property
    def listed(self) -> dict[str, OpenStrategy]:
        """The strategies that the config lists; none for `auto`."""
        return {} if isinstance(self.strategies, str) else self.strategies

    @property
    def labels(self) -> list[str]:
        return list(self.listed or FAMILIES)

    @property
    def compared_by(self) -> str:
        """`risk`, or the cost of reaching the target if the study has one and no budget."""
        if self.budget or not (self.target_risk or self.target_score):
            return "risk"
        usual = "rounds" if self.target_score or self.rounds else "bits"
        return self.cost or ("seconds" if self.timing else usual)

    @property
    def all_problems(self) -> dict[str, ProblemSpec]:
        return self.problems or {ONLY_PROBLEM: self.problem}

    @property
    def cells(self) -> int:
        return math.prod(len(self.along(axis)) for axis in AXES) * self.seeds

    @model_validator(mode="before")
    @classmethod
    def _lay_problems_over(cls, raw: Any) -> Any:
        if not isinstance(raw, dict) or not isinstance(raw.get("problems"), dict):
            return raw
        base = raw.get("problem")
        return raw | {"problems": {n: _over(base, each) for n, each in raw["problems"].items()}}

    @model_validator(mode="before")
    @classmethod
    def _needs_no_step(cls, raw: Any) -> Any:
        match raw:
            case {"strategies": "auto"}:
                return {"step": {"mu": "tuned", "decay": 0}} | raw
            case {"strategies": dict(listed)} if listed and all(map(_has_step, listed.values())):
                return {"step": next(iter(listed.values()))["step"]} | raw
        return raw

    @model_validator(mode="after")
    def _costs_are_known(self) -> Self:
        if self.rounds and (self.budget or not self.listed):
            remedy = (
                f"write `budget: {{rounds: {self.rounds}}}`, and `iterations` for the most steps"
            )
            rival = "a `budget`" if self.budget else "`strategies: auto`"
            raise InputError(f"does not go with {rival}; {remedy}", ("rounds",))
        if self.cost and self.compared_by == "risk":
            remedy = "give `target_risk` or `target_score` and no `budget`, or remove this"
            raise InputError(f"the study compares risks, not costs; {remedy}", ("cost",))
        timed = {
            ("budget", "seconds"): self.budget and self.budget.seconds,
            ("cost",): self.cost == "seconds",
            ("plot", "x"): self.plot.x == "seconds",
        }
        for key in (key for key in timed if timed[key] and not self.timing):
            raise InputError("seconds come from the study's `timing`; give that too", key)
        return self

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.baseline not in (None, *self.labels):
            remedy = suggest(self.baseline, self.labels)
            raise InputError(f"no strategy has this label; {remedy}", ("baseline",))
        if self.rounds and self.iterations != type(self).model_fields["iterations"].default:
            raise InputError("give this or `iterations`, not both", ("rounds",))
        length, unit = (self.rounds, "rounds") if self.rounds else (self.iterations, "iterations")
        if (last := max(self.checkpoints, default=1)) > length:
            raise InputError(f"{last:,} lies past the {length:,} {unit}", ("checkpoints",))
        if self.cells > MAX_CELLS:
            problem = f"the study has {self.cells:,} cells and the limit is {MAX_CELLS:,}; split it"
            raise InputError(problem, ("seeds",))
        check_plot(self.plot, self.all_problems.values(), self.listed.values())
        return self


def _has_step(strategy: Any) -> bool:
    step = isinstance(strategy, dict) and strategy.get("step")
    return isinstance(step, dict) and step.keys() == OpenStep.model_fields.keys()


def _over(base: Any, changes: Any) -> Any:
    """The changes laid over the base, key by key unless they name another kind or source."""
    if not isinstance(base, dict) or not isinstance(changes, dict):
        return changes
    if "kind" in changes and changes["kind"] != base.get("kind"):
        return changes
    if any(changes.get(source) and not base.get(source) for source in ("path", "dataset")):
        return changes
    return base | {key: _over(base.get(key), value) for key, value in changes.items()}
