"""Verdicts on the claims of the papers, computed from the tables."""

from collections.abc import Sequence
from dataclasses import fields

import pandas as pd

from ratebench.report.claims.comparisons import COMPARISONS
from ratebench.report.claims.evidence import Evidence
from ratebench.report.claims.predictions import PREDICTIONS
from ratebench.report.claims.rls import rls_findings
from ratebench.report.claims.verdicts import Finding
from ratebench.report.inputs import StudyTables

_READING_ORDER = (
    "rate",
    "step_regimes",
    "theorem_1",
    "n_fold_gain",
    "matches_centralized",
    "hastings_gain",
    "noisy_nodes",
    "any_topology",
    "atc_best",
    "markov_bound",
    "other_steps",
    "finite_time",
    "tuned_weights",
    "adaptive_weights",
)


def compute_claims(studies: Sequence[StudyTables]) -> pd.DataFrame:
    """claims.csv: every claim, judged wherever a study holds the cells that it needs."""
    findings: list[Finding] = []
    for study in studies:
        if study.kind == "diffusion":
            evidence = Evidence(study)
            findings += [each for claim in (*PREDICTIONS, *COMPARISONS) for each in claim(evidence)]
    findings.sort(key=lambda finding: _READING_ORDER.index(finding.claim))
    rows = [vars(finding) for finding in findings + rls_findings(studies)]
    return pd.DataFrame(rows, columns=[field.name for field in fields(Finding)])
