"""The tables of a diffusion study, each narrow enough for a paper."""

import pandas as pd

from ratebench.report.content import Table, estimate_columns
from ratebench.report.words import (
    MISSING,
    capital,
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
from ratebench.studies.diffusion.report.figures.rates import fitted_window
from ratebench.studies.diffusion.report.sweep import CellRow, Sweep
from ratebench.studies.diffusion.report.targets import rounds_table

_COSTS = [
    "target_risk",
    "iterations_to_target",
    "messages_to_target",
    "bits_to_target",
    "seconds_to_target",
]
_RATIOS = ["baseline_ratio", "baseline_ratio_low", "baseline_ratio_high"]
_MIXING = ["spectral_gap", "theorem_holds_from", "theorem_extrapolated"]


def diffusion_tables(sweep: Sweep) -> list[Table]:
    """The study's tables. Each lists a setting's strategies from the best at the end down."""
    cells = sweep.with_rounded_slopes.sort_values(["setting", "rank"], kind="stable")
    if sweep.is_federated and sweep.classifies:
        worse = -cells.test_score.where(cells.stable)
        cells = cells.assign(worse=worse).sort_values(["setting", "worse"], kind="stable")
    varying = sweep.axes if cells.setting.nunique() > 1 else []
    labels = {column.capitalize(): list(cells[column]) for column in [*varying, "strategy"]}
    counts_rounds = bool(sweep.is_federated or sweep.target_score > 0)
    counts_rounds &= sweep.ranks_by("rounds", of_score=sweep.target_score > 0)
    kinds = [_results, *[rounds_table] * counts_rounds]
    kinds += [_ratios] * (not sweep.aims_at_target)
    kinds += [_bits] * (sweep.compresses and sweep.ranks_by("bits"))
    # A training loss levels off above zero, so its slope is no rate.
    has_rates = sweep.has_theory or (sweep.risk == "risk" and not sweep.is_federated)
    kinds += [*[_slopes] * has_rates, _costs, _steps, _transients, _steady_states]
    kinds += [_own_optima] * ("msd_own" in cells)
    tables = [table(sweep, cells, labels) for table in kinds]
    return [table for table in tables if len(table.columns) > len(table.text)]


def _results(sweep: Sweep, cells: pd.DataFrame, labels: dict[str, list[str]]) -> Table:
    rows, scores, spent = list(cells.itertuples()), {}, {}
    risks = {
        capital(sweep.risk): [
            inside(row.risk, row.risk_low, row.risk_high) if row.stable else row.status
            for row in rows
        ],
        "95% interval": [
            interval(row.risk_low, row.risk_high) if row.stable else MISSING for row in rows
        ],
        "Finite-time": [number(row.theory_finite) for row in rows],
        "Asymptotic": [number(row.theory_asymptotic) for row in rows],
    }
    title = f"{capital(sweep.risk)} {sweep.final}"
    title += _theories(cells.theory_finite, cells.theory_asymptotic)
    if len(sweep.scored):
        measure, scored = sweep.measure, sweep.scored.reindex(cells.index)
        ends = scored.test_score_low, scored.test_score_high
        values, intervals = zip(*map(measure.estimate, scored.test_score, *ends), strict=True)
        name = capital(measure.name)
        scores = {f"Test {measure.name}": list(values), f"{name}'s 95% interval": list(intervals)}
    if sweep.is_federated:
        are_unequal = cells.rounds.nunique(dropna=False) > 1
        spent["Rounds"] = [whole(each) if are_unequal else MISSING for each in cells.rounds]
        spent["Epochs"] = list(map(number, cells.epochs))
    elif sweep.limits or (cells.round_end < cells.iteration).any():
        spent["Iteration"] = list(map(whole, cells.round_end))
    for cost in dict.fromkeys([*sweep.limits, "seconds"]):
        spent[capital(cost)] = list(map(whole if cost == "rounds" else number, cells[cost]))
    numbers = spent | risks | scores
    if scores and sweep.is_federated:
        numbers, time = scores | risks | spent, when(sweep.last != sweep.final, f" {sweep.last},")
        title = f"Test {measure.name}{time} and {title[0].lower()}{title[1:]}"
    return Table("summary", title, labels, numbers, sweep.tables["summary"])


def _theories(*predictions: pd.Series) -> str:
    """The end of a title, which promises only the theories that the table has."""
    return ["", ", and its prediction", ", and both theories"][
        sum(each.notna().any() for each in predictions)
    ]


def _ratios(sweep: Sweep, cells: pd.DataFrame, labels: dict[str, list[str]]) -> Table:
    compared = cells[_RATIOS].where(cells.stable & (cells.strategy.nunique() > 1), axis=0)
    ratios, lows, highs = (compared[column] for column in _RATIOS)
    own = cells.strategy == cells.baseline
    baseline = cells.baseline.iloc[0]
    numbers = {
        f"{capital(sweep.risk)} ÷ {shortened(baseline, 24)}": list(
            map(inside, ratios, lows, highs)
        ),
        "95% interval": list(map(interval, lows.mask(own), highs)),
    }
    title = f"{capital(sweep.risk)} {sweep.final} as a multiple of that of “{baseline}”"
    title += ", on the same draws"
    return Table("ratios", title, labels, numbers, cells[[*KEY, "baseline", *_RATIOS]])


def _bits(sweep: Sweep, cells: pd.DataFrame, labels: dict[str, list[str]]) -> Table:
    sent, ratios = (cells.filter(regex=f"^bits_{name}") for name in ("to_target", "ratio"))
    ratios = ratios.mask(cells.strategy == cells.bits_against, axis=0)
    numbers = estimate_columns("Bits", sent)
    numbers |= estimate_columns("÷ the fewest", ratios, "Its 95% interval")
    title = f"Bits to reach a {sweep.risk} of {number(sweep.target)}"
    return Table("bits", title, labels, numbers, cells[[*KEY, "target_risk", *sent, *ratios]])


def _slopes(sweep: Sweep, cells: pd.DataFrame, labels: dict[str, list[str]]) -> Table:
    numbers = estimate_columns("Slope", cells[["slope", "slope_low", "slope_high"]]) | {
        "Finite-time": list(map(number, cells.slope_finite)),
        "Asymptotic": list(map(number, cells.slope_theory)),
    }
    regimes = {"Regime": [regime or MISSING for regime in cells.regime]}
    text = labels | regimes if (cells.regime != "").any() else labels
    is_predicted = cells[["slope_finite", "slope_theory"]].notna().any(axis=None)
    title = f"Fitted {when(is_predicted, 'and predicted ')}slopes, {fitted_window(cells)}"
    return Table("slopes", title, text, numbers, sweep.tables["rates"])


def _costs(sweep: Sweep, cells: pd.DataFrame, labels: dict[str, list[str]]) -> Table:
    rows = list(cells.itertuples())
    unit = "rounds" if sweep.is_federated else "iterations"
    units = [unit, "messages", "seconds"]
    spent = {
        capital(cost): [_spent(sweep, row, cost) for row in rows]
        for cost in units
        if sweep.ranks_by(cost)
    }
    numbers = {
        "Spectral gap": [number(row.spectral_gap) for row in rows],
        "Theorem 1 from" + when(sweep.is_federated, " iteration"): [
            when(row.theorem_extrapolated, "about ") + whole(row.theorem_holds_from) for row in rows
        ],
        **spent,
    }
    mixes = cells[["spectral_gap", "theorem_holds_from"]].notna().any(axis=None)
    cost = f"the cost of reaching a {sweep.risk} of {number(sweep.target)}"
    parts = ["mixing"] * bool(mixes) + [cost] * any(
        set(each) != {MISSING} for each in spent.values()
    )
    title = capital(", and ".join(parts))
    return Table("mixing_and_cost", title, labels, numbers, cells[[*KEY, *_MIXING, *_COSTS]])


def _spent(sweep: Sweep, cell: CellRow, cost: str) -> str:
    spent = (
        sweep.spent_on_target(cell, cost)
        if cost == "rounds"
        else getattr(cell, f"{cost}_to_target")
    )
    return (number if cost in ("bits", "seconds") else whole)(spent) if cell.stable else MISSING


def _steps(sweep: Sweep, cells: pd.DataFrame, labels: dict[str, list[str]]) -> Table:
    ends = {"": "", "low": ", the lowest tried", "high": ", the highest tried"}
    how = [f"{row.mu_chosen_by}{ends[row.mu_at_end]}" or MISSING for row in cells.itertuples()]
    is_chosen = (cells.mu_chosen_by != "").any()
    numbers = {"μ": list(map(unpadded, cells.mu))} if is_chosen or cells.mu.nunique() > 1 else {}
    data = cells[[*KEY, "mu", "mu_chosen_by", "mu_at_end"]]
    if not is_chosen:
        return Table("steps", "Each strategy's step", labels, numbers, data)
    title = f"The steps chosen for {sweep.length}"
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
    centre = f"“{centres[0]}”" if len(centres) == 1 else "a fusion centre"
    title = f"From when the {sweep.risk} stays within a factor of {factor} of that of {centre}"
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
    title = f"Steady mean square deviation over the second half of {sweep.length}"
    title += _theories(levels.steady_msd_db_theory, levels.steady_msd_db_asymptotic)
    return Table("steady_msd", title, labels, numbers, cells[[*KEY, *levels]])


def _own_optima(sweep: Sweep, cells: pd.DataFrame, labels: dict[str, list[str]]) -> Table:
    is_shown = cells.stable & cells.msd_own.notna()
    levels = decibels(cells[[*OWN_DEVIATION, "msd"]].where(is_shown, axis=0))
    numbers = estimate_columns("From its own (dB)", levels[OWN_DEVIATION])
    numbers["From the common (dB)"] = list(map(number, levels.msd))
    title = f"A node's mean square deviation from its own optimum and the common one, {sweep.final}"
    return Table("own_optimum", title, labels, numbers, cells[[*KEY, *levels]])
