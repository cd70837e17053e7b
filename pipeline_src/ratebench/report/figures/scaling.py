"""Time and memory against rows, and speedup against workers."""

from dataclasses import replace
from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.claims.rls import PEER
from ratebench.report.figures.axes import band, log_axis, log_limits, positive, thinned
from ratebench.report.figures.chart import DASH_DOT, DASHED, DOTTED, GREY, INK, Chart, Key, Panel
from ratebench.report.figures.theme import series_key
from ratebench.report.words import (
    count,
    listing,
    named,
    number,
    percent,
    sentences,
    when,
    whole,
)

_SOLVERS = {name: series_key(name, i) for i, name in enumerate(("cholesky", "cg", "nystrom"))}
_SOLVERS[PEER] = Key(PEER, INK, marker="D")
_IDEAL = Key("ideal", GREY, DOTTED)
_MEASURED = Key("measured", INK, marker="o")
_PREDICTED = Key("predicted, not measured", INK, DASHED, "o", hollow=True)
_ONE_PROCESS = Key("one process, no cluster", INK, DASH_DOT)
_MEGABYTE = 1e6
QUANTITIES = {"seconds": "time", "peak_bytes": "memory"}


def growth(sizes: pd.DataFrame, exponents: pd.DataFrame) -> list[Chart]:
    """`sizes` are the finished rows of the experiment `size`."""
    if sizes.empty:
        return []
    sizes = sizes.assign(megabytes=sizes.peak_bytes.astype(float) / _MEGABYTE)
    return [
        Chart(
            "growth",
            "How do time and memory grow with the number of rows?",
            sentences(against_peer(sizes), _powers(exponents)),
            f"Each fit runs on one thread in a process of its own. {_repeats(sizes)} Memory is the "
            "most that the fit added to its process."
            + when("nystrom" in set(sizes.solver), " The nystrom solver is approximate."),
            [
                Panel("Time", partial(_draw_growth, sizes, "seconds")),
                Panel("Peak memory", partial(_draw_growth, sizes, "megabytes")),
            ],
            [_SOLVERS[solver] for solver in sizes.solver.unique()],
            sizes[["solver", "n", "seconds", "seconds_low", "seconds_high", "peak_bytes"]],
        )
    ]


def _powers(exponents: pd.DataFrame) -> str:
    """Each solver's exponents of time and memory, which are fitted to its largest sizes."""
    fitted = exponents.dropna(subset="exponent").groupby("quantity", sort=False)
    parts = [
        f"{QUANTITIES[quantity]} grows as n to the power "
        + listing([f"{number(row.exponent)} for {named(row.solver)}" for row in rows.itertuples()])
        for quantity, rows in fitted
    ]
    return when(parts, f"At the largest sizes, {'; '.join(parts)}.")


def against_peer(sizes: pd.DataFrame) -> str:
    peer, ours = sizes[sizes.solver == PEER], sizes[sizes.solver != PEER]
    shared = peer[peer.n.isin(ours.n)]
    if shared.empty:
        last = sizes[sizes.n == sizes.n.max()]
        times = [f"{named(row.solver)} takes {number(row.seconds)} s" for row in last.itertuples()]
        return f"At n = {whole(sizes.n.max())}, {listing(times)}."
    theirs = shared.loc[shared.n.idxmax()]
    times = [
        f"{named(row.solver)}{when(row.solver == 'nystrom', ' (approximate)')} runs at "
        f"{number(theirs.seconds / row.seconds)}"
        for row in ours[ours.n == theirs.n].itertuples()
    ]
    return (
        f"At n = {whole(theirs.n)} on one thread, {PEER} takes {number(theirs.seconds)} seconds; "
        f"{listing(times)} times its speed."
    )


def _repeats(rows: pd.DataFrame) -> str:
    repeats = int(rows.repeats.max())
    if repeats == 1:
        return "One timed run after a warm-up, so there is no spread."
    return f"Medians of {count(repeats, 'run')} after a warm-up; bands span the runs."


def _draw_growth(sizes: pd.DataFrame, column: str, axes: Axes) -> None:
    for solver, rows in sizes.sort_values("n").groupby("solver", sort=False):
        if column == "seconds":
            band(axes, rows.n, rows.seconds_low, rows.seconds_high, _SOLVERS[solver])
        axes.plot(rows.n, positive(rows[column]), **_SOLVERS[solver].style)
    log_axis(axes, "x", "training rows, n", log_limits(sizes.n))
    log_axis(axes, "y", column, log_limits(sizes[column]))


