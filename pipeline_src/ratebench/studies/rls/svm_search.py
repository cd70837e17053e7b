"""Choose the SVM's C and γ by cross-validation."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.class_weight import compute_sample_weight

from ratebench.data.prepare import Prepared
from ratebench.data.units import strata_of, units_of
from ratebench.errors import InputError
from ratebench.kernels.grids import search_gamma, widen
from ratebench.kernels.median import median_gamma
from ratebench.kernels.sparse import wrap_sparse
from ratebench.rls.calibration import by_class
from ratebench.studies.rls import metrics
from ratebench.studies.rls.spec import Svm
from ratebench.svm.estimator import KernelSVC

FOLDS = 5
ALL_FOLDS_ROWS = 5000
"""Above so many training rows, the SVM is scored on one fold."""
FIRST_COSTS, ALLOWED_COSTS = range(-1, 3), range(-3, 5)
"""The values of C that the search starts with, and that it may reach, as powers of ten."""


def machine(model: Svm, gamma: float, cost: float) -> KernelSVC:
    return KernelSVC(cost, gamma=gamma, class_weight=model.class_weight, **model.kernel.shape)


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
    gammas: list[float] | None,
    costs: list[float] | None,
) -> pd.DataFrame:
    """The candidates tried. The error is the class-weighted share of misclassified rows."""
    X, y = data.X_train, data.y_train
    splits = _folds(units_of(X, y, data.groups_train), y, seed)
    splits = splits if len(y) <= ALL_FOLDS_ROWS else splits[:1]
    weights, classes = compute_sample_weight(model.class_weight, y), np.arange(y.max() + 1)
    tried: dict[tuple[float, float], tuple[float, float]] = {}

    def loss(gamma: float, cost: float) -> float:
        wrong, by_fold = np.full(len(y), np.nan), []
        for fitted, scored in splits:
            fit = machine(model, gamma, cost).fit(X[fitted], y[fitted])
            predicted = fit.predict(X[scored])
            # Each fold has its own intercept, so scores are ranked within a fold.
            scores = class_scores(fit, X[scored], classes) if metric == "auc" else np.empty(0)
            by_fold.append(metrics.value(metric, y[scored], predicted, scores))
            wrong[scored] = predicted != y[scored]
        error = _mean_of_known(wrong, weights)
        tried[gamma, cost] = error, _mean_of_known(by_fold, [len(rows) for _, rows in splits])
        return error if np.isnan(score := tried[gamma, cost][1]) else 1 - score

    def least_loss(gamma: float) -> float:
        if costs:
            return min(loss(gamma, cost) for cost in costs)
        return widen(
            lambda steps: [loss(gamma, 10.0**k) for k in steps], FIRST_COSTS, ALLOWED_COSTS
        )

    for gamma in gammas or ():
        least_loss(gamma)
    if gammas is None:
        search_gamma(least_loss, median_gamma(wrap_sparse(X), model.kernel.kind), X.shape)
    rows = [(*pair, *found) for pair, found in sorted(tried.items())]
    method = "cross-validation" if len(splits) > 1 else "validation split"
    return pd.DataFrame(rows, columns=["gamma", "C", "error", "score"]).assign(method=method)


def _mean_of_known(values: Any, weights: Any) -> float:
    known = ~np.isnan(values)
    if not known.any():
        return np.nan
    return float(np.average(np.compress(known, values), weights=np.compress(known, weights)))


def _folds(units: np.ndarray, y: np.ndarray, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Folds of whole units, each of which leaves two classes to fit."""
    strata = strata_of(units, y)
    spread = np.sort(pd.Series(units).groupby(y).nunique())
    count = min(FOLDS, spread[-2:].min(), np.bincount(strata).max())
    masks = []
    if count > 1:
        splitter = StratifiedKFold(count, shuffle=True, random_state=seed % 2**32)
        with warnings.catch_warnings(action="ignore"):  # A rare class may miss some folds.
            masks = [np.isin(units, held_out) for _, held_out in splitter.split(strata, strata)]
    if folds := [(np.flatnonzero(~m), np.flatnonzero(m)) for m in masks if np.ptp(y[~m])]:
        return folds
    raise InputError(
        "choosing C and gamma needs two classes, each in 2 or more training rows or groups"
    )
