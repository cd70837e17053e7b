"""Running a user's NumPy step."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ratebench.diffusion.compressors import compressor
from ratebench.diffusion.engine.cell import Machine
from ratebench.diffusion.engine.draws import Sampler, Samples
from ratebench.diffusion.engine.interpreter import REFRESH
from ratebench.diffusion.engine.traffic import traffic
from ratebench.diffusion.program import AVERAGE, COMBINE, COMPRESS, DEBIAS, GRADIENT
from ratebench.diffusion.rehearsal import rehearse
from ratebench.diffusion.sending import Messages
from ratebench.diffusion.setting import Combination, Setting
from ratebench.diffusion.streams import BlockGenerator
from ratebench.errors import InputError
from ratebench.simd.arrays import LANES

_ALL_SEEDS = np.ones(LANES, bool).tobytes()
_KEPT_COSTS = 1024


class NumpyState:
    """The state of a NumPy step for one block of seeds, and the `net` that the step receives."""

    def __init__(self, setting: Setting, combination: Combination, seed: int, block: int) -> None:
        self.setting, self._machine = setting, Machine(setting, combination, seed, block)
        self._registers, self._place = self._machine.reserve(2), (seed, block)
        self._state = [np.zeros_like(self._registers[0]) for _ in range(setting.strategy.variables)]
        self.random = BlockGenerator(seed, block, self._registers[0].shape)
        self._sent, self._messages = np.zeros((2, LANES)), Messages()
        self._cost_of = lru_cache(_KEPT_COSTS)(self._charge)

    @property
    def estimates(self) -> np.ndarray:
        return self._state[0]

    @property
    def shares_draws(self) -> bool:
        """Whether the seeds have shared a draw.

        With as many nodes or coordinates as seeds, only a rehearsal tells their axes apart.
        """
        if self.random.was_used and LANES in self.estimates.shape[:-1]:
            rehearsal = rehearse(self.setting.strategy, self.setting.iterations)
            return self.random.was_shared or rehearsal.random.was_shared
        return self.random.was_shared

    def sent(self, iteration: int) -> np.ndarray:
        """All that was sent so far, (messages, bits) × seeds."""
        return self._sent

    def step(self, samples: Samples, done: int, steps: int) -> None:
        strategy, shape = self.setting.strategy, self._registers[0].shape
        for step in range(steps):
            self.iteration, self._sample = done + step + 1, (samples, step)
            self.mu = strategy.step_sizes(self.iteration)
            self._calls: list[tuple[int, float, bytes]] = []
            if self._machine.is_refreshed:
                self._apply(REFRESH, 0.0)
            state = strategy.step(self, *self._state)
            self._state = [np.array(np.broadcast_to(each, shape), float) for each in state]
            self._messages.end_iteration()
            if obstacle := self._messages.obstacle(self.setting.network, self.setting.faults):
                raise InputError(f"the step {obstacle}")
            self._sent = self._sent + self._cost()

    def gradient(self, at: np.ndarray, fresh: bool = False) -> np.ndarray:
        if not fresh:
            return self._apply(GRADIENT, at)
        samples, step = self._sample
        self._fresh.samples.shifts[:] = samples.shifts[step : step + 1]
        return self._apply(GRADIENT, at, sample=(self._fresh.draw(1), 0))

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
        if sends.size != 1 and (sends.size, sends.shape[-1]) != (LANES, LANES):
            remedy = f"give one truth value, or one for each of the {LANES} seeds"
            raise InputError(f"`when` has the shape {sends.shape}; {remedy}")
        if sends.all():
            return self._apply(code, value)
        if not sends.any():
            return value
        return np.where(sends.ravel(), self._apply(code, value, seeds=sends.tobytes()), value)

    @cached_property
    def _fresh(self) -> Sampler:
        noisy = bool(self.setting.variances.any())
        return Sampler(self.setting.problem, *self._place, noisy, fresh=True)

    def _apply(
        self,
        code: int,
        value: Any,
        settings: tuple[float, float] = (1.0, 0.0),
        sample: tuple[Samples, int] | None = None,
        seeds: bytes = _ALL_SEEDS,
    ) -> np.ndarray:
        """Run one operation on `value`. `seeds` says of each seed whether it is charged."""
        self._registers[0] = value
        self._calls.append((code, settings[0], seeds))
        operation, coefficients = np.array([[code, 1, 0, 0, 0]]), np.array([[[*settings, 1.0]]])
        samples, step = sample or self._sample
        self._machine.expect([code])
        self._machine.run(operation, coefficients, samples, step, self.iteration)
        return self._registers[1].copy()

    def _cost(self) -> np.ndarray:
        """The cost of this iteration's calls, (messages, bits) × seeds."""
        phases = self.setting.network.phases
        return self._cost_of(self.iteration % (1 if phases is None else len(phases)), *self._calls)

    def _charge(self, iteration: int, *calls: tuple[int, float, bytes]) -> np.ndarray:
        codes = np.array([code for code, _, _ in calls], int)
        sizes = np.reshape([size * np.frombuffer(at, bool) for _, size, at in calls], (-1, LANES))
        return traffic(self.setting, np.full(LANES, iteration), codes, sizes.T).T
