"""A strategy's step, built in or a user's, in a form that can be sent to a worker."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import entry_points
from importlib.util import decode_source, find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from ratebench.diffusion import methods
from ratebench.diffusion.program import Program, trace
from ratebench.diffusion.spec import Custom, Peer, Step, StrategySpec
from ratebench.errors import InputError, suggest
from ratebench.runtime.keys import digest

ENTRY_POINT_GROUP = "ratebench.methods"


@dataclass(frozen=True, eq=False)
class Strategy:
    kind: str
    schedule: Step
    options: dict[str, Any]
    average_from: int | None
    source: str | None
    """The text of a user's method: workers need no copy of its file."""

    @cached_property
    def key(self) -> str:
        schedule = self.schedule.model_dump()
        return digest(self.kind, schedule, self.options, self.average_from, self.source)

    @property
    def is_linear(self) -> bool:
        return self.source is None or hasattr(_load(self.source), "linear_step")

    @property
    def variables(self) -> int:
        return _count_state(self._function) + (self.average_from is not None)

    def step_sizes(self, iterations: Any) -> Any:
        """μᵢ = μ / (i + offset)^decay"""
        return self.schedule.mu / (iterations + self.schedule.offset) ** self.schedule.decay

    def step(self, net: Any, *state: Any) -> tuple[Any, ...]:
        """The next state. With averaging, the estimate is the running mean of the method's own."""
        own = state if self.average_from is None else state[1:]
        result = self._function(net, *own, **self.options)
        result = tuple(result) if isinstance(result, tuple | list) else (result,)
        if len(result) != len(own):
            raise TypeError(
                f"the step must return all {len(own)} state variables, not {len(result)}"
            )
        if self.average_from is None:
            return result
        share = 1 / np.maximum(net.iteration - self.average_from + 1, 1)
        return ((1 - share) * state[0] + share * result[0], *result)

    def program(self, done: int, until: int) -> Program:
        """The traced step for iterations done + 1 to `until`."""
        iterations = np.arange(done + 1, until + 1)
        return trace(self.step, self.variables, iterations, self.step_sizes(iterations))

    @property
    def _function(self) -> Callable[..., Any]:
        if self.source is None:
            return getattr(methods, self.kind)
        module = _load(self.source)
        return module.linear_step if self.is_linear else module.numpy_step


def build_strategy(spec: StrategySpec, study_step: Step) -> Strategy:
    schedule = spec.step or study_step
    if not isinstance(spec, Custom):
        options = {"local_steps": spec.local_steps} if isinstance(spec, Peer) else {}
        return Strategy(spec.kind, schedule, options, spec.average_from, None)
    strategy = Strategy(spec.kind, schedule, spec.options, spec.average_from, _read(spec))
    _check_method(strategy, key=("path" if spec.path else "entry_point",))
    return strategy


def method_file(spec: Custom) -> Path:
    if spec.path is not None:
        return spec.path
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if spec.entry_point not in installed.names:
        remedy = suggest(spec.entry_point, installed.names) if installed else "install its package"
        raise InputError(f"no installed method has this name; {remedy}", ("entry_point",))
    module = find_spec(installed[str(spec.entry_point)].module)
    if module is None or module.origin is None:
        raise InputError("its module cannot be found; reinstall its package", ("entry_point",))
    return Path(module.origin)


def _read(spec: Custom) -> str:
    path = method_file(spec)
    try:
        return decode_source(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", ("path",)) from None
    except (SyntaxError, UnicodeError):
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8", ("path",)) from None


def _check_method(strategy: Strategy, key: tuple[str, ...]) -> None:
    try:
        module = _load(str(strategy.source))
    except Exception as error:
        raise InputError(f"loading the method raised {error!r}", key) from None
    if hasattr(module, "linear_step") == hasattr(module, "numpy_step"):
        raise InputError("the file must define either linear_step or numpy_step", key)
    parameters = inspect.signature(strategy._function).parameters.values()
    accepted = {each.name: each for each in parameters if each.kind == each.KEYWORD_ONLY}
    for name, option in accepted.items():
        if option.default is option.empty and name not in strategy.options:
            raise InputError("the step needs this option", ("options", name))
    for name in sorted(strategy.options.keys() - accepted.keys()):
        remedy = suggest(name, accepted) if accepted else "declare it after a * in the step"
        raise InputError(f"the step has no such option; {remedy}", ("options", name))
    if _count_state(strategy._function) < 1:
        raise InputError("the step must take `net` and at least the estimate", key)
    try:
        if strategy.is_linear:
            strategy.program(0, 2)
    except InputError as error:
        raise InputError(error.problem, key) from None
    except Exception as error:
        raise InputError(f"linear_step raised {error!r}", key) from None


@cache
def _count_state(function: Callable[..., Any]) -> int:
    parameters = inspect.signature(function).parameters.values()
    return sum(each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters) - 1


@cache
def _load(source: str) -> ModuleType:
    module = ModuleType(f"ratebench_method_{digest(source)}")
    sys.modules[module.__name__] = module
    exec(compile(source, "<your method>", "exec"), module.__dict__)
    return module
