"""The tables of a `kernel_diffusion` study."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ratebench.intervals import split_interval
from ratebench.runtime.cells import Store
from ratebench.studies.diffusion.outcomes import Outcome, outcomes, without_intervals
from ratebench.studies.diffusion.remarks import readings, withheld
from ratebench.studies.diffusion.skipped import with_skipped
from ratebench.studies.kernel_diffusion.plan import SplitPlan
from ratebench.studies.kernel_diffusion.spec import KernelDiffusionSpec


def tabulate(
    study: KernelDiffusionSpec, plans: list[SplitPlan], store: Store
) -> dict[str, pd.DataFrame]:
    """The study's tables. Each plan is one split, and every number is a mean over them."""
    by_split = [
        pd.concat([_baselines(plan, label, store) for label in study.topologies], ignore_index=True)
        for plan in plans
    ]
    references = by_split[0].copy()
    numbers = references.select_dtypes("number").columns
    references[numbers] = np.mean([each[numbers] for each in by_split], axis=0)
    pooled = np.array([float(store.get(plan.pooled_key)["error"]) for plan in plans])
    curves, summary = [], []
    for results in _by_setting(plans, store):
        errors, share = _independent_errors(plans[0], results)
        curves.append(_curve(results, errors, share))
        *_, low, high = split_interval(errors[:, -1] - pooled, share)
        over = "splits" if len(plans) > 1 else "seeds"
        ends = {"cost_low": low, "cost_high": high, "interval_over": over}
        summary.append(_summary(results, curves[-1], references) | ends)
        if len(plans) == 1 and not results[0].has_intervals:
            curves[-1] = pd.DataFrame(without_intervals(curves[-1]))
            summary[-1] = without_intervals(summary[-1])
    return {
        "curves.csv": pd.concat(curves, ignore_index=True),
        "baselines.csv": references,
        "summary.csv": with_skipped(pd.DataFrame(summary), plans[0].grid, store),
        "notes.csv": pd.DataFrame({"note": _notes(study, plans[0])}),
    }


def _by_setting(plans: list[SplitPlan], store: Store) -> list[list[Outcome]]:
    """Each setting's outcome in every split that it ran in."""
    found = defaultdict(list)
    for each in (each for plan in plans for each in outcomes(plan.grid, store)):
        found[tuple(each.labels.values())].append(each)
    return list(found.values())


def _as_error(plan: SplitPlan, score: np.ndarray) -> np.ndarray:
    """A score as an error, so that lower is better: diffusion studies score classes by accuracy."""
    return score if plan.table.classes is None else 1 - score


def _independent_errors(plan: SplitPlan, results: Sequence[Outcome]) -> tuple[np.ndarray, float]:
    """The test errors as splits × iterations, and the ratio of test rows to training rows.

    For one split they are seeds × iterations, and the ratio is zero.
    """
    scores = [
        each.test_scores[:, each.setting.rows_of(each.rounds["iteration"])] for each in results
    ]
    if len(results) == 1:
        return _as_error(plan, scores[0]), 0.0
    share = len(plan.table.y_test) / len(plan.table.y_train)
    return _as_error(plan, np.mean(scores, axis=1)), share


def _curve(results: Sequence[Outcome], errors: np.ndarray, share: float) -> pd.DataFrame:
    first = results[0]
    with np.errstate(over="ignore"):
        mean, _, low, high = split_interval(errors, share)
    messages = first.rounds["messages"]
    if len(results) > 1:
        messages = np.mean([each.rounds["messages"] for each in results], axis=0)
    return pd.DataFrame(
        {
            "strategy": first.labels["strategy"],
            "topology": first.labels["topology"],
            "iteration": first.rounds["iteration"],
            "messages": messages,
            # A compressed message counts as the 32-bit numbers that it would fill.
            "numbers_sent": np.mean([each.rounds["bits"] for each in results], axis=0) / 32,
            "test_error": mean,
            "test_error_low": low.clip(0),
            "test_error_high": high,
        }
    )


def _baselines(plan: SplitPlan, topology: str, store: Store) -> pd.DataFrame:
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


def _summary(
    results: Sequence[Outcome], curve: pd.DataFrame, references: pd.DataFrame
) -> dict[str, Any]:
    outcome = next((each for each in results if not each.is_ok), results[0])
    own = references[references.topology == outcome.labels["topology"]].set_index("method")
    pooled, alone, last = own.test_error["pooled"], own.test_error["alone"], curve.iloc[-1]
    ahead_for_good = (curve.test_error < alone)[::-1].cummin()[::-1]
    return {
        "strategy": last.strategy,
        "topology": last.topology,
        "nodes": outcome.setting.network.nodes,
        "iteration": last.iteration,
        "status": outcome.status,
        "metric": own.metric["pooled"],
        "test_error": last.test_error,
        "pooled_error": pooled,
        "alone_error": alone,
        "cost": last.test_error - pooled,
        "messages": last.messages,
        "numbers_sent": last.numbers_sent,
        "messages_to_beat_alone": curve.messages[ahead_for_good & outcome.is_ok].min(),
        "test_error_low": last.test_error_low,
        "test_error_high": last.test_error_high,
        "reason": outcome.reason,
    }


def _notes(study: KernelDiffusionSpec, plan: SplitPlan) -> list[str]:
    origin = "" if study.random_features.gamma else " (the median-distance value)"
    return [
        *withheld(plan.grid),
        *readings(plan.grid),
        *plan.table.notes,
        f"Every method uses the Gaussian kernel with γ = {plan.gamma:.3g}{origin} and "
        f"α = {study.alpha:g}; diffusion approximates it by {study.random_features.count:,} "
        "random Fourier features.",
        "The nodes are given the encoding, γ and the random features beforehand; agreeing on them "
        "is not counted among the messages.",
        f"All errors are measured on the same {len(plan.table.y_test):,} held-out rows, with one "
        "split and one draw of the features. Intervals cover the seeds alone; set `splits` to "
        "cover those too."
        if study.splits == 1
        else f"These notes describe the first of {study.splits} splits. Each draws its held-out "
        "rows, its features and any random graph anew, and intervals are over the splits.",
    ]
