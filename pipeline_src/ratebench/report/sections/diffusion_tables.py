"""The tables of a diffusion study, each narrow enough for a paper."""

import pandas as pd

from ratebench.report.content import Table
from ratebench.report.figures.real_data import METRICS, score
from ratebench.report.sweep import KEY, Sweep
from ratebench.report.words import inside, interval, number, shortened, when, whole

_COSTS = ["target_risk", "iterations_to_target", "messages_to_target"]
_RATIOS = ["baseline_ratio", "baseline_ratio_low", "baseline_ratio_high"]
_MIXING = ["spectral_gap", "theorem_holds_from", "theorem_extrapolated"]


def diffusion_tables(sweep: Sweep) -> list[Table]:
    """Each lists a setting's strategies from the lowest final risk up."""
    cells = sweep.cells.sort_values(["setting", "rank"], kind="stable")
    varying = sweep.axes if cells.setting.nunique() > 1 else []
    labels = {column.capitalize(): list(cells[column]) for column in [*varying, "strategy"]}
    tables = [table(sweep, cells, labels) for table in (_results, _ratios, _slopes, _costs)]
    return [table for table in tables if len(table.columns) > len(table.text)]


def _results(sweep: Sweep, cells: pd.DataFrame, labels: dict[str, list[str]]) -> Table:
    rows, metric = list(cells.itertuples()), next(iter(cells.metric.dropna()), "")
    numbers = {
        "Risk": [
            inside(row.risk, row.risk_low, row.risk_high) if row.status == "ok" else row.status
            for row in rows
        ],
        "95% interval": [interval(row.risk_low, row.risk_high) for row in rows],
        "Finite-time": [number(row.theory_finite) for row in rows],
        "Asymptotic": [number(row.theory_asymptotic) for row in rows],
        f"Test {METRICS.get(metric)}": [score(metric, row.test_score) for row in rows],
    }
    title = f"Risk at iteration {whole(sweep.horizon)}, and both theories"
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
    title = f"Risk as a multiple of that of {baseline}, on the same draws"
    return Table("ratios", title, labels, numbers, cells[[*KEY, "baseline", *_RATIOS]])


def _slopes(sweep: Sweep, cells: pd.DataFrame, labels: dict[str, list[str]]) -> Table:
    rows = list(cells.itertuples())
    numbers = {
        "Slope": [inside(row.slope, row.slope_low, row.slope_high) for row in rows],
        "95% interval": [interval(row.slope_low, row.slope_high) for row in rows],
        "Finite-time": [number(row.slope_finite) for row in rows],
        "Asymptotic": [number(row.slope_theory) for row in rows],
    }
    text = labels | {"Regime": list(cells.regime)}
    return Table("slopes", "Fitted and predicted slopes", text, numbers, sweep.tables["rates"])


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
    title = f"Mixing, and the cost of reaching a risk of {number(cells.target_risk.iloc[0])}"
    return Table("mixing_and_cost", title, labels, numbers, cells[[*KEY, *_MIXING, *_COSTS]])
