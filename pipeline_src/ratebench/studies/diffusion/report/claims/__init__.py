"""Verdicts on the claims about diffusion, computed from the tables."""

from collections.abc import Sequence
from typing import get_args

from ratebench.report.inputs import StudyTables
from ratebench.report.verdicts import Finding
from ratebench.studies.diffusion.claim_names import ClaimName
from ratebench.studies.diffusion.report.claims.comparisons import COMPARISONS
from ratebench.studies.diffusion.report.claims.literature import LITERATURE
from ratebench.studies.diffusion.report.claims.predictions import PREDICTIONS
from ratebench.studies.diffusion.report.sweep import Sweep


def findings(studies: Sequence[StudyTables]) -> list[Finding]:
    """Every claim, judged wherever a study holds the cells that it needs."""
    claims = (*PREDICTIONS, *COMPARISONS, *LITERATURE)
    found = [each for sweep in map(Sweep, studies) for claim in claims for each in claim(sweep)]
    return sorted(found, key=lambda finding: get_args(ClaimName).index(finding.claim))
