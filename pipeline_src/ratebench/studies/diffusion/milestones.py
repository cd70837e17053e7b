"""When a curve reaches a target, catches up with a fusion centre, or settles."""

from typing import Any

import numpy as np

from ratebench.diffusion.theory.regimes import CLOSE
from ratebench.intervals import (
    at_least,
    mean_intervals,
    paired_ratio,
    percentile_interval,
    resampled_means,
)
from ratebench.studies.diffusion.crossings import falls_for_good, first_lead
from ratebench.studies.diffusion.outcomes import Outcome

_ENDS = ("", "_low", "_high")


def costs_to_target(outcome: Outcome, target: float) -> dict[str, Any]:
    """The columns of what it takes to reach the target risk.

    The ends of the iterations' interval are where those of the risk's interval cross.
    """
    rounds, target = outcome.rounds, _goal(outcome, target)
    level = target if outcome.is_ok else np.nan
    reached = {end: _crossing(outcome, rounds[f"risk{end}"], level) for end in _ENDS}
    return {
        "target_risk": target,
        "iterations_to_target": reached[""],
        "messages_to_target": np.interp(reached[""], rounds["iteration"], rounds["messages"]),
        **{
            f"bits_to_target{end}": np.interp(reached[end], rounds["iteration"], rounds["bits"])
            for end in _ENDS
        },
        "seconds_to_target": np.interp(reached[""], rounds["iteration"], rounds["seconds"]),
    }


def rounds_to_target(outcome: Outcome, risk: float, score: float | None) -> dict[str, float]:
    """The rounds until the test score first reaches `score` or, with none, the target risk."""
    rounds, metric = outcome.rounds, outcome.setting.problem.metric
    found = dict.fromkeys(_ENDS, np.nan)
    if score and metric:
        # An accuracy rises to its target, so the high end of its interval gets there first.
        sign, ends = (1, ("", "_high", "_low")) if metric == "accuracy" else (-1, _ENDS)
        for end, column in zip(_ENDS, ends, strict=True):
            lead = sign * (rounds[f"test_score{column}"] - score)
            found[end] = first_lead(rounds["rounds"], lead[None]).item()
    elif not score:
        for end in _ENDS:
            reached = _crossing(outcome, rounds[f"risk{end}"], _goal(outcome, risk))
            found[end] = np.interp(reached, rounds["iteration"], rounds["rounds"])
    counted = outcome.is_ok and outcome.setting.strategy.method.cooperates
    columns = {f"rounds_to_target{end}": found[end] if counted else np.nan for end in _ENDS}
    return {"target_score": score or np.nan} | columns


def _goal(outcome: Outcome, target: float) -> float:
    """The target, or NaN if the start already meets it, so that it would cost nothing."""
    return target if target < outcome.setting.problem.starting_risk else np.nan


def bits_ratios(rivals: list[Outcome], target: float) -> list[dict[str, Any]]:
    """Each rival's bits to the target over the fewest that any needs, with a paired interval."""
    names = [f"bits_ratio{end}" for end in _ENDS]
    rows: list[dict[str, Any]] = [dict.fromkeys(names, np.nan) | {"bits_against": ""}] * len(rivals)
    target = _goal(rivals[0], target)
    bits = [_bits_to(each, each.rounds["risk"][None], target)[0] for each in rivals]
    reached = [at for at, each in enumerate(rivals) if 0 < bits[at] < np.inf and each.is_ok]
    if len(reached) < 2:
        return rows
    fewest = min(reached, key=bits.__getitem__)
    least_below, most_below = _resampled_bits(rivals[fewest], target)
    for at in reached:
        least, most = _resampled_bits(rivals[at], target)
        seeds = len(rivals[at].final_risks)
        ends = percentile_interval(least / most_below, most / least_below, seeds)
        ends = ends if rivals[fewest].has_intervals else (np.nan, np.nan)
        ratio = (1.0, 1.0, 1.0) if at == fewest else (bits[at] / bits[fewest], *ends)
        against = {"bits_against": rivals[fewest].labels["strategy"]}
        rows[at] = dict(zip(names, ratio, strict=True)) | against
    return rows


