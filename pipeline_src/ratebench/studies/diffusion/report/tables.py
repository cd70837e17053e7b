"""The tables of a diffusion study, each narrow enough for a paper."""

import pandas as pd

from ratebench.report.content import Table, estimate_columns
from ratebench.report.figures.scores import MEASURES
from ratebench.report.words import (
    MISSING,
    inside,
    interval,
    number,
    shortened,
    unpadded,
    when,
    whole,
)
from ratebench.studies.diffusion.axes import KEY, OWN_DEVIATION
from ratebench.studies.diffusion.report.figures.own_optima import decibels
from ratebench.studies.diffusion.report.sweep import Sweep

_COSTS = ["target_risk", "iterations_to_target", "messages_to_target", "bits_to_target"]
_RATIOS = ["baseline_ratio", "baseline_ratio_low", "baseline_ratio_high"]
_MIXING = ["spectral_gap", "theorem_holds_from", "theorem_extrapolated"]


def diffusion_tables(sweep: Sweep) -> list[Table]:
    """The study's tables. Each lists a setting's strategies from the lowest final risk up."""
    cells = sweep.with_rounded_slopes.sort_values(["setting", "rank"], kind="stable")
    varying = sweep.axes if cells.setting.nunique() > 1 else []
    labels = {column.capitalize(): list(cells[column]) for column in [*varying, "strategy"]}
    kinds = [_results, _ratios, _slopes, _costs, _steps, _transients, _steady_states]
    kinds += [_own_optima] * ("msd_own" in cells)
    tables = [table(sweep, cells, labels) for table in kinds]
    return [table for table in tables if len(table.columns) > len(table.text)]


def _results(sweep: Sweep, cells: pd.DataFrame, labels: dict[str, list[str]]) -> Table:
    rows, metric = list(cells.itertuples()), next(iter(cells.metric.dropna()), "")
    early = pd.Series((cells.round_end < sweep.horizon).any(), cells.index)
    numbers = {
        "Iteration": [whole(end) for end in cells.round_end.where(early)],
        "Risk": [
            inside(row.risk, row.risk_low, row.risk_high) if row.stable else row.status
            for row in rows
        ],
        "95% interval": [
            interval(row.risk_low, row.risk_high) if row.stable else MISSING for row in rows
        ],
        "Finite-time": [number(row.theory_finite) for row in rows],
        "Asymptotic": [number(row.theory_asymptotic) for row in rows],
    }
    if measure := MEASURES.get(metric):
        scores = cells.test_score.where(cells.metric == metric)
        numbers[f"Test {measure.name}"] = list(map(measure.text, scores))
    title = f"Risk at {sweep.end}, and both theories"
    return Table("summary", title, labels, numbers, sweep.tables["summary"])


def _ratios(sweep: Sweep, cells: pd.DataFrame, labels: dict[str, list[str]]) -> Table:
    compared = cells[_RATIOS].where(cells.stable & (cells.strategy.nunique() > 1), axis=0)
    ratios, lows, highs = (compared[column] for column in _RATIOS)
    own = cells.strategy == cells.baseline
    baseline = cells.baseline.iloc[0]
    numbers = {
        f"Risk ÷ {shortened(baseline, 24)}": list(map(inside, ratios, lows, highs)),
        "95% interval": list(map(interval, lows.mask(own), highs)),
    }
    title = f"Risk at {sweep.end} as a multiple of that of {baseline}, on the same draws"
    return Table("ratios", title, labels, numbers, cells[[*KEY, "baseline", *_RATIOS]])


def _slopes(sweep: Sweep, cells: pd.DataFrame, labels: dict[str, list[str]]) -> Table:
    numbers = estimate_columns("Slope", cells[["slope", "slope_low", "slope_high"]]) | {
        "Finite-time": list(map(number, cells.slope_finite)),
        "Asymptotic": list(map(number, cells.slope_theory)),
    }
    text = labels | {"Regime": list(cells.regime)}
    window = f"from iteration {whole(cells.fit_from.min())} to {whole(cells.fit_to.max())}"
    return Table(
        "slopes", f"Fitted and predicted slopes, {window}", text, numbers, sweep.tables["rates"]
    )


