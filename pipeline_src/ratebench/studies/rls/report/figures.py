"""A kernel RLS fit: the function, its predictions on held-out rows, and the choice of α and γ."""

from functools import partial

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ratebench.report.figures.axes import heat_map, log_axis, log_limits, positive, thinned
from ratebench.report.figures.chart import DASHED, GREY, INK, Chart, LegendKey, Panel
from ratebench.report.figures.scores import MEASURES, Measure
from ratebench.report.figures.theme import BLUE, RED, series_key
from ratebench.report.words import (
    count,
    named,
    number,
    part_shown,
    percent,
    power_of_ten,
    sentences,
    shortened,
    unpadded,
    when,
)
from ratebench.studies.rls.ties import are_tied

_FIT, _TRUTH = LegendKey("fit", BLUE), LegendKey("true function", INK, DASHED)
_POINTS = LegendKey("training points", RED, None, "o")
_SELECTED = LegendKey("selected", INK, None, "o", hollow=True)
_MOST_POINTS, _MOST_CLASSES, _MOST_GAMMAS = 5000, 12, 6
_NORMAL_95 = 1.96


def function(fit: pd.DataFrame, points: pd.DataFrame, scores: pd.Series) -> Chart:
    known = bool(fit.truth.notna().any())
    return Chart(
        "fit",
        f"What does RLS learn from {count(scores.n_train, 'point')}?",
        f"The fit is never further than {number((fit.fitted - fit.truth).abs().max())} from the "
        "true function."
        if known
        else f"A curve that misses held-out rows by {number(scores.score)}, as a root mean square.",
        sentences(
            "The dark band is the 95% interval of the function, and the pale one that of a new "
            "point, if the data come from the Gaussian process whose mean RLS is."
            if fit["std"].notna().any()
            else "One fit, with no band.",
            part_shown(len(points), scores.n_train, "points"),
        ),
        [Panel("", partial(_draw_function, fit, points, scores.target))],
        [_FIT, *([_TRUTH] if known else []), _POINTS],
        fit,
        (2.6,),
    )


def _draw_function(fit: pd.DataFrame, points: pd.DataFrame, target: str, axes: Axes) -> None:
    many = len(points) > 200
    look = {"color": _POINTS.colour, "linewidth": 0, "rasterized": many, "zorder": 1 if many else 3}
    sns.scatterplot(points, x="x", y="y", s=12 if many else 20, ax=axes, **look)
    for spread in fit["std"], np.hypot(fit["std"], fit.noise_std):
        ends = fit.fitted - _NORMAL_95 * spread, fit.fitted + _NORMAL_95 * spread
        axes.fill_between(fit.x, *ends, color=BLUE, alpha=0.16, linewidth=0, rasterized=True)
    sns.lineplot(fit, x="x", y="fitted", estimator=None, ax=axes, **_FIT.style)
    axes.plot(fit.x, fit.truth.astype(float), **_TRUTH.styled(linewidth=0.8))
    axes.set(xlabel="x", ylabel=shortened(target, 30))


def predictions(rows: pd.DataFrame, scores: pd.Series) -> Chart:
    shown = rows.iloc[thinned(range(len(rows)), _MOST_POINTS)]
    errors = (rows.predicted - rows.actual).abs()
    return Chart(
        "predictions",
        "How close are the predictions on held-out rows?",
        f"Half are within {number(errors.median())} of the actual {named(scores.target)}, and nine "
        f"in ten within {number(errors.quantile(0.9))}.",
        sentences(
            "One point for each held-out row, from one split; exact predictions lie on the dashes.",
            part_shown(len(shown), len(rows), "rows"),
        ),
        [Panel("", partial(_draw_predictions, shown, scores.target))],
        [],
        shown,
    )


def _draw_predictions(rows: pd.DataFrame, target: str, axes: Axes) -> None:
    many = len(rows) > 400
    look = {"s": 6 if many else 16, "alpha": 0.4 if many else 0.75, "rasterized": many}
    sns.scatterplot(rows, x="actual", y="predicted", color=BLUE, linewidth=0, ax=axes, **look)
    ends = [rows.actual.min(), rows.actual.max()]
    axes.plot(ends, ends, **LegendKey("", GREY, DASHED).style)
    axes.set(xlabel=f"actual {shortened(target, 36)}", ylabel="predicted")


