"""Running a user's NumPy step."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Protocol

import numpy as np

from ratebench.diffusion.compressors import compressor
from ratebench.diffusion.engine.traffic import COUNTERS, FULL_GRADIENT, traffic
from ratebench.diffusion.problems.tabular import TabularProblem
from ratebench.diffusion.program import AVERAGE, COMBINE, COMPRESS, DEBIAS, GRADIENT
from ratebench.diffusion.rehearsal import rehearse
from ratebench.diffusion.sending import Messages
from ratebench.diffusion.setting import Setting
from ratebench.diffusion.streams import BlockGenerator
from ratebench.errors import InputError
from ratebench.simd.arrays import LANES

_KEPT_COSTS = 1024
_Call = tuple[int, float, bytes]
"""An operation's code, its size, and a mask of the seeds that pay for it."""


class Operations(Protocol):
    """What a NumPy step needs of an engine."""

    shape: tuple[int, ...]
    """nodes × dimension × seeds"""

    @property
    def awake(self) -> np.ndarray:
        """nodes × seeds: one where a node is awake in this iteration, and else zero."""

    def begin(self, samples: Any, step: int, iteration: int) -> None:
        """Start an iteration, on one step of the samples."""

    def apply(
        self, code: int, value: Any, settings: tuple[float, float], fresh: bool = False
    ) -> np.ndarray:
        """The result of one operation. A `fresh` gradient has a sample of its own."""


class NumpyState:
    """The state of a NumPy step for one block of seeds, and the `net` that the step receives."""

    def __init__(self, setting: Setting, engine: Operations, seed: int, block: int) -> None:
        self.setting, self._engine, self._seeds = setting, engine, engine.shape[-1]
        self._state = [np.zeros(engine.shape) for _ in range(setting.strategy.variables)]
        self.random = BlockGenerator(seed, block, engine.shape)
        self._sent, self._messages = np.zeros((len(COUNTERS), self._seeds)), Messages()
        self._all_seeds = np.ones(self._seeds, bool).tobytes()
        self._cost_of = lru_cache(_KEPT_COSTS)(self._charge)

    @property
    def estimates(self) -> np.ndarray:
        return self._state[0]

    @property
    def shares_draws(self) -> bool:
        """Whether the seeds have shared a draw.

        With as many nodes or coordinates as seeds, only a rehearsal tells their axes apart.
        """
        if self.random.was_used and self._seeds == LANES and LANES in self.estimates.shape[:-1]:
            rehearsal = rehearse(self.setting.strategy, self.setting.iterations)
            return self.random.was_shared or rehearsal.random.was_shared
        return self.random.was_shared

    def sent(self, iteration: int) -> np.ndarray:
        """The COUNTERS so far, for each seed."""
        return self._sent

    def step(self, samples: Any, done: int, steps: int) -> None:
        strategy, shape = self.setting.strategy, self._engine.shape
        for step in range(steps):
            self.iteration = done + step + 1
            self.mu = strategy.step_sizes(self.iteration)
            self._calls: list[_Call] = []
            self._engine.begin(samples, step, self.iteration)
            state = strategy.step(self, *self._state)
            self._state = [np.array(np.broadcast_to(each, shape), float) for each in state]
            self._messages.end_iteration()
            if obstacle := self._messages.obstacle(self.setting.network, self.setting.faults):
                raise InputError(f"the step {obstacle}")
            self._sent = self._sent + self.cost()

    def gradient(self, at: np.ndarray, fresh: bool = False, full: bool = False) -> np.ndarray:
        if not full:
            return self._apply(GRADIENT, at, fresh=fresh)
        if not isinstance(problem := self.setting.problem, TabularProblem):
            raise InputError("a `full` gradient needs rows, which synthetic data lack; give `data`")
        self._calls.append((FULL_GRADIENT, 1.0, self._all_seeds))
        factors = self.setting.shares[:, None] * self._engine.awake
        return factors[:, None] * problem.node_gradients(np.broadcast_to(at, self._engine.shape))

    def combine(self, value: np.ndarray, when: bool | np.ndarray = True) -> np.ndarray:
        self._messages.combine(value)
        return self._send(COMBINE, value, when)

    def average(self, value: np.ndarray, when: bool | np.ndarray = True) -> np.ndarray:
        self._messages.averages = True
        return self._send(AVERAGE, value, when)

    def debias(self, value: np.ndarray) -> np.ndarray:
        return self._apply(DEBIAS, value)

    def compress(self, value: np.ndarray, kind: Any, **keys: Any) -> np.ndarray:
        if (chosen := compressor(kind, **keys)) is None:
            return value
        message = self._apply(code := COMPRESS + chosen.code, value, chosen.settings)
        self._messages.compress(code, message)
        return message

    def _send(self, code: int, value: np.ndarray, when: bool | np.ndarray) -> np.ndarray:
        sends = np.asarray(when, bool)
        if sends.size != 1 and (sends.size, sends.shape[-1]) != (self._seeds, self._seeds):
            remedy = f"give one truth value, or one for each of the {self._seeds} seeds"
            raise InputError(f"`when` has the shape {sends.shape}; {remedy}")
        if sends.all():
            return self._apply(code, value)
        if not sends.any():
            return value
        return np.where(sends.ravel(), self._apply(code, value, seeds=sends.tobytes()), value)

    def _apply(
        self,
        code: int,
        value: Any,
        settings: tuple[float, float] = (1.0, 0.0),
        fresh: bool = False,
        seeds: bytes = b"",
    ) -> np.ndarray:
        """Run one operation on `value`. `seeds` says which are charged; by default all."""
        self._calls.append((code, settings[0], seeds or self._all_seeds))
        return self._engine.apply(code, value, settings, fresh)

    def operations(self) -> tuple[np.ndarray, np.ndarray]:
        """This iteration's codes, and each one's size or zero, seeds × operations."""
        return self._tabled(self._calls)

    def cost(self) -> np.ndarray:
        """The cost of this iteration's calls, COUNTERS × seeds."""
        phases = self.setting.network.phases
        return self._cost_of(self.iteration % (1 if phases is None else len(phases)), *self._calls)

    def _charge(self, iteration: int, *calls: _Call) -> np.ndarray:
        return traffic(self.setting, np.full(self._seeds, iteration), *self._tabled(calls)).T

    def _tabled(self, calls: Sequence[_Call]) -> tuple[np.ndarray, np.ndarray]:
        charged = [size * np.frombuffer(at, bool) for _, size, at in calls]
        codes = np.array([code for code, _, _ in calls], int)
        return codes, np.reshape(charged, (-1, self._seeds)).T
