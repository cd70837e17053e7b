"""Several models or several splits: their scores, and their differences on the same splits."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ratebench.report.content import Table, estimate_columns
from ratebench.report.figures.axes import draw_estimate, name_rows, rows_height
from ratebench.report.figures.chart import DASHED, GREY, Chart, LegendKey, Panel
from ratebench.report.figures.scores import MEASURES
from ratebench.report.figures.theme import BLUE
from ratebench.report.ratios import with_range
from ratebench.report.words import (
    count,
    inside,
    interval,
    listing,
    named,
    number,
    percent,
    sentences,
    when,
    whole,
)
from ratebench.studies.rls.report.kernels import kernels_chosen
from ratebench.studies.rls.ties import are_tied

_SPLIT = LegendKey("one split", GREY, None, "|")
_MEAN = LegendKey("mean, with 95% interval", BLUE, marker="o")
_GAP = ["difference", "low", "high"]


def is_comparison(tables: dict[str, pd.DataFrame]) -> bool:
    return len(tables["scores"]) > 1


def best_rows(summary: pd.DataFrame) -> pd.DataFrame:
    """The rows of summary.csv with the best score: several, if they tie."""
    best = summary.score.max() if MEASURES[summary.metric.iloc[0]].rises else summary.score.min()
    return summary[are_tied(summary.score.to_numpy(), best)]


def question(tables: dict[str, pd.DataFrame]) -> str:
    several = len(tables["summary"]) > 1
    return "Which model predicts best?" if several else "How much does the split matter?"


def headline(tables: dict[str, pd.DataFrame]) -> str:
    summary = tables["summary"]
    measure, leaders = MEASURES[summary.metric.iloc[0]], best_rows(summary)
    best, tied = leaders.iloc[0], len(leaders) > 1
    value = measure.with_interval(best.score, best.score_low, best.score_high)
    names = listing([named(label) for label in leaders.model])
    lead = f"{names} {'tie for' if tied else 'has'} the best test {measure.name},"
    return sentences(
        f"{lead if len(summary) > 1 else f'The test {measure.name} is'} {value}"
        f"{_despite(best.model, tables['differences']) if len(summary) > 1 and not tied else ''}.",
        f"A constant guess gives {measure.text(best.baseline)}.",
    )


def _despite(best: str, differences: pd.DataFrame) -> str:
    """The words that go on from the best score, and say whether its lead is beyond chance."""
    own = differences[(differences.model == best) | (differences.other == best)]
    unclear = own[~((own.low > 0) | (own.high < 0))]
    names = [named(each) for each in unclear.model.mask(unclear.model == best, unclear.other)]
    if names:
        return f", though it cannot be told apart from {listing(names)}"
    return ", and its lead is beyond chance"


def findings(tables: dict[str, pd.DataFrame]) -> list[str]:
    """The sentences that set each model against the first."""
    summary = tables["summary"].set_index("model")
    seconds = tables["scores"].pivot(index="split", columns="model", values="seconds")
    return [_against(row, summary, seconds) for row in against_first(tables).itertuples()]


def against_first(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    differences = tables.get("differences", pd.DataFrame(columns=["model", "other"]))
    return differences[differences.other == tables["summary"].model.iloc[0]]


def _against(row: Any, summary: pd.DataFrame, seconds: pd.DataFrame) -> str:
    measure = MEASURES[row.metric]
    gap, low, high = measure.points * np.array([row.difference, row.low, row.high])
    better = (gap > 0) == measure.rises
    verdict = ("better" if better else "worse") if low > 0 or high < 0 else "no clear difference"
    kept = [whole(summary.centres[label]) for label in (row.model, row.other)]
    ratios = seconds[row.model] / seconds[row.other]
    slower = with_range(
        (row.time_ratio, ratios.min(), ratios.max()), " times as long", over="splits"
    )
    return sentences(
        f"{named(row.model)} against {named(row.other)}: {verdict}, with {measure.name} "
        f"changed by {inside(gap, low, high)}{when(measure.is_share, ' points')} "
        f"(95% interval {interval(low, high)}).",
        when(row.splits > 1, f"It wins {row.wins} of the splits, and loses {row.losses}."),
        f"Its fit takes {slower}.",
        when(kept[0] != kept[1], f"It predicts from {kept[0]} rows, against {kept[1]}."),
    )


def chart(tables: dict[str, pd.DataFrame]) -> Chart:
    summary, scores, paired = tables["summary"], tables["scores"], against_first(tables)
    splits = summary.splits.iloc[0]
    by_split = scores.pivot(index="split", columns="model", values="score")
    panels = [Panel("Score" if len(paired) else "", partial(_draw_scores, summary, by_split))]
    if len(paired):
        title = f"Paired difference from {summary.model.iloc[0]}"
        panels.append(Panel(title, partial(_draw_differences, paired, by_split)))
    return Chart(
        "models",
        question(tables),
        headline(tables),
        f"Bars are 95% intervals over {splits:,} splits. "
        "Splits of one table share rows, so the intervals are wider than two standard errors, by "
        "Nadeau and Bengio's correction."
        if splits > 1
        else "Bars are 95% intervals over the held-out rows of one split.",
        panels,
        [_SPLIT, _MEAN] if splits > 1 else [],
        scores,
        rows_height(len(summary)),
        table="models",
    )


def _draw_rows(axes: Axes, by_split: pd.DataFrame, means: pd.DataFrame) -> None:
    """A row for each model: its column of `by_split`, and its mean, low and high from `means`."""
    for row, (model, *mean) in enumerate(means.itertuples()):
        if len(values := by_split[model].to_numpy(float)) > 1:
            axes.plot(values, np.full(len(values), row + 0.25), **_SPLIT.styled(markersize=5))
        draw_estimate(axes, row, mean, _MEAN)
    name_rows(axes, list(means.index), "model")
    axes.xaxis.set_major_locator(MaxNLocator(4))


def _draw_scores(summary: pd.DataFrame, by_split: pd.DataFrame, axes: Axes) -> None:
    _draw_rows(axes, by_split, summary.set_index("model")[["score", "score_low", "score_high"]])
    measure = MEASURES[summary.metric.iloc[0]]
    axes.set(xlabel=f"test {measure.name}")
    if measure.is_share:
        axes.xaxis.set_major_formatter(PercentFormatter(xmax=1))


def _draw_differences(paired: pd.DataFrame, by_split: pd.DataFrame, axes: Axes) -> None:
    measure = MEASURES[paired.metric.iloc[0]]
    gaps = by_split.sub(by_split[paired.other.iloc[0]], axis=0)
    axes.axvline(0, **LegendKey("", GREY, DASHED).style)
    _draw_rows(axes, measure.points * gaps, measure.points * paired.set_index("model")[_GAP])
    axes.set(xlabel=f"difference in {measure.name}{when(measure.is_share, ', points')}")


def table(tables: dict[str, pd.DataFrame]) -> Table:
    summary = tables["summary"]
    gaps = against_first(tables).reindex(columns=["model", *_GAP])
    data = summary.merge(gaps.astype({"model": summary.model.dtype}), "left", "model")
    rows, splits = list(data.itertuples()), summary.splits.iloc[0]
    measure, likelihood = MEASURES[summary.metric.iloc[0]], MEASURES["log_likelihood"]
    name, scores = measure.name, tables["scores"]
    kernels = [kernels_chosen(scores[scores.model == model]) for model in summary.model]
    return Table(
        "models",
        f"Test {name} over {count(splits, 'split')}"
        + when(splits > 1, ": mean ± standard error")
        + when(len(gaps), f", and the paired difference from {summary.model.iloc[0]}"),
        {"Model": list(summary.model), "Kernel": kernels},
        {
            name[0].upper() + name[1:]: list(
                map(measure.with_error, data.score, data.standard_error)
            ),
            **estimate_columns(
                "Difference" + when(measure.is_share, ", points"),
                measure.points * data[_GAP],
                "Its 95% interval",
            ),
            "Log-likelihood": [
                likelihood.with_error(row.log_likelihood, row.log_likelihood_error) for row in rows
            ],
            "Coverage": [percent(row.coverage) for row in rows],
            "Seconds": [number(row.seconds, 2) for row in rows],
        },
        data,
    )
