"""Advance many cells through one block of seeds' samples."""

from collections.abc import Callable, Mapping
from itertools import pairwise

import numpy as np

from ratebench.diffusion.engine.cell import Cell, NumpyCell
from ratebench.diffusion.engine.draws import Sampler
from ratebench.diffusion.engine.recorder import Recorder
from ratebench.diffusion.program import TRACED_STEPS, Program
from ratebench.diffusion.setting import Combination, Setting, checkpoints
from ratebench.diffusion.simd.lanes import LANES
from ratebench.runtime.cells import Failure, Record


@np.errstate(all="ignore")  # a cell that overflows is a result
def simulate_block(
    settings: Mapping[str, tuple[Setting, Combination]], seed: int, block: int
) -> dict[str, Record | Failure]:
    """Simulate seeds block·LANES onwards for settings of one problem and horizon, by key."""
    first = next(iter(settings.values()))[0]
    noisy = any(setting.variances.any() for setting, _ in settings.values())
    sampler = Sampler(first.problem, seed, block, noisy)
    cells = {
        key: (Cell if setting.strategy.is_linear else NumpyCell)(setting, combination, seed, block)
        for key, (setting, combination) in settings.items()
    }
    recorders = {key: Recorder(cell.setting) for key, cell in cells.items()}
    failures: dict[str, Failure] = {}
    programs: dict[str, Program] = {}

    def for_each_cell(action: Callable[..., None], *arguments: object) -> None:
        for key, cell in list(cells.items()):
            try:
                action(cell, *arguments)
            except Exception as error:  # a user's method must not take the other cells with it
                seeds = f"seeds {block * LANES} to {(block + 1) * LANES - 1}"
                failures[key] = Failure(f"{cell.setting.name}, {seeds}", repr(error))
                del cells[key]

    def load(cell: Cell, start: int, stop: int) -> None:
        strategy = cell.setting.strategy
        if strategy.is_linear:
            if strategy.key not in programs:
                programs[strategy.key] = strategy.program(start, stop)
            cell.load(programs[strategy.key], start)

    for previous, checkpoint in pairwise([0, *checkpoints(first.iterations).tolist()]):
        for start in range(previous, checkpoint, TRACED_STEPS):
            stop = min(start + TRACED_STEPS, checkpoint)
            programs.clear()
            for_each_cell(load, start, stop)
            for done in range(start, stop, sampler.steps):
                steps = min(sampler.steps, stop - done)
                for_each_cell(
                    lambda cell, *call: cell.step(*call), sampler.draw(steps), done, steps
                )
        for key, cell in cells.items():
            recorders[key].add(cell.estimates, cell.rounds)
    return {**{key: recorders[key].record() for key in cells}, **failures}
