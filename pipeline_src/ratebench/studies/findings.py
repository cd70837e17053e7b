"""The claims and the report's sections for studies of any kinds, from their tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from ratebench.report.inputs import StudyTables
from ratebench.report.verdicts import claims_frame
from ratebench.report.words import listing
from ratebench.studies.interface import Kind
from ratebench.studies.registry import KINDS

if TYPE_CHECKING:
    from ratebench.report.content import Section


def compute_claims(studies: Sequence[StudyTables]) -> pd.DataFrame:
    """The rows of claims.csv: each claim, in each study that has its cells and is meant for it."""
    meant = {study.label: study.claims for study in studies}
    found = (each for kind, own in _by_kind(studies) for each in kind.claims(own))
    return claims_frame(
        [each for each in found if (names := meant[each.study]) is None or each.claim in names]
    )


def sections(studies: Sequence[StudyTables]) -> list[Section]:
    from ratebench.report.figures.theme import series_keys

    keys = series_keys({study.label: KINDS[study.kind].series(study) for study in studies})
    opening = [each for kind, own in _by_kind(studies) for each in kind.opening(own, keys)]
    own = (_with_purpose(KINDS[s.kind].section(s, keys[s.label]), s.claims) for s in studies)
    return [*opening, *own]


def _with_purpose(section: Section, claims: list[str] | None) -> Section:
    """The section, which says so if its study is kept from any claim."""
    if claims is None:
        return section
    names = listing([f"`{name}`" for name in claims], most=len(claims))
    purpose = (
        f"tests only the {'claims' if claims[1:] else 'claim'} {names}"
        if claims
        else "tests no claim"
    )
    return replace(section, notes=[f"This study {purpose}.", *section.notes])


def _by_kind(studies: Sequence[StudyTables]) -> Iterator[tuple[Kind[Any], list[StudyTables]]]:
    for name, kind in KINDS.items():
        if own := [study for study in studies if study.kind == name]:
            yield kind, own
