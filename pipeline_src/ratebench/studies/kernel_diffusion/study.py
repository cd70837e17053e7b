"""The `kernel_diffusion` study: diffusion over shared random features, beside its baselines."""

import numpy as np
import pandas as pd

from ratebench.runtime.cells import Estimate, Store, Task
from ratebench.studies import costs
from ratebench.studies.interface import Study
from ratebench.studies.kernel_diffusion import baselines, tables
from ratebench.studies.kernel_diffusion.plan import SplitPlan, split_seed
from ratebench.studies.kernel_diffusion.spec import KernelDiffusionSpec


class KernelDiffusionStudy(Study):
    def __init__(self, spec: KernelDiffusionSpec, seed: int) -> None:
        self.spec = spec
        self.plans = [SplitPlan(spec, split_seed(seed, split)) for split in range(spec.splits)]

    @property
    def keys(self) -> list[str]:
        each = ([p.pooled_key, *p.alone_keys.values(), *p.diffusion.keys] for p in self.plans)
        return list(dict.fromkeys(key for keys in each for key in keys))

    @property
    def estimate(self) -> Estimate:
        first, splits = self.plans[0], len(self.plans)
        inner, (rows, features) = first.diffusion.estimate, first.table.X_train.shape
        seconds = costs.usual_seconds("auto", rows, features, 0)
        memory = costs.fit_bytes("auto", rows, features, centers=0)
        fits = 1 + len(self.spec.topologies)
        return Estimate(
            splits * (inner.cells + fits),
            splits * (inner.cpu_seconds + fits * seconds),
            splits * inner.shared_bytes + memory,
            inner.worker_bytes,
        )

    @property
    def cautions(self) -> list[str]:
        return self.plans[0].diffusion.cautions

    @property
    def readings(self) -> list[str]:
        return self.plans[0].diffusion.readings

    def compute(self, store: Store) -> None:
        for plan in self.plans:
            self._compute(plan, store)

    def _compute(self, plan: SplitPlan, store: Store) -> None:
        from ratebench.runtime.tasks import run_tasks

        table, kernel = plan.table, (self.spec.alpha, plan.gamma)
        if store.missing([plan.pooled_key]):
            # Not one task: the solver spreads this fit over all the workers itself.
            error = baselines.held_out_error(table, np.arange(len(table.y_train)), *kernel)
            store.put({plan.pooled_key: {"error": np.array(error)}})
        labels, tasks = {key: label for label, key in plan.alone_keys.items()}, []
        for key in store.missing(labels):
            label = labels[key]
            owners, network = plan.problems[label].owners, plan.grid.networks[label]
            arguments = key, table, owners, network, *kernel
            tasks.append(Task(f"each node of '{label}' alone", baselines.each_alone, arguments))
        run_tasks(tasks, store, "each node alone", shared=[table])
        plan.diffusion.compute(store)

    def tabulate(self, store: Store) -> dict[str, pd.DataFrame]:
        return tables.tabulate(self.spec, self.plans, store)
