"""Each setting's stored seeds, reduced to curves with intervals."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ratebench.diffusion.engine.evaluation import sample_sizes
from ratebench.diffusion.engine.recorder import METRICS
from ratebench.diffusion.setting import Setting
from ratebench.diffusion.theory.prediction import LIMIT_CURVES
from ratebench.intervals import mean_intervals, split_interval
from ratebench.runtime.cells import Record, Store
from ratebench.slopes import fit_window
from ratebench.studies.diffusion.axes import OWN_DEVIATION, Labels, is_fair
from ratebench.studies.diffusion.grid import Grid, running
from ratebench.studies.diffusion.point import Point
from ratebench.studies.diffusion.search.space import Design
from ratebench.studies.diffusion.search.task import Choice, Search
from ratebench.studies.diffusion.status import OK, status_of

PER_SEED = ("risk", "risk_noisiest", "risk_quietest", "msd")


@dataclass(frozen=True, eq=False)
class Outcome:
    search: Search
    setting: Setting
    theory: Record
    choice: Choice | None
    """How its open keys and its last iteration were settled, unless the config fixes them."""
    design: Design
    measured: dict[str, np.ndarray]
    """The columns of curves.csv, at each of `setting.measured`."""
    per_seed: dict[str, np.ndarray]
    """Each seed's values, seeds × measured iterations, for each name in PER_SEED."""
    node_risk: np.ndarray
    """Each node's mean risk, kept iterations × nodes."""
    status: str
    diverged_seeds: int
    reason: str
    """Why the status is not `ok`."""
    has_intervals: bool
    """Whether its seeds are known to be independent, which a method's own draws can undo."""
    test_scores: np.ndarray
    """The held-out scores, seeds × measured iterations; NaN where no rows are held out."""

    @property
    def labels(self) -> Labels:
        return self.search.labels

    @property
    def config(self) -> str:
        """The strategy as it ran, as one line of YAML."""
        return self.search.space.line(self.design)

    @property
    def limit(self) -> str:
        """The config's key for the limit that ended the run."""
        if self.search.length.in_rounds:
            return "rounds"
        return self.choice.best.limit if self.choice else "iterations"

    def competes_in(self, cost: str) -> bool:
        """Whether its `cost` of reaching the target risk may be ranked."""
        search = self.search
        aim = "" if search.goal.metric else search.goal.least
        return is_fair(cost, search.chosen_keys, aim)

    @property
    def is_ok(self) -> bool:
        return self.status == OK

    @cached_property
    def curves(self) -> dict[str, np.ndarray]:
        """The columns of curves.csv."""
        at_ends = self.at(self.setting.round_ends)
        return self.at(self.setting.checkpoints) | {
            "round_end": at_ends["iteration"],
            "risk_round_end": at_ends["risk"],
            "theory_round_end": at_ends["theory_finite"],
        }

    @cached_property
    def rounds(self) -> dict[str, np.ndarray]:
        """The curves at the ends of rounds only, which is where methods are compared."""
        return self.at(self.setting.compared)

    @cached_property
    def fitted(self) -> np.ndarray:
        """The usual checkpoints of the last decade. Those that a user adds would tilt a fit."""
        usual = self.setting.usual
        return usual[fit_window(usual)]

    def at(self, iterations: np.ndarray) -> dict[str, np.ndarray]:
        rows = self.setting.rows_of(iterations)
        return {name: values[rows] for name, values in self.measured.items()}

    def seeds_at(self, iterations: np.ndarray, name: str = "risk") -> np.ndarray:
        """Each seed's values of a metric, seeds × iterations."""
        return self.per_seed[name][:, self.setting.rows_of(iterations)]

    @property
    def final_risks(self) -> np.ndarray:
        """Each seed's risk at the end of the last round."""
        return self.seeds_at(self.setting.round_ends[-1:])[:, 0]


