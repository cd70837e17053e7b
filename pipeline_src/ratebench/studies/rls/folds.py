"""Folds of a classifier's training rows, in which groups and copies stay whole."""

import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from ratebench.data.units import strata_of

FOLDS = 5
ALL_FOLDS_ROWS = 5000
"""Above so many training rows, one fold has enough rows to score."""


def folds_of(units: np.ndarray, y: np.ndarray, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Folds of whole units, each of which leaves two classes to fit. There may be none."""
    strata = strata_of(units, y)
    spread = np.sort(pd.Series(units).groupby(y).nunique())
    count = min(FOLDS, spread[-2:].min(), np.bincount(strata).max())
    masks = []
    if count > 1:
        splitter = StratifiedKFold(count, shuffle=True, random_state=seed % 2**32)
        with warnings.catch_warnings(action="ignore"):  # A rare class may miss some folds.
            masks = [np.isin(units, held_out) for _, held_out in splitter.split(strata, strata)]
    return [(np.flatnonzero(~m), np.flatnonzero(m)) for m in masks if np.ptp(y[~m])]