def _costs(sweep: Sweep, cells: pd.DataFrame, labels: dict[str, list[str]]) -> Table:
    rows = list(cells.itertuples())
    numbers = {
        "Spectral gap": [number(row.spectral_gap) for row in rows],
        "Theorem 1 from": [
            when(row.theorem_extrapolated, "about ") + whole(row.theorem_holds_from) for row in rows
        ],
        "Iterations": [whole(cost) for cost in cells.iterations_to_target.where(cells.stable)],
        "Messages": [whole(cost) for cost in cells.messages_to_target.where(cells.stable)],
    }
    if sweep.compresses:
        numbers["Bits"] = [number(cost) for cost in cells.bits_to_target.where(cells.stable)]
    target = sweep.target
    title = "Mixing" + when(
        pd.notna(target), f", and the cost of reaching a risk of {number(target)}"
    )
    return Table("mixing_and_cost", title, labels, numbers, cells[[*KEY, *_MIXING, *_COSTS]])


def _steps(sweep: Sweep, cells: pd.DataFrame, labels: dict[str, list[str]]) -> Table:
    ends = {"": "", "low": ", the lowest tried", "high": ", the highest tried"}
    how = [f"{row.mu_chosen_by}{ends[row.mu_at_end]}" or MISSING for row in cells.itertuples()]
    numbers = {"μ": [unpadded(mu) for mu in cells.mu.where(cells.mu_chosen_by != "")]}
    data = cells[[*KEY, "mu", "mu_chosen_by", "mu_at_end"]]
    title = f"The steps chosen for {whole(sweep.horizon)} iterations"
    return Table("steps", title, labels | {"Chosen by": how}, numbers, data)


def _transients(sweep: Sweep, cells: pd.DataFrame, labels: dict[str, list[str]]) -> Table:
    times = cells.filter(regex="^transient_time")
    numbers = {
        "Iteration": list(map(whole, times.transient_time)),
        "95% interval": list(map(interval, times.transient_time_low, times.transient_time_high)),
        "Finite-time": list(map(whole, times.transient_time_theory)),
    }
    factor = unpadded(sweep.config["transient_factor"])
    centres = list(cells.transient_against[cells.transient_against != ""].unique())
    centre = f"the fusion centre {centres[0]}" if len(centres) == 1 else "a fusion centre"
    title = f"From when the risk stays within a factor of {factor} of that of {centre}"
    if len(centres) > 1:
        labels = labels | {"Centre": [each or MISSING for each in cells.transient_against]}
    data = cells[[*KEY, "transient_against", *times]]
    return Table("transients", title, labels, numbers, data)


def _steady_states(sweep: Sweep, cells: pd.DataFrame, labels: dict[str, list[str]]) -> Table:
    levels = cells.filter(regex="^steady_msd_db")
    numbers = estimate_columns("MSD (dB)", levels.iloc[:, :3]) | {
        "Finite-time": list(map(number, levels.steady_msd_db_theory)),
        "Asymptotic": list(map(number, levels.steady_msd_db_asymptotic)),
    }
    title = f"Steady mean square deviation over the second half of {whole(sweep.horizon)} "
    title += "iterations, and both theories"
    return Table("steady_msd", title, labels, numbers, cells[[*KEY, *levels]])


def _own_optima(sweep: Sweep, cells: pd.DataFrame, labels: dict[str, list[str]]) -> Table:
    is_shown = cells.stable & cells.msd_own.notna()
    levels = decibels(cells[[*OWN_DEVIATION, "msd"]].where(is_shown, axis=0))
    numbers = estimate_columns("From its own (dB)", levels[OWN_DEVIATION])
    numbers["From the common (dB)"] = list(map(number, levels.msd))
    title = (
        f"A node's mean square deviation from its own optimum and the common one, at {sweep.end}"
    )
    return Table("own_optimum", title, labels, numbers, cells[[*KEY, *levels]])
