"""A kernel RLS fit: the function, and its predictions on held-out rows."""

from functools import partial

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from ratebench.report.figures.axes import heat_map, thinned
from ratebench.report.figures.chart import DASHED, GREY, INK, Chart, LegendKey, Panel
from ratebench.report.figures.theme import BLUE, RED
from ratebench.report.words import (
    count,
    named,
    number,
    part_shown,
    sentences,
    shortened,
)

_FIT, _TRUTH = LegendKey("fit", BLUE), LegendKey("true function", INK, DASHED)
_POINTS = LegendKey("training points", RED, None, "o")
_MOST_POINTS, _MOST_CLASSES = 5000, 12
_NORMAL_95 = 1.96


def function(fit: pd.DataFrame, points: pd.DataFrame, scores: pd.Series) -> Chart:
    known = bool(fit.truth.notna().any())
    return Chart(
        "fit",
        f"What does RLS learn from {count(scores.n_train, 'point')}?",
        f"The fit is never further than {number((fit.fitted - fit.truth).abs().max())} from the "
        "true function."
        if known
        else f"The fit misses held-out rows by {number(scores.score)}, as a root mean square.",
        sentences(
            "The inner band is the 95% interval of the function, and the outer one that of a new "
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
    axes.set(xlabel="the feature, x", ylabel=shortened(target, 30))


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
    axes.set(xlabel=f"actual {shortened(target, 36)}", ylabel=f"predicted {shortened(target, 28)}")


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
            f"Of {count(len(rows), 'held-out row')}, {wrong.sum():,} went wrong. "
            "The commonest mistake takes "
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
    grid = grid.rename_axis(index="actual class", columns="predicted class")
    scale = Normalize(0, max(1, grid.to_numpy().max()))
    heat_map(axes, grid, np.where(grid, grid.astype(str), ""), scale, "held-out rows")