def outcomes(grid: Grid, store: Store, points: list[Point] | None = None) -> list[Outcome]:
    """The outcome of each of these points that ran; by default of the study's own."""
    ran = running(grid.points if points is None else points, store)
    grid.adopt_optima(store)
    with threadpool_limits(1):  # the resamples are too small to share, and must repeat exactly
        optional = ["test_score"] * bool(grid.tables)
        if any(problem.own_optima() is not None for problem in grid.problems.values()):
            optional.append("msd_own")
        return [_outcome(point, grid.study.seeds, optional, store) for point in ran]


def without_intervals(columns: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value * np.nan if name.endswith(("_low", "_high")) else value
        for name, value in columns.items()
    }


def curves_table(results: list[Outcome]) -> pd.DataFrame:
    return stack((each.labels, each.curves) for each in results)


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
def _outcome(point: Point, seeds: int, optional: list[str], store: Store) -> Outcome:
    """A point's outcome, from its records. `optional` names columns that only some studies have."""
    setting, theory = point.chosen(choice := point.choice(store)), store.get(point.theory_key)
    metrics, node_total, remaining, shared = [], 0.0, seeds, setting.strategy.draws_by_itself
    sent = []
    for key in point.block_keys:
        record = store.get(key)
        metrics.append(record["metrics"][..., :remaining])
        node_total += record["node_risk"][..., :remaining].sum(axis=-1)
        sent.append(record["sent"][..., :remaining])
        shared |= bool(record["shares_draws"])
        remaining -= metrics[-1].shape[-1]
    by_name = dict(zip(METRICS, np.concatenate(metrics, axis=-1).transpose(1, 2, 0), strict=True))
    # An estimate that overflowed turns into NaN; its risk is infinite.
    per_seed = {name: np.where(np.isnan(by_name[name]), np.inf, by_name[name]) for name in PER_SEED}
    if not setting.problem.has_optimum:
        per_seed["msd"] = by_name["msd"]
    risk, low, high = mean_intervals(per_seed["risk"])
    curves = {"iteration": setting.measured, "risk": risk, "risk_low": low, "risk_high": high}
    curves |= {name: theory[name] for name in (LIMIT_CURVES[0], "theory_finite", *LIMIT_CURVES[1:])}
    sent_by_seed = np.concatenate(sent, axis=-1)
    # Counts that all seeds share stay exact.
    counted = sent_by_seed[..., 0] + (sent_by_seed - sent_by_seed[..., :1]).mean(axis=-1)
    messages, bits, rounds, rows = counted.T
    curves |= {
        "msd": per_seed["msd"].mean(axis=0),
        "msd_theory": theory["msd_theory"],
        "disagreement": by_name["disagreement"].mean(axis=0),
        "messages": messages,
    }
    if "test_score" in optional:
        curves["test_score"] = by_name["test_score"].mean(axis=0)
    if "msd_own" in optional:
        curves |= zip(OWN_DEVIATION, mean_intervals(by_name["msd_own"]), strict=True)
    of_mean = by_name["risk_of_mean"].mean(axis=0)
    curves |= {
        "bits": bits,
        "risk_of_mean": np.where(np.isnan(of_mean), np.inf, of_mean),
        "risk_of_mean_theory": theory["risk_of_mean_theory"],
        "rounds": rounds,
        "epochs": rows / (setting.problem.row_starts[-1] or np.nan),
        "estimated": (setting.measured < setting.round_ends[-1]) & bool(sample_sizes(setting)),
    }
    if "test_score" in optional:
        ends = split_interval(by_name["test_score"], test_share=0)[2:]
        highest = 1 if setting.problem.metric == "accuracy" else None
        curves["test_score_low"], curves["test_score_high"] = np.clip(ends, 0, highest)
    curves["seconds"] = store.get(point.clock_key)["seconds"] if point.clock_key else np.nan * bits
    return Outcome(
        point.search,
        setting,
        theory,
        choice,
        point.design(choice),
        without_intervals(curves) if shared else curves,
        per_seed,
        np.asarray(node_total) / seeds,
        *status_of(setting, per_seed["risk"], float(theory["bias_risk"])),
        not shared,
        by_name["test_score"],
    )
