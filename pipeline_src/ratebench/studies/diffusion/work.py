"""Cut the cells that a study lacks into tasks."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from ratebench.diffusion.engine.cost import block_seconds, block_seeds, state_bytes
from ratebench.diffusion.setting import Combination, Setting
from ratebench.runtime.cells import Store, Task
from ratebench.runtime.clients import parallel_tasks
from ratebench.studies.diffusion.cells import (
    Batch,
    choose_design,
    compute_batches,
    find_optimum,
    read_clocks,
    tune_weights,
)
from ratebench.studies.diffusion.costs import (
    BATCH_BYTES,
    search_seconds,
    sharing_draws,
    theory_seconds,
)
from ratebench.studies.diffusion.grid import Grid, running

MAX_CELLS_SHARING_DRAWS = 64
TASK_SECONDS = 1.0
"""The time up to which small batches are joined, which hides the cost of a task."""
TASKS_PER_WORKER = 16


def optimum_tasks(grid: Grid, store: Store) -> list[Task]:
    return [
        Task("finding the optimum", find_optimum, (key, grid.optima[key][0]))
        for key in store.missing(grid.optima)
    ]


def search_tasks(grid: Grid, store: Store) -> list[Task]:
    """The tasks for missing choices, longest first, so that workers finish together."""
    points = {at.choice_key: at for at in [*grid.yardsticks, *grid.points] if at.choice_key}
    missing = map(points.__getitem__, store.missing(points))
    return [
        Task(f"the search for {at.setting.name}", choose_design, (at.choice_key, at.search))
        for at in sorted(missing, key=lambda at: -search_seconds(at.search))
    ]


def tuning_tasks(grid: Grid, store: Store) -> list[Task]:
    points = {at.weights_key: at for at in running(grid.points, store) if at.weights_key}
    return [
        Task(
            f"tuning {at.setting.name}",
            tune_weights,
            (at.weights_key, at.to_tune(store), grid.seed),
        )
        for at in map(points.__getitem__, store.missing(points))
    ]


def clock_tasks(grid: Grid, store: Store) -> list[Task]:
    everyone = running([*grid.yardsticks, *grid.points], store)
    points = {at.clock_key: at for at in everyone if at.clock_key}
    missing = store.missing(points)
    count = min(len(missing), TASKS_PER_WORKER * parallel_tasks())
    return [
        Task(
            f"the clock of {points[keys[0]].setting.name}",
            read_clocks,
            ({key: (*points[key].resolved(store), points[key].search) for key in keys},),
            len(keys),
        )
        for keys in (missing[start::count] for start in range(count))
    ]


def theory_and_simulation_tasks(grid: Grid, store: Store) -> list[Task]:
    """The tasks for missing curves, longest first, so that workers finish together."""
    everyone = running([*grid.yardsticks, *grid.points], store)

    @cache
    def resolve(index: int) -> tuple[Setting, Combination]:
        return everyone[index].resolved(store)

    points = list(enumerate(everyone))
    pieces: list[tuple[float, int | None, Batch]] = []
    theory = {point.theory_key: index for index, point in points}
    for key in store.missing(theory):
        resolved = resolve(theory[key])
        pieces.append((theory_seconds(resolved[0]), None, {key: resolved}))
    blocks = {key: (i, block) for i, point in points for block, key in enumerate(point.block_keys)}
    sharing: dict[tuple[tuple, int], dict] = defaultdict(dict)
    for key in store.missing(blocks):
        index, block = blocks[key]
        sharing[sharing_draws(resolve(index)[0]), block][key] = resolve(index)
    workers = parallel_tasks()
    for (_, block), cells in sharing.items():
        for batch in _batches(cells, at_least=math.ceil(workers / len(sharing))):
            seconds = block_seconds([setting for setting, _ in batch.values()])
            pieces.append((seconds, block, batch))
    pieces.sort(key=lambda piece: -piece[0])
    enough = min(TASK_SECONDS, sum(piece[0] for piece in pieces) / (TASKS_PER_WORKER * workers))
    return [_task(joined, grid) for joined in _joined(pieces, enough)]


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
        min(block_seeds(setting), grid.study.seeds - block * block_seeds(setting))
        for block, batch in pieces
        if block is not None
        for setting, _ in batch.values()
    )
    first = next(iter(pieces[0][1].values()))[0]
    return Task(f"the task with {first.name}", compute_batches, (pieces, grid.seed), cells)
