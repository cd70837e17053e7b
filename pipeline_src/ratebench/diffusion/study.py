"""The diffusion study: check it, compute its cells and reduce them to tables."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ratebench.diffusion import spec, work
from ratebench.diffusion.grid import Grid
from ratebench.diffusion.network_tables import network_tables
from ratebench.diffusion.outcomes import curves_table, outcomes
from ratebench.diffusion.strategy import method_file
from ratebench.diffusion.tables import result_tables
from ratebench.errors import InputError
from ratebench.runtime.cells import Estimate, MemoryStore, Store
from ratebench.runtime.tasks import run_tasks
from ratebench.spec import parse

TABLE_SOURCES = ("diffusion/*.py", "intervals.py", "slopes.py")


def simulate(study: Mapping[str, Any], seed: int = 0) -> pd.DataFrame:
    """Run one diffusion study, written as in the config, and return its `curves` table.

    It writes no file, and runs on the active `distributed.Client` if there is one.
    """
    if seed < 0:
        raise InputError("must not be negative", ("seed",))
    grid, store = Grid(parse(spec.Study, study), seed), MemoryStore()
    _compute(grid, store)
    return curves_table(outcomes(grid, store))


def check(study: spec.Study, seed: int) -> None:
    Grid(study, seed)


def input_files(study: spec.Study) -> list[Path]:
    files = study.problem.data.files() if study.problem.data else []
    files += [each.path for each in study.topologies.values() if each.kind == "file"]
    for strategy in study.strategies.values():
        if isinstance(strategy, spec.Custom):
            files.append(method_file(strategy))
        if isinstance(weights := getattr(strategy, "weights", None), spec.WeightsFile):
            files.append(weights.path)
    return list(dict.fromkeys(files))


def cell_keys(study: spec.Study, seed: int) -> list[str]:
    points = Grid(study, seed).points
    keys = (key for at in points for key in (at.weights_key, at.theory_key, *at.block_keys))
    return [key for key in dict.fromkeys(keys) if key]


def estimate(study: spec.Study) -> Estimate:
    points = {point.theory_key: point for point in Grid(study, seed=0).points}.values()
    seconds = sum(work.theory_seconds(at.setting) + work.tuning_seconds(at) for at in points)
    sharing = defaultdict(list)
    for point in points:
        sharing[id(point.setting.problem), len(point.block_keys)].append(point.setting)
    seconds += sum(blocks * work.batch_seconds(each) for (_, blocks), each in sharing.items())
    states = [work.state_bytes(point.setting) for point in points]
    worker = min(sum(states), work.BATCH_BYTES) + 3 * max(states) + 200_000_000
    return Estimate(study.cells, seconds, shared_bytes=8_000 * study.cells, worker_bytes=worker)


def compute(study: spec.Study, seed: int, store: Store) -> None:
    _compute(Grid(study, seed), store)


def tabulate(study: spec.Study, seed: int, store: Store) -> dict[str, pd.DataFrame | bytes]:
    grid = Grid(study, seed)
    return {**result_tables(grid, store), **network_tables(grid, store)}


def _compute(grid: Grid, store: Store) -> None:
    run_tasks(work.tuning_tasks(grid, store), store, "tuning weights")
    run_tasks(work.theory_and_simulation_tasks(grid, store), store, "simulating")
