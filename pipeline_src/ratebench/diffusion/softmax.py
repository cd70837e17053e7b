"""Compiled scores of softmax estimates, from margins of rows × classes × LANES estimates."""

import numpy as np

from ratebench.simd.arrays import LANES, writable
from ratebench.simd.functions import exp, log, minimum
from ratebench.simd.lanes import absolute, if_less, kernel, load, splat, store


def mean_losses(margins: np.ndarray, labels: np.ndarray) -> np.ndarray:
    _mean_softmax_loss(margins, writable(labels), means := np.empty(LANES))
    return means


def accuracies(margins: np.ndarray, labels: np.ndarray) -> np.ndarray:
    _accuracy(margins, writable(labels), shares := np.empty(LANES))
    return shares


@kernel
def _mean_softmax_loss(z: np.ndarray, y: np.ndarray, means: np.ndarray) -> None:
    classes, losses = z.shape[1], splat(0.0)
    for row in range(len(y)):
        first, largest, odds = row * classes, splat(-np.inf), splat(0.0)
        for c in range(first, first + classes):
            largest = if_less(largest, load(z, c), load(z, c), largest)
        for c in range(first, first + classes):
            odds = odds + exp(0.0 - minimum(largest - load(z, c), 600.0))
        losses = losses + (largest - load(z, first + int(y[row])) + log(odds))
    store(means, 0, losses / len(y))


@kernel
def _accuracy(margins: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> None:
    """The share of rows whose largest margin is the label's. Of equal margins, the first wins."""
    classes, hits = margins.shape[1], splat(0.0)
    for row in range(len(labels)):
        winner, largest = splat(0.0), splat(-np.inf)
        for c in range(classes):
            margin = load(margins, row * classes + c)
            winner = if_less(largest, margin, c, winner)
            largest = if_less(largest, margin, margin, largest)
        hits = hits + if_less(absolute(winner - labels[row]), 0.5, 1.0, 0.0)
    store(shares, 0, hits / len(labels))
