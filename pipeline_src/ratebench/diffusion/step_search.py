"""Each method's best step size: by theory where that is exact, else on seeds of its own."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from ratebench.diffusion.held_out import TrialFailed, held_out_risks
from ratebench.diffusion.setting import Combination, Setting
from ratebench.diffusion.theory import finite
from ratebench.diffusion.theory.prediction import numerical_obstacle
from ratebench.diffusion.weights.rules import combination_by_rule, starting_rules
from ratebench.runtime.cells import Failure, Record

HELD_OUT_BLOCKS = range(2)
WIDEST_RATIO, REFINEMENTS = 4.0, 4
"""The range is crossed in factors of four. Each refinement halves the gap on a log scale."""


def choose_step(
    setting: Setting, given: Combination | None, offered: Sequence[float], seed: int
) -> Record | Failure:
    """The μ with the lowest final risk, of those `offered` or, with none, in a wide range.

    Risks under the floor tie. The lower risk at half the run then wins, and so on.
    """
    halvings = np.unique(np.maximum(setting.iterations >> np.arange(6), 1))
    setting, by_theory = replace(setting, checkpoints=halvings), finite.is_exact(setting)
    risks: dict[float, np.ndarray] = {}

    def best_after(steps: Sequence[float]) -> float:
        new = [mu for mu in dict.fromkeys(steps) if mu not in risks]
        trials = [
            replace(setting, strategy=setting.strategy.with_mu(mu), rule=rule)
            for mu, rule in product(new, starting_rules(setting))
        ]
        weighted = [(each, given or combination_by_rule(each)) for each in trials]
        with np.errstate(all="ignore"):
            if by_theory:
                found = [_predicted(*each) for each in weighted]
            else:
                found = [r.mean(axis=1) for r in held_out_risks(weighted, seed, HELD_OUT_BLOCKS)]
        for trial, risk in zip(trials, found, strict=True):
            risk = np.where(np.isnan(risk), np.inf, risk.clip(setting.problem.risk_floor))
            mu = trial.strategy.schedule.mu
            risks[mu] = min(risks.get(mu, risk), risk, key=lambda each: tuple(each[::-1]))
        return min(risks, key=lambda mu: (*risks[mu][::-1], mu))

    try:
        best = best_after(offered or wide_range(setting))
        for level in range(0 if offered else REFINEMENTS):
            ratio = WIDEST_RATIO ** (0.5 ** (level + 1))
            nearby = map(_rounded, (best / ratio, best * ratio))
            best = best_after([mu for mu in nearby if min(risks) < mu < max(risks)])
    except TrialFailed as failure:
        return failure.args[0]
    tried = sorted(risks)
    end = {tried[0]: "low", tried[-1]: "high"}.get(best, "") if len(tried) > 1 else ""
    return {
        "mu": np.array(best),
        "tried": np.array(tried),
        "risk": np.array([risks[mu][-1] for mu in tried]),
        "chosen_by": np.array("theory" if by_theory else "held-out seeds"),
        "at_end": np.array(end),
    }


def wide_range(setting: Setting) -> list[float]:
    """Steps from one that goes a tenth of the way in the whole run, to one unstable late in it."""
    steepest, unit = setting.linearisation.eigenvalues[-1], setting.strategy.with_mu(1.0)
    points = np.unique(np.geomspace(1, setting.iterations, 200).round())
    travel = unit.step_sizes(points) @ np.diff(points, prepend=0)
    lowest = 0.1 * (1 - unit.momentum) / (steepest * travel)
    highest = 4 / (steepest * unit.step_sizes(max(1, setting.iterations // 10)))
    count = int(np.ceil(np.log(highest / lowest) / np.log(WIDEST_RATIO))) + 1
    return [_rounded(highest / WIDEST_RATIO**power) for power in range(count)]


def _rounded(mu: float) -> float:
    return float(f"{mu:.3g}")


def _predicted(setting: Setting, combination: Combination) -> np.ndarray:
    """The theory's risks at the ends of rounds; infinite if they cannot be trusted."""
    curves = finite.finite_time(setting, combination)
    risk = curves.risk[setting.rows_of(setting.round_ends)]
    return np.full_like(risk, np.inf) if numerical_obstacle(setting, curves) else risk
