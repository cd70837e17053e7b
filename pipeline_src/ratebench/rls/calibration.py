"""Turn class scores f into probabilities, p = softmax(a·f + b), with one a and a b for each class.

With two classes this is Platt's sigmoid. As in his method, the labels are softened a little, so
that classes which the scores separate wholly do not get probabilities of 0 and 1.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

LEAST_SPREAD = 1e-9
"""Scores that vary by less than this may do so by rounding, and are not magnified."""


def by_class(scores: np.ndarray) -> np.ndarray:
    """The scores as (n, classes). With two classes, the one score given is the second's lead."""
    scores = scores.reshape(len(scores), -1)
    return scores * np.array([-0.5, 0.5]) if scores.shape[1] == 1 else scores


def fit(scores: np.ndarray, index: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The likeliest a ≥ 0 and b, for scores (n, classes) of rows that their model has not seen."""
    (slope,), offsets = fit_several(scores[:, :, None], index, weights)
    return float(slope), offsets


def fit_several(
    scores: np.ndarray, index: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """As `fit`, for several kinds of score (n, classes, kinds), with a slope for each kind."""
    count, kinds = scores.shape[1:]
    wanted, shares = _softened(index, weights, count), weights[:, None] / weights.sum()
    # A strongly regularised model's scores are nearly constant, which would stall the optimiser.
    means = scores.mean(axis=0)
    spreads = (scores - means).std(axis=(0, 1))
    spreads[spreads < LEAST_SPREAD] = np.inf
    standard = (scores - means) / spreads

    def cost_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(standard @ parameters[:kinds] + parameters[kinds:], axis=1)
        excess = shares * (np.exp(logs) - wanted)
        gradient = np.append(np.tensordot(excess, standard), excess.sum(axis=0))
        return -(shares * wanted * logs).sum(), gradient

    found = minimize(
        cost_and_gradient,
        np.append(np.zeros(kinds), np.log((shares * wanted).sum(axis=0))),
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] * kinds + [(None, None)] * count,
        options={"ftol": 0, "gtol": 1e-11},
    )
    slopes = found.x[:kinds] / spreads
    return slopes, found.x[kinds:] - means @ slopes


def _softened(index: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """The labels as probabilities (n, classes), less about two rows' worth that go to the others.

    With two classes, a row of a class of m rows gives up Platt's 1/(m + 2).
    """
    doubt = 1 / (np.bincount(index, weights, count)[index, None] * count / 2 + 2)
    return np.where(np.equal.outer(index, np.arange(count)), 1 - doubt, doubt / (count - 1))
