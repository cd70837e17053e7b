"""Each setting's stored seeds, reduced to curves with intervals."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ratebench.diffusion.engine.recorder import METRICS
from ratebench.diffusion.grid import Grid, Labels, Point
from ratebench.diffusion.setting import Setting, checkpoints
from ratebench.diffusion.theory.prediction import LIMIT_CURVES
from ratebench.intervals import mean_intervals
from ratebench.runtime.cells import Record, Store
from ratebench.slopes import fit_window, slope

PER_SEED = ("risk", "risk_noisiest", "risk_quietest", "msd")


@dataclass(frozen=True)
class Outcome:
    labels: Labels
    setting: Setting
    theory: Record
    curves: dict[str, np.ndarray]
    """The columns of curves.csv."""
    per_seed: dict[str, np.ndarray]
    """seeds × checkpoints for each name in PER_SEED"""
    node_risk: np.ndarray
    """kept checkpoints × nodes"""
    diverged_seeds: int


def outcomes(grid: Grid, store: Store) -> list[Outcome]:
    with threadpool_limits(1):  # the resamples are too small to share, and must repeat exactly
        return [_outcome(point, grid.study.seeds, store) for point in grid.points]


def curves_table(results: list[Outcome]) -> pd.DataFrame:
    return stack((each.labels._asdict(), each.curves) for each in results)


def stack(
    parts: Iterable[tuple[Mapping[str, str], Mapping[str, Any]]], categories: bool = False
) -> pd.DataFrame:
    """One table from pairs of labels and columns; the labels repeat down their columns."""
    labels, columns = zip(*parts, strict=True)
    lengths = [len(next(iter(each.values()))) for each in columns]
    keys = pd.DataFrame(labels, dtype="category" if categories else None)
    values = {name: np.concatenate([each[name] for each in columns]) for name in columns[0]}
    repeated = {name: keys[name].array.repeat(lengths) for name in keys}
    return pd.DataFrame(repeated | values, copy=False)


@np.errstate(all="ignore")
def _outcome(point: Point, seeds: int, store: Store) -> Outcome:
    setting, theory = point.setting, store.get(point.theory_key)
    metrics, node_total, remaining = [], 0.0, seeds
    for key in point.block_keys:
        record = store.get(key)
        metrics.append(record["metrics"][..., :remaining])
        node_total += record["node_risk"][..., :remaining].sum(axis=-1)
        remaining -= metrics[-1].shape[-1]
    by_name = dict(zip(METRICS, np.concatenate(metrics, axis=-1).transpose(1, 2, 0), strict=False))
    # An estimate that overflowed turns into NaN; its risk is infinite.
    per_seed = {name: np.where(np.isnan(by_name[name]), np.inf, by_name[name]) for name in PER_SEED}
    iterations = checkpoints(setting.iterations)
    risk, low, high = mean_intervals(per_seed["risk"])
    curves = {"iteration": iterations, "risk": risk, "risk_low": low, "risk_high": high}
    curves |= {name: theory[name] for name in (LIMIT_CURVES[0], "theory_finite", *LIMIT_CURVES[1:])}
    curves |= {
        "msd": per_seed["msd"].mean(axis=0),
        "msd_theory": theory["msd_theory"],
        "disagreement": by_name["disagreement"].mean(axis=0),
        "messages": _messages(setting, record["rounds"]),
    }
    if setting.problem.metric:
        curves["test_score"] = by_name["test_score"].mean(axis=0)
    diverged = _diverged(setting, iterations, per_seed["risk"])
    node_risk = np.asarray(node_total) / seeds
    return Outcome(point.labels, setting, theory, curves, per_seed, node_risk, diverged)


def _messages(setting: Setting, rounds: np.ndarray) -> np.ndarray:
    """Vectors sent so far, on average: one per directed link, or two per node to a centre."""
    network = setting.network
    between_neighbours = (len(network.senders) - network.nodes) * (1 - setting.faults.sleep)
    return rounds @ np.array([between_neighbours, 2.0 * network.nodes])


def _diverged(setting: Setting, iterations: np.ndarray, risk: np.ndarray) -> int:
    """Seeds that overflowed, or that grow geometrically under a constant step.

    No threshold can serve: a decaying step recovers from any overshoot that stays finite. Under
    a constant step nothing changes later, and no sum of noise or drift grows faster than i².
    """
    lost = np.isinf(risk[:, -1])
    window = fit_window(iterations)
    if setting.strategy.schedule.decay == 0:
        growing = np.array([slope(iterations[window], each[window]) > 2 for each in risk])
        mean = risk[~lost].mean(axis=0) if not lost.all() else risk[0]
        if slope(iterations[window], mean[window]) > 2:
            lost |= growing
    return int(lost.sum())
