"""Speedup at other sizes than that of strong scaling: smaller ones, and ones that grow."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import band, log_axis, log_limits
from ratebench.report.figures.chart import Chart, Panel
from ratebench.report.words import named, sentences, whole
from ratebench.studies.scaling.report.growth import SOLVER_KEYS
from ratebench.studies.scaling.report.rows import SPEEDUP, cores, on_most_cores, spread
from ratebench.studies.scaling.report.speedup import (
    BASELINE,
    IDEAL,
    TITLES,
    draw_against_cores,
    efficiencies,
)


def second_worker(pairs: pd.DataFrame) -> Chart | None:
    """The chart of second_worker.csv, if some solver was timed at more than one size."""
    if not pairs.duplicated(["solver", "backend"]).any():
        return None
    by_backend = _by_backend(pairs)
    return Chart(
        "second_worker",
        "From how many rows does a second core pay?",
        sentences(*(_break_even(name, rows) for name, rows in by_backend.items())),
        sentences(
            "It pays where the whole band lies above 1, there and at all larger sizes. A fit of "
            "one tile is never split, and is left out.",
            spread(pairs.assign(source="measured")),
        ),
        [Panel(TITLES[name], partial(_draw_pairs, rows)) for name, rows in by_backend.items()],
        [*(SOLVER_KEYS[solver] for solver in pairs.solver.unique()), BASELINE],
        pairs,
    )


def _break_even(backend: str, pairs: pd.DataFrame) -> str:
    return sentences(
        *(
            f"On {cores(backend, 2)}, {named(solver)} gains "
            + (
                f"from n = {whole(rows.n[rows.pays].min())}."
                if rows.pays.any()
                else f"at no size up to {whole(rows.n.max())}."
            )
            for solver, rows in pairs.groupby("solver")
        )
    )


def weak_scaling(weak: pd.DataFrame) -> Chart | None:
    if (widest := on_most_cores(weak)).empty:
        return None
    lines = _by_backend(weak[weak.backend.isin(widest.backend)])
    return Chart(
        "weak_scaling",
        "Does the efficiency hold if the rows grow with the cores?",
        sentences(*map(efficiencies, _by_backend(widest).values())),
        sentences(
            "The rows grow so that each core has the same work at every count. Efficiency is the "
            "speedup at those rows, over the cores.",
            spread(weak),
        ),
        [Panel(TITLES[name], partial(_draw_efficiency, rows)) for name, rows in lines.items()],
        [*(SOLVER_KEYS[solver] for solver in weak.solver.unique()), IDEAL],
        weak,
    )


def _by_backend(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {name: own for name in TITLES if len(own := rows[rows.backend == name])}


def _draw_pairs(pairs: pd.DataFrame, axes: Axes) -> None:
    axes.axhline(1, **BASELINE.style)
    for solver, rows in pairs.groupby("solver"):
        band(axes, rows.n, rows.speedup_low, rows.speedup_high, SOLVER_KEYS[solver])
        axes.plot(rows.n, rows.speedup, **SOLVER_KEYS[solver].style)
    log_axis(axes, "x", "training rows, n", log_limits(pairs.n))
    log_axis(axes, "y", "speedup on two cores", log_limits([0.5, 2], pairs.speedup))


def _draw_efficiency(weak: pd.DataFrame, axes: Axes) -> None:
    axes.axhline(100, **IDEAL.style)
    shares = 100 * weak[SPEEDUP].div(weak.workers, axis=0)
    draw_against_cores(weak.assign(**shares), "speedup", axes)
    axes.set(ylabel="efficiency, %", ylim=(0, 1.2 * max(100, shares.speedup.max())))
