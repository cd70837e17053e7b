"""Cut the cells that a study lacks into tasks."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from distributed import default_client
from threadpoolctl import ThreadpoolController

from ratebench.diffusion.engine.simulator import simulate_block
from ratebench.diffusion.grid import Grid, Point
from ratebench.diffusion.setting import Combination, Setting, checkpoints
from ratebench.diffusion.simd.lanes import LANES
from ratebench.diffusion.theory import finite
from ratebench.diffusion.theory.prediction import predict
from ratebench.diffusion.weights.rules import combination_by_rule
from ratebench.diffusion.weights.tuned import MAX_EVALUATIONS, tune
from ratebench.runtime.cells import Failure, Record, Store, Task

MAX_CELLS_SHARING_DRAWS = 64
BATCH_BYTES = 400_000_000
TASK_SECONDS = 1.0
"""Small batches are joined up to about this, which hides the cost of a task."""
TASKS_PER_WORKER = 16

Batch = Mapping[str, tuple[Setting, Combination]]


def tuning_tasks(grid: Grid, store: Store) -> list[Task]:
    points = {point.weights_key: point for point in grid.points if point.weights_key}
    return [
        Task(f"tuning {points[key].setting.name}", _tune, (key, points[key].setting))
        for key in store.missing(points)
    ]


def theory_and_simulation_tasks(grid: Grid, store: Store) -> list[Task]:
    """Longest first, so that workers finish together."""

    @cache
    def resolve(index: int) -> tuple[Setting, Combination]:
        point = grid.points[index]
        if point.weights_key:
            return point.setting, Combination(**store.get(point.weights_key))
        return point.setting, point.given or combination_by_rule(point.setting)

    points = list(enumerate(grid.points))
    pieces: list[tuple[float, int | None, Batch]] = []
    theory = {point.theory_key: index for index, point in points}
    for key in store.missing(theory):
        pieces.append(
            (theory_seconds(grid.points[theory[key]].setting), None, {key: resolve(theory[key])})
        )
    blocks = {key: (i, block) for i, point in points for block, key in enumerate(point.block_keys)}
    sharing: dict[tuple[int, int], dict] = defaultdict(dict)
    for key in store.missing(blocks):
        index, block = blocks[key]
        sharing[id(grid.points[index].setting.problem), block][key] = resolve(index)
    workers = _workers()
    for (_, block), cells in sharing.items():
        for batch in _batches(cells, at_least=math.ceil(workers / len(sharing))):
            seconds = batch_seconds([setting for setting, _ in batch.values()])
            pieces.append((seconds, block, batch))
    pieces.sort(key=lambda piece: -piece[0])
    enough = min(TASK_SECONDS, sum(piece[0] for piece in pieces) / (TASKS_PER_WORKER * workers))
    return [_task(joined, grid) for joined in _joined(pieces, enough)]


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
    per_step = rows * (4.0 + 10 * problem.dimension) if problem.batch else 0.0
    for setting in settings:
        links = len(setting.network.senders) * (1 if setting.is_reliable else 8)
        own = rows * 2 + problem.dimension * setting.strategy.variables * (rows / 2 + links / 6)
        per_step += own if setting.strategy.is_linear else 5 * own + 3000
    per_checkpoint = len(settings) * problem.nodes * (200 + 8 * table_rows * problem.logistic)
    return 1e-9 * LANES * (iterations * per_step + len(checkpoints(iterations)) * per_checkpoint)


def theory_seconds(setting: Setting) -> float:
    if finite.obstacle(setting):
        return 0.005
    return 0.01 + 4e-10 * finite.work(setting) + 4e-7 * setting.iterations


def tuning_seconds(point: Point) -> float:
    return MAX_EVALUATIONS * theory_seconds(point.setting) if point.weights_key else 0.0


def _workers() -> int:
    try:
        return max(1, sum(default_client().nthreads().values()))
    except ValueError:
        return 1


def _batches(cells: Batch, at_least: int) -> list[Batch]:
    memory = sum(state_bytes(setting) for setting, _ in cells.values())
    needed = max(len(cells) / MAX_CELLS_SHARING_DRAWS, memory / BATCH_BYTES, at_least)
    count, items = min(math.ceil(needed), len(cells)), list(cells.items())
    return [dict(items[start::count]) for start in range(count)]


def _joined(pieces: Iterable[tuple], enough: float) -> Iterator[list[tuple[int | None, Batch]]]:
    joined, seconds = [], 0.0
    for cost, block, batch in pieces:
        joined.append((block, batch))
        seconds += cost
        if seconds >= enough:
            yield joined
            joined, seconds = [], 0.0
    if joined:
        yield joined


def _task(pieces: list[tuple[int | None, Batch]], grid: Grid) -> Task:
    cells = sum(
        len(batch) * min(LANES, grid.study.seeds - block * LANES)
        for block, batch in pieces
        if block is not None
    )
    first = next(iter(pieces[0][1].values()))[0]
    return Task(f"the task with {first.name}", _compute, (pieces, grid.seed), cells)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


def _compute(pieces: list[tuple[int | None, Batch]], seed: int) -> dict[str, Record | Failure]:
    """Simulate each batch's block of seeds, or with no block predict its settings."""
    results: dict[str, Record | Failure] = {}
    with _blas().limit(limits=1):
        for block, batch in pieces:
            if block is None:
                results |= {key: predict(*resolved) for key, resolved in batch.items()}
            else:
                results |= simulate_block(batch, seed, block)
    return results


def _tune(key: str, setting: Setting) -> dict[str, Record]:
    with _blas().limit(limits=1):
        return {key: vars(tune(setting))}
