"""Simulations on seeds that no study reports, for choosing a step or weights."""

from collections.abc import Sequence

import numpy as np

from ratebench.diffusion.setting import Combination, Setting
from ratebench.runtime.cells import Failure

FIRST_BLOCK = 2**20
"""The first block of held-out seeds, which lies past the blocks of any study."""

Trial = tuple[Setting, Combination]


class TrialFailed(Exception):
    """A user's step raised. The argument is the Failure."""


def held_out_risks(trials: Sequence[Trial], seed: int, blocks: range) -> np.ndarray:
    """The risks at the ends of rounds, trials × checkpoints × seeds.

    `blocks` count from FIRST_BLOCK.
    """
    from ratebench.diffusion.engine.simulator import simulate_block

    batch = {str(index): trial for index, trial in enumerate(trials)}
    risks: dict[str, list[np.ndarray]] = {key: [] for key in batch}
    for block in blocks if trials else ():
        for key, record in simulate_block(batch, seed, FIRST_BLOCK + block).items():
            if isinstance(record, Failure):
                raise TrialFailed(record)
            setting = batch[key][0]
            risks[key].append(record["metrics"][setting.rows_of(setting.round_ends), 0])
    return np.array([np.hstack(each) for each in risks.values()])
