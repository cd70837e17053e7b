"""The tables of a scaling study, from its stored timings and predictions."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ratebench.runtime.cells import Record
from ratebench.studies.scaling import speedups
from ratebench.studies.scaling.cells import WORK_EXPONENT, ScalingCell
from ratebench.studies.scaling.memory import RESIDENT_NOISE
from ratebench.studies.solver_names import PEER

FITTED_SIZES = 4
"""Exponents are fitted to this many of the largest sizes, where fixed costs matter least."""

_MEMORY_EXPONENT = {"cholesky": 2, PEER: 2}
_NOTHING_TO_SCALE = (
    "a prediction is scaled by the fit on one worker, which was not timed or modelled"
)
_SETTING = ["experiment", "solver", "n", "workers"]
_COLUMNS = [
    *_SETTING,
    *("seconds", "speedup", "source", "seconds_low", "seconds_high", "speedup_low"),
    *("speedup_high", "efficiency", "repeats", "peak_bytes", "difference", "model_seconds"),
    *("model_error", "status", "precision", "reason"),
]
_EXPONENTS = ["solver", "quantity", "exponent", "low", "high", "expected", "fit_from", "fit_to"]

Records = Mapping[ScalingCell, Record]


def tabulate(records: Records, overheads: Record) -> dict[str, pd.DataFrame]:
    rows = pd.DataFrame(_rows(records)).reindex(columns=_COLUMNS)
    pairs = rows[rows.experiment == "pair"]
    table = speedups.with_absolute_speedup(_with_speedups(rows.drop(pairs.index)))
    timings = [
        _setting(cell) | {"repeat": repeat, "seconds": seconds}
        for cell, record in records.items()
        if cell.experiment != "model"
        for repeat, seconds in enumerate(record.get("seconds", np.empty(0)), 1)
    ]
    return {
        "scaling.csv": table,
        "second_worker.csv": speedups.second_worker(table, pairs),
        "exponents.csv": pd.DataFrame(_exponents(table), columns=_EXPONENTS),
        "timings.csv": pd.DataFrame(timings, columns=[*_SETTING, "repeat", "seconds"]),
        "notes.csv": pd.DataFrame({"note": list(_notes(table, records, overheads))}),
    }


def _setting(cell: ScalingCell) -> dict[str, Any]:
    values = cell.experiment, cell.case.solver, cell.case.n, cell.workers
    return dict(zip(_SETTING, values, strict=True))


def _rows(records: Records) -> Iterator[dict[str, Any]]:
    weak = {cell.case.solver for cell in records if cell.experiment == "weak"}
    for cell, record in records.items():
        row = _setting(cell) | _measured(record)
        if cell.experiment == "model":
            row |= {"experiment": "strong", "source": "predicted"}
        elif cell.experiment == "size":
            row["difference"] = _difference(cell, records)
        elif cell.experiment == "strong" and cell.workers == 1 and cell.case.solver in weak:
            yield row | {"experiment": "weak"}
        yield row | {"model_seconds": float(record.get("model_seconds", np.nan))}


def _measured(record: Record) -> dict[str, Any]:
    row = {"source": "measured", "status": str(record["status"]), "repeats": 0}
    row["reason"] = "" if row["status"] == "ok" else str(record["problem"])
    if (seconds := record.get("seconds")) is None:
        return row
    return row | {
        "seconds": np.median(seconds),
        "seconds_low": seconds.min(),
        "seconds_high": seconds.max(),
        "repeats": len(seconds),
        "peak_bytes": float(record.get("peak_bytes", np.nan)),
        "precision": str(record.get("precision", "")) or None,
    }


def _difference(cell: ScalingCell, records: Records) -> float:
    """The largest gap to the peer's predictions or, where it did not run, an exact solver's."""
    predictions = {
        other.case.solver: record["predictions"]
        for other, record in records.items()
        if other.case.n == cell.case.n and "predictions" in record
    }
    solver = cell.case.solver
    reference = next((name for name in (PEER, "cholesky", "cg") if name in predictions), solver)
    if solver == reference or solver not in predictions:
        return np.nan
    return np.abs(predictions[solver] - predictions[reference]).max()


def _with_speedups(table: pd.DataFrame) -> pd.DataFrame:
    """The table with speedups over one worker. A range pairs slowest and fastest runs."""
    times = ["seconds", "seconds_low", "seconds_high", "model_seconds"]
    alone = table[(table.experiment == "strong") & (table.workers == 1)].set_index("solver")[times]
    alone = alone.reindex(table.solver).set_axis(table.index)
    # Taken relative to the model's own one-worker time, a prediction loses any constant bias.
    predicted = table.model_seconds * alone.seconds / alone.model_seconds
    measured = table.source == "measured"
    table["seconds"] = table.seconds.where(measured, predicted)
    unscaled = table.seconds.isna() & (table.status == "ok")
    table.loc[unscaled, ["status", "reason"]] = "skipped", _NOTHING_TO_SCALE
    work = table.workers.where(table.experiment == "weak", 1)
    table["speedup"] = work * alone.seconds / table.seconds
    table["speedup_low"] = work * alone.seconds_low / table.seconds_high
    table["speedup_high"] = work * alone.seconds_high / table.seconds_low
    timed_alone = (table.workers == 1) & table.seconds.notna()
    table.loc[timed_alone, ["speedup", "speedup_low", "speedup_high"]] = 1.0
    table["efficiency"] = table.speedup / table.workers
    table["model_error"] = (table.model_seconds / table.seconds - 1).where(measured)
    return table.sort_values(["experiment", "solver", "workers", "n"], ignore_index=True)


def _exponents(table: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """The slope of ln(quantity) against ln(n), with the regression's 95% interval."""
    for solver, rows in table[table.experiment == "size"].groupby("solver"):
        for quantity, expected in (("seconds", WORK_EXPONENT), ("peak_bytes", _MEMORY_EXPONENT)):
            used = _measured_alike(rows[rows[quantity] > 0].tail(FITTED_SIZES), quantity)
            if len(used) < 2:
                continue
            line = stats.linregress(np.log(used.n), np.log(used[quantity]))
            margin = stats.t.ppf(0.975, len(used) - 2) * line.stderr if len(used) > 2 else np.nan
            fitted, sizes = (line.slope, line.slope - margin, line.slope + margin), used.n
            yield solver, quantity, *fitted, expected.get(solver, np.nan), sizes.min(), sizes.max()


