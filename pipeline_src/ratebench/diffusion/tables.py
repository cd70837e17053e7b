"""The tables of a diffusion study's results."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from ratebench.diffusion.grid import Grid
from ratebench.diffusion.outcomes import Outcome, curves_table, outcomes, stack
from ratebench.diffusion.setting import node_checkpoints
from ratebench.diffusion.theory.asymptotic import regime
from ratebench.diffusion.theory.regimes import first_of_last_run, theorem_holds_from
from ratebench.intervals import log_contrast
from ratebench.runtime.cells import Store
from ratebench.slopes import fit_window, slope, slope_weights

_AT_THE_HORIZON = (
    "iteration",
    "risk",
    "risk_low",
    "risk_high",
    "theory_asymptotic",
    "theory_finite",
)


@np.errstate(all="ignore")
def result_tables(grid: Grid, store: Store) -> dict[str, pd.DataFrame]:
    results = outcomes(grid, store)
    finals = [_above_floor(each).mean() for each in results if not each.diverged_seeds]
    target = grid.study.target_risk or 10 * min(finals, default=np.nan)
    standings = _standings(results, grid.study.baseline or next(iter(grid.study.strategies)))
    summary = pd.DataFrame(_summary(each, target) | standings[each.labels] for each in results)
    return {
        "curves.csv": curves_table(results),
        "rates.csv": pd.DataFrame(map(_rate, results)).astype({"settled": "boolean"}),
        "summary.csv": summary.astype({"limit_reached": "boolean", "doubly_stochastic": "boolean"}),
        "nodes.csv": stack((each.labels._asdict(), _nodes(each, grid)) for each in results),
        "replicates.parquet": stack(
            ((each.labels._asdict(), _replicates(each)) for each in results), categories=True
        ),
        "notes.csv": pd.DataFrame({"note": _notes(grid, results)}, dtype=str),
    }


def _above_floor(outcome: Outcome) -> np.ndarray:
    """Each seed's final risk, with all that is rounding error made equal."""
    floor = outcome.setting.problem.risk_floor + np.finfo(float).tiny
    return np.maximum(outcome.per_seed["risk"][:, -1], floor)


def _status(outcome: Outcome) -> str:
    return "diverged" if outcome.diverged_seeds else "ok"


def _rate(outcome: Outcome) -> dict[str, Any]:
    window = fit_window(outcome.curves["iteration"])
    iterations = outcome.curves["iteration"][window]
    fitted = log_contrast(outcome.per_seed["risk"][:, window], slope_weights(iterations))
    usable = not outcome.diverged_seeds and np.isfinite(fitted[0])
    return {
        **outcome.labels._asdict(),
        **dict(
            zip(
                ("slope", "slope_low", "slope_high"),
                fitted if usable else [np.nan] * 3,
                strict=True,
            )
        ),
        "status": _status(outcome),
        "slope_theory": slope(iterations, outcome.curves["theory_asymptotic"][window]),
        "slope_finite": slope(iterations, outcome.curves["theory_finite"][window]),
        "fit_from": iterations[0],
        "fit_to": iterations[-1],
        "settled": float(outcome.theory["settled"]),
    }


def _summary(outcome: Outcome, target: float) -> dict[str, Any]:
    setting, theory, curves = outcome.setting, outcome.theory, outcome.curves
    strategy, eigenvalues = setting.strategy, setting.problem.linearisation.eigenvalues
    step, influence = strategy.schedule, theory["influence"]
    holds_from, extrapolated = theorem_holds_from(
        curves["iteration"], curves["theory_finite"], curves["theory_asymptotic"]
    )
    reached = _iterations_to_target(curves["iteration"], curves["risk"], target)
    return {
        **outcome.labels._asdict(),
        "kind": strategy.kind,
        "weights": setting.rule,
        "averaged": strategy.average_from is not None,
        "average_from": strategy.average_from or 0,
        "local_steps": strategy.options.get("local_steps", 1) if strategy.source is None else 1,
        **step.model_dump(),
        "nodes": setting.network.nodes,
        "seeds": len(outcome.per_seed["risk"]),
        "status": _status(outcome),
        "diverged_seeds": outcome.diverged_seeds,
        **{name: curves[name][-1] for name in _AT_THE_HORIZON},
        "risk_floor": setting.problem.risk_floor,
        "theory_note": str(theory["note"]),
        "regime": regime(step, eigenvalues),
        "two_lambda_mu": 2 * eigenvalues[0] * step.mu,
        "doubly_stochastic": np.allclose(influence * len(influence), 1) if len(influence) else None,
        "spectral_gap": float(theory["spectral_gap"]),
        "limit_reached": float(theory["limit_reached"]),
        "finite_holds_from": float(theory["finite_holds_from"]),
        "theorem_holds_from": holds_from,
        "theorem_extrapolated": extrapolated,
        "target_risk": target,
        "iterations_to_target": reached,
        "messages_to_target": np.interp(reached, curves["iteration"], curves["messages"]),
        "bias_risk": float(theory["bias_risk"]),
        "metric": setting.problem.metric,
        "test_score": curves["test_score"][-1] if setting.problem.metric else np.nan,
    }


