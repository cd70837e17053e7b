"""Advance many cells through one block of seeds' samples."""

from collections.abc import Callable, Mapping

import numpy as np

from ratebench.diffusion.engine.cell import LinearState, SingleOperations
from ratebench.diffusion.engine.draws import Sampler
from ratebench.diffusion.engine.numpy_step import NumpyState
from ratebench.diffusion.engine.recorder import CheckpointRecorder
from ratebench.diffusion.engine.wide.simulator import simulate_seed
from ratebench.diffusion.program import Program, stretches
from ratebench.diffusion.setting import Combination, Setting
from ratebench.runtime.cells import Failure, Record
from ratebench.simd.arrays import LANES


@np.errstate(all="ignore")  # a cell that overflows is a result
def simulate_block(
    settings: Mapping[str, tuple[Setting, Combination]], seed: int, block: int
) -> dict[str, Record | Failure]:
    """Simulate a block of seeds for settings of one problem and engine, by key.

    A block holds the seeds from block·LANES on or, on the wide engine, the one seed of its number.
    """
    first = next(iter(settings.values()))[0]
    if first.is_wide:
        return simulate_seed(settings, seed, block)
    noisy = any(setting.variances.any() for setting, _ in settings.values())
    sampler = Sampler(first.problem, seed, block, noisy)
    cells: dict[str, LinearState | NumpyState] = {}
    for key, (setting, combination) in settings.items():
        if setting.strategy.is_linear:
            cells[key] = LinearState(setting, combination, seed, block)
        else:
            engine = SingleOperations(setting, combination, seed, block)
            cells[key] = NumpyState(setting, engine, seed, block)
    recorders = {key: CheckpointRecorder(cell.setting) for key, cell in cells.items()}
    records: dict[str, Record | Failure] = {}
    programs: dict[str, Program] = {}

    def for_each_cell(action: Callable[..., None], *arguments: object) -> None:
        for key, cell in list(cells.items()):
            try:
                action(cell, *arguments)
            except Exception as error:  # a user's method must not take the other cells with it
                seeds = f"seeds {block * LANES} to {(block + 1) * LANES - 1}"
                records[key] = Failure.of(f"{cell.setting.name}, {seeds}", error)
                del cells[key]

    def load(cell: LinearState | NumpyState, start: int, stop: int) -> None:
        if isinstance(cell, LinearState):
            strategy = cell.setting.strategy
            if strategy.key not in programs:
                programs[strategy.key] = strategy.program(start, stop)
            cell.load(programs[strategy.key], start)

    measured = {key: set(cell.setting.measured.tolist()) for key, cell in cells.items()}
    for start, end, parts in stretches(np.array(sorted(set().union(*measured.values())))):
        programs.clear()
        for_each_cell(load, start, end)
        for previous, stop in parts:
            for done in range(previous, stop, sampler.steps):
                steps = min(sampler.steps, stop - done)
                samples = sampler.draw(steps)
                for_each_cell(lambda cell, *call: cell.step(*call), samples, done, steps)
            for key, cell in list(cells.items()):
                if stop in measured[key]:
                    recorders[key].add(stop, cell.estimates, sampler.shift, cell.sent(stop))
                if stop == cell.setting.iterations:
                    shares_draws = np.array(cells.pop(key).shares_draws)
                    records[key] = recorders[key].record() | {"shares_draws": shares_draws}
    return records
