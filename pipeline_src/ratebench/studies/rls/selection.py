"""Choose a model's parameters by their score on the training rows alone."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_sample_weight

from ratebench.data.prepare import Prepared
from ratebench.magnitudes import root_mean_square
from ratebench.rls.calibration import by_class
from ratebench.rls.candidates import Rating
from ratebench.rls.classifiers import KernelRLSClassifier, class_codes
from ratebench.rls.estimators import KernelRLS, KernelRLSCV
from ratebench.rls.search import GridEndWarning
from ratebench.rls.selection import Validation
from ratebench.rls.splitting import Sample
from ratebench.runtime.cells import Record
from ratebench.studies.rls import metrics, svm_search
from ratebench.studies.rls.cells import CANDIDATE_COLUMNS, candidates_of, searches_gamma
from ratebench.studies.rls.spec import Rls, Svm

LEARNED_GAMMA = 0.5
"""The γ under which learned length scales are those of a Gaussian process."""


def select(model: Rls | Svm, data: Prepared, metric: str, seed: int) -> Record:
    """A column for each field of the candidates. A lone candidate has no error."""
    learns = isinstance(model, Rls) and model.length_scale
    usual = LEARNED_GAMMA if learns else 1 / data.X_train.shape[1]
    gammas = None if searches_gamma(model) else sorted(set(model.kernel.gamma or [usual]))
    name, given = ("alpha", model.alpha) if isinstance(model, Rls) else ("C", model.C)
    grid = None if given == "auto" else sorted(set(map(float, given)))
    record = {"metric": np.array(metric)}
    if gammas and grid and len(gammas) == len(grid) == 1 and not learns:
        candidates = pd.DataFrame({"gamma": gammas, name: grid, "method": ""})
    elif isinstance(model, Svm):
        candidates = svm_search.search(model, data, metric, seed, gammas, grid)
    else:
        search = _Search(
            grid or "auto",
            gamma="search" if gammas is None else gammas if len(gammas) > 1 else gammas[0],
            length_scale=model.length_scale,
            **_rls_settings(model, seed),
        )
        candidates = _search_rls(search, model, data, metric)
        record |= {} if search.length_scale_ is None else {"length_scale": search.length_scale_}
    candidates = candidates.reindex(columns=CANDIDATE_COLUMNS)
    return record | {name: np.array(column.tolist()) for name, column in candidates.items()}


def estimator(model: Rls | Svm, data: Prepared, seed: int, record: Record) -> Any:
    """The estimator of the selected candidate, not yet fitted."""
    chosen = candidates_of(record).query("selected").iloc[0]
    if isinstance(model, Svm):
        return svm_search.machine(model, float(chosen.gamma), float(chosen.C))
    settings = _rls_settings(model, seed)
    settings.update(alpha=float(chosen.alpha), gamma=float(chosen.gamma))
    settings.update(length_scale=record.get("length_scale"))
    if data.classes is None:
        return KernelRLS(**settings)
    return KernelRLSClassifier(**settings, class_weight=model.class_weight)


def _rls_settings(model: Rls, seed: int) -> dict[str, Any]:
    return model.kernel.shape | {
        "solver": model.solver,
        "chunk_size": model.chunk_size,
        "rank": model.centers if model.solver == "nystrom" else None,
        "random_state": seed % 2**32,
    }


class _Search(KernelRLSCV):
    def compare(
        self, sample: Sample, targets: np.ndarray, weights: Any, rating: Rating
    ) -> pd.DataFrame:
        """The candidates, each with its rating as `score`. No model is fitted."""
        _, system = self._pose(sample.X, targets, weights, sample.group_numbers)
        *_, tried = self._search(system, sample, rating)
        pairs = self.candidates_[["gamma", "alpha"]].tolist()
        scores = [tried.ratings.get(pair, np.nan) for pair in pairs]
        return pd.DataFrame(self.candidates_).assign(score=scores, method=self.selection_)


def _search_rls(search: _Search, model: Rls, data: Prepared, metric: str) -> pd.DataFrame:
    """The candidates, with the mean squared error of the target, or of the classes' ±1 codes."""
    y, classes = data.y_train, data.classes
    targets = y if classes is None else class_codes(y, len(classes))
    sample = Sample(data.X_train, y, data.groups_train, None if classes is None else y)
    weights = np.ones(len(y)) if classes is None else compute_sample_weight(model.class_weight, y)

    def rating(validation: Validation, errors: np.ndarray) -> float:
        if classes is None:
            return float(root_mean_square(errors[:, 0]))
        codes = targets[rows := validation.scored].reshape(errors.shape)
        scores = codes - errors
        if metric == "auc" and validation.left_out is not None:
            # Leaving out a row moves the mean away from its class, which alone would give a
            # constant model an AUC of 0. What remains of a constant is rounding, and ties.
            scores = (scores - _means_without(validation.left_out, codes, weights[rows])).round(10)
        scores = by_class(scores)
        return 1 - metrics.value(metric, y[rows], scores.argmax(axis=1), scores)

    with warnings.catch_warnings(action="ignore", category=GridEndWarning):  # The notes say it.
        found = search.compare(sample, targets, weights, rating)
    if classes is None:  # The square of a score such as 1e200 is out of range.
        found["error"] = found.error.where(found.score.between(1e-150, 1e150) | (found.score == 0))
        return found
    return found.assign(score=1 - found.score)


def _means_without(units: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the weighted mean of values (n, t) over the rows of all other units."""
    terms = pd.DataFrame(np.column_stack([weights, weights[:, None] * values]))
    others = (terms.sum() - terms.groupby(units).transform("sum")).to_numpy()
    return others[:, 1:] / others[:, :1]
