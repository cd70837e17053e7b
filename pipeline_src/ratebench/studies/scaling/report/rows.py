"""The rows of scaling.csv that several parts of the section speak of, and words for them."""

from typing import Any

import pandas as pd

from ratebench.report.ratios import with_interval, with_range
from ratebench.report.words import count, named, sentences, span, when
from ratebench.studies.scaling.paired import THREADS

SPEEDUP = ["speedup", "speedup_low", "speedup_high"]


def on_most_cores(rows: pd.DataFrame, source: str = "measured") -> pd.DataFrame:
    """The speedups of each back end on the most cores that it had, threads first."""
    rows = rows[(rows.workers > 1) & (rows.source == source)].dropna(subset="speedup")
    rows = rows[rows.workers == rows.groupby("backend").workers.transform("max")]
    return rows.sort_values("backend", ascending=False, kind="stable")


def cores(backend: object, workers: int) -> str:
    if backend == THREADS:
        return count(workers, "thread")
    return f"a cluster of {count(workers, 'worker')}"


def quoted(row: Any, words: str, scale: float = 1) -> str:
    """A measured speedup with its interval or, in an earlier release's tables, its range."""
    ratio = [scale * getattr(row, column) for column in SPEEDUP]
    return (with_range if row.spread == "range" else with_interval)(ratio, words)


def gains(rows: pd.DataFrame) -> str:
    """The sentences on the speedups of one back end, on one number of cores."""
    most, *others = rows.sort_values("speedup", ascending=False).itertuples()
    where = cores(most.backend, most.workers)
    return sentences(
        f"On {where}, {named(most.solver)} runs {quoted(most, ' times as fast as on one thread')}.",
        when(others, f"Over all solvers, that speedup is {span(rows.speedup)}."),
    )


def spread(rows: pd.DataFrame) -> str:
    """The sentence on what the bars or bands of these speedups are."""
    runs = rows.repeats[rows.source == "measured"]
    if runs.max() == 1:
        return "One timed run, so there is no spread."
    if (rows.spread == "range").any():
        return f"Medians of {count(runs.max(), 'run')}, with the range of the runs."
    rounds = " to ".join(map(str, sorted({runs.min(), runs.max()})))
    return (
        f"Each back end took turns with one thread on the same rows, for {rounds} rounds. "
        "Speedups have paired 95% intervals."
    )
