"""The whole run at a glance: each claim's verdict over its cases, and any warnings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ratebench.report.content import Section, Table
from ratebench.report.inputs import StudyTables
from ratebench.report.verdicts import CONFIRMED, INCONCLUSIVE, OUTSIDE_REGIME, REFUTED
from ratebench.report.words import count, listing, named, unmarked, whole

MIXED = "mixed"
PARTIAL = "partly confirmed"
_GRAVEST_FIRST = (REFUTED, CONFIRMED, INCONCLUSIVE)
_TALLIED = (CONFIRMED, PARTIAL, MIXED, REFUTED, INCONCLUSIVE, OUTSIDE_REGIME)
MOST_CASES = 100
"""The most cases of a claim that the page lists and draws."""


@dataclass(frozen=True)
class ClaimSummary:
    cases: list[Any]
    """The rows of claims.csv that are in the claim's regime, refuted ones first."""
    outside: list[Any]
    """The other rows, which count for nothing."""

    @property
    def first(self) -> Any:
        """The case whose numbers stand for the claim."""
        return (self.cases or self.outside)[0]

    def count(self, verdict: str) -> int:
        return sum(case.verdict == verdict for case in self.cases)

    @property
    def verdict(self) -> str:
        """The claim's verdict. It is confirmed only if every case in its regime is."""
        if 0 < self.count(CONFIRMED) < len(self.cases):
            return MIXED if self.count(REFUTED) else PARTIAL
        return self.first.verdict

    @property
    def in_words(self) -> str:
        """The verdict as the page and the LaTeX table both print it."""
        if self.verdict == PARTIAL:
            return f"confirmed in {self.count(CONFIRMED):,} of {len(self.cases):,}"
        return self.verdict


def summarise(claims: pd.DataFrame) -> list[ClaimSummary]:
    summaries = []
    for _, rows in claims.groupby("claim", sort=False):
        is_outside = rows.verdict == OUTSIDE_REGIME
        cases = sorted(
            rows[~is_outside].itertuples(), key=lambda c: _GRAVEST_FIRST.index(c.verdict)
        )
        summaries.append(ClaimSummary(cases, list(rows[is_outside].itertuples())))
    return summaries


def tally(summaries: list[ClaimSummary]) -> dict[str, int]:
    """The number of claims that have each verdict."""
    verdicts = [summary.verdict for summary in summaries]
    return {each: verdicts.count(each) for each in _TALLIED if each in verdicts}


def claims_table(summaries: list[ClaimSummary], claims: pd.DataFrame) -> Table:
    names = {
        "Claim": [summary.first.statement for summary in summaries],
        "Verdict": [summary.in_words for summary in summaries],
    }
    counts = {
        "Cases in regime": [whole(len(summary.cases)) for summary in summaries],
        "Refuted": [whole(summary.count(REFUTED)) for summary in summaries],
    }
    return Table("claims", "Claims", names, counts, claims)


def warnings(studies: Sequence[StudyTables], claims: pd.DataFrame) -> list[str]:
    """Sentences on the studies that did not do what the config now asks of them."""
    lines = []
    if earlier := [named(study.label) for study in studies if not study.provenance]:
        lines.append(
            f"An earlier release of ratebench made the tables of {listing(earlier)}. They do not "
            "record the config, commit, versions or hardware that made them, and a new run may "
            "give other numbers. The verdicts are this release's, from those tables."
        )
    if edited := [named(study.label) for study in studies if study.is_edited]:
        lines.append(
            f"The config has changed since the tables of {listing(edited)} were made. The report "
            "describes the settings that made them; `ratebench run` computes the new ones."
        )
    for study in studies:
        judged = set(claims.claim[claims.study == study.label])
        if untested := [f"`{name}`" for name in study.claims or () if name not in judged]:
            lines.append(
                f"{named(study.label)} is meant to test {listing(untested)}, but gave no case of "
                "its own. It lacks the strategies, settings or cores that are needed, or it "
                "repeats an earlier study's runs."
            )
    return lines


def main_findings(
    studies: Sequence[StudyTables], sections: Sequence[Section], claims: pd.DataFrame
) -> list[str]:
    """The lines for the terminal: any warnings, the first headline, and the claims' verdicts."""
    lines = [
        *warnings(studies, claims),
        *(f"{each.title}: {each.headline}" for each in sections[:1]),
    ]
    if len(claims):
        refuted = claims.statement[claims.verdict == REFUTED].unique()
        counts = [f"{amount:,} {verdict}" for verdict, amount in tally(summarise(claims)).items()]
        lines.append(f"{count(claims.claim.nunique(), 'claim')}: {listing(counts, len(counts))}.")
        lines += [f"Refuted in some case: {each}" for each in refuted]
    return list(map(unmarked, lines))
