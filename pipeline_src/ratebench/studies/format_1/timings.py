"""A scaling study's tables of format 1, with the columns of format 2.

Those releases timed only clusters, unpaired, and their `speedup` was over a cluster of one worker.
Here it is over the fastest fit on one thread, with the range of the runs.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from ratebench.studies.scaling.break_even import SECOND_WORKER
from ratebench.studies.scaling.paired import CLUSTER, THREADS
from ratebench.studies.scaling.tables import COLUMNS

_LEAST_ROWS = {"cholesky": 2048, "cg": 2048}
"""The sizes from which those releases judged the claim of speedup."""
_NOTE_OF_A_FAILURE = re.compile(
    r"(\S+) at n = ([\d,]+), workers = (\d+), (\w+) experiment \(\w+\): (.*)\.", re.DOTALL
)


def upgraded(tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    table, runs = tables["scaling"], tables["timings"]
    table = _with_speedups(table).assign(
        backend=_backends(table),
        spread="range",
        least_rows=table.solver.map(_LEAST_ROWS).where(table.experiment != "size"),
        reason=_reasons(table, tables["notes"]),
    )
    # The narrow tables did not look for the size from which a second worker pays.
    pairs = tables.get("second_worker", pd.DataFrame({"pays": pd.Series(dtype=bool)}))
    pairs = pairs.rename(columns=lambda name: name.removeprefix("absolute_"))
    return tables | {
        "scaling": table.assign(efficiency=table.speedup / table.workers).reindex(columns=COLUMNS),
        "second_worker": pairs.assign(backend=CLUSTER, spread="range").reindex(
            columns=[*SECOND_WORKER, "pays"]
        ),
        "timings": runs.assign(backend=_backends(runs), comparison=np.nan),
    }


def _backends(rows: pd.DataFrame) -> np.ndarray:
    return np.where(rows.experiment == "size", THREADS, CLUSTER)


def _with_speedups(table: pd.DataFrame) -> pd.DataFrame:
    """Each speedup over the faster of a plain process and a lone worker, at the same rows."""
    alone = table[(table.workers == 1) & (table.source == "measured")].dropna(subset="seconds")
    fastest = (
        alone.sort_values("seconds").drop_duplicates(["solver", "n"]).set_index(["solver", "n"])
    )
    # One thread did not fit the rows of weak scaling: k workers had k times the first row's work.
    is_weak = table.experiment == "weak"
    first = table.groupby(["experiment", "solver"]).n.transform("min")
    at = pd.MultiIndex.from_arrays([table.solver, first.where(is_weak, table.n)])
    times = fastest[["seconds", "seconds_low", "seconds_high"]].reindex(at).set_axis(table.index)
    baseline = times.mul(table.workers.where(is_weak, 1), axis=0)
    speedups = pd.DataFrame(
        {
            "speedup": baseline.seconds / table.seconds,
            "speedup_low": baseline.seconds_low / table.seconds_high,
            "speedup_high": baseline.seconds_high / table.seconds_low,
        }
    )
    is_own_baseline = (table.experiment == "size") | (baseline.seconds == table.seconds)
    speedups.loc[is_own_baseline & table.seconds.notna()] = 1.0
    baseline_seconds = baseline.seconds.mask(is_own_baseline, table.seconds)
    return table.assign(**speedups, baseline_seconds=baseline_seconds)


def _reasons(table: pd.DataFrame, notes: pd.DataFrame) -> list[str]:
    failures = filter(None, map(_NOTE_OF_A_FAILURE.fullmatch, notes.note))
    reasons = {match.groups()[:4]: match[5] for match in failures}

    def reason(row: Any) -> str:
        # A prediction is a cell of `model`, and weak scaling takes one worker's time from `strong`.
        experiment = "model" if row.source == "predicted" else row.experiment
        experiment = "strong" if (experiment, row.workers) == ("weak", 1) else experiment
        note = reasons.get((row.solver, f"{row.n:,}", str(row.workers), experiment))
        return "" if row.status == "ok" else note or "the release that ran it recorded no reason"

    return list(map(reason, table.itertuples()))
