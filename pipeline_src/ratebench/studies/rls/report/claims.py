"""What Rivas's slides claim of the fit to sin³(πx)."""

import math
from collections.abc import Sequence

from ratebench.report.inputs import StudyTables
from ratebench.report.verdicts import OUTSIDE_REGIME, Finding, judge
from ratebench.report.words import when

SINE_RMS = math.sqrt(5 / 16)
SINE_ERROR = 0.05
# sin³(πx) = (3·sin πx − sin 3πx)/4 has 15 periods on [−5, 5], so 31 points are the Nyquist limit.
# A kernel of fixed width interpolates poorly that close to it: the claim is judged from twice that.
LEAST_SINE_ROWS = 62


def findings(studies: Sequence[StudyTables]) -> list[Finding]:
    # Of all data, only the set `sine` has a true function.
    curves = (study for study in studies if "fit" in study.tables)
    return [_recovers_sine(study) for study in curves if study.tables["fit"].truth.notna().any()]


def _recovers_sine(study: StudyTables) -> Finding:
    scores = study.tables["scores"].iloc[0]  # The first model's.
    error, low, high = scores[["score", "score_low", "score_high"]].astype(float) / SINE_RMS
    sparse = scores.n_train < LEAST_SINE_ROWS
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
        note=when(
            sparse,
            f"Under {LEAST_SINE_ROWS} points give fewer than four per period of sin 3πx; "
            f"raise `data.rows` to {LEAST_SINE_ROWS}.",
        ),
        quantity="held-out RMSE ÷ the function's RMS",
        case=f"n = {scores.n_train:,}",
        accepted_low=0,
        accepted_high=SINE_ERROR,
        basis=study.label,
    )
