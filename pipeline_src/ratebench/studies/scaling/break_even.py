"""From what size more cores pay: measured at several sizes, or predicted from one."""

import numpy as np
import pandas as pd

from ratebench.studies.scaling.cases import WORK_EXPONENT

SECOND_WORKER = [
    *("solver", "backend", "n", "seconds", "seconds_low", "seconds_high", "repeats"),
    *("baseline_seconds", "speedup", "speedup_low", "speedup_high", "spread"),
]
_LEAST_SPEEDUP = 0.5
_LEAST_SHARE_OF_WORK = 0.1
"""With the last, it keeps a prediction near the size that was timed."""


def second_worker(rows: pd.DataFrame) -> pd.DataFrame:
    """second_worker.csv, from the rows of two cores. They pay from where they surely gain."""
    rows = rows[SECOND_WORKER].dropna(subset="speedup")
    rows = rows.sort_values(["solver", "backend", "n"], ignore_index=True)
    wins = (rows.speedup_low > 1)[::-1].groupby([rows.solver, rows.backend])
    return rows.assign(pays=wins.cummin().astype(bool))


def predicted_rows(solver: str, n: int, workers: int, speedup: float) -> float:
    """The size at which the workers would be as fast as one thread, to two digits.

    With T(1) = a nᵉ and T(k) = T(1)/k + c, a speedup S at n gives c = T(1) (1/S − 1/k).
    The two times are equal where T(1) (1 − 1/k) = c.
    """
    if workers == 1 or not speedup >= _LEAST_SPEEDUP:
        return np.nan
    share = max((1 / speedup - 1 / workers) / (1 - 1 / workers), _LEAST_SHARE_OF_WORK)
    return float(f"{n * share ** (1 / WORK_EXPONENT[solver]):.2g}")
