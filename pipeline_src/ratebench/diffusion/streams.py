"""Independent random streams, each decided by the root seed, its purpose and a replicate number."""

from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np

from ratebench.simd.arrays import LANES, aligned_zeros


class Purpose(IntEnum):
    SAMPLES = 0
    GRADIENT_NOISE = 1
    LINKS = 2
    NOISY_NODES = 3
    PARTITION = 4
    FEATURES = 5
    TRUTHS = 6
    DRIFT = 7
    METHOD = 8
    """A method's own draws: its clients and its compressors."""
    USER = 9
    FRESH_SAMPLES = 10
    FRESH_NOISE = 11
    STRAGGLERS = 20
    SHUFFLES = 21
    EVALUATION = 22
    SLOW_NODES = 23
    CLOCK = 24


def generator(seed: int, purpose: Purpose, replicate: int = 0, *place: int) -> np.random.Generator:
    """A stream. `place` tells apart several of one purpose, such as a round's and a node's."""
    sequence = np.random.SeedSequence(seed, spawn_key=(int(purpose), replicate, *place))
    return np.random.Generator(np.random.SFC64(sequence))


def block_streams(seed: int, purpose: Purpose, block: int) -> np.ndarray:
    """The streams of a block's seeds, for compiled code to draw from."""
    streams = aligned_zeros(4, LANES).view(np.uint64)
    streams[:] = _at_the_start(seed, purpose, block)
    return streams


@lru_cache(maxsize=16)
def _at_the_start(seed: int, purpose: Purpose, block: int) -> np.ndarray:
    generators = (generator(seed, purpose, block * LANES + lane) for lane in range(LANES))
    return np.column_stack([each.bit_generator.state["state"]["state"] for each in generators])


class BlockGenerator:
    """A NumPy generator for one block of seeds, which notices draws that all its seeds share."""

    def __init__(self, seed: int, block: int, state_shape: tuple[int, ...]) -> None:
        self._generator = generator(seed, Purpose.USER, block)
        self.was_used = self.was_shared = False
        self._seeds = state_shape[-1]
        # With as many nodes or coordinates as seeds, only the last axis is known to be the seeds'.
        self._seed_axes = slice(-1 if self._seeds in state_shape[:-1] else None, None)

    def __getattr__(self, name: str) -> Any:
        def sample(*arguments: Any, **keys: Any) -> Any:
            drawn = method(*arguments, **keys)
            self.was_used = True
            has_no_seeds = self._seeds not in np.shape(drawn)[self._seed_axes]
            self.was_shared |= has_no_seeds and self._seeds > 1
            return drawn

        method = getattr(self._generator, name)
        return sample if callable(method) else method
