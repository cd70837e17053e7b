"""Speedup against workers, and the size from which a second worker pays."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import band, log_axis, log_limits, thinned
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
from ratebench.report.ratios import with_range
from ratebench.report.words import listing, named, number, percent, sentences, when, whole
from ratebench.studies.scaling.report.growth import SOLVER_KEYS, repeats
from ratebench.studies.scaling.speedups import COLUMNS

_IDEAL = LegendKey("ideal", GREY, DOTTED)
_MEASURED = LegendKey("measured", INK, marker="o")
_PREDICTED = LegendKey("predicted, not measured", INK, DASHED, "o", hollow=True)
_BASELINE = LegendKey("baseline: fastest single process", INK, DASH_DOT)


def strong_scaling(strong: pd.DataFrame) -> Chart | None:
    if strong.workers.nunique() < 2:
        return None
    sizes = strong.groupby("solver").n.first()
    labelled = [
        replace(SOLVER_KEYS[name], label=f"{name}, n = {whole(n)}") for name, n in sizes.items()
    ]
    return Chart(
        "speedup",
        "How much faster than a single process is a fit on several workers?",
        sentences(measured_speedups(strong), _predicted_speedups(strong)),
        sentences(
            "A solver's baseline is the faster of one plain process and a cluster of one "
            "worker. Each has one thread, as every worker does.",
            repeats(strong),
            _model(strong),
        ),
        [
            Panel("Speedup over the baseline", partial(_draw_speedup, strong)),
            Panel("Time", partial(_draw_seconds, strong)),
        ],
        [*labelled, *_source_keys(strong), _IDEAL, _BASELINE],
        strong,
        showcase="Speedup of kernel RLS",
    )


def _quoted(row: Any) -> str:
    """A row's speedup over its baseline."""
    if row.source == "predicted":
        return number(row.absolute_speedup)
    return with_range([getattr(row, column) for column in COLUMNS])


def measured_speedups(strong: pd.DataFrame) -> str:
    measured = _on_most_workers(strong, "measured")
    return f"Measured speedup {measured}" if measured else "No speedup was measured."


def _predicted_speedups(strong: pd.DataFrame) -> str:
    predicted = _on_most_workers(strong, "predicted")
    return when(
        predicted, f"Predicted {predicted} Predictions come from a model, and have no range."
    )


def _on_most_workers(strong: pd.DataFrame, source: str) -> str:
    rows = strong[(strong.workers > 1) & (strong.source == source)].dropna(subset=COLUMNS[0])
    if (rows := rows[rows.workers == rows.workers.max()]).empty:
        return ""
    names = rows.baseline.unique()
    values = [
        f"{_quoted(row)} for {named(row.solver)} at n = {whole(row.n)}"
        + when(len(names) > 1, f", over {row.baseline}")
        for row in rows.itertuples()
    ]
    baseline = names[0] if len(names) == 1 else "the fastest single process"
    workers = whole(rows.workers.max())
    return f"on {workers} workers, over {baseline} with one thread: {'; '.join(values)}."


def second_worker(pairs: pd.DataFrame) -> Chart | None:
    """The chart of the size from which a second worker pays, from second_worker.csv."""
    if pairs.empty:
        return None
    return Chart(
        "second_worker",
        "From how many rows does a second worker pay?",
        sentences(*(_break_even(rows) for _, rows in pairs.groupby("solver"))),
        sentences(
            "It pays where every run on two workers beat every run of the fastest single "
            "process, there and at all larger sizes. A fit of one tile never reaches a worker, "
            "and is left out.",
            repeats(pairs),
        ),
        [Panel("", partial(_draw_second_worker, pairs))],
        [*(SOLVER_KEYS[solver] for solver in pairs.solver.unique()), _BASELINE],
        pairs,
    )


def _break_even(rows: pd.DataFrame) -> str:
    solver, paying, others = named(rows.solver.iloc[0]), rows.n[rows.pays], rows.n[~rows.pays]
    if paying.empty:
        return f"For {solver} it was not seen to pay, up to n = {whole(others.max())}."
    below = f"but not at {whole(others.max())}" if len(others) else "the smallest size timed"
    return f"For {solver} it pays from n = {whole(paying.min())}, {below}."


