"""The diffusion study: compute its cells and reduce them to tables."""

from __future__ import annotations

import warnings
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from ratebench.errors import InputError
from ratebench.runtime.cells import Estimate, Store
from ratebench.studies.diffusion import costs, remarks
from ratebench.studies.diffusion.grid import Grid, running
from ratebench.studies.diffusion.point import Point
from ratebench.studies.diffusion.spec import DiffusionSpec
from ratebench.studies.interface import Study

if TYPE_CHECKING:
    import pandas as pd

    from ratebench.data.prepare import Prepared


class DiffusionStudy(Study):
    """A diffusion study's work. Each step runs in its own process, so it has its own imports."""

    def __init__(self, spec: DiffusionSpec, seed: int, table: Prepared | None = None) -> None:
        self.grid = Grid(spec, seed, table)

    @cached_property
    def keys(self) -> list[str]:
        return [*self.grid.optima, *_keys([*self.grid.points, *self.grid.yardsticks])]

    def outlook(self, cores: int, memory: float) -> tuple[list[str], Estimate]:
        return [*self.grid.optima, *_keys(self.grid.sample)], self.estimate

    @cached_property
    def estimate(self) -> Estimate:
        return costs.estimate(self.grid)

    @cached_property
    def cautions(self) -> list[str]:
        return remarks.cautions(self.grid)

    @property
    def readings(self) -> list[str]:
        problems = self.grid.study.all_problems
        files = {label: each.data for label, each in problems.items() if each.data}
        tables = (self.grid.tables[label].readings(data) for label, data in files.items())
        return list(dict.fromkeys([*remarks.readings(self.grid), *chain(*tables)]))

    def compute(self, store: Store) -> None:
        from ratebench.runtime.tasks import run_tasks
        from ratebench.studies.diffusion import work

        grid, shared = self.grid, [*self.grid.tabular_problems, *self.grid.declared_files]
        run_tasks(work.optimum_tasks(grid, store), store, "finding the optimum", shared)
        grid.adopt_optima(store)
        run_tasks(work.search_tasks(grid, store), store, "searching", shared)
        if not running(grid.points, store):
            raise InputError(next(iter(grid.reasons_to_skip(store).values())))
        run_tasks(work.tuning_tasks(grid, store), store, "tuning weights", shared)
        run_tasks(work.theory_and_simulation_tasks(grid, store), store, "simulating", shared)
        run_tasks(work.clock_tasks(grid, store), store, "timing", shared)

    def tabulate(self, store: Store) -> dict[str, pd.DataFrame]:
        from ratebench.studies.diffusion.tables import result_tables

        return result_tables(self.grid, store)

    def curves(self, store: Store) -> pd.DataFrame:
        from ratebench.studies.diffusion.outcomes import curves_table, outcomes

        results = outcomes(self.grid, store)
        for text in [*remarks.over_budget(self.grid, store), *remarks.shared_draws(results)]:
            warnings.warn(text, stacklevel=3)
        return curves_table(results)


def _keys(points: list[Point]) -> list[str]:
    return list(dict.fromkeys(key for at in points for key in at.keys))
