"""Test error against messages sent, for nodes that learn a kernel model without pooling data."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import AxisLimits, band, curve, log_axis, log_limits, thinned
from ratebench.report.figures.chart import (
    DASH_DOT,
    DASHED,
    DOTTED,
    GREY,
    INK,
    Chart,
    LegendKey,
    Panel,
)
from ratebench.report.figures.scores import MEASURES, Measure, error_limits, score_axis
from ratebench.report.inputs import StudyTables
from ratebench.report.words import count, part_shown, sentences, when

QUESTION = "What does it cost not to move the data?"
_BASELINES = {
    "pooled": LegendKey("exact RLS, data pooled", INK, DASHED),
    "pooled_features": LegendKey("random features, data pooled", INK, DOTTED),
    "alone": LegendKey("exact RLS, each node alone", GREY, DASH_DOT),
}
_PANELS, _CURVES = 6, 8


def error_against_messages(
    study: StudyTables, summary: pd.DataFrame, keys: dict[str, LegendKey], answer: str
) -> Chart:
    """The study's chart. `summary` has the rows of summary.csv that were not skipped."""
    curves, baselines = study.tables["curves"], study.tables["baselines"]
    topologies = thinned(list(summary.topology.unique()), _PANELS)
    strategies = thinned(list(summary.strategy.unique()), _CURVES)
    curves = curves[curves.topology.isin(topologies) & curves.strategy.isin(strategies)]
    limits = error_limits(curves.test_error, summary.test_error, list(baselines.test_error))
    draw = partial(_draw, keys, limits, MEASURES[summary.metric.iloc[0]])
    seeds = study.config["seeds"]
    over = summary.interval_over.iloc[0] if curves.test_error_high.notna().any() else ""
    return Chart(
        "messages",
        QUESTION,
        answer,
        sentences(
            f"Error on held-out rows, averaged over nodes and {count(seeds, 'seed')}.",
            when(over, f"Bands are 95% intervals over the {over}."),
            "Level lines involve no messages between neighbours. Random features on the pooled "
            "data are what diffusion converges to.",
            when(curves.test_error.max() > limits[1], "Larger early errors are cut off."),
            part_shown(len(topologies) * len(strategies), len(summary), "curves"),
        ),
        [
            Panel(label, partial(draw, rows, baselines[baselines.topology == label]))
            for label, rows in curves.groupby("topology", sort=False)
        ],
        [
            *(keys[strategy] for strategy in strategies),
            *(_BASELINES[method] for method in baselines.method.unique()),
        ],
        curves,
        table="summary",
    )


def _draw(
    keys: dict[str, LegendKey],
    limits: AxisLimits,
    measure: Measure,
    curves: pd.DataFrame,
    baselines: pd.DataFrame,
    axes: Axes,
) -> None:
    for row in baselines.dropna(subset="test_error").itertuples():
        axes.axhline(row.test_error, **_BASELINES[row.method].style)
    for position, (strategy, rows) in enumerate(curves.groupby("strategy", sort=False)):
        sent, errors = rows.messages > 0, rows.test_error.clip(upper=100 * limits[1])
        if sent.any():
            curve(axes, rows.messages[sent], errors[sent], keys[strategy], position)
            ends = rows.test_error_low[sent], rows.test_error_high[sent]
            band(axes, rows.messages[sent], *ends, keys[strategy])
        else:
            axes.axhline(errors.iloc[-1], **keys[strategy].styled(marker=""))
    log_axis(axes, "x", "messages sent", log_limits(curves.messages, margin=0))
    score_axis(axes, measure, limits)
