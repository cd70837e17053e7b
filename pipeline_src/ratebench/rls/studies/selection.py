"""Choose α and γ by their error on the training rows alone."""

import logging
import warnings
from typing import Any

import numpy as np
import pandas as pd

from ratebench.data.prepare import Prepared
from ratebench.rls.estimators import KernelRLSCV
from ratebench.rls.kernels import median_gamma
from ratebench.rls.studies.fit_spec import Study

GAMMA_FACTOR = 4.0
MAX_GAMMA_STEPS = 4

logger = logging.getLogger(__name__)


def settings(study: Study, seed: int) -> dict[str, Any]:
    """The estimator's arguments, but for α and γ."""
    kernel = study.kernel
    return {
        "kernel": kernel.kind,
        "degree": kernel.degree,
        "coef0": kernel.coef0,
        "nu": kernel.nu,
        "solver": study.solver,
        "chunk_size": study.chunk_size,
        "rank": study.centers if study.solver == "nystrom" else None,
        "random_state": seed % 2**32,
    }


def searches_gamma(study: Study) -> bool:
    return study.kernel.gamma is None and study.kernel.kind not in ("linear", "polynomial")


def select(study: Study, data: Prepared, seed: int) -> pd.DataFrame:
    """One row per candidate: gamma, alpha, error, method. A lone candidate has no error."""
    if searches_gamma(study):
        return _search(study, data, seed)
    gammas = sorted(set(study.kernel.gamma or [1 / data.X_train.shape[1]]))
    if len(gammas) == len(set(study.alpha)) == 1:
        return pd.DataFrame(
            {"gamma": gammas, "alpha": study.alpha[0], "error": np.nan, "method": ""}
        )
    return pd.concat([_errors(study, data, seed, gamma) for gamma in gammas], ignore_index=True)


def _search(study: Study, data: Prepared, seed: int) -> pd.DataFrame:
    """Try the median-distance γ and its two neighbours, then go on while an end is best."""
    median = median_gamma(data.X_train, study.kernel.kind)
    tried: dict[int, pd.DataFrame] = {}
    best = 0
    while untried := [
        step
        for step in (best, best - 1, best + 1)
        if step not in tried and abs(step) <= MAX_GAMMA_STEPS
    ]:
        for step in untried:
            tried[step] = _errors(study, data, seed, median * GAMMA_FACTOR**step)
        best = min(tried, key=lambda step: tried[step].error.min())
    return pd.concat([tried[step] for step in sorted(tried)], ignore_index=True)


def _errors(study: Study, data: Prepared, seed: int, gamma: float) -> pd.DataFrame:
    alphas = sorted(set(study.alpha))
    search = KernelRLSCV(alphas=alphas, gamma=gamma, **settings(study, seed))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Leave-one-out needs")  # The column `method` says so.
        search.fit(data.X_train, _class_codes(data))
    logger.info(
        "γ = %.3g: RMSE %.5g at α = %g", gamma, np.sqrt(np.nanmin(search.loo_mse_)), search.alpha_
    )
    return pd.DataFrame(
        {"gamma": gamma, "alpha": alphas, "error": search.loo_mse_, "method": search.selection_}
    )


def _class_codes(data: Prepared) -> np.ndarray:
    """What is regressed on: the target itself, or ±1 for each class against the rest."""
    if data.classes is None:
        return data.y_train
    codes = np.where(data.y_train[:, None] == np.arange(len(data.classes)), 1.0, -1.0)
    return codes[:, 1] if len(data.classes) == 2 else codes
