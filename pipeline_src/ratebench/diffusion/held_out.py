"""Simulations on seeds that no study reports, for choosing a design or weights."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from ratebench.diffusion.engine.cost import block_seconds, state_bytes
from ratebench.diffusion.engine.recorder import METRICS
from ratebench.diffusion.setting import Combination, Setting
from ratebench.runtime.cells import Failure
from ratebench.simd.arrays import LANES

FIRST_BLOCK = 2**20
"""The first block of held-out seeds, which lies past the blocks of any study."""
_WIDE_BLOCK_SECONDS = 0.25
"""The time that the wide engine spends on one trial's block, unless one seed takes longer."""
_BATCH_BYTES = 200_000_000
_KEPT = [METRICS.index("risk"), METRICS.index("test_score")]

Trial = tuple[Setting, Combination]


class TrialFailed(Exception):
    """A user's step raised. The argument is the Failure."""


def blocks_in_each(setting: Setting) -> int:
    """How many of its engine's blocks stand for one held-out block: on the wide engine, seeds."""
    affordable = int(_WIDE_BLOCK_SECONDS / block_seconds([setting])) if setting.is_wide else 1
    return min(max(affordable, 1), LANES)


def held_out_metrics(trials: Sequence[Trial], seed: int, blocks: range) -> list[np.ndarray]:
    """Each trial's risks and test scores at the ends of rounds, 2 × checkpoints × seeds.

    `blocks` are those of the trials' engine, and count from FIRST_BLOCK.
    """
    from ratebench.diffusion.engine.simulator import simulate_block

    found: list[list[np.ndarray]] = [[] for _ in trials]
    together = max(_BATCH_BYTES // max((state_bytes(each) for each, _ in trials), default=1), 1)
    for first, block in product(range(0, len(trials), together), blocks):
        batch = {str(at): each for at, each in enumerate(trials[first : first + together], first)}
        for key, record in simulate_block(batch, seed, FIRST_BLOCK + block).items():
            if isinstance(record, Failure):
                raise TrialFailed(record)
            setting = batch[key][0]
            found[int(key)].append(record["metrics"][setting.rows_of(setting.compared)][:, _KEPT])
    return [np.concatenate(each, axis=-1).swapaxes(0, 1) for each in found]
