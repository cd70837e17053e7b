"""Calibrate a study's classifier on the scores of training rows that a fit has not seen."""

from typing import Any

import numpy as np
from sklearn.base import clone

from ratebench.data.prepare import Prepared
from ratebench.data.units import units_of
from ratebench.rls import calibration
from ratebench.studies.rls.folds import ALL_FOLDS_ROWS, folds_of
from ratebench.studies.rls.probabilities import Calibration, scores_by_kind

ENOUGH_OF_A_CLASS = 20
"""A large table is scored on more than one fold only until each class has so many rows, or all."""


def calibrate(classifier: Any, data: Prepared, seed: int) -> Calibration:
    """The calibration of a classifier with these parameters, from the training rows alone."""
    X, y, classes = data.X_train, data.y_train, data.classes
    assert classes is not None
    sizes, scores, index = np.bincount(y, minlength=len(classes)), [], y[:0]
    for fitted, scored in folds_of(units_of(X, y, data.groups_train), y, seed):
        fit = _for_share(classifier, len(fitted) / len(y)).fit(X[fitted], classes[y[fitted]])
        scores.append(scores_by_kind(fit, X[scored], classes))
        index = np.append(index, y[scored])
        counts = np.bincount(index, minlength=len(classes))
        if len(y) > ALL_FOLDS_ROWS and (counts >= np.minimum(sizes, ENOUGH_OF_A_CLASS)).all():
            break
    if not scores:
        return Calibration(classes, np.empty(0), np.zeros(len(classes)))
    # Folds of whole groups need not hold the classes in the table's shares.
    weights = sizes[index] / counts[index]
    found = calibration.fit_several(np.concatenate(scores), index, weights / weights.mean())
    return Calibration(classes, *found)


def _for_share(classifier: Any, share: float) -> Any:
    """A copy that this share of the rows regularises as much, so that its scores are as large."""
    if hasattr(classifier, "C"):
        return clone(classifier).set_params(C=classifier.C / share)
    return clone(classifier).set_params(alpha=classifier.alpha * share)
