"""The designs that one strategy of a config stands for."""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

from ratebench.diffusion.spec import BUILT_IN, AnyStrategy, Custom
from ratebench.diffusion.weights.rules import STARTING_RULES
from ratebench.errors import InputError
from ratebench.spec import parse
from ratebench.studies.diffusion.search.keys import SECTIONS, TUNED, OpenStep, OpenStrategy

Design = dict[str, Any]
"""A value for each open key, under names such as `step.mu`."""
MU, WEIGHTS, LOCAL_STEPS = "step.mu", "weights", "local_steps"
MOST_DESIGNS = 1000
STARTS = {MU: 1.0, "gamma": 0.5}
"""Where the search of a `tuned` key begins. That of μ only stands in, until its range is known."""


class Branch(NamedTuple):
    start: Design
    free: tuple[str, ...] = ()
    """The keys that the search may move, in ranges of our own."""


@dataclass(frozen=True, eq=False)
class Space:
    written: dict[str, Any]
    """The strategy as in a config, with its whole step. A design overwrites its open keys."""
    branches: list[Branch]
    """One for each combination of the listed values."""
    is_open: bool = True
    """Whether the config leaves any number to be chosen."""
    tunes_weights: bool = False
    """Whether the weights are tuned once the design is chosen."""

    @classmethod
    def of(cls, strategy: OpenStrategy, study_step: OpenStep) -> "Space":
        written = strategy.model_dump(mode="json")
        own = {key: value for key, value in (written["step"] or {}).items() if value is not None}
        written["step"] = study_step.model_dump() | own
        keys = dict(_numbers(written))
        listed = {key: values for key, values in keys.items() if isinstance(values, list)}
        listed |= {f"options.{name}": each for name, each in written.pop("choices", {}).items()}
        free = tuple(key for key in STARTS if keys.get(key) == TUNED)
        if (count := math.prod(map(len, listed.values()))) > MOST_DESIGNS:
            problem = f"its lists have {count:,} combinations, and the limit is {MOST_DESIGNS:,}"
            raise InputError(f"{problem}; shorten them, or write `tuned` for `mu`")
        space = cls(written, [], bool(listed or free), written.get(WEIGHTS) == TUNED)
        if space.tunes_weights:
            listed[WEIGHTS] = list(STARTING_RULES)
        starts = {key: STARTS[key] for key in free}
        designs = (dict(zip(listed, values, strict=True)) for values in product(*listed.values()))
        return replace(space, branches=[Branch(design | starts, free) for design in designs])

    @property
    def open_keys(self) -> set[str]:
        return {key for branch in self.branches for key in branch.start} if self.is_open else set()

    def spec(self, design: Design) -> AnyStrategy:
        """The strategy with one value for each key."""
        written = deepcopy(self.written)
        for key, value in design.items():
            section, _, name = key.rpartition(".")
            (written.setdefault(section, {}) if section else written)[name] = value
        return parse(BUILT_IN.get(written["kind"], Custom), written)

    def deployed(self, design: Design) -> Design:
        """The design with the weights that finally run."""
        return design | {WEIGHTS: TUNED} if self.tunes_weights else design

    def line(self, design: Design) -> str:
        """The strategy as one line of YAML, which needs nothing from the study's `step`."""
        import yaml

        keys = self.spec(design).model_dump(mode="json", exclude_defaults=True)
        keys["step"] = keys.pop("step")
        if "compression" in keys:
            keys["compression"] = {"kind": None} | keys["compression"]
        # Only double quotes keep a line break, in a path or an option, on one line.
        style = '"' if "\\" in repr(keys) else None
        options: Any = {"default_flow_style": True, "sort_keys": False, "allow_unicode": True}
        return yaml.safe_dump(keys, width=math.inf, default_style=style, **options).strip()


def _numbers(written: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The keys that may be open, with their values."""
    for key, value in written.items():
        if key in SECTIONS:
            yield from ((f"{key}.{name}", each) for name, each in (value or {}).items())
        else:
            yield key, value
