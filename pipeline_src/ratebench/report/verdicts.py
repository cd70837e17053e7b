"""From an interval and a tolerance to a verdict."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields

import pandas as pd

from ratebench.report.words import when

CONFIRMED = "confirmed"
REFUTED = "refuted"
INCONCLUSIVE = "inconclusive"
OUTSIDE_REGIME = "outside regime"


@dataclass(frozen=True)
class Finding:
    """One row of claims.csv."""

    claim: str
    study: str
    predicted: float
    measured: float
    low: float
    high: float
    verdict: str
    source: str
    statement: str
    subject: str
    tolerance: str
    note: str = ""
    spread: str = "interval"
    """What `low` and `high` are the ends of: a 95% "interval", or the "range" of a few runs."""
    _: KW_ONLY
    quantity: str
    """What is measured, as the axis of the claim's figure names it."""
    case: str
    """What tells this case from the claim's others in the study."""
    accepted_low: float
    accepted_high: float
    seeds: int = 0
    """The seeds that it rests on; 0 for a measurement that has none."""
    basis: str = ""
    """A text that tells two cases apart even if their numbers are equal. claims.csv omits it."""


def claims_frame(findings: Sequence[Finding]) -> pd.DataFrame:
    """The findings as the rows of claims.csv.

    Settings that share their results, as a strategy without links does on every graph, are one
    case. The first stands for them.
    """
    frame = pd.DataFrame(map(vars, findings), columns=[field.name for field in fields(Finding)])
    is_measured = (frame.low < frame.high) & (frame.spread == "interval")
    repeats = frame.duplicated(
        ["claim", "predicted", "measured", "low", "high", "verdict", "basis"]
    )
    figures = [when(each.verdict != OUTSIDE_REGIME, f"claim_{each.claim}") for each in findings]
    frame.insert(list(frame).index("quantity"), "figure", figures)
    return frame[~(repeats & is_measured)].drop(columns="basis").reset_index(drop=True)


def judge(interval: tuple[float, float], accepted: tuple[float, float]) -> str:
    """The verdict: confirmed if the interval lies in the accepted range, refuted if outside it."""
    (low, high), (least, most) = interval, accepted
    if math.isnan(low) or math.isnan(high):
        return INCONCLUSIVE
    if least <= low and high <= most:
        return CONFIRMED
    if high < least or low > most:
        return REFUTED
    return INCONCLUSIVE
