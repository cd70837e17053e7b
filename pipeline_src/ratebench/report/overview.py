"""The opening table: one line for each claim, however many cases tested it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ratebench.report.content import Section, Table
from ratebench.report.inputs import StudyTables
from ratebench.report.verdicts import CONFIRMED, INCONCLUSIVE, OUTSIDE_REGIME, REFUTED
from ratebench.report.words import count, listing, named, unmarked, whole

MIXED = "mixed"
PARTIAL = "partial"
_GRAVEST_FIRST = (REFUTED, CONFIRMED, INCONCLUSIVE, OUTSIDE_REGIME)
_TALLIED = {
    CONFIRMED: "confirmed",
    PARTIAL: "confirmed in some cases with the rest undecided",
    MIXED: "confirmed in some cases and refuted in others",
    REFUTED: "refuted",
    INCONCLUSIVE: "inconclusive",
    OUTSIDE_REGIME: "outside the regime of these runs",
}


@dataclass(frozen=True)
class ClaimSummary:
    verdict: str
    counts: dict[str, int]
    """The number of the claim's cases that have each verdict."""
    cases: list[Any]
    """Rows of claims.csv, refuted ones first. The first supplies the line's numbers."""

    @property
    def is_partial(self) -> bool:
        """Whether the claim is confirmed, with some of its cases undecided."""
        return self.verdict == CONFIRMED and self.counts[CONFIRMED] < len(self.cases)


def summarise(claims: pd.DataFrame) -> list[ClaimSummary]:
    """Each claim with its cases. One refuted case keeps it from being called confirmed."""
    summaries = []
    for _, rows in claims.groupby("claim", sort=False):
        found = rows.verdict.value_counts()
        counts = {verdict: int(found[verdict]) for verdict in _GRAVEST_FIRST if verdict in found}
        verdict = MIXED if {CONFIRMED, REFUTED} <= counts.keys() else next(iter(counts))
        cases = sorted(rows.itertuples(), key=lambda row: _GRAVEST_FIRST.index(row.verdict))
        summaries.append(ClaimSummary(verdict, counts, cases))
    return summaries


def tally(summaries: list[ClaimSummary]) -> str:
    return _counted("claim", [PARTIAL if each.is_partial else each.verdict for each in summaries])


def case_tally(claims: pd.DataFrame) -> str:
    """The sentence that counts all cases, as a claim's verdict rests only on the decided ones."""
    return f"They were tested in {_counted('case', list(claims.verdict))}"


def _counted(noun: str, verdicts: list[str]) -> str:
    parts = [
        f"{verdicts.count(verdict):,} {words}"
        for verdict, words in _TALLIED.items()
        if verdict in verdicts
    ]
    return f"{count(len(verdicts), noun)}: {listing(parts)}."


def claims_table(summaries: list[ClaimSummary], claims: pd.DataFrame) -> Table:
    """Each claim's verdict, and how many of its cases were decided either way."""
    names = {
        "Claim": [summary.cases[0].statement for summary in summaries],
        "Verdict": [summary.verdict for summary in summaries],
    }
    counts = {
        heading: [whole(summary.counts.get(verdict, 0)) for summary in summaries]
        for heading, verdict in (("Confirmed", CONFIRMED), ("Refuted", REFUTED))
    }
    counts["Cases"] = [whole(len(summary.cases)) for summary in summaries]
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
        lines += [tally(summarise(claims)), *(f"Refuted in some case: {each}" for each in refuted)]
    return list(map(unmarked, lines))
