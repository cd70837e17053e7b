"""The opening table: one line for each claim, however many cases tested it."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ratebench.report.claims.verdicts import CONFIRMED, INCONCLUSIVE, OUTSIDE_REGIME, REFUTED
from ratebench.report.content import Table
from ratebench.report.words import count, interval, listing, number

MIXED = "mixed"
_GRAVEST_FIRST = (REFUTED, CONFIRMED, INCONCLUSIVE, OUTSIDE_REGIME)
_TALLIED = {
    CONFIRMED: "confirmed",
    MIXED: "confirmed in some cases and refuted in others",
    REFUTED: "refuted",
    INCONCLUSIVE: "inconclusive",
    OUTSIDE_REGIME: "outside the regime of these runs",
}


@dataclass(frozen=True)
class ClaimSummary:
    verdict: str
    counts: dict[str, int]
    """Cases by verdict."""
    cases: list[Any]
    """Rows of claims.csv, refuted ones first. The first supplies the line's numbers."""


def summarise(claims: pd.DataFrame) -> list[ClaimSummary]:
    """One refuted case is enough to keep a claim from being called confirmed."""
    summaries = []
    for _, rows in claims.groupby("claim", sort=False):
        found = rows.verdict.value_counts()
        counts = {verdict: int(found[verdict]) for verdict in _GRAVEST_FIRST if verdict in found}
        verdict = MIXED if {CONFIRMED, REFUTED} <= counts.keys() else next(iter(counts))
        cases = sorted(rows.itertuples(), key=lambda row: _GRAVEST_FIRST.index(row.verdict))
        summaries.append(ClaimSummary(verdict, counts, cases))
    return summaries


def tally(summaries: list[ClaimSummary]) -> str:
    verdicts = [summary.verdict for summary in summaries]
    parts = [
        f"{verdicts.count(verdict)} {words}"
        for verdict, words in _TALLIED.items()
        if verdict in verdicts
    ]
    return f"{count(len(summaries), 'claim')}: {listing(parts)}."


def claims_table(summaries: list[ClaimSummary], claims: pd.DataFrame) -> Table:
    shown = [summary.cases[0] for summary in summaries]
    return Table(
        "claims",
        "Claims",
        text={
            "Claim": [case.claim for case in shown],
            "Verdict": [summary.verdict for summary in summaries],
        },
        numbers={
            "Cases confirmed": [
                f"{summary.counts.get(CONFIRMED, 0)} of {len(summary.cases)}"
                for summary in summaries
            ],
            "Predicted": [number(case.predicted) for case in shown],
            "Measured": [number(case.measured) for case in shown],
            "Interval": [interval(case.low, case.high) for case in shown],
        },
        data=claims,
    )
