"""Choose the SVM's kernel, C and γ by cross-validation."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_sample_weight

from ratebench.data.prepare import Prepared
from ratebench.data.units import units_of
from ratebench.errors import InputError
from ratebench.kernels import progress
from ratebench.kernels.grids import ROUGH, search_gamma, widen
from ratebench.kernels.median import median_gamma
from ratebench.kernels.sparse import wrap_sparse
from ratebench.rls.calibration import by_class
from ratebench.rls.candidates import Score, Scores
from ratebench.studies.rls import metrics
from ratebench.studies.rls.folds import ALL_FOLDS_ROWS, folds_of
from ratebench.studies.rls.spec import Svm
from ratebench.svm.estimator import KernelSVC

FIRST_COSTS, ALLOWED_COSTS = range(-1, 3), range(-3, 5)
"""The values of C that the search starts with, and that it may reach, as powers of ten."""


def machine_of(model: Svm, kind: str, gamma: float, cost: float) -> KernelSVC:
    return KernelSVC(cost, gamma=gamma, class_weight=model.class_weight, **model.kernels[kind])


def class_scores(classifier: Any, rows: Any, classes: np.ndarray) -> np.ndarray:
    """The classifier's scores (rows, classes), with NaN for a class that it never saw."""
    scores = np.full((rows.shape[0], len(classes)), np.nan)
    scores[:, np.isin(classes, classifier.classes_)] = by_class(classifier.decision_function(rows))
    return scores


def search(
    model: Svm,
    data: Prepared,
    metric: str,
    seed: int,
    gammas: dict[str, list[float]],
    costs: list[float],
    known: Scores,
) -> pd.DataFrame:
    """The candidates tried. A kernel with no `gammas` searches, and so does C with no `costs`.

    The error is the class-weighted share of misclassified rows.
    """
    X, y = data.X_train, data.y_train
    if not (splits := folds_of(units_of(X, y, data.groups_train), y, seed)):
        raise InputError(
            "choosing C and gamma needs two classes, each in 2 or more training rows or groups"
        )
    splits = splits if len(y) <= ALL_FOLDS_ROWS else splits[:1]
    weights, classes = compute_sample_weight(model.class_weight, y), np.arange(y.max() + 1)
    rows, losses = [], [math.inf]

    def measure(machine: KernelSVC) -> Score:
        wrong, by_fold = np.full(len(y), np.nan), []
        for fitted, scored in splits:
            predicted = machine.fit(X[fitted], y[fitted]).predict(X[scored])
            # Each fold has its own intercept, so scores are ranked within a fold.
            scores = class_scores(machine, X[scored], classes) if metric == "auc" else np.empty(0)
            by_fold.append(metrics.value(metric, y[scored], predicted, scores))
            wrong[scored] = predicted != y[scored]
        score = _mean_of_known(by_fold, [len(scored) for _, scored in splits])
        return Score(np.array([_mean_of_known(wrong, weights)]), score)

    def loss(kind: str, gamma: float, cost: float) -> float:
        if (kind, gamma, cost) not in known:
            with progress.step(f"{kind}, γ = {gamma:.3g}, C = {cost:g}"):
                known[kind, gamma, cost] = measure(machine_of(model, kind, gamma, cost))
        (error,), score = known[kind, gamma, cost].squares, known[kind, gamma, cost].rating
        rows.append((list(gammas).index(kind), gamma, cost, error, score, kind))
        losses.append(error if np.isnan(score) else 1 - score)
        return losses[-1]

    def least_loss(kind: str, gamma: float) -> float:
        if costs:
            return min(loss(kind, gamma, cost) for cost in costs)
        return widen(
            lambda steps: [loss(kind, gamma, 10.0**k) for k in steps], FIRST_COSTS, ALLOWED_COSTS
        )

    for kind, given in gammas.items():
        for gamma in given:
            least_loss(kind, gamma)
        if not given:
            start = median_gamma(wrap_sparse(X), kind)
            rough = (kind, model.kernels[kind]["nu"]) == ROUGH
            search_gamma(partial(least_loss, kind), start, X.shape, rough=rough, rival=min(losses))
    columns = ["position", "gamma", "C", "error", "score", "kernel"]
    method = "cross-validation" if len(splits) > 1 else "validation split"
    return pd.DataFrame(sorted(rows), columns=columns).assign(method=method)


def _mean_of_known(values: Any, weights: Any) -> float:
    known = ~np.isnan(values)
    if not known.any():
        return np.nan
    return float(np.average(np.compress(known, values), weights=np.compress(known, weights)))
