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
    named,
    number,
    sentences,
    span,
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
        "most that the fit added to its process. The powers are fitted to the largest sizes, "
        "and differ from their limits for large n."
        + when("nystrom" in set(sizes.solver), " The nystrom solver is approximate."),
        [
            Panel("Time", partial(_draw_growth, sizes, "seconds")),
            Panel("Peak memory", partial(_draw_growth, sizes, "megabytes")),
        ],
        [SOLVER_KEYS[solver] for solver in sizes.solver.unique()],
        sizes[["solver", "n", "seconds", "seconds_low", "seconds_high", "peak_bytes"]],
        table="sizes",
    )


def _powers(exponents: pd.DataFrame) -> str:
    """The solvers' exponents of time and memory, which are fitted to their largest sizes."""
    fitted = exponents.dropna(subset="exponent").groupby("quantity", sort=False).exponent
    return sentences(
        *(
            f"Over the solvers, {QUANTITIES[quantity]} grows as n to the power {span(powers)}."
            for quantity, powers in fitted
        )
    )


def against_peer(sizes: pd.DataFrame) -> str:
    """The sentence on the fastest solver at the largest size, beside the peer if that ran."""
    peer, ours = sizes[sizes.solver == PEER], sizes[~sizes.solver.isin([PEER, SVM])]
    shared = peer[peer.n.isin(ours.n)]
    if shared.empty:
        best = fastest(sizes[sizes.n == sizes.n.max()])
        return f"At n = {whole(best.n)}, {described(best)} takes {number(best.seconds)} s."
    theirs = shared.loc[shared.n.idxmax()]
    best = fastest(ours[ours.n == theirs.n])
    speed = with_range(time_ratio(theirs, best), f" times as fast as {PEER}")
    return f"At n = {whole(theirs.n)}, {described(best)} runs {speed}."


def fastest(rows: pd.DataFrame) -> Any:
    """The row of the fastest exact solver or, if there is none, of the approximate one."""
    return min(rows.itertuples(), key=lambda row: (row.solver == "nystrom", row.seconds))


def described(row: Any) -> str:
    return named(row.solver) + when(row.solver == "nystrom", " (approximate)")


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
    label = "seconds for a fit" if column == "seconds" else "peak memory, MB"
    log_axis(axes, "y", label, log_limits(sizes[column]))
