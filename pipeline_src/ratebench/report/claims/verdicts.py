"""From an interval and a tolerance to a verdict."""

import math
from dataclasses import dataclass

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


def judge(interval: tuple[float, float], accepted: tuple[float, float]) -> str:
    """Confirmed if the interval lies within the accepted range, refuted if wholly outside it."""
    (low, high), (least, most) = interval, accepted
    if math.isnan(low) or math.isnan(high):
        return INCONCLUSIVE
    if least <= low and high <= most:
        return CONFIRMED
    if high < least or low > most:
        return REFUTED
    return INCONCLUSIVE
