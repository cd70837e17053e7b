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
from ratebench.studies.scaling.memory import RESIDENT_NOISE
from ratebench.studies.solver_names import PEER, SVM

SOLVERS = {name: series_key(name, i) for i, name in enumerate(("cholesky", "cg", "nystrom", SVM))}
SOLVERS[PEER] = LegendKey(PEER, INK, marker="D")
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
            sentences(
                against_peer(sizes),
                _powers(exponents),
                change_of_precision(
                    _fitted(sizes, exponents[exponents.quantity == "seconds"]), "powers"
                ),
                _change_of_measure(_fitted(sizes, exponents[exponents.quantity == "peak_bytes"])),
            ),
            f"Each fit runs on one thread in a process of its own. {repeats(sizes)} Memory is the "
            "most that the fit added to its process. The powers are fitted, and differ from their "
            "limits for large n; a table below gives those limits, and each power's interval."
            + when("nystrom" in set(sizes.solver), " The nystrom solver is approximate."),
            [
                Panel("Time", partial(_draw_growth, sizes, "seconds")),
                Panel("Peak memory", partial(_draw_growth, sizes, "megabytes")),
            ],
            [SOLVERS[solver] for solver in sizes.solver.unique()],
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
    return when(parts, f"At the largest sizes that were measured alike, {'; '.join(parts)}.")


def _fitted(sizes: pd.DataFrame, exponents: pd.DataFrame) -> pd.DataFrame:
    """The sizes behind these exponents. Only an earlier release's tables mix unlike ones."""
    ends = exponents.groupby("solver").agg({"fit_from": "min", "fit_to": "max"})
    return sizes[sizes.n.between(*(sizes.solver.map(ends[end]) for end in ends))]


def _change_of_measure(rows: pd.DataFrame) -> str:
    """A warning, if a solver's peaks lie on both sides of the size from which all pages count."""
    peaks = rows.groupby("solver").peak_bytes
    spans = (peaks.min() <= RESIDENT_NOISE) & (peaks.max() > RESIDENT_NOISE)
    solvers = [named(solver) for solver in spans.index[spans]]
    return when(
        solvers,
        f"Peaks under {number(RESIDENT_NOISE / _MEGABYTE, 2)} MB leave out what compiled libraries "
        f"allocate, which may raise the power of memory for {listing(solvers)}.",
    )


def change_of_precision(rows: pd.DataFrame, quantity: str) -> str:
    """A warning, if these fits are not all alike. The first release's tables do not say."""
    if "precision" not in rows or rows.precision.nunique() < 2:
        return ""
    single = rows[rows.precision == "single"]
    return (
        f"At n = {listing([whole(n) for n in single.n])}, {named(single.solver.iloc[0])} works in "
        f"single precision and refines its answer. That is cheaper, and distorts its {quantity}."
    )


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
    """Of two rows' median times. The range pairs one's slowest run with the other's fastest."""
    return (
        above.seconds / below.seconds,
        above.seconds_low / below.seconds_high,
        above.seconds_high / below.seconds_low,
    )


def repeats(rows: pd.DataFrame) -> str:
    runs = int(rows.repeats.max())
    if runs == 1:
        return "One timed run, so there is no spread."
    return f"Medians of {count(runs, 'run')}; bands are the range of the runs."


def _draw_growth(sizes: pd.DataFrame, column: str, axes: Axes) -> None:
    for solver, rows in sizes.sort_values("n").groupby("solver", sort=False):
        if column == "seconds":
            band(axes, rows.n, rows.seconds_low, rows.seconds_high, SOLVERS[solver])
        axes.plot(rows.n, positive(rows[column]), **SOLVERS[solver].style)
    log_axis(axes, "x", "training rows, n", log_limits(sizes.n))
    log_axis(axes, "y", column, log_limits(sizes[column]))
