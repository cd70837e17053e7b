"""A strategy's step, built in or a user's, in a form that can be sent to a worker."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ratebench.diffusion.methods import METHODS, PRESENCE, WIDEST, options_of
from ratebench.diffusion.network import Network
from ratebench.diffusion.program import AVERAGE, COMBINE, TRACED_STEPS, Program, Trace, assemble
from ratebench.diffusion.server import Server
from ratebench.diffusion.spec import AnyStrategy, Custom, Links
from ratebench.diffusion.tracing import trace
from ratebench.diffusion.traits import Method
from ratebench.diffusion.user_code import LONE_FILE, UserCode, collect
from ratebench.errors import InputError, suggest
from ratebench.runtime.keys import content_digest, digest

ENTRY_POINT_GROUP = "ratebench.methods"


@dataclass(frozen=True)
class Schedule:
    mu: float
    offset: float
    decay: float


@dataclass(frozen=True, eq=False)
class Strategy:
    kind: str
    schedule: Schedule
    options: dict[str, Any]
    average_from: int | None
    code: UserCode | None
    """The source of a user's method; None for a built-in one."""
    momentum: float = 0.0
    clients: int | None = None
    """The number of nodes that a server draws; None where all nodes take part."""
    distorted: bool = False
    """Whether the strategy runs its method's `distorted_step`."""
    files: dict[str, bytes] = field(default_factory=dict)
    """The content of the files that a user's method declares, by the argument that gets each."""
    local_epochs: int = 0
    """A client's passes over its rows in a round; zero where it takes `local_steps`."""
    stragglers: float = 0.0
    server: Server | None = None

    @property
    def method(self) -> Method:
        return METHODS[self.kind]

    @cached_property
    def key(self) -> str:
        settings = {each.name: getattr(self, each.name) for each in fields(self)}
        settings |= {"schedule": vars(self.schedule), "code": self.code and self.code.key}
        settings["server"] = self.server and self.server.model_dump()
        files = {name: content_digest(content) for name, content in self.files.items()}
        return digest(settings | {"files": files})

    @property
    def is_linear(self) -> bool:
        return self.code is None or hasattr(self.code.load(), "linear_step")

    @property
    def draws_by_itself(self) -> bool:
        """Whether a user's code has a random generator that the seeds do not decide."""
        return self.code is not None and self.code.draws_by_itself

    @property
    def variables(self) -> int:
        added = (self.average_from is not None) + bool(self.momentum)
        return _count_state(self._function) + added + (self.server.variables if self.server else 0)

    @property
    def local_steps(self) -> int:
        return self.options.get("local_steps", 1) if self.code is None else 1

    @property
    def probability(self) -> float:
        """The chance that a coin lets the clients meet; one for a method without a coin."""
        return self.options.get("probability", 1.0) if self.code is None else 1.0

    @property
    def is_uneven(self) -> bool:
        """Whether the clients of a round may take unequal numbers of steps."""
        return bool(self.local_epochs or self.stragglers)

    def with_mu(self, mu: float) -> "Strategy":
        return replace(self, schedule=replace(self.schedule, mu=mu))

    def on(self, network: Network) -> "Strategy":
        """The strategy on a network, whose largest neighbourhood a built-in step may ask for."""
        if self.code or WIDEST not in options_of(self._function):
            return self
        return replace(self, options=self.options | {WIDEST: int(network.sizes.max())})

    def under(self, faults: Links) -> "Strategy":
        if faults.are_reliable or not (step := self.method.distorted_step):
            return self
        given = {PRESENCE: faults.presence} if PRESENCE in options_of(step) else {}
        return replace(self, distorted=True, options=self.options | given)

    def with_epochs_of(self, steps: int) -> "Strategy":
        """The strategy where the largest client's epoch has so many steps, which sets a round's."""
        if not self.local_epochs:
            return self
        return replace(self, options=self.options | {"local_steps": self.local_epochs * steps})

    def step_sizes(self, iterations: Any) -> Any:
        """μᵢ = μ / (i + offset)^decay"""
        return self.schedule.mu / (iterations + self.schedule.offset) ** self.schedule.decay

    def step(self, net: Any, *state: Any) -> tuple[Any, ...]:
        """The next state. With averaging, the estimate is the running mean of the method's own."""
        own = state if self.average_from is None else state[1:]
        if self.momentum:
            own, net = own[:-1], _WithMomentum(net, self.momentum, own[-1])
        if self.server:
            count = len(own) - self.server.variables
            own, net = own[:count], _WithServer(net, self.server, self.local_steps, own[count:])
        result = self._function(net, *own, **self.options, **self.files)
        result = tuple(result) if isinstance(result, tuple | list) else (result,)
        if len(result) != len(own):
            raise TypeError(
                f"the step must return all {len(own)} state variables, not {len(result)}"
            )
        result += (net.velocity,) if self.momentum else net.memory if self.server else ()
        if self.average_from is None:
            return result
        share = 1 / np.maximum(net.iteration - self.average_from + 1, 1)
        return ((1 - share) * state[0] + share * result[0], *result)

    def trace(self, done: int, until: int) -> Trace:
        """The step at iterations done + 1 to `until`."""
        iterations = np.arange(done + 1, until + 1)
        return trace(self.step, self.variables, iterations, self.step_sizes, self.is_uneven)

    def program(self, done: int, until: int) -> Program:
        return assemble(self.trace(done, until))

    def round_ends(self, iterations: np.ndarray) -> np.ndarray:
        """For each iteration, the last one up to it at which nodes communicate; zero if none."""
        if self.code is None or not self.is_linear:
            return iterations - iterations % min(self.local_steps, int(iterations[-1]) + 1)
        for until in set(iterations.tolist()) - self._traced_ends.keys():
            program = self.program(done := max(0, until - TRACED_STEPS), until)
            talks = program.active[:, np.isin(program.codes, (COMBINE, AVERAGE))].any(axis=1)
            self._traced_ends[until] = done + 1 + np.flatnonzero(talks)[-1] if talks.any() else 0
        return np.array([self._traced_ends[until] for until in iterations.tolist()])

    @cached_property
    def _traced_ends(self) -> dict[int, int]:
        return {}

    @property
    def _function(self) -> Callable[..., Any]:
        if self.code is None:
            step = self.method.distorted_step if self.distorted else self.method.step
            assert step
            return step
        module = self.code.load()
        return module.linear_step if self.is_linear else module.numpy_step


