"""What one cell of an `rls` study costs, if its model is RLS."""

from ratebench.rls.estimators import KernelRLSCV
from ratebench.rls.solvers import spectral
from ratebench.studies import costs
from ratebench.studies.rls.spec import Rls

_USUAL_CANDIDATES = 6
"""The usual number of candidates in a search for one parameter."""
_LEARNING_SPECTRA = 8
"""Learning length scales takes about as long as so many eigendecompositions."""


def cell_cost(model: Rls, rows: int, features: int) -> tuple[float, int]:
    """The usual CPU seconds of one cell, and generous bytes."""
    given = model.kernel.gamma or [None]
    gammas = _USUAL_CANDIDATES if model.searches_gamma() else len(given)
    candidates = gammas * (_USUAL_CANDIDATES if model.alpha == "auto" else len(model.alpha))
    candidates *= candidates > 1
    defaults, fit = KernelRLSCV(), costs.usual_seconds(model.solver, rows, features, model.centers)
    if model.solver == "nystrom":
        search = gammas * fit
    elif rows <= defaults.loo_limit:
        search = gammas * costs.spectrum_seconds(rows)
    else:
        search = candidates * fit
    learning = _LEARNING_SPECTRA * costs.spectrum_seconds(min(rows, defaults.learn_limit))
    seconds = 3 * fit + bool(candidates) * search + bool(model.length_scale) * learning
    memory = costs.fit_bytes(model.solver, rows, features, model.centers)
    return seconds, max(memory, spectral.bytes_needed(min(rows, defaults.loo_limit)))
