"""Choose a model's parameters by their score on the training rows alone."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_sample_weight

from ratebench.data.prepare import Prepared
from ratebench.kernels.formulas import has_gamma
from ratebench.rls.calibration import by_class
from ratebench.rls.candidates import Scores
from ratebench.rls.classifiers import KernelRLSClassifier, class_codes
from ratebench.rls.estimators import KernelRLS, KernelRLSCV
from ratebench.rls.search import FIELDS, compare, warn_if_singular
from ratebench.rls.selection import Validation
from ratebench.rls.splitting import Sample
from ratebench.runtime.cells import Record
from ratebench.studies.rls import metrics, svm_search
from ratebench.studies.rls.cells import CANDIDATE_COLUMNS, candidates_of
from ratebench.studies.rls.spec import Rls, Svm

LEARNED_GAMMA = 0.5
"""The γ under which learned length scales are those of a Gaussian process."""


def select(model: Rls | Svm, data: Prepared, metric: str, seed: int, known: Scores) -> Record:
    """A column for each field of the candidates. A lone candidate has no error.

    Each new score goes into `known`, and one that is already there is not measured again.
    """
    usual = LEARNED_GAMMA if model.learns else 1 / data.X_train.shape[1]
    given = sorted(set(model.kernel.gamma or [usual]))
    gammas = {
        kind: [] if model.searches_gamma(kind) else given if has_gamma(kind) else given[:1]
        for kind in model.kernels
    }
    name, listed = ("alpha", model.alpha) if isinstance(model, Rls) else ("C", model.C)
    grid = [] if listed == "auto" else sorted(set(map(float, listed)))
    record = {"metric": np.array(metric)}
    if len(grid) == 1 and list(map(len, gammas.values())) == [1] and not model.learns:
        lone = {"gamma": given[0], name: grid, "method": "", "kernel": list(gammas)}
        candidates = pd.DataFrame(lone)
    elif isinstance(model, Svm):
        candidates = svm_search.search(model, data, metric, seed, gammas, grid, known)
    else:
        candidates, scales = _search_rls(model, data, metric, seed, gammas, grid, known)
        record |= {f"length_scale_{kind}": own for kind, own in scales.items() if own is not None}
    candidates = candidates.reindex(columns=CANDIDATE_COLUMNS)
    return record | {name: np.array(column.tolist()) for name, column in candidates.items()}


def estimator(model: Rls | Svm, data: Prepared, seed: int, record: Record) -> Any:
    """The estimator of the selected candidate, not yet fitted."""
    chosen = candidates_of(record).query("selected").iloc[0]
    if isinstance(model, Svm):
        return svm_search.machine_of(model, chosen.kernel, float(chosen.gamma), float(chosen.C))
    settings = _rls_settings(model, seed) | model.kernels[chosen.kernel]
    settings.update(alpha=float(chosen.alpha), gamma=float(chosen.gamma))
    settings.update(length_scale=record.get(f"length_scale_{chosen.kernel}"))
    if data.classes is None:
        return KernelRLS(**settings)
    return KernelRLSClassifier(**settings, class_weight=model.class_weight)


def _rls_settings(model: Rls, seed: int) -> dict[str, Any]:
    return {
        "solver": model.solver,
        "chunk_size": model.chunk_size,
        "rank": model.centers if model.solver == "nystrom" else None,
        "random_state": seed % 2**32,
    }


def _search_rls(
    model: Rls,
    data: Prepared,
    metric: str,
    seed: int,
    gammas: dict[str, list[float]],
    alphas: list[float],
    known: Scores,
) -> tuple[pd.DataFrame, dict[str, np.ndarray | None]]:
    """The candidates, and each kernel's length scales. A kernel with no `gammas` searches.

    The error is the mean squared one of the target, or of the classes' ±1 codes.
    """
    y, classes = data.y_train, data.classes
    targets = y if classes is None else class_codes(y, len(classes))
    sample = Sample(data.X_train, y, data.groups_train, None if classes is None else y)
    weights = np.ones(len(y)) if classes is None else compute_sample_weight(model.class_weight, y)

    def rating(validation: Validation, errors: np.ndarray) -> float:
        codes = targets[rows := validation.scored].reshape(errors.shape)
        scores = codes - errors
        if metric == "auc" and validation.left_out is not None:
            # Leaving out a row moves the mean away from its class, which alone would give a
            # constant model an AUC of 0. What remains of a constant is rounding, and ties.
            scores = (scores - _means_without(validation.left_out, codes, weights[rows])).round(10)
        scores = by_class(scores)
        return 1 - metrics.value(metric, y[rows], scores.argmax(axis=1), scores)

    searches = [
        KernelRLSCV(
            alphas or "auto",
            gamma=(own if len(own) > 1 else own[0]) if own else "search",
            length_scale=model.length_scale,
            **model.kernels[kind],
            **_rls_settings(model, seed),
        )
        for kind, own in gammas.items()
    ]
    entrants, validation = compare(
        searches, sample, targets, weights, None if classes is None else rating, known
    )
    found = pd.DataFrame(np.array([row for each in entrants for row in each.tried.rows], FIELDS))
    tried = {each.tried.name: each.tried for each in entrants}
    warn_if_singular(min(tried.values(), key=lambda own: own.best_error))
    scores = [(tried[c.kernel], known[c.kernel, c.gamma, c.alpha]) for c in found.itertuples()]
    if classes is None:
        found["score"] = [own.root_error(score) for own, score in scores]
        # The square of a score such as 1e200 is out of range.
        found["error"] = found.error.where(found.score.between(1e-150, 1e150) | (found.score == 0))
    else:
        found["score"] = [1 - score.rating for _, score in scores]
    scales = {each.tried.name: each.model.length_scale_ for each in entrants}
    return found.assign(method=validation.name), scales


def _means_without(units: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the weighted mean of values (n, t) over the rows of all other units."""
    terms = pd.DataFrame(np.column_stack([weights, weights[:, None] * values]))
    others = (terms.sum() - terms.groupby(units).transform("sum")).to_numpy()
    return others[:, 1:] / others[:, :1]