class _WithMomentum:
    """A `net` whose gradient is the velocity m ← βm + g."""

    def __init__(self, net: Any, momentum: float, velocity: Any) -> None:
        self._net, self._momentum, self.velocity = net, momentum, velocity

    def gradient(self, at: Any) -> Any:
        self.velocity = self._momentum * self.velocity + self._net.gradient(at)
        return self.velocity

    def __getattr__(self, name: str) -> Any:
        return getattr(self._net, name)


class _WithServer:
    """A `net` whose mean of the clients' moves is the server's own step along that mean."""

    def __init__(self, net: Any, server: Server, length: int, memory: tuple[Any, ...]) -> None:
        self._net, self._server, self.memory = net, server, memory
        self._ends = net.iteration % length == 0

    def average_of_clients(self, moves: Any) -> Any:
        delta = self._net.average_of_clients(moves)
        moved = self._server.move(self._net, delta, self._ends, *self.memory)
        self.memory = moved[1:]
        return moved[0]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._net, name)


def build_strategy(spec: AnyStrategy) -> Strategy:
    """The strategy that a config describes with single values, and with its whole step."""
    strategy = with_keys(None, spec)
    if not isinstance(spec, Custom):
        return strategy
    key = ("path" if spec.path else "entry_point",)
    code = _code(spec, key)
    files = {name: _declared_file(name, path) for name, path in spec.files.items()}
    strategy = replace(strategy, code=code, files=files)
    _check_method(strategy, key)
    return strategy


def with_keys(loaded: Strategy | None, spec: AnyStrategy) -> Strategy:
    """A strategy with the code and the files of one that is `loaded`, so that no file is read."""
    assert spec.step
    schedule = Schedule(**spec.step.model_dump())
    if isinstance(spec, Custom):
        code, files = (loaded.code, loaded.files) if loaded else (None, {})
        return Strategy(spec.kind, schedule, spec.options, spec.average_from, code, files=files)
    options = spec.model_dump(include=set(options_of(METHODS[spec.kind].step)))
    keys = ("momentum", "clients", "local_epochs", "stragglers", "server")
    given = {key: value for key in keys if (value := getattr(spec, key, None))}
    return Strategy(spec.kind, schedule, options, spec.average_from, None, **given)


def _declared_file(name: str, path: Path) -> bytes:
    from ratebench.data.files import MAX_TABLE_BYTES, read_unchanged

    try:
        return read_unchanged(path, MAX_TABLE_BYTES)
    except InputError as error:
        raise InputError(f"{path}: {error.problem}", ("files", name)) from None


def _method_module(spec: Custom) -> tuple[Path, str]:
    """The file and the name of the module that defines the step."""
    if spec.path is not None:
        return spec.path, LONE_FILE
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if spec.entry_point not in installed.names:
        remedy = suggest(spec.entry_point, installed.names) if installed else "install its package"
        raise InputError(f"no installed method has this name; {remedy}", ("entry_point",))
    module = find_spec(installed[str(spec.entry_point)].module)
    if module is None or module.origin is None:
        raise InputError("its module cannot be found; reinstall its package", ("entry_point",))
    return Path(module.origin), module.name


def _code(spec: Custom, key: tuple[str, ...]) -> UserCode:
    """A user's code, collected until it is complete: loading it can lengthen sys.path."""
    earlier, origin = None, _method_module(spec)
    while True:
        try:
            code = collect(*origin)
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}", key) from None
        if code.key == earlier:
            return code
        earlier = code.key
        try:
            code.load()
        except Exception as error:
            raise InputError(f"loading the method raised {error!r}", key) from None


def _check_method(strategy: Strategy, key: tuple[str, ...]) -> None:
    module = strategy.code and strategy.code.load()
    if hasattr(module, "linear_step") == hasattr(module, "numpy_step"):
        raise InputError("the file must define either linear_step or numpy_step", key)
    accepted = options_of(strategy._function)
    given = dict.fromkeys(strategy.options, "options") | dict.fromkeys(strategy.files, "files")
    for name, option in accepted.items():
        if option.default is option.empty and name not in given:
            raise InputError("the step needs this option", ("options", name))
    for name in sorted(given.keys() - accepted.keys()):
        remedy = suggest(name, accepted) if accepted else "declare it after a * in the step"
        raise InputError(f"the step has no such option; {remedy}", (given[name], name))
    if _count_state(strategy._function) < 1:
        raise InputError("the step must take `net` and at least the estimate", key)
    try:
        if strategy.is_linear:
            strategy.program(0, 2)
    except InputError as error:
        raise InputError(str(error), key) from None
    except Exception as error:
        raise InputError(f"linear_step raised {error!r}", key) from None


@cache
def _count_state(function: Callable[..., Any]) -> int:
    parameters = inspect.signature(function).parameters.values()
    return sum(each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters) - 1
