"""The claims and the report's sections for studies of any kinds, from their tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from ratebench.report.inputs import StudyTables
from ratebench.report.verdicts import claims_frame
from ratebench.studies.interface import Kind
from ratebench.studies.registry import KINDS

if TYPE_CHECKING:
    from ratebench.report.content import Section


def compute_claims(studies: Sequence[StudyTables]) -> pd.DataFrame:
    """The rows of claims.csv: every claim, judged wherever a study holds the cells it needs."""
    return claims_frame([each for kind, own in _by_kind(studies) for each in kind.claims(own)])


def sections(studies: Sequence[StudyTables]) -> list[Section]:
    from ratebench.report.figures.theme import series_keys

    keys = series_keys({study.label: KINDS[study.kind].series(study) for study in studies})
    opening = [each for kind, own in _by_kind(studies) for each in kind.opening(own, keys)]
    return [*opening, *(KINDS[study.kind].section(study, keys[study.label]) for study in studies)]


def _by_kind(studies: Sequence[StudyTables]) -> Iterator[tuple[Kind[Any], list[StudyTables]]]:
    for name, kind in KINDS.items():
        if own := [study for study in studies if study.kind == name]:
            yield kind, own
