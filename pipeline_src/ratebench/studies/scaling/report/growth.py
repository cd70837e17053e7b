"""Time and memory against rows."""

from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import band, log_axis, log_limits, positive
from ratebench.report.figures.chart import INK, Chart, LegendKey, Panel
from ratebench.report.figures.theme import series_key
from ratebench.report.ratios import Ratio, with_range
from ratebench.report.words import (
    count,
    listing,
    named,
    number,
    sentences,
    when,
    whole,
)
from ratebench.studies.solver_names import PEER, SVM

SOLVER_KEYS = {
    name: series_key(name, i) for i, name in enumerate(("cholesky", "cg", "nystrom", SVM))
}
SOLVER_KEYS[PEER] = LegendKey(PEER, INK, marker="D")
_MEGABYTE = 1e6
QUANTITIES = {"seconds": "time", "peak_bytes": "memory"}


def growth(sizes: pd.DataFrame, exponents: pd.DataFrame) -> Chart | None:
    """The chart of time and memory, from the finished rows of the experiment `size`."""
    if sizes.empty:
        return None
    sizes = sizes.assign(megabytes=sizes.peak_bytes.astype(float) / _MEGABYTE)
    return Chart(
        "growth",
        "How do time and memory grow with the number of rows?",
        sentences(against_peer(sizes), _powers(exponents)),
        f"Each fit runs on one thread. {_repeats(sizes)} Memory is the "
        "most that the fit added to its process. The powers are fitted, and differ from their "
        "limits for large n; a table below has those, and each power's sizes and interval."
        + when("nystrom" in set(sizes.solver), " The nystrom solver is approximate."),
        [
            Panel("Time", partial(_draw_growth, sizes, "seconds")),
            Panel("Peak memory", partial(_draw_growth, sizes, "megabytes")),
        ],
        [SOLVER_KEYS[solver] for solver in sizes.solver.unique()],
        sizes[["solver", "n", "seconds", "seconds_low", "seconds_high", "peak_bytes"]],
    )


def _powers(exponents: pd.DataFrame) -> str:
    """Each solver's exponents of time and memory, which are fitted to its largest sizes."""
    fitted = exponents.dropna(subset="exponent").groupby("quantity", sort=False)
    parts = [
        f"{QUANTITIES[quantity]} grows as n to the power "
        + listing([f"{number(row.exponent)} for {named(row.solver)}" for row in rows.itertuples()])
        for quantity, rows in fitted
    ]
    return when(parts, f"Among the largest sizes timed, {'; '.join(parts)}.")


def against_peer(sizes: pd.DataFrame) -> str:
    peer, ours = sizes[sizes.solver == PEER], sizes[~sizes.solver.isin([PEER, SVM])]
    shared = peer[peer.n.isin(ours.n)]
    if shared.empty:
        last = sizes[sizes.n == sizes.n.max()]
        times = [f"{named(row.solver)} takes {number(row.seconds)} s" for row in last.itertuples()]
        return f"At n = {whole(sizes.n.max())}, {listing(times)}."
    theirs = shared.loc[shared.n.idxmax()]
    times = [
        f"{named(row.solver)}{when(row.solver == 'nystrom', ' (approximate)')} runs at "
        + with_range(time_ratio(theirs, row), " times")
        for row in ours[ours.n == theirs.n].itertuples()
    ]
    return (
        f"At n = {whole(theirs.n)} on one thread, {PEER} takes {number(theirs.seconds)} seconds; "
        f"{listing(times)} its speed."
    )


def time_ratio(above: Any, below: Any) -> Ratio:
    """The ratio of two typical times. Its range pairs one's slowest run with the other's best."""
    return (
        above.seconds / below.seconds,
        above.seconds_low / below.seconds_high,
        above.seconds_high / below.seconds_low,
    )


def _repeats(rows: pd.DataFrame) -> str:
    runs = int(rows.repeats.max())
    if runs == 1:
        return "One timed run, so there is no spread."
    return (
        f"Bands are the range of {count(runs, 'run')}{when(rows.repeats.min() < runs, ' at most')}."
    )


def _draw_growth(sizes: pd.DataFrame, column: str, axes: Axes) -> None:
    for solver, rows in sizes.sort_values("n").groupby("solver", sort=False):
        if column == "seconds":
            band(axes, rows.n, rows.seconds_low, rows.seconds_high, SOLVER_KEYS[solver])
        axes.plot(rows.n, positive(rows[column]), **SOLVER_KEYS[solver].style)
    log_axis(axes, "x", "training rows, n", log_limits(sizes.n))
    log_axis(axes, "y", column, log_limits(sizes[column]))
