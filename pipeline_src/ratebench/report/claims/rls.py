"""The claims of Rivas's slides, judged from the tables of `rls` and `scaling` studies."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from ratebench.report.claims.verdicts import OUTSIDE_REGIME, Finding, judge
from ratebench.report.inputs import StudyTables
from ratebench.report.words import when

PEER = "scikit-learn"
EXACT_SOLVERS = ("cholesky", "cg")

SINE_RMS = math.sqrt(5 / 16)
SINE_ERROR = 0.05
# sin³(πx) = (3·sin πx − sin 3πx)/4 has 15 periods on [−5, 5], so 31 points are the Nyquist limit.
# A kernel of fixed width interpolates poorly that close to it: the claim is judged from twice that.
SINE_ROWS = 62
SLIDES_LIMIT = 5000
AGREEMENT = 1e-5
LEAST_SPEEDUP = 1.2
# Below this many rows a solve takes about as long as scheduling its tasks.
PARALLEL_ROWS = 2048


def rls_findings(studies: Sequence[StudyTables]) -> list[Finding]:
    findings: list[Finding] = []
    for study in studies:
        if study.kind == "rls" and study.config["data"].get("dataset") == "sine":
            findings.append(_recovers_sine(study))
        if study.kind == "scaling":
            timings = study.tables["scaling"]
            measured = timings[(timings.source == "measured") & (timings.status == "ok")]
            findings += _speeds_up(study.label, measured[measured.experiment == "strong"])
            findings += _passes_limit(study.label, measured[measured.experiment == "size"])
    return findings


def _recovers_sine(study: StudyTables) -> Finding:
    scores = study.tables["scores"].iloc[0]
    error, low, high = scores[["score", "score_low", "score_high"]].astype(float) / SINE_RMS
    sparse = scores.n_train < SINE_ROWS
    return Finding(
        claim="rls_fit",
        study=study.label,
        predicted=0.0,
        measured=error,
        low=low,
        high=high,
        verdict=OUTSIDE_REGIME if sparse else judge((low, high), (0, SINE_ERROR)),
        source="Rivas, Examples I",
        statement="Kernel RLS recovers sin³(πx) from its samples.",
        subject=f"held-out RMSE ÷ the function's RMS, n = {scores.n_train:,}",
        tolerance=f"at most {SINE_ERROR}",
        note=when(sparse, f"Under {SINE_ROWS} points give fewer than four per period of sin 3πx."),
    )


def _speeds_up(label: str, strong: pd.DataFrame) -> Iterator[Finding]:
    """Each solver that builds the kernel matrix, on the most workers that were measured."""
    strong = strong[strong.solver.isin(EXACT_SOLVERS)]
    parallel = strong[(strong.workers > 1) & strong.speedup.notna()].sort_values("workers")
    for row in parallel.groupby("solver").tail(1).itertuples():
        interval = (row.speedup_low, row.speedup_high) if row.repeats > 1 else (np.nan, np.nan)
        small = row.n < PARALLEL_ROWS
        yield Finding(
            claim="rls_speedup",
            study=label,
            predicted=float(row.workers),
            measured=row.speedup,
            low=interval[0],
            high=interval[1],
            verdict=OUTSIDE_REGIME if small else judge(interval, (LEAST_SPEEDUP, math.inf)),
            source="Rivas, Speedup",
            statement="Splitting the kernel matrix between workers speeds up RLS.",
            subject=f"speedup of {row.solver} on {row.workers} workers, n = {row.n:,}",
            tolerance=f"at least {LEAST_SPEEDUP}",
            note=(
                f"Under {PARALLEL_ROWS:,} rows, scheduling takes as long as the solve."
                if small
                else "The prediction is the ideal, and the interval is the range over repeats."
            ),
        )


def _passes_limit(label: str, sizes: pd.DataFrame) -> Iterator[Finding]:
    """Each exact solver against the peer, at the largest size at which both ran."""
    shared = sizes[sizes.n.isin(sizes.n[sizes.solver == PEER]) & sizes.difference.notna()]
    exact = shared[shared.solver.isin(EXACT_SOLVERS)].sort_values("n")
    finding = partial(
        Finding,
        claim="rls_exact",
        study=label,
        predicted=0.0,
        source="Rivas, Future Work",
        statement=f"RLS is solved exactly past the slides' limit of {SLIDES_LIMIT:,} points.",
        tolerance=f"at most {AGREEMENT:g}",
    )
    for row in exact.groupby("solver").tail(1).itertuples():
        small, gap = row.n <= SLIDES_LIMIT, row.difference
        yield finding(
            measured=gap,
            low=gap,
            high=gap,
            verdict=OUTSIDE_REGIME if small else judge((gap, gap), (0, AGREEMENT)),
            subject=f"largest gap between predictions of {row.solver} and {PEER}, n = {row.n:,}",
            note=when(small, f"No size above {SLIDES_LIMIT:,} was compared with {PEER}."),
        )
