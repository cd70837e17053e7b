"""What a reader of a scaling study's tables should know of how they were made."""

from collections.abc import Iterator, Sequence

import pandas as pd

from ratebench.studies.scaling.paired import CLUSTER, THREADS
from ratebench.studies.scaling.sides import Outcome, setting_of


def notes(table: pd.DataFrame, outcomes: Sequence[Outcome]) -> Iterator[str]:
    yield (
        "Each time is the geometric mean of its runs, after the code has been loaded, and covers "
        "the fit alone. Times against n are of one thread; every worker has one thread too."
    )
    yield from _on_predictions(table, outcomes)
    for outcome in outcomes:
        cell = outcome.cell
        case = f"{cell.case.solver} at n = {cell.case.n:,}"
        for side, record in outcome.sides.items():
            if problem := str(record["problem"]):
                status = "" if record["status"] == "ok" else f" ({record['status']})"
                where = "{backend}, workers = {workers}".format(**setting_of(cell, side))
                yield f"{case}, {where}, {cell.experiment} experiment{status}: {problem}."
        if cell.experiment == "strong" and outcome.sides[CLUSTER].get("tasks") == 0:
            yield f"{case} is too small to use {cell.workers} workers, and stayed on one thread."
    untimed = {
        each.cell.workers for each in outcomes if THREADS in {*each.cell.sides} - {*each.sides}
    }
    if untimed:
        yield f"No node has the cores for {min(untimed)} threads or more, so those were not timed."


def _on_predictions(table: pd.DataFrame, outcomes: Sequence[Outcome]) -> Iterator[str]:
    if counts := sorted(set(table.workers[table.source == "predicted"])):
        yield (
            f"Worker counts {', '.join(map(str, counts))} were not measured: the run had fewer "
            "cores, and workers that share a core say nothing about speedup. Strong scaling on a "
            "cluster is predicted for them; threads and weak scaling are left out."
        )
    models = (each.sides[CLUSTER] for each in outcomes if each.cell.experiment == "model")
    if overheads := next((record for record in models if "dispatch" in record), None):
        yield (
            "Predictions replay each solver's real Dask graphs with their measured task times, "
            f"{1e3 * overheads['dispatch']:.1f} ms to dispatch a task, "
            f"{1e3 * overheads['latency']:.1f} ms between dependent tasks and transfers at "
            f"{overheads['bandwidth'] / 1e6:,.0f} MB/s. They give the scheduler a core of its own, "
            "and leave out any contention for memory beyond that of the measured workers."
        )
    if len(errors := table.model_error.dropna()):
        yield (
            f"On the measured worker counts, the model's time is off by {errors.min():+.0%} to "
            f"{errors.max():+.0%}. It is given the task times of those same fits, so this tests "
            "the waiting and moving that it adds to them."
        )