def _resampled_bits(outcome: Outcome, target: float) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most bits to the target in each resample.

    One that misses the target needs at least the whole run's bits.
    """
    curves = resampled_means(outcome.seeds_at(outcome.rounds["iteration"]))
    bits = _bits_to(outcome, curves, target)
    return np.minimum(bits, outcome.rounds["bits"][-1]), bits


def _bits_to(outcome: Outcome, curves: np.ndarray, target: float) -> np.ndarray:
    """The bits to the target for each row of `curves`; infinite if it ends above the target."""
    reached, rounds = _crossings(outcome, curves, target), outcome.rounds
    bits = np.interp(reached, rounds["iteration"], rounds["bits"])
    return np.where(np.isnan(reached), np.inf, bits)


def transient(outcome: Outcome, centre: Outcome | None, factor: float) -> dict[str, float]:
    """The iteration from which the risk stays within `factor` of the centre's, and its interval."""
    names = [f"transient_time{end}" for end in (*_ENDS, "_theory")]
    if (
        centre is None
        or not outcome.is_ok
        or outcome.setting.iterations > centre.setting.iterations
    ):
        return dict.fromkeys(names, np.nan)
    rounds, floor = outcome.rounds, outcome.setting.problem.risk_floor
    iterations, known = rounds["iteration"], centre.setting.measured

    def of_centre(column: str) -> np.ndarray:
        logs = np.log(at_least(centre.measured[column], floor))
        return np.exp(np.interp(np.log(iterations), np.log(known), logs))

    # Where a round ends between the centre's checkpoints, its seeds are scaled to the mean there.
    nearest = known[centre.setting.rows_of(iterations)]
    theirs = (
        centre.seeds_at(nearest) * of_centre("risk") / at_least(centre.at(nearest)["risk"], floor)
    )
    ours, ratio = outcome.seeds_at(iterations), at_least(rounds["risk"], floor) / of_centre("risk")
    bounds = np.array([ratio, ratio])
    after = len(ratio) - np.logical_and.accumulate((ratio <= factor)[::-1]).sum()
    for rows, side in ((range(after - 1, -1, -1), 0), (range(after, len(ratio)), 1)):
        for row in rows:  # outwards from the crossing, until the interval is clear of the factor
            bounds[:, row] = paired_ratio(ours[:, row], theirs[:, row], floor)[1:]
            if (bounds[side, row] <= factor) == side:
                break
    predicted = at_least(rounds["theory_finite"], floor) / of_centre("theory_finite")
    times = [_crossing(outcome, curve, factor) for curve in (ratio, *bounds, predicted)]
    if len(ours) == 1:
        times[1:3] = np.nan, np.nan
    return dict(zip(names, times, strict=True))


def steady_state(outcome: Outcome) -> dict[str, float]:
    """The mean square deviation in dB over the second half, if a constant step holds it level."""
    names = [f"steady_msd_db{end}" for end in (*_ENDS, "_theory", "_asymptotic")]
    rounds, setting = outcome.rounds, outcome.setting
    late = rounds["iteration"] * 2 >= setting.iterations
    values = np.full(len(names), np.nan)
    is_measured = outcome.is_ok and setting.problem.has_optimum and late.sum() > 1
    if is_measured and not setting.strategy.schedule.decay:
        msd = outcome.seeds_at(rounds["iteration"][late], "msd")
        predicted = rounds["msd_theory"][late]
        low = high = predicted[0] / predicted[-1]
        if np.isnan(low):
            ratio, low, high = paired_ratio(msd[:, 0], msd[:, -1], 0.0)
            low, high = np.fmin(low, ratio), np.fmax(high, ratio)
        is_level = low <= 1 + CLOSE and high >= 1 - CLOSE
        if is_level and rounds["risk"][-1] > setting.problem.risk_floor:
            simulated = np.ravel(mean_intervals(msd.mean(axis=1, keepdims=True)))
            values = np.array([*simulated, predicted.mean(), rounds["msd_asymptotic"][-1]])
    return dict(zip(names, 10 * np.log10(values), strict=True))


def _crossing(outcome: Outcome, values: np.ndarray, level: float) -> float:
    """The end of the round at which `values` fall below `level` for good, from log–log axes."""
    return float(_crossings(outcome, values[None], level)[0])


def _crossings(outcome: Outcome, curves: np.ndarray, level: float) -> np.ndarray:
    length = outcome.setting.strategy.local_steps
    return falls_for_good(outcome.rounds["iteration"], curves, level, length)