def confusion(rows: pd.DataFrame) -> Chart:
    pairs = rows[["actual", "predicted"]].astype(str)
    counts = pairs.value_counts()
    everyone = pairs.stack().value_counts().index
    classes = sorted(everyone[:_MOST_CLASSES])
    grid = counts.unstack().reindex(index=classes, columns=classes).fillna(0).astype(int)
    wrong = pairs[pairs.actual != pairs.predicted].value_counts()
    answer = f"None: all {count(len(rows), 'held-out row')} are classified correctly."
    if len(wrong):
        actual, predicted = wrong.index[0]
        answer = (
            f"{wrong.sum():,} of {count(len(rows), 'held-out row')} "
            f"({percent(wrong.sum() / len(rows))}) went wrong. The commonest mistake takes "
            f"{named(actual)} for {named(predicted)} ({count(wrong.iloc[0], 'row')})."
        )
    return Chart(
        "confusion",
        "Which classes are mistaken for which?",
        answer,
        sentences(
            "Counts of held-out rows, from one split.",
            part_shown(len(classes), len(everyone), "classes, the commonest"),
        ),
        [Panel("", partial(_draw_confusion, grid))],
        [],
        counts.reset_index(name="rows"),
        (3.4,),
    )


def _draw_confusion(grid: pd.DataFrame, axes: Axes) -> None:
    heat_map(axes, grid / max(1, grid.max(axis=None)), np.where(grid, grid.astype(str), ""))
    axes.set(xlabel="predicted", ylabel="actual")


def selection(candidates: pd.DataFrame, classifies: bool) -> Chart:
    is_svm = bool(candidates.alpha.isna().all())
    chosen = candidates[candidates.selected].iloc[0]
    strength, measure = "C" if is_svm else "alpha", MEASURES[chosen.metric]
    ties = are_tied(candidates.score, chosen.score).sum() - 1
    along, across = (strength, "gamma")[:: 1 if candidates[strength].nunique() > 1 else -1]
    symbols = {strength: "C" if is_svm else "α", "gamma": "γ"}
    groups = [rows.sort_values(along) for _, rows in candidates.groupby(across, dropna=False)]
    kept = thinned(range(len(groups)), _MOST_GAMMAS)
    lines = [
        rows for position, rows in enumerate(groups) if position in kept or rows.selected.any()
    ]
    keys = [
        series_key(f"{symbols[across]} = {unpadded(rows[across].iloc[0], 3)}", position)
        for position, rows in enumerate(lines)
    ]
    values = [
        f"{symbol} = {unpadded(chosen[name], 3)}"
        for name, symbol in symbols.items()
        if pd.notna(chosen[name])
    ]
    return Chart(
        "selection",
        "Which regularization and kernel width fit best?",
        sentences(
            f"{' and '.join(values)}, where the {measure.name} is {measure.text(chosen.score)}.",
            when(ties > 0, f"That is a tie with {count(ties, 'other candidate')}."),
        ),
        sentences(
            f"Scores by {chosen.method}, on training rows only.",
            when(
                classifies and chosen.metric == "rmse", "They are those of the classes' ±1 codes."
            ),
            when((candidates[along] == 0).any(), "An α of zero is drawn at the left edge."),
            part_shown(len(lines), len(groups), "curves"),
        ),
        [Panel("", partial(_draw_selection, lines, keys, along, symbols[along], measure))],
        [*keys, _SELECTED] if candidates[across].notna().any() else [_SELECTED],
        candidates,
        (2.8,),
    )


def _draw_selection(
    lines: list[pd.DataFrame],
    keys: list[LegendKey],
    along: str,
    symbol: str,
    measure: Measure,
    axes: Axes,
) -> None:
    everything = pd.concat(lines)
    limits = log_limits(everything[along], margin=0.08)
    # An axis cannot show a score such as 1e200, so that is drawn in a unit of its own.
    power = int(np.log10(np.nan_to_num(everything.score.max()) or 1) / 50) * 50
    unit, name = 10.0**power, measure.name + when(power, f" ÷ {power_of_ten(power)}")
    for rows, key in zip(lines, keys, strict=True):
        x = rows[along].clip(lower=limits[0])
        y = rows.score if measure.rises else positive(rows.score / unit)
        axes.plot(x, y, **key.style)
        ring = _SELECTED.styled(markersize=11, markerfacecolor="none")
        axes.plot(x[rows.selected], y[rows.selected], **ring)
    log_axis(axes, "x", symbol, limits)
    if measure.rises:
        axes.set(ylabel=measure.name, ymargin=0.1)
    else:
        log_axis(axes, "y", name, log_limits(everything.score / unit, margin=0.1))
    if measure.is_share and measure.rises:
        axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))
