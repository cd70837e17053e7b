"""Speedup as measured on each back end, and against the number of cores."""

from dataclasses import replace
from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import (
    SHIFTED,
    band,
    draw_estimate,
    log_axis,
    log_limits,
    name_rows,
    side_by_side,
    thinned,
)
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
from ratebench.report.words import named, number, percent, sentences, span, when, whole
from ratebench.studies.scaling.paired import CLUSTER, THREADS
from ratebench.studies.scaling.report.growth import SOLVER_KEYS
from ratebench.studies.scaling.report.rows import (
    SPEEDUP,
    cores,
    gains,
    on_most_cores,
    quoted,
    spread,
)

QUESTION = "How much faster is a kernel fit on several cores?"
IDEAL = LegendKey("ideal", GREY, DOTTED)
BASELINE = LegendKey("one thread", INK, DASH_DOT)
TITLES = {THREADS: "On threads", CLUSTER: "On a cluster"}
_MEASURED = LegendKey("measured", INK, marker="o")
_PREDICTED = LegendKey("predicted, not measured", INK, DASHED, "o", hollow=True)
_SHOWCASE = "Speedup of kernel RLS"
_BACK_ENDS = {THREADS: (INK, "o", -0.14), CLUSTER: (GREY, "s", 0.14)}
"""The colour, the marker and the place within a row, in the chart of measured speedups."""


def gain(strong: pd.DataFrame) -> Chart | None:
    """The chart of both back ends' measured speedups, on the most cores that each had."""
    if (rows := on_most_cores(strong)).empty:
        return None
    by_backend = {str(name): own for name, own in rows.groupby("backend", sort=False)}
    keys = {
        name: LegendKey(
            cores(name, own.workers.max()), _BACK_ENDS[name][0], None, _BACK_ENDS[name][1]
        )
        for name, own in by_backend.items()
    }
    return Chart(
        "gain",
        QUESTION,
        sentences(*map(gains, by_backend.values())),
        sentences("Both back ends run the same Dask graphs.", spread(rows)),
        [Panel("", partial(_draw_gain, rows, keys))],
        [*keys.values(), BASELINE, IDEAL],
        rows,
        table="workers",
        showcase=_SHOWCASE,
    )


def strong_scaling(strong: pd.DataFrame) -> Chart | None:
    """The chart of speedup against cores, if a back end has more than one count to show."""
    parallel = strong[(strong.workers > 1) | (strong.backend == CLUSTER)]
    shown = [name for name in TITLES if parallel.workers[parallel.backend == name].nunique() > 1]
    if not shown:
        return None
    labelled = [
        replace(SOLVER_KEYS[name], label=f"{name}, n = {whole(n)}")
        for name, n in strong.groupby("solver").n.first().items()
    ]
    lines = {name: strong[strong.backend == name] for name in shown}
    panels = [Panel(TITLES[name], partial(_draw_speedup, rows)) for name, rows in lines.items()]
    is_predicted = (strong.source == "predicted").any()
    return Chart(
        "speedup",
        "How does the speedup grow with more cores?",
        _predicted(strong) or _efficiency(strong),
        sentences(
            "The baseline is the fit on one thread.", spread(strong), _model(strong), SHIFTED
        ),
        [
            *panels,
            Panel(f"Time {TITLES[shown[-1]].lower()}", partial(_draw_seconds, lines[shown[-1]])),
        ],
        [*labelled, *[_MEASURED, _PREDICTED] * bool(is_predicted), IDEAL, BASELINE],
        strong,
        showcase=_SHOWCASE,
    )


def _predicted(strong: pd.DataFrame) -> str:
    if (rows := on_most_cores(strong, "predicted")).empty:
        return ""
    return sentences(
        f"On {cores(CLUSTER, rows.workers.max())}, the predicted speedup at these sizes is at most "
        f"{number(rows.speedup.max())}, for {named(rows.solver[rows.speedup.idxmax()])}.",
        "Predictions come from a model, and have no interval.",
    )