def _iterations_to_target(iterations: np.ndarray, risk: np.ndarray, target: float) -> float:
    """Where the mean risk falls below the target for good, interpolated on log–log axes."""
    first = first_of_last_run(iterations, np.isfinite(risk) & (risk <= target))
    after = int(np.searchsorted(iterations, first))
    if np.isnan(first) or after == 0 or not np.isfinite(np.log(risk[after - 1 : after + 1])).all():
        return first
    ends = [after, after - 1]
    return float(
        np.ceil(np.exp(np.interp(np.log(target), np.log(risk[ends]), np.log(iterations[ends]))))
    )


def _standings(results: list[Outcome], baseline: str) -> dict[tuple[str, ...], dict[str, Any]]:
    """Compare the strategies of each topology, noise and links by their risk at the horizon."""
    rivals, standings = defaultdict(list), {}
    for outcome in results:
        rivals[outcome.labels[1:]].append(outcome)
    for group in rivals.values():
        group.sort(key=lambda each: (each.diverged_seeds > 0, each.curves["risk"][-1]))
        reference = next(each for each in group if each.labels.strategy == baseline)
        for rank, each in enumerate(group, start=1):
            beaten = each.diverged_seeds or _paired_ratio(each, group[0])[1] > 1 + 1e-9
            ratio, low, high = _paired_ratio(each, reference)
            standings[tuple(each.labels)] = {
                "rank": rank,
                "tied_with_best": not beaten,
                "baseline": baseline,
                "baseline_ratio": ratio,
                "baseline_ratio_low": low,
                "baseline_ratio_high": high,
            }
    return standings


def _paired_ratio(above: Outcome, below: Outcome) -> np.ndarray:
    """The ratio of two final risks, with its low and high."""
    pair = np.column_stack([_above_floor(above), _above_floor(below)])
    return np.exp(log_contrast(pair, np.array([1.0, -1.0])))


def _nodes(outcome: Outcome, grid: Grid) -> dict[str, np.ndarray]:
    names = np.array(grid.networks[outcome.labels.topology].names, object)
    iterations = outcome.curves["iteration"][node_checkpoints(len(names))]
    return {
        "node": np.repeat(names, len(iterations)),
        "iteration": np.tile(iterations, len(names)),
        "risk": outcome.node_risk.T.ravel(),
        "theory_finite": outcome.theory["node_risk"].T.ravel(),
    }


def _replicates(outcome: Outcome) -> dict[str, np.ndarray]:
    """The last decade, which is all that the claims resample."""
    window = fit_window(outcome.curves["iteration"])
    iterations, seeds = outcome.curves["iteration"][window], len(outcome.per_seed["risk"])
    return {
        "seed": np.repeat(np.arange(seeds, dtype=np.int32), len(iterations)),
        "iteration": np.tile(iterations.astype(np.int32), seeds),
        **{name: values[:, window].ravel() for name, values in outcome.per_seed.items()},
    }


def _notes(grid: Grid, results: list[Outcome]) -> list[str]:
    notes = list(grid.table.notes) if grid.table else []
    if grid.table and grid.study.problem.loss == "least_squares":
        scaled = "standardised" if grid.table.classes is None else "coded as ±1"
        notes.append(
            f"The risk is that of the {scaled} target; the test score is in its own units."
        )
    unrecovered = sum(
        not each.diverged_seeds and each.curves["risk"][-1] > 100 * each.curves["risk"][0]
        for each in results
    )
    if unrecovered:
        notes.append(
            f"{unrecovered} of {len(results)} settings end over 100 times above their first risk: "
            "they have not recovered from a step that was too large. Lower `mu` or raise `offset`."
        )
    return notes
