"""The tables of a diffusion study's results."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ratebench.diffusion.engine.cost import training_seconds
from ratebench.diffusion.setting import node_checkpoints
from ratebench.diffusion.theory.asymptotic import regime
from ratebench.diffusion.theory.regimes import theorem_holds_from
from ratebench.intervals import at_least, log_contrast, paired_ratio
from ratebench.runtime.cells import Store
from ratebench.slopes import slope, slope_weights
from ratebench.studies.diffusion import milestones, recommendation
from ratebench.studies.diffusion.axes import OWN_DEVIATION, SETTING
from ratebench.studies.diffusion.costs import simulation_seconds
from ratebench.studies.diffusion.grid import Grid
from ratebench.studies.diffusion.network_tables import network_tables
from ratebench.studies.diffusion.outcomes import (
    Outcome,
    curves_table,
    outcomes,
    stack,
    without_intervals,
)
from ratebench.studies.diffusion.remarks import notes
from ratebench.studies.diffusion.search.space import MU
from ratebench.studies.diffusion.search.task import judged_by
from ratebench.studies.diffusion.search_tables import search_tables
from ratebench.studies.diffusion.skipped import with_skipped

_AT_HORIZON = ("iteration", "risk", "risk_low", "risk_high", "theory_asymptotic", "theory_finite")


@np.errstate(all="ignore")
def result_tables(grid: Grid, store: Store) -> dict[str, pd.DataFrame]:
    results = outcomes(grid, store)
    # A key that was chosen for one end would make any other target look dearer than it is.
    target = grid.study.target_risk or (np.nan if grid.chooses else _default_target(results))
    groups = _rivals(results)
    standings = {each: row for rivals in groups for each, row in _standings(rivals, grid).items()}
    bits: dict[Outcome, dict[str, Any]] = {}
    with threadpool_limits(1):  # as for the other resamples
        for rivals in groups:
            fair = target if all(each.competes_in("bits") for each in rivals) else np.nan
            bits |= zip(rivals, milestones.bits_ratios(rivals, fair), strict=True)
        settings = list(map(recommendation.placed, groups))
        yardsticks = outcomes(grid, store, grid.yardsticks)
        deployed = [rivals[0].outcome for rivals in settings] if grid.recommends else []
        networks, matrices = network_tables(grid, results, deployed)
        advice = {
            "recommendation.csv": recommendation.recommendation_table(
                settings, yardsticks, matrices
            )
        }
        if grid.recommends:
            advice["finalists.csv"] = recommendation.finalists_table(settings)
    summary = pd.DataFrame(
        _as_known(
            each,
            _summary(each, target)
            | standings[each]
            | _details(each, grid)
            | bits[each]
            | _federated(each)
            | milestones.rounds_to_target(each, target, grid.study.target_score)
            | _as_deployed(each),
        )
        for each in results
    ).astype(dict.fromkeys(("limit_reached", "doubly_stochastic"), "boolean"))
    distinct = {point.theory_key: point for point in grid.points}.values()
    summary["training_seconds"] = simulation_seconds(distinct, training_seconds)
    if summary.tied_with_best.hasnans:
        summary = summary.astype({"tied_with_best": "boolean"})
    rates = pd.DataFrame(_as_known(each, _rate(each)) for each in results)
    return search_tables(results) | {
        "curves.csv": curves_table(results),
        "rates.csv": with_skipped(rates.astype({"settled": "boolean"}), grid, store),
        "summary.csv": with_skipped(summary, grid, store),
        "nodes.csv": stack((each.labels, _nodes(each, grid)) for each in results),
        "replicates.parquet": stack(
            ((each.labels, _replicates(each)) for each in results), categories=True
        ),
        "notes.csv": pd.DataFrame({"note": notes(grid, store, results)}, dtype=str),
        **advice,
        **networks,
    }


def _final_risk(outcome: Outcome) -> float:
    """The mean final risk, with all that is rounding error made equal."""
    return at_least(outcome.final_risks, outcome.setting.problem.risk_floor).mean()


def _default_target(results: list[Outcome]) -> float:
    """The target: ten times the lowest final risk, or its geometric mean with the start if less."""
    finals = [
        (_final_risk(each), each.setting.problem.starting_risk) for each in results if each.is_ok
    ]
    lowest, start = min((pair for pair in finals if pair[0] < pair[1]), default=(np.nan, np.nan))
    return min(10 * lowest, np.sqrt(lowest) * np.sqrt(start))


def _as_known(outcome: Outcome, row: dict[str, Any]) -> dict[str, Any]:
    return row if outcome.has_intervals else without_intervals(row)


def _rate(outcome: Outcome) -> dict[str, Any]:
    iterations, curves = outcome.fitted, outcome.at(outcome.fitted)
    fitted, low, high = log_contrast(outcome.seeds_at(iterations), slope_weights(iterations))
    if outcome.diverged_seeds or not np.isfinite(fitted):
        fitted = low = high = np.nan
    return {
        **outcome.labels,
        "slope": fitted,
        "slope_low": low,
        "slope_high": high,
        "status": outcome.status,
        "slope_theory": slope(iterations, curves["theory_asymptotic"]),
        "slope_finite": slope(iterations, curves["theory_finite"]),
        "fit_from": iterations[0],
        "fit_to": iterations[-1],
        "settled": float(outcome.theory["settled"]),
        "reason": outcome.reason,
    }


def _summary(outcome: Outcome, target: float) -> dict[str, Any]:
    setting, theory, curves = outcome.setting, outcome.theory, outcome.curves
    strategy, eigenvalues = setting.strategy, setting.linearisation.eigenvalues
    has_theory = not setting.problem.no_theory
    step, influence = strategy.schedule, theory["influence"]
    usual = outcome.at(setting.usual)
    holds_from, extrapolated = theorem_holds_from(
        usual["iteration"], usual["theory_finite"], usual["theory_asymptotic"]
    )
    return {
        **outcome.labels,
        "kind": strategy.kind,
        "weights": setting.rule,
        "averaged": strategy.average_from is not None,
        "average_from": strategy.average_from or 0,
        "local_steps": strategy.local_steps,
        **vars(step),
        "nodes": setting.network.nodes,
        "seeds": len(outcome.per_seed["risk"]),
        "status": outcome.status,
        "diverged_seeds": outcome.diverged_seeds,
        **{name: curves[name][-1] for name in _AT_HORIZON},
        "risk_floor": setting.problem.risk_floor,
        "theory_note": str(theory["note"]),
        "regime": regime(step, eigenvalues) if has_theory else "",
        "two_lambda_mu": 2 * eigenvalues[0] * step.mu if has_theory else np.nan,
        "doubly_stochastic": np.allclose(influence * len(influence), 1) if len(influence) else None,
        "spectral_gap": float(theory["spectral_gap"]),
        "limit_reached": float(theory["limit_reached"]),
        "finite_holds_from": float(theory["finite_holds_from"]),
        "theorem_holds_from": holds_from,
        "theorem_extrapolated": extrapolated,
        **milestones.costs_to_target(outcome, target),
        "bias_risk": float(theory["bias_risk"]),
        "metric": setting.problem.metric,
        "test_score": curves["test_score"][-1] if setting.problem.metric else np.nan,
    }


def _details(outcome: Outcome, grid: Grid) -> dict[str, Any]:
    setting, rounds, choice = outcome.setting, outcome.rounds, outcome.choice
    stepped = choice if MU in outcome.search.space.open_keys else None
    return {
        "round_end": rounds["iteration"][-1],
        **{f"risk_round_end{end}": rounds[f"risk{end}"][-1] for end in ("", "_low", "_high")},
        "theory_round_end": rounds["theory_finite"][-1],
        **{name: outcome.curves[name][-1] for name in ("risk_of_mean", "risk_of_mean_theory")},
        **milestones.steady_state(outcome),
        "mu_chosen_by": judged_by(stepped.best) if stepped else "",
        "mu_at_end": stepped.at_ends.get(MU, "") if stepped else "",
        "momentum": setting.strategy.momentum,
        "clients": setting.clients,
        "compression": setting.strategy.options.get("compression", {}).get("kind", "")
        if setting.strategy.method.compresses
        else "",
        "graph": vars(grid.study.topologies[outcome.labels["topology"]])["kind"],
        "heterogeneity": setting.problem.heterogeneity,
        "hessian_trace": np.nan
        if setting.problem.no_theory
        else setting.linearisation.eigenvalues.sum(),
        "drift": setting.problem.drift,
        "reason": outcome.reason,
        "starting_risk": setting.problem.starting_risk,
        "has_intervals": outcome.has_intervals,
        **{name: rounds[name][-1] for name in ("msd", *OWN_DEVIATION) if name in rounds},
    }


def _federated(outcome: Outcome) -> dict[str, Any]:
    setting, strategy, curves = outcome.setting, outcome.setting.strategy, outcome.curves
    ends = ("rounds", "epochs", "test_score_low", "test_score_high")
    return {
        **{name: curves[name][-1] if name in curves else np.nan for name in ends},
        "local_epochs": strategy.local_epochs,
        "stragglers": strategy.stragglers,
        "server": strategy.server.kind if strategy.server else "",
        "probability": strategy.probability,
        "has_optimum": setting.problem.has_optimum,
        "precision": "single" if setting.is_wide and setting.problem.is_single else "double",
    }


def _as_deployed(outcome: Outcome) -> dict[str, Any]:
    search = outcome.search
    return {
        **{cost: outcome.curves[cost][-1] for cost in ("messages", "bits", "seconds")},
        "limit": outcome.limit,
        "config": outcome.config,
        "chosen_keys": " ".join(sorted(search.chosen_keys)),
        "chosen_for": search.goal.least if search.chosen_keys else "",
    }


def _rivals(results: list[Outcome]) -> list[list[Outcome]]:
    """The strategies of each setting."""
    rivals = defaultdict(list)
    for outcome in results:
        rivals[tuple(outcome.labels[axis] for axis in SETTING)].append(outcome)
    return list(rivals.values())


def _standings(rivals: list[Outcome], grid: Grid) -> dict[Outcome, dict[str, Any]]:
    """The columns that compare each outcome with its rivals at the end of a round."""
    baseline = grid.study.baseline or grid.study.labels[0]
    reference = next((each for each in rivals if each.labels["strategy"] == baseline), None)
    centres = [
        each for each in rivals if each.setting.strategy.method.is_centralized and each.is_ok
    ]
    ranked = sorted(
        rivals, key=lambda each: (not each.is_ok, each.diverged_seeds > 0, each.rounds["risk"][-1])
    )
    standings = {}
    for rank, each in enumerate(ranked, start=1):
        beaten = not each.is_ok or _final_ratio(each, ranked[0])[1] > 1 + 1e-9
        is_known = beaten or rank == 1 or (each.has_intervals and ranked[0].has_intervals)
        ratio, low, high = _final_ratio(each, reference) if reference else (np.nan,) * 3
        schedule = each.setting.strategy.schedule
        alike = (other for other in centres if other.setting.strategy.schedule == schedule)
        centre = None if each in centres else next(alike, next(iter(centres), None))
        standings[each] = {
            "rank": rank,
            "tied_with_best": not beaten if is_known else None,
            "baseline": baseline,
            "baseline_ratio": ratio,
            "baseline_ratio_low": low,
            "baseline_ratio_high": high,
            **milestones.transient(each, centre, grid.study.transient_factor),
            "transient_against": centre.labels["strategy"] if centre else "",
        }
    return standings


def _final_ratio(above: Outcome, below: Outcome) -> tuple[float, float, float]:
    ratio = paired_ratio(above.final_risks, below.final_risks, above.setting.problem.risk_floor)
    return ratio if above.has_intervals and below.has_intervals else (ratio[0], np.nan, np.nan)


def _nodes(outcome: Outcome, grid: Grid) -> dict[str, np.ndarray]:
    setting = outcome.setting
    names = np.array(grid.networks[outcome.labels["topology"]].names, object)
    iterations = setting.checkpoints[kept := node_checkpoints(len(names))]
    rows = np.searchsorted(setting.measured[kept], iterations)
    return {
        "node": np.repeat(names, len(iterations)),
        "iteration": np.tile(iterations, len(names)),
        "risk": outcome.node_risk[rows].T.ravel(),
        "theory_finite": outcome.theory["node_risk"][rows].T.ravel(),
    }


def _replicates(outcome: Outcome) -> dict[str, np.ndarray]:
    """Each seed's values over the last decade, which is all that the claims resample."""
    iterations, seeds, setting = outcome.fitted, len(outcome.final_risks), outcome.setting
    scores = outcome.test_scores[:, setting.rows_of(iterations)]
    ends = setting.round_ends[np.searchsorted(setting.checkpoints, iterations)]
    return {
        "seed": np.repeat(np.arange(seeds, dtype=np.int32), len(iterations)),
        "iteration": np.tile(iterations.astype(np.int32), seeds),
        **{name: outcome.seeds_at(iterations, name).ravel() for name in outcome.per_seed},
        "risk_round_end": outcome.seeds_at(ends).ravel(),
        **({"test_score": scores.ravel()} if "test_score" in outcome.measured else {}),
    }
