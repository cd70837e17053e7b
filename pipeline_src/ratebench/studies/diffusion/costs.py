"""Rough time and memory of a diffusion study, for cutting it into tasks and for asking a queue."""

from collections import defaultdict

from ratebench.diffusion.setting import Setting
from ratebench.diffusion.step_search import HELD_OUT_BLOCKS, REFINEMENTS, wide_range
from ratebench.diffusion.theory import finite
from ratebench.diffusion.weights import refined
from ratebench.diffusion.weights.rules import starting_rules
from ratebench.diffusion.weights.tuned import CONTEST_BLOCKS, MAX_EVALUATIONS
from ratebench.runtime.cells import Estimate
from ratebench.simd.arrays import LANES
from ratebench.studies.diffusion.grid import Grid, Point

BATCH_BYTES = 400_000_000


def estimate(grid: Grid) -> Estimate:
    points, cells = {point.theory_key: point for point in grid.sample}.values(), grid.cells
    seconds = sum(theory_seconds(at.setting) + tuning_seconds(at) for at in points)
    sharing = defaultdict(list)
    for point in points:
        sharing[id(point.setting.problem), len(point.block_keys)].append(point.setting)
    seconds += sum(blocks * batch_seconds(each) for (_, blocks), each in sharing.items())
    seconds *= grid.size / len(grid.sample)
    states = [state_bytes(point.setting) for point in points]
    tables = sum(each.features.nbytes + each.test_features.nbytes for each in grid.tabular_problems)
    tables += sum(map(len, grid.declared_files))
    worker = min(sum(states), BATCH_BYTES) + 3 * max(states) + tables + 200_000_000
    return Estimate(cells, seconds, shared_bytes=8_000 * cells + tables, worker_bytes=worker)


def state_bytes(setting: Setting) -> int:
    """A generous bound on one cell's memory for a block of seeds."""
    numbers = (
        (2 * setting.strategy.variables + 4) * setting.network.nodes * setting.problem.dimension
    )
    return 8 * LANES * (numbers + 3 * len(setting.network.senders)) + 2**20


def batch_seconds(settings: list[Setting]) -> float:
    """A rough cost model, in seconds on one core of a 2.5 GHz server, for one block of seeds."""
    problem, iterations = settings[0].problem, settings[0].iterations
    table_rows, rows = int(problem.row_starts[-1]), problem.rows_per_step
    per_step = rows * (4.0 + 10 * problem.width) if problem.batch else 0.0
    for setting in settings:
        links = len(setting.network.senders) * (
            1 if setting.is_reliable and not setting.network.matched else 8
        )
        own = rows * 2 + problem.dimension * setting.strategy.variables * (rows / 2 + links / 6)
        per_step += own if setting.strategy.is_linear else 5 * own + 3000
    rows_for_risk = (
        0 if problem.loss.is_quadratic else table_rows * problem.dimension // problem.width
    )
    per_checkpoint = len(settings) * problem.nodes * (700 + 8 * rows_for_risk)
    return 1e-9 * LANES * (iterations * per_step + len(settings[0].checkpoints) * per_checkpoint)


def theory_seconds(setting: Setting) -> float:
    """The time of a setting's theory, from its size alone: other obstacles are slow to find."""
    is_small = (
        setting.network.nodes <= finite.MAX_PREDICTED_NODES
        and finite.work(setting) <= finite.MAX_WORK
    )
    if not (is_small and setting.strategy.is_linear and setting.linearisation.hessians_known):
        return 0.005
    return 0.01 + finite.seconds(setting)


def tuning_seconds(point: Point) -> float:
    """The time that it takes to choose a point's step and its weights."""
    setting, seconds = point.setting, 0.0
    if point.step_key:
        trials = len(point.offered_steps) or len(wide_range(setting)) + 2 * REFINEMENTS
        trials *= len(starting_rules(setting))
        simulated = len(HELD_OUT_BLOCKS) * batch_seconds([setting] * trials)
        seconds += trials * finite.seconds(setting) if finite.is_exact(setting) else simulated
    if point.weights_key:
        seconds += 2 * MAX_EVALUATIONS * theory_seconds(setting)
        seconds += refined.BUDGET_SECONDS * refined.is_needed(setting)
        if not finite.is_exact(setting):
            seconds += CONTEST_BLOCKS / 2 * batch_seconds([setting] * 3)
    return seconds
