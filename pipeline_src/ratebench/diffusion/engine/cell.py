"""One setting's state for one block of seeds, and how it takes steps."""

from typing import Any

import numpy as np

from ratebench.diffusion.engine.draws import Samples, Uniforms
from ratebench.diffusion.engine.interpreter import REFRESH, advance
from ratebench.diffusion.engine.links import Links
from ratebench.diffusion.program import AVERAGE, COMBINE, DEBIAS, GRADIENT, Program
from ratebench.diffusion.setting import Combination, Setting
from ratebench.diffusion.simd.lanes import LANES, aligned_zeros, writable
from ratebench.diffusion.streams import Purpose

_NO_DRAWS = np.zeros((LANES, 0))
_LINK_DRAWS_AT_ONCE = 4096


class Cell:
    """Runs a method in the linear form."""

    def __init__(self, setting: Setting, combination: Combination, seed: int, block: int) -> None:
        self.setting = setting
        self.rounds = np.zeros(2)
        """Exchanges so far: between neighbours, and with a fusion centre."""
        self._net = _links(setting, combination)
        self._changing = len(self._net.current) > 0
        self._deviations = np.sqrt(setting.variances)
        self._shape = (setting.network.nodes, setting.problem.dimension, LANES)
        net, size = self._net, self._shape[0] * self._shape[1]
        self._refresh_draws = self._shape[0] * (net.sleep > 0) + net.links * (net.loss > 0)
        self._exchange_draws = size * (net.quantization > 0) + 2 * size * (net.noise > 0)
        registers, exchanges = self._prepare()
        self._registers = aligned_zeros(registers, *self._shape)
        self._draws_per_step = self._refresh_draws + exchanges * self._exchange_draws
        if self._draws_per_step:
            capacity = max(self._draws_per_step, _LINK_DRAWS_AT_ONCE)
            self._uniforms = Uniforms(seed, Purpose.LINKS, block, capacity)

    @property
    def estimates(self) -> np.ndarray:
        """nodes × dimension × seeds"""
        return self._registers[0]

    def load(self, program: Program, done: int) -> None:
        """Take the program for the iterations after `done`."""
        self._done, self._coefficients = done, program.coefficients
        codes, active = program.operations[:, 0], program.coefficients[..., 0] != 0
        self._exchanges = active[:, codes == COMBINE].sum(axis=1)
        self.rounds += self._exchanges.sum(), active[:, codes == AVERAGE].sum()
        self._operations = program.operations
        if self._changing:
            self._operations = np.vstack([[REFRESH, 0, 0, 0], program.operations])
            self._coefficients = np.pad(program.coefficients, ((0, 0), (1, 0), (0, 0)))

    def step(self, samples: Samples, done: int, steps: int) -> None:
        """Run the `steps` iterations after `done`, one for each step of `samples`."""
        at_once = (
            max(1, _LINK_DRAWS_AT_ONCE // self._draws_per_step) if self._draws_per_step else steps
        )
        for first in range(0, steps, at_once):
            rows = slice(done - self._done + first, done - self._done + min(first + at_once, steps))
            coefficients, draws = self._coefficients[rows], 0
            if self._draws_per_step:
                draws = len(coefficients) * self._refresh_draws
                draws += self._exchanges[rows].sum() * self._exchange_draws
            self._run(self._operations, coefficients, samples, first, done + first + 1, draws)

    def _prepare(self) -> tuple[int, int]:
        """The registers needed, and the most exchanges in one call of the kernel's step."""
        program = self.setting.strategy.program(0, 1)
        return program.registers, int((program.operations[:, 0] == COMBINE).sum())

    def _run(
        self,
        operations: np.ndarray,
        coefficients: np.ndarray,
        samples: Samples,
        step: int,
        iteration: int,
        draws: int,
    ) -> None:
        advance(
            self._registers,
            operations,
            coefficients,
            samples,
            step,
            iteration,
            self._deviations,
            self._net,
            self._uniforms.draw(draws) if draws else _NO_DRAWS,
        )


class NumpyCell(Cell):
    """Runs a user's NumPy step, and is the `net` that it receives."""

    _state: list[np.ndarray]

    @property
    def estimates(self) -> np.ndarray:
        return self._state[0]

    def step(self, samples: Samples, done: int, steps: int) -> None:
        strategy = self.setting.strategy
        for step in range(steps):
            self.iteration, self._sample = done + step + 1, (samples, step)
            self.mu = strategy.step_sizes(self.iteration)
            if self._changing:
                self._apply(REFRESH, 0.0, self._refresh_draws)
            state = strategy.step(self, *self._state)
            self._state = [np.array(np.broadcast_to(each, self._shape), float) for each in state]

    def gradient(self, at: np.ndarray) -> np.ndarray:
        return self._apply(GRADIENT, at)

    def combine(self, value: np.ndarray, when: bool = True) -> np.ndarray:
        self.rounds[0] += bool(when)
        return self._apply(COMBINE, value, self._exchange_draws) if when else value

    def average(self, value: np.ndarray) -> np.ndarray:
        self.rounds[1] += 1
        return self._apply(AVERAGE, value)

    def debias(self, value: np.ndarray) -> np.ndarray:
        return self._apply(DEBIAS, value)

    def _prepare(self) -> tuple[int, int]:
        self._state = [np.zeros(self._shape) for _ in range(self.setting.strategy.variables)]
        return 2, 1

    def _apply(self, code: int, value: Any, draws: int = 0) -> np.ndarray:
        self._registers[0] = value
        operation, coefficients = np.array([[code, 1, 0, 0]]), np.array([[[1.0, 0.0]]])
        self._run(operation, coefficients, *self._sample, self.iteration, draws)
        return self._registers[1].copy()


def _links(setting: Setting, combination: Combination) -> Links:
    network, faults, adaptive = setting.network, setting.faults, setting.rule == "adaptive"
    changing, links, link_of = adaptive or not setting.is_reliable, 0, network.senders
    if faults.loss:
        ends = np.column_stack([network.senders, network.receivers])
        ends = ends if network.directed else np.sort(ends, axis=1)
        pairs = np.where(ends[:, 0] == ends[:, 1], -1, ends @ [network.nodes, 1])
        distinct, link_of = np.unique(pairs, return_inverse=True)
        links, link_of = len(distinct) - 1, link_of - 1
    rounded_nodes = network.nodes if faults.quantization else 0
    return Links(
        starts=writable(network.starts),
        senders=writable(network.senders),
        weights=writable(combination.weights),
        influence=np.zeros(network.nodes)
        if combination.influence is None
        else writable(combination.influence),
        link_of=writable(link_of),
        current=aligned_zeros(len(network.senders) if changing else 0, LANES),
        nodes=np.ones((4, network.nodes, LANES)),
        rounded=aligned_zeros(1, rounded_nodes, setting.problem.dimension, LANES),
        links=links,
        loss=float(faults.loss),
        sleep=float(faults.sleep),
        noise=float(faults.noise),
        quantization=float(faults.quantization),
        adaptive=adaptive,
        sender_keeps=setting.pushes,
    )
