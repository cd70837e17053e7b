"""The tables of an `rls` study, and its saved models."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ratebench.data.datasets import sine
from ratebench.data.new_rows import Schema
from ratebench.data.prepare import Prepared
from ratebench.kernels.formulas import has_gamma
from ratebench.runtime.cells import Record
from ratebench.studies.rls import comparison, notes, scores
from ratebench.studies.rls.cells import MODEL_PREFIX, Cell, candidates_of
from ratebench.studies.rls.model import model_file
from ratebench.studies.rls.spec import RlsSpec

MAX_POINTS = 2048


@dataclass(frozen=True, eq=False)
class Result:
    cell: Cell
    search: Record
    fit: Record
    refit: Record | None = None

    @property
    def labels(self) -> dict[str, Any]:
        return {"model": self.cell.label, "split": self.cell.split}

    @cached_property
    def candidates(self) -> pd.DataFrame:
        candidates = candidates_of(self.search).assign(**self.labels)
        score, kinds = candidates.pop("score"), candidates.pop("kernel")
        kernels = self.cell.model.kernels
        return candidates.assign(
            gamma=candidates.gamma.where(kinds.map(has_gamma)),
            metric=self.cell.metric,
            score=score,
            kernel=kinds,
            nu=[kernels[kind]["nu"] if kind == "matern" else np.nan for kind in kinds],
        )

    @cached_property
    def chosen(self) -> pd.Series:
        return self.candidates.query("selected").iloc[0]

    @property
    def warnings(self) -> list[tuple[str, str, str]]:
        """The model's label, the stage and the text of each warning."""
        stages = [("selection", self.search), ("fit", self.fit), ("fit", self.refit)]
        return [
            (self.cell.label, stage, str(warning))
            for stage, record in stages
            for warning in (record["warnings"] if record else ())
        ]


def tabulate(study: RlsSpec, data: Prepared, results: list[Result]) -> dict[str, Any]:
    """The study's tables and saved models, by file name. `data` is the first split."""
    firsts = [result for result in results if result.cell.split == 1]
    table = pd.DataFrame(_scores(data, result) for result in results)
    candidates = pd.concat([result.candidates for result in results], ignore_index=True)
    warnings = [warning for result in results for warning in result.warnings]
    tables = {
        "scores.csv": table,
        "summary.csv": comparison.summary(table),
        "predictions.csv": pd.concat(map(_predictions, results), ignore_index=True),
        "notes.csv": pd.DataFrame({"note": notes.notes(study, data, table, candidates, warnings)}),
    }
    for number, result in enumerate(firsts, 1):
        name = "model.npz" if number == 1 else f"model_{number}.npz"
        tables[name] = _model(study, data, result.refit or result.fit)
    if len(firsts) > 1:
        fits = {result.cell.label: result.fit for result in firsts}
        tables["differences.csv"] = comparison.differences(table, fits)
    if len(candidates) > len(results):
        tables["selection.csv"] = candidates
    if learned := [result for result in firsts if result.cell.model.learns]:
        tables["length_scales.csv"] = pd.concat(_length_scales(data, each) for each in learned)
    return tables | _curve(study, data, firsts[0].fit)


def _model(study: RlsSpec, data: Prepared, fit: Record) -> bytes:
    arrays = {
        k.removeprefix(MODEL_PREFIX): array
        for k, array in fit.items()
        if k.startswith(MODEL_PREFIX)
    }
    schema = Schema(data.encoder, data.columns, data.target_name, list(study.data.missing))
    return model_file(arrays, schema)


def _scores(data: Prepared, result: Result) -> dict[str, Any]:
    cell, fit, chosen = result.cell, result.fit, result.chosen
    score = scores.of_predictions(cell.metric, fit)
    return {
        "n_train": cell.masks[0].sum(),
        "n_test": cell.masks[1].sum(),
        "alpha": chosen.alpha,
        "solver": str(fit["solver"]),
        **{name: score[name] for name in ("metric", "score", "score_low", "score_high")},
        "seconds": float(fit["seconds"]),
        "baseline": score["baseline"],
        "task": "regression" if data.classes is None else "classification",
        "target": data.target_name,
        "features": int(fit["features"]),
        "kernel": chosen.kernel,
        "gamma": chosen.gamma,
        "residual": float(fit["residual"]),
        "iterations": int(fit["iterations"]),
        **result.labels,
        "kind": cell.model.kind,
        "C": chosen.C,
        "centres": int(fit["centres"]),
        "selection_seconds": float(result.search["seconds"]),
        **scores.of_deviations(fit),
        "nu": chosen.nu,
    }


def _predictions(result: Result) -> pd.DataFrame:
    columns = {name: result.fit[name] for name in ("row", "actual", "predicted")}
    spreads = {name: result.fit[name][()] for name in ("std", "noise_std") if name in result.fit}
    return pd.DataFrame(columns | result.labels | spreads | _class_scores(result.fit))


def _class_scores(fit: Record) -> dict[str, np.ndarray]:
    """The scores of `decision_function`: one for each class, or the lead of the second of two."""
    if "scores" not in fit:
        return {}
    if len(fit["classes"]) == 2:
        return {"score": fit["scores"][:, 1] - fit["scores"][:, 0]}
    return {
        f"score_{label}": own for label, own in zip(fit["classes"], fit["scores"].T, strict=True)
    }


def _length_scales(data: Prepared, result: Result) -> pd.DataFrame:
    scales = result.search[f"length_scale_{result.chosen.kernel}"]
    return pd.DataFrame(result.labels | {"feature": data.feature_names, "length_scale": scales})


def _curve(study: RlsSpec, data: Prepared, fit: Record) -> dict[str, pd.DataFrame]:
    """The fitted function and its training points, where there is one numeric feature."""
    if "curve" not in fit:
        return {}
    curve = {
        "x": fit["curve_x"],
        "fitted": fit["curve"],
        "truth": sine(fit["curve_x"]) if study.data.dataset == "sine" else np.nan,
        "std": fit["curve_std"],
        "noise_std": fit["noise_std"][()],
    }
    points = pd.DataFrame({"x": fit["points_x"], "y": data.y_train})
    stride = -(-len(points) // MAX_POINTS)
    return {"fit.csv": pd.DataFrame(curve), "points.csv": points[::stride]}
