"""The `kernel_diffusion` study: diffusion over shared random features, beside its baselines."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ratebench.diffusion import study as diffusion
from ratebench.diffusion.outcomes import Outcome, outcomes
from ratebench.kernel_diffusion import baselines
from ratebench.kernel_diffusion.plan import Plan, as_diffusion
from ratebench.kernel_diffusion.spec import Study
from ratebench.rls.studies import costs
from ratebench.runtime.cells import Estimate, Store, Task
from ratebench.runtime.tasks import run_tasks

TABLE_SOURCES = (*diffusion.TABLE_SOURCES, "kernel_diffusion/*.py")


def check(study: Study, seed: int) -> None:
    Plan(study, seed)


def input_files(study: Study) -> list[Path]:
    return diffusion.input_files(as_diffusion(study))


def cell_keys(study: Study, seed: int) -> list[str]:
    plan = Plan(study, seed)
    own = dict.fromkeys([plan.pooled_key, *plan.alone_keys.values()])
    return [*own, *diffusion.cell_keys(plan.diffusion, seed)]


def estimate(study: Study) -> Estimate:
    plan = Plan(study, 0)
    inner = diffusion.estimate(plan.diffusion)
    rows, features = plan.table.X_train.shape
    seconds, memory = costs.of_fit("auto", rows, features, centers=0)
    fits = 1 + len(study.topologies)
    return Estimate(
        inner.cells + fits,
        inner.cpu_seconds + fits * seconds,
        inner.shared_bytes + memory,
        inner.worker_bytes,
    )


def compute(study: Study, seed: int, store: Store) -> None:
    plan = Plan(study, seed)
    table, kernel = plan.table, (study.alpha, plan.gamma)
    if store.missing([plan.pooled_key]):
        # Not one task: the solver spreads this fit over all the workers itself.
        error = baselines.held_out_error(table, np.arange(len(table.y_train)), *kernel)
        store.put({plan.pooled_key: {"error": np.array(error)}})
    labels, tasks = {key: label for label, key in plan.alone_keys.items()}, []
    for key in store.missing(labels):
        owners, network = plan.problems[labels[key]].owners, plan.grid.networks[labels[key]]
        arguments = (key, table, owners, network, *kernel)
        tasks.append(Task(f"each node of '{labels[key]}' alone", baselines.each_alone, arguments))
    run_tasks(tasks, store, "each node alone")
    diffusion.compute(plan.diffusion, seed, store)


def tabulate(study: Study, seed: int, store: Store) -> dict[str, pd.DataFrame | bytes]:
    plan = Plan(study, seed)
    results = outcomes(plan.grid, store)
    curves = [_curve(plan, outcome) for outcome in results]
    references = pd.concat([_baselines(plan, label, store) for label in study.topologies])
    summary = [
        _summary(outcome, curve, references) for outcome, curve in zip(results, curves, strict=True)
    ]
    return {
        "curves.csv": pd.concat(curves, ignore_index=True),
        "baselines.csv": references.reset_index(drop=True),
        "summary.csv": pd.DataFrame(summary),
        "notes.csv": pd.DataFrame({"note": _notes(study, plan)}),
    }


def _as_error(plan: Plan, score: np.ndarray) -> np.ndarray:
    """Diffusion studies score classes by accuracy; here lower is always better."""
    return score if plan.table.classes is None else 1 - score


def _curve(plan: Plan, outcome: Outcome) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "strategy": outcome.labels.strategy,
            "topology": outcome.labels.topology,
            "iteration": outcome.curves["iteration"],
            "messages": outcome.curves["messages"],
            "numbers_sent": outcome.curves["messages"] * outcome.setting.problem.dimension,
            "test_error": _as_error(plan, outcome.curves["test_score"]),
        }
    )


def _baselines(plan: Plan, topology: str, store: Store) -> pd.DataFrame:
    problem, alone = plan.problems[topology], store.get(plan.alone_keys[topology])
    pooled, errors = float(store.get(plan.pooled_key)["error"]), alone["errors"]
    limit = _as_error(plan, problem.test_score(problem.optimum[None]))[0]
    moved = float(alone["row_hops"]) * (plan.table.X_train.shape[1] + 1)
    return pd.DataFrame(
        {
            "topology": topology,
            "method": ["pooled", "pooled_features", "alone"],
            "metric": "rmse" if plan.table.classes is None else "error_rate",
            "test_error": [pooled, limit, errors.mean()],
            "test_error_low": [np.nan, np.nan, errors.min()],
            "test_error_high": [np.nan, np.nan, errors.max()],
            "numbers_sent": [moved, moved, 0.0],
        }
    )


def _summary(outcome: Outcome, curve: pd.DataFrame, references: pd.DataFrame) -> dict[str, Any]:
    own = references[references.topology == outcome.labels.topology].set_index("method")
    pooled, alone, last = own.test_error["pooled"], own.test_error["alone"], curve.iloc[-1]
    ahead_for_good = (curve.test_error < alone)[::-1].cummin()[::-1]
    return {
        "strategy": last.strategy,
        "topology": last.topology,
        "nodes": outcome.setting.network.nodes,
        "iteration": last.iteration,
        "status": "diverged" if outcome.diverged_seeds else "ok",
        "metric": own.metric["pooled"],
        "test_error": last.test_error,
        "pooled_error": pooled,
        "alone_error": alone,
        "cost": last.test_error - pooled,
        "messages": last.messages,
        "numbers_sent": last.numbers_sent,
        "messages_to_beat_alone": curve.messages[ahead_for_good].min(),
    }


def _notes(study: Study, plan: Plan) -> list[str]:
    origin = "" if study.random_features.gamma else " (the median-distance value)"
    return [
        *plan.table.notes,
        f"Every method uses the Gaussian kernel with γ = {plan.gamma:.3g}{origin} and "
        f"α = {study.alpha:g}; diffusion approximates it by {study.random_features.count:,} "
        "random Fourier features.",
        "The nodes are given the encoding, γ and the random features beforehand; agreeing on them "
        "is not counted among the messages.",
        f"All errors are measured on the same {len(plan.table.y_test):,} held-out rows, with one "
        "split and one draw of the features, so small differences may be chance.",
    ]