def _measured_alike(rows: pd.DataFrame, quantity: str) -> pd.DataFrame:
    """The largest two or more sizes that no change of method bends the slope between.

    A factor in single precision is cheaper, and small peaks leave out what libraries allocate.
    """
    counts_all_pages = (rows.peak_bytes > RESIDENT_NOISE) | (quantity == "seconds")
    kinds = (rows.precision == "single") + 2 * counts_all_pages
    repeated = kinds[kinds.duplicated()]
    return rows[kinds.isin(repeated.tail(1))]


def _notes(table: pd.DataFrame, records: Records, overheads: Record) -> Iterator[str]:
    yield (
        "Each time is the median of its repeats, after the code has been loaded, and covers the "
        "fit alone. "
        "Times against n are of one process with one thread; every worker has one thread too."
    )
    if len(counts := sorted(set(table.workers[table.source == "predicted"]))):
        yield (
            f"Worker counts {', '.join(map(str, counts))} were not measured: the run had fewer "
            "cores, and workers that share a core say nothing about speedup. Their strong scaling "
            "is predicted, and their weak scaling is left out."
        )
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
    for cell, record in records.items():
        if problem := str(record["problem"]):
            status = "" if record["status"] == "ok" else f" ({record['status']})"
            setting = f"{cell.case.solver} at n = {cell.case.n:,}, workers = {cell.workers}"
            yield f"{setting}, {cell.experiment} experiment{status}: {problem}."
    if len(machines := sorted({str(record["machine"]) for record in records.values()})) > 1:
        yield (
            f"These timings come from different processors ({'; '.join(machines)}), so their "
            "ratios may mislead. Delete the stored cells to time them all again."
        )
