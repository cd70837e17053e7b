"""Rough time and memory of a diffusion study, for cutting it into tasks and for asking a queue."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from ratebench.diffusion.engine.cost import SECONDS_PER_UNIT, block_seconds, state_bytes
from ratebench.diffusion.engine.stacking import stack_key
from ratebench.diffusion.held_out import blocks_in_each
from ratebench.diffusion.problems.newton_cg import products_without_penalty
from ratebench.diffusion.problems.wide import WideProblem
from ratebench.diffusion.setting import Setting
from ratebench.diffusion.theory import finite
from ratebench.diffusion.weights import refined
from ratebench.diffusion.weights.tuned import CONTEST_BLOCKS, MAX_EVALUATIONS
from ratebench.runtime.cells import Estimate
from ratebench.studies.diffusion.grid import Grid
from ratebench.studies.diffusion.point import Point
from ratebench.studies.diffusion.search.ladders import wide_range
from ratebench.studies.diffusion.search.space import MU
from ratebench.studies.diffusion.search.task import Search

BATCH_BYTES = 400_000_000
_TRIALS_PER_KEY, _WITH_FRONTIER, _BLOCKS_PER_TRIAL = 25, 2.5, 1.5
_USUAL_PRODUCTS = 250
"""About what finding a penalised optimum takes, counted in products with its Hessian."""
_READING_PER_BYTE = 20
"""The nanoseconds that a run's jobs spend on preparing and sending each byte of a table."""


def estimate(grid: Grid) -> Estimate:
    sample = [*grid.sample, *grid.yardsticks[: len(grid.sample)]]
    points, cells = {point.theory_key: point for point in sample}.values(), grid.cells
    seconds = sum(theory_seconds(at.setting) + tuning_seconds(at) for at in points)
    seconds += simulation_seconds(points, block_seconds)
    seconds *= grid.size / len(grid.sample)
    seconds += sum(optimum_seconds(problems[0]) for problems in grid.optima.values())
    states = [state_bytes(point.setting) for point in points]
    tables = sum(each.stored_bytes for each in grid.tabular_problems)
    seconds += reading_seconds(grid)
    tables += sum(map(len, grid.declared_files))
    # A table is also held as it was read, and twice more on its way through the scheduler.
    worker = min(sum(states), BATCH_BYTES) + 3 * max(states) + 2 * tables + 200_000_000
    return Estimate(cells, seconds, shared_bytes=8_000 * cells + 4 * tables, worker_bytes=worker)


def simulation_seconds(
    points: Iterable[Point], of_block: Callable[[Sequence[Setting]], float]
) -> float:
    """The time of all the points' seeds, from that of one block of settings that share draws."""
    sharing = defaultdict(list)
    for point in points:
        sharing[sharing_draws(point.setting), len(point.block_keys)].append(point.setting)
    return sum(blocks * of_block(each) for (_, blocks), each in sharing.items())


def sharing_draws(setting: Setting) -> tuple:
    """What settings must have in common to be simulated together."""
    return id(setting.problem), setting.iterations, setting.is_wide and stack_key(setting)


def reading_seconds(grid: Grid) -> float:
    stored = sum(each.stored_bytes for each in grid.tabular_problems)
    return SECONDS_PER_UNIT * _READING_PER_BYTE * stored


def optimum_seconds(problem: WideProblem) -> float:
    rows = problem.training
    products = _USUAL_PRODUCTS if problem.regularization else products_without_penalty(rows)
    per_entry = 2.0 * rows.margins if problem.is_sparse else 0.5 + 0.1 * rows.margins
    per_product = rows.features.size * per_entry + 10 * (len(rows) * rows.margins + rows.dimension)
    return SECONDS_PER_UNIT * products * per_product


def theory_seconds(setting: Setting) -> float:
    """The time of a setting's theory, from its size alone: other obstacles are slow to find."""
    is_small = (
        not (setting.problem.no_theory or setting.strategy.is_uneven)
        and setting.network.nodes <= finite.MAX_PREDICTED_NODES
        and finite.work(setting) <= finite.MAX_WORK
    )
    if not (is_small and setting.strategy.is_linear and setting.linearisation.hessians_known):
        return 0.005
    return 0.01 + finite.seconds(setting)


def search_seconds(search: Search) -> float:
    """The time that it takes to choose a design, from the usual number of trials."""
    setting, branches = search.stand_in, search.space.branches
    if not search.is_needed:
        return 0.0
    # A search of μ takes its wide range and a few more, and does so again as other keys move.
    steps = len(wide_range(setting)) + 8 if MU in branches[0].free else 1
    trials = sum(steps + _TRIALS_PER_KEY * len(set(each.free) - {MU}) for each in branches)
    trials = int(trials * (_WITH_FRONTIER if search.limits else 1))
    if finite.is_exact(setting) and not search.goal.metric:
        return trials * finite.seconds(setting)
    together = min(trials, 3 if branches[0].free else 64)
    blocks = _BLOCKS_PER_TRIAL * trials / together + 4 * search.is_estimated
    return blocks * blocks_in_each(setting) * block_seconds([setting] * together)


def tuning_seconds(point: Point) -> float:
    """The time that it takes to choose a point's design and its weights."""
    setting, seconds = point.setting, search_seconds(point.search)
    if point.weights_key:
        seconds += 2 * MAX_EVALUATIONS * theory_seconds(setting)
        seconds += refined.BUDGET_SECONDS * refined.is_needed(setting)
        if not finite.is_exact(setting):
            seconds += CONTEST_BLOCKS / 2 * blocks_in_each(setting) * block_seconds([setting] * 3)
    return seconds
