"""What one cell of an `rls` study costs, if its model is RLS."""

from dataclasses import dataclass

from ratebench.kernels.formulas import RADIAL, has_gamma, radial_entry_cost
from ratebench.kernels.grids import FEW_ROWS, ROUGH
from ratebench.rls.estimators import KernelRLSCV
from ratebench.rls.selection import MOST_FACTORS
from ratebench.rls.solvers import spectral
from ratebench.rls.splitting import VALIDATION_FRACTION
from ratebench.studies import costs
from ratebench.studies.rls.cells import EXACT_STD_ROWS, STD_RANK
from ratebench.studies.rls.folds import ALL_FOLDS_ROWS, FOLDS
from ratebench.studies.rls.spec import Rls

_GAMMAS, _ROUGH_GAMMAS = 5.0, 3.0
"""The usual numbers of values of γ that a search tries."""
_ALPHAS, _WALKED_ALPHAS = 6.0, 2.4
"""The usual numbers of values of α at each γ, on a whole grid and on a walk."""
_SHARED_FIT = 0.8
"""A candidate's time over that of a fit. It shares a preconditioner, but its α may be harder."""
_TARGET_SHARE = 0.04
"""What each further class adds to the time of an iterative fit."""
_LEARNING_SPECTRA = 8
"""Learning length scales takes about as long as so many eigendecompositions."""
_DEFAULTS = KernelRLSCV()


@dataclass(frozen=True)
class Size:
    rows: int
    features: int
    classes: int
    """The number of classes, or 0 in a regression."""
    test_rows: int


def cell_cost(model: Rls, size: Size, is_saved: bool) -> tuple[float, int]:
    """The usual CPU seconds of one cell, and generous bytes."""
    rows, fit = size.rows, _fit_seconds(model, size, 1)
    seconds = fit + sum(_search_seconds(model, kind, size) for kind in model.kernels)
    if model.learns:
        learning = _LEARNING_SPECTRA * costs.spectrum_seconds(min(rows, _DEFAULTS.learn_limit))
        seconds += len(model.kernels) * learning
    if size.classes:  # A saved classifier is calibrated on folds.
        folds = FOLDS if rows <= ALL_FOLDS_ROWS else 1
        seconds += is_saved * folds * _fit_seconds(model, size, 1 - 1 / FOLDS)
    elif model.solver != "nystrom":
        seconds += _deviation_seconds(size)
    memory = costs.fit_bytes(model.solver, rows, size.features, model.centers)
    if not size.classes and model.solver != "nystrom" and rows <= EXACT_STD_ROWS:
        memory = max(memory, costs.fit_bytes("cholesky", rows, size.features, 0))
    return seconds, max(memory, spectral.bytes_needed(min(rows, _DEFAULTS.loo_limit)))


def _fit_seconds(model: Rls, size: Size, share: float) -> float:
    """A fit to this share of the rows."""
    rows = round(share * size.rows)
    seconds = costs.usual_seconds(model.solver, rows, size.features, model.centers)
    if model.solver == "nystrom" or size.classes < 3:
        return seconds
    direct = costs.usual_seconds("cholesky", rows, size.features, 0)
    return min(seconds * (1 + _TARGET_SHARE * size.classes), direct)


def _search_seconds(model: Rls, kind: str, size: Size) -> float:
    gammas: float = len(model.kernel.gamma or [None]) if has_gamma(kind) else 1
    if model.searches_gamma(kind):
        gammas = _ROUGH_GAMMAS if (kind, model.kernels[kind]["nu"]) == ROUGH else _GAMMAS
    rows, walks = size.rows, kind in RADIAL and size.rows > FEW_ROWS
    alphas = (_WALKED_ALPHAS if walks else _ALPHAS) if model.alpha == "auto" else len(model.alpha)
    if gammas * alphas * len(model.kernels) == 1:
        return 0
    split_fit = _fit_seconds(model, size, 1 - VALIDATION_FRACTION)
    if model.solver == "nystrom":
        return gammas * split_fit
    if rows > _DEFAULTS.loo_limit:
        return gammas * alphas * _SHARED_FIT * split_fit
    matrix = costs.seconds_of_flops(rows**2 * radial_entry_cost(kind, size.features))
    if walks and alphas <= MOST_FACTORS:
        return gammas * (matrix + alphas * costs.seconds_of_flops(0.6 * rows**3))
    return gammas * (matrix + costs.spectrum_seconds(rows))


def _deviation_seconds(size: Size) -> float:
    """The test rows' deviations: from a factor, or from centres and each row's nearest rows."""
    if size.rows <= EXACT_STD_ROWS:
        return costs.seconds_of_flops(size.rows**2 * (size.rows / 3 + size.test_rows))
    return costs.usual_seconds("nystrom", size.rows + 2 * size.test_rows, size.features, STD_RANK)
