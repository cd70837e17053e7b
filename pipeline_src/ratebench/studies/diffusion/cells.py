"""What a worker runs."""

from collections.abc import Mapping
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from ratebench.diffusion.engine.simulator import simulate_block
from ratebench.diffusion.engine.spending import Spending
from ratebench.diffusion.problems.wide import WideProblem
from ratebench.diffusion.setting import Combination, Setting
from ratebench.diffusion.theory.prediction import predict
from ratebench.diffusion.weights.tuned import tune
from ratebench.runtime.cells import Failure, Record
from ratebench.studies.diffusion.search.choose import choose
from ratebench.studies.diffusion.search.task import Search

Batch = Mapping[str, tuple[Setting, Combination]]
"""Settings that are computed together, each with its weights, by the key of its record."""


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


def compute_batches(
    pieces: list[tuple[int | None, Batch]], seed: int
) -> dict[str, Record | Failure]:
    """Simulate each batch's block of seeds, or with no block predict its settings."""
    results: dict[str, Record | Failure] = {}
    with _blas().limit(limits=1):
        for block, batch in pieces:
            if block is None:
                results |= {key: predict(*resolved) for key, resolved in batch.items()}
            else:
                results |= simulate_block(batch, seed, block)
    return results


def find_optimum(key: str, problem: WideProblem) -> dict[str, Record]:
    with _blas().limit(limits=1), np.errstate(all="ignore"):
        return {key: problem.solve()}


def tune_weights(key: str, setting: Setting, seed: int) -> dict[str, Record]:
    with _blas().limit(limits=1):
        tuned = tune(setting, seed)
    return {key: {"weights": tuned.weights, "influence": np.asarray(tuned.influence)}}


def choose_design(key: str, search: Search) -> dict[str, Record | Failure]:
    with _blas().limit(limits=1):
        return {key: choose(search)}


def read_clocks(runs: Mapping[str, tuple[Setting, Combination, Search]]) -> dict[str, Record]:
    """The seconds of each run at the iterations that it measures."""
    records = {}
    for key, (setting, weights, search) in runs.items():
        spending = Spending(setting, weights, search.speeds, search.seed, search.seeds)
        with _blas().limit(limits=1):
            seconds = spending.at(setting.measured)["seconds"]
        # The last digits are the rounding of a long sum, which could pass a budget that is met.
        records[key] = {"seconds": np.array([float(f"{each:.11g}") for each in seconds])}
    return records
