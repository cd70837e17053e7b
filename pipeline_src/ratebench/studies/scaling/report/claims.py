"""What Rivas's slides claim of speedup and of size, judged from the timings."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ratebench.report.inputs import StudyTables
from ratebench.report.verdicts import INCONCLUSIVE, OUTSIDE_REGIME, Finding, judge
from ratebench.report.words import count, listing, number, sentences, when, whole
from ratebench.studies.scaling.paired import LEAST_SPEEDUP, MOST_ROUNDS
from ratebench.studies.scaling.report.rows import cores, on_most_cores
from ratebench.studies.solver_names import PEER

EXACT_SOLVERS = ("cholesky", "cg")

SLIDES_LIMIT = 5000
AGREEMENT = 1e-5


def findings(studies: Sequence[StudyTables]) -> list[Finding]:
    found: list[Finding] = []
    for study in studies:
        timings = study.tables["scaling"]
        measured = timings[(timings.source == "measured") & (timings.status == "ok")]
        found += _speeds_up(study.label, measured[measured.experiment == "strong"])
        found += _passes_limit(study.label, measured[measured.experiment == "size"])
    return found


def _speeds_up(label: str, strong: pd.DataFrame) -> Iterator[Finding]:
    """For each back end, the RLS solvers that had work enough to share; failing those, all."""
    strong = strong[strong.least_rows.notna() & (strong.workers == strong.workers.max())]
    for _, rows in on_most_cores(strong).groupby("backend", sort=False):
        is_small = rows.n < rows.least_rows
        if is_small.all():
            yield from (_speedup(label, row, "") for row in rows.itertuples())
        else:
            left_out = _too_small(rows[is_small])
            yield from (_speedup(label, row, left_out) for row in rows[~is_small].itertuples())


def _speedup(label: str, row: Any, left_out: str) -> Finding:
    ends = (row.speedup_low, row.speedup_high) if row.repeats > 1 else (np.nan, np.nan)
    verdict = OUTSIDE_REGIME if row.n < row.least_rows else judge(ends, (LEAST_SPEEDUP, math.inf))
    return Finding(
        claim="rls_speedup",
        study=label,
        predicted=float(row.workers),
        measured=row.speedup,
        low=ends[0],
        high=ends[1],
        verdict=verdict,
        source="Rivas, Speedup",
        statement="Splitting the kernel matrix between cores speeds up RLS.",
        subject=f"speedup of {row.solver} on {cores(row.backend, row.workers)} over one thread, "
        f"n = {row.n:,}",
        tolerance=f"at least {LEAST_SPEEDUP}",
        note=sentences("The prediction is the ideal.", _remedy(row, verdict), left_out),
        spread=row.spread,
        quantity="speedup over one thread",
        case=f"{row.solver} on {cores(row.backend, row.workers)}",
        accepted_low=LEAST_SPEEDUP,
        accepted_high=math.inf,
    )


def _remedy(row: Any, verdict: str) -> str:
    if verdict == OUTSIDE_REGIME:
        return (
            f"Under {whole(row.least_rows)} rows, scheduling takes too large a share of the fit; "
            "raise `speedup_size` to that or more."
        )
    key = "`budget_seconds`" if row.repeats < MOST_ROUNDS else f"`repeats` above {row.repeats}"
    return when(
        verdict == INCONCLUSIVE,
        f"{count(row.repeats, 'round')} did not decide it: raise {key}, raise `speedup_size` so "
        "that the cores gain more, or run on a quieter machine.",
    )


def _too_small(rows: pd.DataFrame) -> str:
    parts = [
        f"{row.solver} (speedup {number(row.speedup)} at {whole(row.n)} rows, where the claim "
        f"needs {whole(row.least_rows)})"
        for row in rows.itertuples()
    ]
    return when(parts, f"Too small to be judged on this back end: {listing(parts)}.")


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
            quantity=f"largest gap to the predictions of {PEER}",
            case=f"{row.solver}, n = {row.n:,}",
            accepted_low=0,
            accepted_high=AGREEMENT,
        )