def speedup(strong: pd.DataFrame, sizes: pd.DataFrame) -> list[Chart]:
    if strong.workers.nunique() < 2:
        return []
    alone = sizes[(sizes.n == strong.n.iloc[0]) & sizes.solver.isin(strong.solver)]
    return [
        Chart(
            "speedup",
            f"How much faster is a fit of {whole(strong.n.iloc[0])} rows on more workers?",
            speedups(strong),
            sentences("Each worker has one thread.", _repeats(strong), _model(strong)),
            [
                Panel("Speedup over one worker", partial(_draw_speedup, strong)),
                Panel("Time", partial(_draw_seconds, strong, alone)),
            ],
            [*_keys(strong), *([_ONE_PROCESS] if len(alone) else [])],
            pd.concat([strong, alone]),
        )
    ]


def speedups(strong: pd.DataFrame) -> str:
    def most_workers(source: str) -> str:
        rows = strong[(strong.source == source) & (strong.workers > 1)].dropna(subset="speedup")
        rows = rows[rows.workers == rows.workers.max()]
        values = [f"{number(row.speedup)} for {named(row.solver)}" for row in rows.itertuples()]
        return f"on {whole(rows.workers.max())} workers: {listing(values)}." if values else ""

    measured, predicted = most_workers("measured"), most_workers("predicted")
    return sentences(
        f"Measured speedup {measured}" if measured else "No speedup was measured.",
        when(predicted, f"Predicted {predicted}"),
    )


def weak_scaling(weak: pd.DataFrame) -> list[Chart]:
    if weak.workers.nunique() < 2:
        return []
    last = weak[weak.workers == weak.workers.max()]
    parts = [f"{percent(row.efficiency)} for {named(row.solver)}" for row in last.itertuples()]
    return [
        Chart(
            "weak_scaling",
            "Do more workers fit more rows in the same time?",
            f"On {whole(weak.workers.max())} workers, the measured efficiency is {listing(parts)}.",
            sentences(
                "The rows grow with the workers, so that each has the same work. Efficiency is the "
                "time on one worker over the time on many.",
                _repeats(weak),
            ),
            [Panel("", partial(_draw_efficiency, weak))],
            _keys(weak),
            weak,
        )
    ]


def _model(rows: pd.DataFrame) -> str:
    if not (rows.source == "predicted").any():
        return ""
    errors = rows.model_error.dropna().abs()
    checked = whole(rows.workers[errors.index].max())
    return sentences(
        "Counts above this machine's cores are not timed: hollow points are predictions from the "
        "task graph.",
        when(
            len(errors),
            f"On the measured counts, up to {checked}, that model is off by at most "
            f"{percent(errors.max())}.",
        ),
    )


def _keys(rows: pd.DataFrame) -> list[Key]:
    sources = [_MEASURED, _PREDICTED] if (rows.source == "predicted").any() else []
    return [*(_SOLVERS[solver] for solver in rows.solver.unique()), *sources, _IDEAL]


def _draw_workers(rows: pd.DataFrame, column: str, axes: Axes) -> None:
    """Measured points are filled and joined; predicted ones are hollow, on dashes."""
    for solver, own in rows.sort_values("workers").groupby("solver", sort=False):
        key, measured = _SOLVERS[solver], own[own.source == "measured"]
        beyond = pd.concat([measured.tail(1), own[own.source == "predicted"]])
        axes.plot(beyond.workers, beyond[column], **replace(key, dashes=DASHED, hollow=True).style)
        band(axes, measured.workers, measured[f"{column}_low"], measured[f"{column}_high"], key)
        axes.plot(measured.workers, measured[column], **key.style, zorder=3)
    counts = sorted(rows.workers.unique())
    log_axis(axes, "x", "workers", log_limits(counts), thinned(counts, 8))


def _draw_speedup(strong: pd.DataFrame, axes: Axes) -> None:
    counts = sorted(strong.workers.unique())
    axes.plot(counts, counts, **_IDEAL.style)
    _draw_workers(strong, "speedup", axes)
    log_axis(axes, "y", "speedup", log_limits(counts, strong.speedup, strong.speedup_low))


def _draw_seconds(strong: pd.DataFrame, alone: pd.DataFrame, axes: Axes) -> None:
    for row in alone.itertuples():
        axes.axhline(row.seconds, **_SOLVERS[row.solver].line(DASH_DOT).style)
    _draw_workers(strong, "seconds", axes)
    log_axis(axes, "y", "seconds", log_limits(strong.seconds, strong.seconds_high, alone.seconds))


def _draw_efficiency(weak: pd.DataFrame, axes: Axes) -> None:
    axes.axhline(100, **_IDEAL.style)
    ends = ("", "_low", "_high")
    shares = {f"percent{end}": 100 * weak[f"speedup{end}"] / weak.workers for end in ends}
    _draw_workers(weak.assign(**shares), "percent", axes)
    axes.set(ylabel="efficiency, %", ylim=(0, None))
