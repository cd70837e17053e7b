"""What a cell with an SVM costs.

The constants are fitted to whole studies of real and made tables, with 2 to 200 classes, 300 to
10,000 rows and 5 to 784 features. They give about 1.3 times the time of a fast processor.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.metrics import euclidean_distances

from ratebench.kernels.formulas import RADIAL, parameters_of
from ratebench.kernels.functions import Kernel
from ratebench.kernels.grids import ROUGH
from ratebench.studies.rls.folds import ALL_FOLDS_ROWS, FOLDS
from ratebench.studies.rls.spec import Svm
from ratebench.svm.sizes import WORKING_SET

_USUAL_COSTS, _USUAL_GAMMAS, _USUAL_ROUGH_GAMMAS = 4.7, 4.5, 2.5
"""The mean numbers of values that a search tries: of C, of γ, and of a rough kernel's γ."""
_SECONDS_PER_FIT = 1.4e-3
_SECONDS_PER_VALUE = 1e-7
"""The time to check, copy and round one feature of one row."""
_SECONDS_PER_PAIR = 7.5e-6
_SECONDS_PER_FLOP = 2.6e-11
"""The time for the kernel's entries, over the flops of those that support vectors need."""
_SECONDS_PER_VISIT = 4.9e-8
"""The time of SMO at its hardest, for each row of a pair and each row of its working set."""
_UNBOUNDED_KERNEL = 1.5
"""SMO takes so many times the steps where the kernel is not one of distance."""
_SAMPLE = 1000
_LEAST_OVERLAP = 0.005
"""Even classes that lie well apart have some support vectors."""


@dataclass(frozen=True)
class Classes:
    """What an SVM's time depends on, of its training labels."""

    sizes: np.ndarray
    overlap: float
    """How often a row's nearest neighbour, in its own class and a random other, is in the other."""

    @classmethod
    def of(cls, X: Any, y: np.ndarray) -> Self:
        """From rows (n, d), which may be sparse, and the numbers of their classes (n,)."""
        some = np.random.default_rng(0).permutation(len(y))[:_SAMPLE]
        some = some[np.argsort(y[some], kind="stable")]
        with np.errstate(all="ignore"):
            distances = euclidean_distances(X[some], squared=True)
        np.fill_diagonal(distances, np.inf)
        _, starts, own = np.unique(y[some], return_index=True, return_inverse=True)
        nearest = np.minimum.reduceat(distances, starts, axis=1)
        to_own = nearest[np.arange(len(some)), own]
        nearer = (nearest < to_own[:, None])[np.isfinite(to_own)]  # A lone row has no neighbour.
        comparisons = len(nearer) * (len(starts) - 1)
        return cls(np.bincount(y), _LEAST_OVERLAP + nearer.sum() / max(comparisons, 1))


def cell_seconds(model: Svm, features: int, classes: Classes, calibrates: bool) -> float:
    """The usual CPU seconds of the search, the final fit and, if it `calibrates`, those folds."""
    costs = _USUAL_COSTS if model.C == "auto" else len(model.C)
    candidates = {kind: costs * _gammas(model, kind) for kind in model.kernels}
    in_fold = {kind: _fit_seconds(kind, features, classes, 1 - 1 / FOLDS) for kind in candidates}
    search = sum(count * in_fold[kind] for kind, count in candidates.items())
    folds, first = FOLDS if classes.sizes.sum() <= ALL_FOLDS_ROWS else 1, next(iter(candidates))
    by_fold = search * (sum(candidates.values()) > 1) + calibrates * in_fold[first]
    return folds * by_fold + _fit_seconds(first, features, classes, 1)


def _gammas(model: Svm, kind: str) -> float:
    if not model.searches_gamma(kind):
        return len(model.kernel.gamma or [None]) if "gamma" in parameters_of(kind) else 1
    return _USUAL_ROUGH_GAMMAS if (kind, model.kernels[kind]["nu"]) == ROUGH else _USUAL_GAMMAS


def _fit_seconds(kind: str, features: int, classes: Classes, share: float) -> float:
    """A fit to this share of the rows with its predictions, on average over the candidates."""
    sizes = share * classes.sizes
    rows, (first, second) = sizes.sum(), np.triu_indices(len(sizes), 1)
    pair_rows, entries = sizes[first] + sizes[second], rows**2 * classes.overlap**0.5
    # With few features the kernel matrix is nearer to singular, and SMO takes more steps.
    hardness = (classes.overlap / features) ** (1 / 3) * (
        1 if kind in RADIAL else _UNBOUNDED_KERNEL
    )
    return float(
        _SECONDS_PER_FIT
        + _SECONDS_PER_VALUE * rows * features
        + _SECONDS_PER_PAIR * len(pair_rows)
        + _SECONDS_PER_FLOP * entries * Kernel(kind).entry_cost(features)
        + _SECONDS_PER_VISIT * hardness * pair_rows @ pair_rows.clip(max=WORKING_SET)
    )
