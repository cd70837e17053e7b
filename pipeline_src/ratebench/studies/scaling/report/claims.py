"""What Rivas's slides claim of speedup and of size, judged from the timings."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ratebench.report.inputs import StudyTables
from ratebench.report.verdicts import OUTSIDE_REGIME, Finding, judge
from ratebench.report.words import count, when
from ratebench.studies.solver_names import PEER

EXACT_SOLVERS = ("cholesky", "cg")

SLIDES_LIMIT = 5000
AGREEMENT = 1e-5
LEAST_SPEEDUP = 1.2
# Below this many rows a solve takes about as long as scheduling its tasks.
PARALLEL_ROWS = 2048


def findings(studies: Sequence[StudyTables]) -> list[Finding]:
    found: list[Finding] = []
    for study in studies:
        timings = study.tables["scaling"]
        measured = timings[(timings.source == "measured") & (timings.status == "ok")]
        found += _speeds_up(study.label, measured[measured.experiment == "strong"])
        found += _passes_limit(study.label, measured[measured.experiment == "size"])
    return found


def _speeds_up(label: str, strong: pd.DataFrame) -> Iterator[Finding]:
    """The speedup of each solver that builds the kernel matrix, on the most workers measured."""
    strong = strong[strong.solver.isin(EXACT_SOLVERS)]
    parallel = strong[(strong.workers > 1) & strong.absolute_speedup.notna()].sort_values("workers")
    for row in parallel.groupby("solver").tail(1).itertuples():
        ends = row.absolute_speedup_low, row.absolute_speedup_high
        interval = ends if row.repeats > 1 else (np.nan, np.nan)
        small = row.n < PARALLEL_ROWS
        yield Finding(
            claim="rls_speedup",
            study=label,
            predicted=float(row.workers),
            measured=row.absolute_speedup,
            low=interval[0],
            high=interval[1],
            verdict=OUTSIDE_REGIME if small else judge(interval, (LEAST_SPEEDUP, math.inf)),
            source="Rivas, Speedup",
            statement="Splitting the kernel matrix between workers speeds up RLS.",
            subject=f"speedup of {row.solver} on {row.workers} workers over {row.baseline} with "
            f"one thread, n = {row.n:,}",
            tolerance=f"at least {LEAST_SPEEDUP}",
            note=(
                f"Under {PARALLEL_ROWS:,} rows, scheduling takes as long as the "
                f"solve; raise `speedup_size` to {PARALLEL_ROWS:,} or more."
                if small
                else f"The prediction is the ideal. The range is over {count(row.repeats, 'run')}"
                " of each, and is no confidence interval."
            ),
            spread="range",
            figure="speedup",
        )


def _passes_limit(label: str, sizes: pd.DataFrame) -> Iterator[Finding]:
    """Each exact solver's agreement with the peer, at the largest size at which both ran."""
    shared = sizes[sizes.n.isin(sizes.n[sizes.solver == PEER]) & sizes.difference.notna()]
    exact = shared[shared.solver.isin(EXACT_SOLVERS)].sort_values("n")
    for row in exact.groupby("solver").tail(1).itertuples():
        small, gap = row.n <= SLIDES_LIMIT, row.difference
        yield Finding(
            claim="rls_exact",
            study=label,
            predicted=0.0,
            measured=gap,
            low=gap,
            high=gap,
            verdict=OUTSIDE_REGIME if small else judge((gap, gap), (0, AGREEMENT)),
            source="Rivas, Future Work",
            statement=f"RLS is solved exactly past the slides' limit of {SLIDES_LIMIT:,} points.",
            subject=f"largest gap between predictions of {row.solver} and {PEER}, n = {row.n:,}",
            tolerance=f"at most {AGREEMENT:g}",
            note=when(
                small,
                f"No size above {SLIDES_LIMIT:,} was compared with {PEER}; "
                f"add {SLIDES_LIMIT + 1000:,} to `sizes`.",
            ),
            figure="growth",
        )
