"""The metrics of classification. Each comes with every row's *influence*: its share of the
difference between the metric on these rows and on endlessly many."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

DOMINANT = 0.8
"""Where one class has more than this share of the rows, accuracy is mostly that of a constant."""


def default_metric(classes: np.ndarray, every_split_ranks: bool) -> str:
    """The metric that `auto` stands for, given each row's class (n,) as a position."""
    dominated = np.bincount(classes).max() > DOMINANT * len(classes)
    return "auc" if dominated and every_split_ranks else "accuracy"


@dataclass(frozen=True)
class Part:
    """A metric is the mean of its parts: a share of hits, or one class's area under the curve."""

    value: float
    influence: np.ndarray
    """Each row's influence on the value, (rows,)."""
    sides: tuple[np.ndarray, ...]
    """Masks of the rows that it counts: one, or for an area the class and the rest."""


def parts(metric: str, actual: np.ndarray, predicted: np.ndarray, scores: np.ndarray) -> list[Part]:
    """The metric's parts. `actual` and `predicted` (n,) index the columns of `scores`."""
    if metric == "auc":
        return list(_areas(actual, scores))
    strata = actual if metric == "balanced_accuracy" else np.zeros(len(actual))
    return [_hits(actual == predicted, strata == each) for each in np.unique(strata)]


def value(metric: str, actual: np.ndarray, predicted: np.ndarray, scores: np.ndarray) -> float:
    """The metric on these rows. The AUC is NaN if they are all of one class."""
    found = parts(metric, actual, predicted, scores)
    return float(np.mean([part.value for part in found])) if found else np.nan


def _hits(right: np.ndarray, rows: np.ndarray) -> Part:
    share = right[rows].mean()
    return Part(share, rows * (right - share) / rows.sum(), (rows,))


def _areas(actual: np.ndarray, scores: np.ndarray) -> Iterator[Part]:
    """The chance that a row of the class scores above one of the rest. A tie counts as half."""
    present = np.unique(actual)
    for each in present[scores.shape[1] == 2 :] if len(present) > 1 else ():
        # A class that training lacked has no scores, so all of its rows tie.
        column, own = np.nan_to_num(scores[:, each]), actual == each
        ranks, placements = rankdata(column), np.empty(len(own))
        # The share of the other side that a row is in the right order with, as in DeLong's test.
        placements[own] = (ranks[own] - rankdata(column[own])) / (~own).sum()
        placements[~own] = 1 - (ranks[~own] - rankdata(column[~own])) / own.sum()
        area = placements[own].mean()
        yield Part(area, (placements - area) / np.where(own, own.sum(), (~own).sum()), (own, ~own))
