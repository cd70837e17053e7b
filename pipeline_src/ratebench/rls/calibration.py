"""Turn class scores f into probabilities, p = softmax(a·f + b), with one a and a b for each class.

With two classes this is Platt's sigmoid. As in his method, the labels are softened a little, so
that classes which the scores separate wholly do not get probabilities of 0 and 1.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax


def by_class(scores: np.ndarray) -> np.ndarray:
    """The scores as (n, classes). With two classes, the one score given is the second's lead."""
    scores = scores.reshape(len(scores), -1)
    return scores * np.array([-0.5, 0.5]) if scores.shape[1] == 1 else scores


def fit(scores: np.ndarray, index: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The likeliest a ≥ 0 and b, for scores (n, classes) of rows that their model has not seen."""
    count = scores.shape[1]
    sizes = np.bincount(index, weights, count)[index, None]
    wanted = (np.eye(count)[index] * sizes + 1) / (sizes + count)
    shares = weights[:, None] / weights.sum()

    def cost_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(parameters[0] * scores + parameters[1:], axis=1)
        excess = shares * (np.exp(logs) - wanted)
        return -(shares * wanted * logs).sum(), np.append((excess * scores).sum(), excess.sum(0))

    found = minimize(
        cost_and_gradient,
        np.append(1.0, np.zeros(count)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] + [(None, None)] * count,
        options={"ftol": 0, "gtol": 1e-11},
    )
    return float(found.x[0]), found.x[1:]
