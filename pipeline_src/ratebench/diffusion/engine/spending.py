"""What a run has spent after each iteration. Only a NumPy step has to be run to learn that."""

from collections.abc import Iterator

import numpy as np

from ratebench.diffusion.engine import cell
from ratebench.diffusion.engine.clock import NodeClocks, ServerClock
from ratebench.diffusion.engine.cost import block_seeds
from ratebench.diffusion.engine.draws import Sampler
from ratebench.diffusion.engine.numpy_step import NumpyState, Operations
from ratebench.diffusion.engine.traffic import COSTS, spends_at_random, traffic
from ratebench.diffusion.engine.wide import stack
from ratebench.diffusion.program import AVERAGE, stretches
from ratebench.diffusion.setting import Combination, Setting
from ratebench.diffusion.speeds import Speeds
from ratebench.diffusion.streams import Purpose, generator

MOST_SEEDS = 1024
"""The most seeds over which a random cost is averaged."""
_ROUNDING = 1 + 1e-10


class Spending:
    """The mean over a study's seeds. Without `speeds`, the seconds are NaN."""

    def __init__(
        self, setting: Setting, weights: Combination, speeds: Speeds | None, seed: int, seeds: int
    ) -> None:
        self._setting, self._weights, self._speeds, self._seed = setting, weights, speeds, seed
        is_random = spends_at_random(setting, timed=speeds is not None)
        self._seeds = range(min(seeds, MOST_SEEDS) if is_random else 1)

    def at(self, iterations: np.ndarray) -> dict[str, np.ndarray]:
        """Each of COSTS at these iterations, which rise."""
        rows = [
            spent[iterations[(iterations > done) & (iterations <= done + len(spent))] - done - 1]
            for done, spent in self._running()
        ]
        return dict(zip(COSTS, np.concatenate(rows).T, strict=True))

    def last_within(self, limits: dict[str, float]) -> tuple[int, int, str]:
        """The last iteration within all limits, the last of those that sends, and the limit.

        Either iteration is zero if there is none.
        """
        ceilings = _ROUNDING * np.array([limits.get(name, np.inf) for name in COSTS])
        last_round, rounds_before = 0, 0.0
        for done, spent in self._running():
            passed = np.argwhere(spent > ceilings)[:1].tolist()
            rounds = spent[: passed[0][0] if passed else None, COSTS.index("rounds")]
            for row in np.flatnonzero(np.diff(rounds, prepend=rounds_before))[-1:].tolist():
                last_round, rounds_before = done + row + 1, rounds[-1]
            for row, column in passed:
                return done + row, last_round, COSTS[column]
        return self._setting.iterations, last_round, "iterations"

    def _running(self) -> Iterator[tuple[int, np.ndarray]]:
        """For each stretch: the iterations before it, and the running COSTS in columns."""
        done, counted = 0, np.zeros((1, len(COSTS) - 1))
        source = self._of_program() if self._setting.strategy.is_linear else self._of_numpy_step()
        for counts, seconds in source:
            counted = counted[-1] + counts[:, : len(COSTS) - 1].cumsum(axis=0)
            yield done, np.column_stack([counted, np.broadcast_to(seconds, len(counts))])
            done += len(counts)

    def _of_program(self) -> Iterator[tuple[np.ndarray, np.ndarray | float]]:
        """Each iteration's own traffic, and the time at its end."""
        setting, strategy, speeds = self._setting, self._setting.strategy, self._speeds
        servers = self._server_clocks(speeds) if speeds and strategy.method.draws_clients else []
        clocks = NodeClocks(setting, speeds, self._seed, self._seeds) if speeds else None
        tossing = self._seeds if strategy.probability < 1 else ()
        coins = [generator(self._seed, Purpose.METHOD, each) for each in tossing]
        for done, until, _ in stretches(np.array([setting.iterations])):
            program = strategy.program(done, until)
            counts = traffic(setting, np.arange(done, until) + 1, program.codes, program.sizes)
            runs, bits = program.active[:, None], _message_bits(counts)[:, None]
            if coins:
                tosses = np.column_stack([each.random(until - done) for each in coins])
                heads = tosses < strategy.probability
                runs = runs & (heads[..., None] | (program.codes != AVERAGE))
                counts = counts * heads.mean(axis=1, keepdims=True)
            if servers:
                yield counts, np.mean([each.advance(done, until) for each in servers], axis=0)
            else:
                yield counts, clocks.advance(done, program.codes, runs, bits) if clocks else np.nan

    def _server_clocks(self, speeds: Speeds) -> list[ServerClock]:
        setting, length = self._setting, self._setting.strategy.local_steps
        end = setting.strategy.program(length - 1, length)
        vectors = end.active[0, end.codes == AVERAGE].sum()
        bits = vectors * _message_bits(traffic(setting, np.array([length]), end.codes, end.sizes))
        return [ServerClock(setting, speeds, bits.item(), self._seed, at) for at in self._seeds]

    def _of_numpy_step(self) -> Iterator[tuple[np.ndarray, np.ndarray | float]]:
        size = block_seeds(self._setting)
        blocks = [self._seeds[first : first + size] for first in self._seeds[::size]]
        shares = np.array(list(map(len, blocks))) / len(self._seeds)
        for found in zip(*map(self._of_block, blocks), strict=True):
            counts, seconds = zip(*found, strict=True)
            yield (shares @ counts)[None], shares @ seconds

    def _of_block(self, seeds: range) -> Iterator[tuple[np.ndarray, float]]:
        setting, speeds = self._setting, self._speeds
        place = self._seed, seeds.start // block_seeds(setting)
        engine: Operations
        if setting.is_wide:
            engine = stack.SingleOperations(one := stack.Stack([(setting, self._weights)], *place))
        else:
            engine = cell.SingleOperations(setting, self._weights, *place)
            sampler = Sampler(setting.problem, *place, bool(setting.variances.any()))
        state = NumpyState(setting, engine, *place)
        clocks = NodeClocks(setting, speeds, self._seed, seeds) if speeds else None
        for done in range(setting.iterations):
            samples = one.sampler.draw(1, one.round, done) if setting.is_wide else sampler.draw(1)
            with np.errstate(all="ignore"):
                state.step(samples, done, 1)
            codes, sizes = state.operations()
            counts, runs = state.cost().T[: len(seeds)], sizes[None, : len(seeds)] != 0
            bits = _message_bits(counts)[None]
            seconds = clocks.advance(done, codes, runs, bits).item() if clocks else np.nan
            yield counts.mean(axis=0), seconds


def _message_bits(counts: np.ndarray) -> np.ndarray:
    """The mean size of a message, in each row of COUNTERS."""
    messages, bits = counts[:, :2].T
    return np.divide(bits, messages, out=np.zeros(len(bits)), where=messages > 0)
