"""The tables of a scaling study, from its stored timings and predictions."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ratebench.studies.scaling import break_even, paired
from ratebench.studies.scaling.cases import WORK_EXPONENT
from ratebench.studies.scaling.notes import notes
from ratebench.studies.scaling.paired import BASELINE, CLUSTER
from ratebench.studies.scaling.sides import Outcome, setting_of
from ratebench.studies.solver_names import PEER

FITTED_SIZES = 4
"""Exponents are fitted to this many of the largest sizes, where fixed costs matter least."""

_SETTING = ["experiment", "solver", "n", "backend", "workers"]
COLUMNS = [
    *_SETTING,
    *("seconds", "speedup", "source", "seconds_low", "seconds_high", "speedup_low"),
    *("speedup_high", "spread", "efficiency", "baseline_seconds", "repeats", "least_rows"),
    *("pays_from", "peak_bytes", "difference", "model_seconds", "model_error", "status"),
    *("precision", "processor", "reason"),
]
_EXPONENTS = ["solver", "quantity", "exponent", "low", "high", "expected", "fit_from", "fit_to"]
_MEMORY_EXPONENT = {"cholesky": 2, PEER: 2}
_NOTHING_TO_SCALE = (
    "a prediction is scaled by the fit on the largest cluster, which was not timed or modelled"
)

Row = dict[str, Any]


def tabulate(outcomes: Sequence[Outcome]) -> dict[str, pd.DataFrame]:
    rows = pd.DataFrame(_rows(outcomes)).reindex(columns=COLUMNS)
    rows["efficiency"] = rows.speedup / rows.workers
    table = rows[rows.experiment != "pair"]
    table = table.sort_values(
        ["experiment", "solver", "workers", "n", "backend"], ignore_index=True
    )
    on_two = (rows.workers == 2) & (rows.source == "measured") & (rows.experiment != "weak")
    timings = [
        setting_of(each.cell, side) | {"comparison": each.cell.workers, "repeat": i, "seconds": run}
        for each in outcomes
        if each.cell.experiment != "model"
        for side, record in each.sides.items()
        for i, run in enumerate(record.get("seconds", np.empty(0)), 1)
    ]
    return {
        "scaling.csv": table,
        "second_worker.csv": break_even.second_worker(rows[on_two]),
        "exponents.csv": pd.DataFrame(_exponents(table), columns=_EXPONENTS),
        "timings.csv": pd.DataFrame(
            timings, columns=[*_SETTING, "comparison", "repeat", "seconds"]
        ),
        "notes.csv": pd.DataFrame({"note": list(notes(table, outcomes))}),
    }


def _rows(outcomes: Sequence[Outcome]) -> Iterator[Row]:
    sizes = [each for each in outcomes if each.cell.experiment == "size"]
    strong = [each for each in outcomes if each.cell.experiment == "strong"]
    widest = {each.cell.case: each for each in sorted(strong, key=lambda each: each.cell.workers)}
    for outcome in outcomes:
        match outcome.cell.experiment:
            case "size":
                yield _measured(outcome, BASELINE) | {"difference": _difference(outcome, sizes)}
            case "model":
                yield _predicted(outcome, widest[outcome.cell.case])
            case _:
                backends = [side for side in outcome.sides if side != BASELINE]
                yield from (_measured(outcome, side) for side in backends or [BASELINE])
    for case, outcome in widest.items():
        yield (baseline := _measured(outcome, BASELINE))
        # It is also a point of the series over sizes, if that has the same processor.
        if all(each.cell.case != case and each.processor == outcome.processor for each in sizes):
            yield baseline | {"experiment": "size"}


def _measured(outcome: Outcome, side: str) -> Row:
    cell, record = outcome.cell, outcome.sides[side]
    row: Row = _labels(outcome, side) | {"source": "measured"}
    if (seconds := record.get("seconds")) is None:
        return row
    row |= {
        "seconds": paired.typical(seconds),
        "seconds_low": seconds.min(),
        "seconds_high": seconds.max(),
        "repeats": len(seconds),
        "precision": str(record.get("precision", "")) or None,
    }
    if side == BASELINE:
        # A first fit also brings the pages of its libraries into memory.
        alone = {"peak_bytes": record["peak_bytes"].min(), "baseline_seconds": row["seconds"]}
        return row | alone | dict.fromkeys(["speedup", "speedup_low", "speedup_high"], 1.0)
    if (baseline := outcome.sides[BASELINE].get("seconds")) is not None:
        speedup = paired.speedup(baseline, seconds, sequential=side in cell.judged)
        row |= dict(zip(["speedup", "speedup_low", "speedup_high"], speedup, strict=True))
        row |= {
            "baseline_seconds": paired.typical(baseline[: len(seconds)]),
            "least_rows": cell.case.least_rows(side),
        }
        if record.get("tasks"):
            timed = cell.case.solver, cell.case.n, cell.workers, row["speedup"]
            row["pays_from"] = break_even.predicted_rows(*timed)
    modelled = float(record.get("model_seconds", np.nan))
    return row | {"model_seconds": modelled, "model_error": modelled / row["seconds"] - 1}


def _predicted(outcome: Outcome, widest: Outcome) -> Row:
    row = _labels(outcome, CLUSTER) | {"experiment": "strong", "source": "predicted"}
    if row["status"] != "ok":
        return row
    anchor, modelled = _measured(widest, CLUSTER), float(outcome.sides[CLUSTER]["model_seconds"])
    # Taken relative to the model's time on the measured cluster, it loses any constant bias.
    if np.isnan(seconds := modelled / (1 + anchor.get("model_error", np.nan))):
        return row | {"status": "skipped", "reason": _NOTHING_TO_SCALE}
    baseline = anchor.get("baseline_seconds", np.nan)
    times = {"seconds": seconds, "model_seconds": modelled, "baseline_seconds": baseline}
    return row | times | {"speedup": baseline / seconds}


def _labels(outcome: Outcome, side: str) -> Row:
    status, problem = (str(outcome.sides[side][name]) for name in ("status", "problem"))
    ending = {"status": status, "reason": "" if status == "ok" else problem, "repeats": 0}
    return (
        setting_of(outcome.cell, side)
        | ending
        | {"processor": outcome.processor, "spread": "interval"}
    )


def _difference(outcome: Outcome, sizes: Sequence[Outcome]) -> float:
    """The largest gap to the peer's predictions or, where it did not run, an exact solver's."""
    case = outcome.cell.case
    predictions = {
        other.cell.case.solver: other.sides[BASELINE]["predictions"]
        for other in sizes
        if other.cell.case.n == case.n and "predictions" in other.sides[BASELINE]
    }
    exact = (name for name in (PEER, "cholesky", "cg") if name in predictions)
    if (reference := next(exact, case.solver)) == case.solver or case.solver not in predictions:
        return np.nan
    return np.abs(predictions[case.solver] - predictions[reference]).max()


def _exponents(table: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """The slope of ln(quantity) against ln(n), with the regression's 95% interval."""
    for solver, rows in table[table.experiment == "size"].groupby("solver"):
        # A factor whose refinement stalled was made again in double precision, unlike its series.
        if (rows.precision == "single").any():
            rows = rows[rows.precision == "single"]
        for quantity, expected in (("seconds", WORK_EXPONENT), ("peak_bytes", _MEMORY_EXPONENT)):
            if len(used := rows[rows[quantity] > 0].tail(FITTED_SIZES)) < 2:
                continue
            fitted, sizes = _slope(np.log(used.n), np.log(used[quantity])), used.n
            yield solver, quantity, *fitted, expected.get(solver, np.nan), sizes.min(), sizes.max()


def _slope(x: pd.Series, y: pd.Series) -> tuple[float, float, float]:
    """The slope and its ends. scipy.stats would add its slow import to every job with tables."""
    if len(x) == 2:
        return np.polyfit(x, y, 1)[0], np.nan, np.nan
    (slope, _), covariance = np.polyfit(x, y, 1, cov=True)
    margin = stdtrit(len(x) - 2, 0.975) * np.sqrt(covariance[0, 0])
    return slope, slope - margin, slope + margin
