"""Weights that minimise the risk at the horizon, and do no worse than Hastings or Metropolis."""

from dataclasses import replace
from functools import partial

import numpy as np

from ratebench.diffusion.held_out import blocks_in_each, held_out_metrics
from ratebench.diffusion.setting import Combination, Setting
from ratebench.diffusion.theory import finite
from ratebench.diffusion.weights import refined
from ratebench.diffusion.weights.rules import STARTING_RULES, combination_by_rule
from ratebench.diffusion.weights.spectrum import perron_vector
from ratebench.intervals import paired_ratio

MAX_EVALUATIONS = 400
CONTEST_BLOCKS = 16
"""The most blocks of seeds that it takes to tell the searched weights from the rules'."""


def tune(setting: Setting, seed: int) -> Combination:
    """Search from the better rule, and keep that rule unless the result is shown to beat it."""
    setting = replace(setting, checkpoints=setting.round_ends[-1:])
    rules = [combination_by_rule(replace(setting, rule=rule)) for rule in STARTING_RULES]
    linear = replace(setting, faults=setting.faults.model_copy(update={"quantization": 0.0}))
    predicted = partial(refined.final_risk, linear)
    start = min(rules, key=lambda rule: predicted(rule.weights))
    best = min(start.weights, _descend(linear, start.weights), key=predicted)
    if refined.is_needed(linear):
        best = min(best, refined.refine(linear, best), key=predicted)
    found = start
    if best is not start.weights:
        found = Combination(best, perron_vector(setting.network, best))
    return found if finite.is_exact(setting) else _contest(setting, rules, found, seed)


def _descend(setting: Setting, weights: np.ndarray) -> np.ndarray:
    """A local minimum of the simplified prediction."""
    from scipy.optimize import minimize

    from ratebench.diffusion.weights.objective import Objective

    network, objective = setting.network, Objective(setting)

    def log_risk(free: np.ndarray) -> tuple[float, np.ndarray]:
        # Any positive numbers, scaled so that each column sums to one.
        sums = network.column_sums(free)[network.receivers]
        risk, gradient = objective(free / sums)
        if not 0 < risk < np.inf:
            return np.inf, np.zeros_like(free)
        along = network.column_sums(gradient * free / sums)[network.receivers]
        return np.log(risk), (gradient - along) / (sums * risk)

    free = minimize(
        log_risk,
        weights,
        jac=True,
        method="L-BFGS-B",
        bounds=[(refined.SMALLEST_WEIGHT, 1.0)] * len(weights),
        options={"maxfun": MAX_EVALUATIONS, "maxcor": 30, "ftol": 1e-7},
    ).x
    return network.normalised(free)


@np.errstate(all="ignore")
def _contest(
    setting: Setting, rules: list[Combination], found: Combination, seed: int
) -> Combination:
    """The weights that do best on held-out seeds, where theory is inexact. The rules win a tie."""
    entrants, floor = [*rules, found], setting.problem.risk_floor
    risks, each = np.empty((len(entrants), 0)), blocks_in_each(setting)
    for block in range(0, CONTEST_BLOCKS, 2):
        trials = [(setting, entrant) for entrant in entrants]
        blocks = range(block * each, (block + 2) * each)
        more = np.array(held_out_metrics(trials, seed, blocks))[:, 0, -1]
        risks = np.hstack([risks, np.where(np.isnan(more), np.inf, more)])
        leader, *others = np.argsort(risks.mean(axis=1), kind="stable")
        # The seeds are looked at repeatedly, so the lead must be twice its interval's half-width.
        ratios = (paired_ratio(risks[leader], risks[other], floor) for other in others)
        if all(ratio == 1 or high**2 < ratio or ratio == 0 for ratio, _, high in ratios):
            return entrants[leader]
    return rules[int(risks[:-1].mean(axis=1).argmin())]
