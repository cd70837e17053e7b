"""Each model's scores over the splits, and the differences between models on the same splits."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ratebench.intervals import split_interval
from ratebench.runtime.cells import Record
from ratebench.studies.rls.scores import paired_margin
from ratebench.studies.rls.ties import are_tied


def _over_splits(values: np.ndarray, scores: pd.DataFrame) -> list[float]:
    return [float(end) for end in split_interval(values, (scores.n_test / scores.n_train).mean())]


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    """Each model's mean score over the splits, with its interval, from the rows of scores.csv."""
    return pd.DataFrame(_summary(own) for _, own in scores.groupby("model", sort=False))


def _summary(own: pd.DataFrame) -> dict[str, Any]:
    first = own.iloc[0]
    mean, error, low, high = _over_splits(own.score.to_numpy(), own)
    if len(own) == 1:
        low, high = first.score_low, first.score_high
    likelihood, likelihood_error, *_ = _over_splits(own.log_likelihood.to_numpy(), own)
    return {
        **first[["model", "kind", "metric"]],
        "splits": len(own),
        "score": mean,
        "standard_error": error,
        "score_low": np.maximum(low, 0),
        "score_high": np.minimum(high, np.inf if first.metric == "rmse" else 1),
        "baseline": own.baseline.mean(),
        "log_likelihood": likelihood,
        "log_likelihood_error": likelihood_error,
        "coverage": own.coverage.mean(),
        **own[["centres", "seconds", "selection_seconds"]].median(),
    }


def differences(scores: pd.DataFrame, first_fits: dict[str, Record]) -> pd.DataFrame:
    """Each model less each earlier one. `first_fits` holds the fits of the first split."""
    rows = []
    for (other, theirs), (model, ours) in combinations(scores.groupby("model", sort=False), 2):
        metric, both = ours.metric.iloc[0], (ours.score.to_numpy(), theirs.score.to_numpy())
        gaps = np.where(are_tied(*both), 0, np.subtract(*both))
        mean, error, low, high = _over_splits(gaps, ours)
        if len(gaps) == 1:
            margin = paired_margin(metric, first_fits[model], first_fits[other])
            low, high = mean - margin, mean + margin
        gains = -gaps if metric == "rmse" else gaps
        rows.append(
            {
                "model": model,
                "other": other,
                "metric": metric,
                "splits": len(gaps),
                "difference": mean,
                "standard_error": error,
                "low": low,
                "high": high,
                "wins": (gains > 0).sum(),
                "losses": (gains < 0).sum(),
                "time_ratio": np.median(ours.seconds.to_numpy() / theirs.seconds.to_numpy()),
                "ties": (gains == 0).sum(),
            }
        )
    return pd.DataFrame(rows)
