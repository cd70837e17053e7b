"""A saved classifier's probabilities: p = softmax(Σⱼ aⱼ fⱼ + b), for each kind j of its scores.

RLS has one score for each class. An SVM has a margin against each rival class, and so three kinds:
the least margin, the mean margin, and the mean of the margins cut off at ±1, which acts as a vote.
"""

from collections.abc import Mapping
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import softmax

from ratebench.kernels.chunks import chunk_slices

ABSENT = -1.0
"""The score of a class that a model never saw: its target for a row of another class."""
MOST_MARGINS = 2**22
"""The most margins between classes that are held at a time."""
_PREFIX = "calibration_"


class Calibration(NamedTuple):
    classes: np.ndarray
    """The table's sorted labels, of which the model may have seen only some."""
    slopes: np.ndarray
    """The a of each kind of score. There is none if the rows were too few to calibrate on."""
    offsets: np.ndarray
    """The b of each class."""

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {_PREFIX + name: array for name, array in self._asdict().items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        if _PREFIX + "slopes" not in arrays:
            return None
        found = cls(*(arrays[_PREFIX + name] for name in cls._fields))
        if found.classes.shape != found.offsets.shape:
            raise ValueError("each class needs an offset")
        return found

    def probabilities(self, classifier: Any, rows: Any) -> np.ndarray:
        """The probability of each of the classifier's own classes, (rows, classes)."""
        logits = scores_by_kind(classifier, rows, self.classes) @ self.slopes + self.offsets
        return softmax(logits[:, np.isin(self.classes, classifier.classes_)], axis=1)


def scores_by_kind(classifier: Any, rows: Any, classes: np.ndarray) -> np.ndarray:
    """The scores (rows, classes, kinds). With two classes, an SVM too has just one kind."""
    by_pairs = hasattr(classifier, "support_") and len(classes) > 2
    scores = np.full((rows.shape[0], len(classes), 3 if by_pairs else 1), ABSENT)
    seen = np.isin(classes, classifier.classes_)
    if by_pairs:
        classifier = copy(classifier).set_params(decision_function_shape="ovo")
        for some in chunk_slices(len(scores), max(MOST_MARGINS // seen.sum() ** 2, 1)):
            scores[some, seen] = _summaries(classifier.decision_function(rows[some]), seen.sum())
    else:
        own = classifier.decision_function(rows)
        scores[:, seen, 0] = np.column_stack([-own, own]) if own.ndim == 1 else own
    return scores


def _summaries(by_pair: np.ndarray, count: int) -> np.ndarray:
    """The three kinds of score, from those of `decision_function` for each pair of classes."""
    by_pair = -by_pair[:, None] if by_pair.ndim == 1 else by_pair  # One pair scores its second.
    first, second = np.triu_indices(count, 1)
    margins = np.empty((len(by_pair), count, count - 1))
    margins[:, first, second - 1], margins[:, second, first] = by_pair, -by_pair
    return np.stack([margins.min(2), margins.mean(2), margins.clip(-1, 1).mean(2)], axis=2)