def weak_scaling(weak: pd.DataFrame) -> Chart | None:
    if weak.workers.nunique() < 2:
        return None
    last = weak[weak.workers == weak.workers.max()]
    shares = 100 * last[["speedup", "speedup_low", "speedup_high"]].div(last.workers, axis=0)
    parts = [
        f"{with_range(share, '%')} for {named(solver)}"
        for share, solver in zip(shares.to_numpy(), last.solver, strict=True)
    ]
    return Chart(
        "weak_scaling",
        "Do more workers fit more rows in the same time?",
        sentences(
            f"On {whole(weak.workers.max())} workers, the measured efficiency is {listing(parts)}.",
            _change_of_precision(weak),
        ),
        sentences(
            "The rows grow with the workers, so that each has the same work. Efficiency is the "
            "time on one worker over the time on many.",
            repeats(weak),
        ),
        [Panel("", partial(_draw_efficiency, weak))],
        [*(SOLVER_KEYS[solver] for solver in weak.solver.unique()), *_source_keys(weak), _IDEAL],
        weak,
    )


def _change_of_precision(rows: pd.DataFrame) -> str:
    """A warning, if these fits are not all alike."""
    if rows.precision.nunique() < 2:
        return ""
    single = rows[rows.precision == "single"]
    return (
        f"At n = {listing([whole(n) for n in single.n])}, {named(single.solver.iloc[0])} works in "
        f"single precision and refines its answer. That is cheaper, and distorts its efficiency."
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


def _source_keys(rows: pd.DataFrame) -> list[LegendKey]:
    return [_MEASURED, _PREDICTED] if (rows.source == "predicted").any() else []


def _draw_workers(rows: pd.DataFrame, column: str, axes: Axes) -> None:
    """Draw a column against workers: measured points filled, predicted ones hollow on dashes."""
    for solver, own in rows.sort_values("workers").groupby("solver", sort=False):
        key, measured = SOLVER_KEYS[solver], own[own.source == "measured"]
        beyond = pd.concat([measured.tail(1), own[own.source == "predicted"]])
        axes.plot(beyond.workers, beyond[column], **replace(key, dashes=DASHED, hollow=True).style)
        band(axes, measured.workers, measured[f"{column}_low"], measured[f"{column}_high"], key)
        axes.plot(measured.workers, measured[column], **key.style, zorder=3)
    counts = sorted(rows.workers.unique())
    log_axis(axes, "x", "workers", log_limits(counts), thinned(counts, 8))


def _draw_speedup(strong: pd.DataFrame, axes: Axes) -> None:
    counts = sorted(strong.workers.unique())
    axes.plot(counts, counts, **_IDEAL.style)
    axes.axhline(1, **_BASELINE.style)
    _draw_workers(strong, "absolute_speedup", axes)
    limits = log_limits(counts, strong.absolute_speedup, strong.absolute_speedup_low)
    log_axis(axes, "y", "speedup", limits)


def _draw_seconds(strong: pd.DataFrame, axes: Axes) -> None:
    baselines = strong.groupby("solver").baseline_seconds.first().dropna()
    for solver, seconds in baselines.items():
        axes.axhline(seconds, **SOLVER_KEYS[solver].line(DASH_DOT).style)
    _draw_workers(strong, "seconds", axes)
    log_axis(axes, "y", "seconds", log_limits(strong.seconds, strong.seconds_high, baselines))


def _draw_second_worker(pairs: pd.DataFrame, axes: Axes) -> None:
    axes.axhline(1, **_BASELINE.style)
    for solver, rows in pairs.groupby("solver"):
        band(
            axes, rows.n, rows.absolute_speedup_low, rows.absolute_speedup_high, SOLVER_KEYS[solver]
        )
        axes.plot(rows.n, rows.absolute_speedup, **SOLVER_KEYS[solver].style)
    limits = log_limits([1, 2], pairs.absolute_speedup_low, pairs.absolute_speedup_high)
    log_axis(axes, "x", "training rows, n", log_limits(pairs.n))
    log_axis(axes, "y", "speedup of two workers", limits)


def _draw_efficiency(weak: pd.DataFrame, axes: Axes) -> None:
    axes.axhline(100, **_IDEAL.style)
    ends = ("", "_low", "_high")
    shares = {f"percent{end}": 100 * weak[f"speedup{end}"] / weak.workers for end in ends}
    _draw_workers(weak.assign(**shares), "percent", axes)
    axes.set(ylabel="efficiency, %", ylim=(0, None))