def _efficiency(strong: pd.DataFrame) -> str:
    by_backend = on_most_cores(strong).groupby("backend", sort=False)
    return sentences(*(efficiencies(rows) for _, rows in by_backend))


def efficiencies(rows: pd.DataFrame) -> str:
    """The sentence on the rows of one back end and one number of cores."""
    most, *others = rows.sort_values("speedup", ascending=False).itertuples()
    return sentences(
        f"On {cores(most.backend, most.workers)}, {named(most.solver)} has an efficiency of "
        f"{quoted(most, '%', 100 / most.workers)}.",
        when(others, f"Over all solvers it is {span(100 * rows.speedup / rows.workers)}%."),
    )


def _model(rows: pd.DataFrame) -> str:
    if not (rows.source == "predicted").any():
        return ""
    errors = rows.model_error.dropna().abs()
    checked = whole(rows.workers[errors.index].max())
    return sentences(
        "Counts above the machine's cores are not timed: hollow points are predictions from the "
        "Dask graphs.",
        when(
            len(errors),
            f"On the measured counts, up to {checked}, that model is off by at most "
            f"{percent(errors.max())}, given the times of their tasks.",
        ),
    )


def _draw_gain(rows: pd.DataFrame, keys: dict[str, LegendKey], axes: Axes) -> None:
    sizes, ideal = rows.groupby("solver").n.first(), rows.workers.max()
    axes.axvline(1, **BASELINE.style)
    axes.axvline(ideal, **IDEAL.style)
    for row in rows.itertuples():
        place = list(sizes.index).index(row.solver) + _BACK_ENDS[row.backend][2]
        draw_estimate(axes, place, [getattr(row, name) for name in SPEEDUP], keys[row.backend])
    name_rows(axes, [f"{solver}, n = {whole(n)}" for solver, n in sizes.items()], "solver")
    # The interval of two or three noisy rounds would otherwise squeeze all else.
    right = max(ideal, *rows.speedup, *rows.speedup_high.dropna().clip(upper=1.5 * ideal))
    axes.set(xlabel="speedup over one thread", xlim=(0, 1.05 * right))


def draw_against_cores(rows: pd.DataFrame, column: str, axes: Axes) -> None:
    """Draw a column of one back end: measured points filled, predicted ones hollow on dashes."""
    solvers = rows.sort_values("workers").groupby("solver", sort=False)
    for position, (solver, own) in enumerate(solvers):
        key, measured = SOLVER_KEYS[solver], own[own.source == "measured"]
        shifted = side_by_side(axes, position, len(solvers))
        beyond = pd.concat([measured.tail(1), own[own.source == "predicted"]])
        hollow = replace(key, dashes=DASHED, hollow=True)
        axes.plot(beyond.workers, beyond[column], **hollow.style, transform=shifted)
        band(axes, measured.workers, measured[f"{column}_low"], measured[f"{column}_high"], key)
        axes.plot(measured.workers, measured[column], **key.style, zorder=3, transform=shifted)
    counts = sorted(rows.workers.unique())
    label = "threads" if rows.backend.iloc[0] == THREADS else "workers"
    log_axis(axes, "x", label, log_limits(counts), thinned(counts, 8))


def _draw_speedup(rows: pd.DataFrame, axes: Axes) -> None:
    counts = sorted(rows.workers.unique())
    axes.plot(counts, counts, **IDEAL.style)
    axes.axhline(1, **BASELINE.style)
    draw_against_cores(rows, "speedup", axes)
    log_axis(axes, "y", "speedup over one thread", log_limits([1], counts, rows.speedup))


def _draw_seconds(rows: pd.DataFrame, axes: Axes) -> None:
    baselines = rows.groupby("solver").baseline_seconds.last().dropna()
    for solver, seconds in baselines.items():
        axes.axhline(seconds, **SOLVER_KEYS[solver].line(DASH_DOT).style)
    draw_against_cores(rows, "seconds", axes)
    log_axis(axes, "y", "seconds for a fit", log_limits(rows.seconds, rows.seconds_high, baselines))
