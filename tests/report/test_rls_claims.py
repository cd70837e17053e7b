"""The slides' claims can be confirmed, refuted, or left open."""

import pandas as pd
import pytest
from ratebench.report.claims.rls import rls_findings
from ratebench.report.inputs import StudyTables


@pytest.mark.parametrize(
    ("rows", "gamma", "verdict"),
    [(200, 8, "confirmed"), (200, 0.01, "refuted"), (32, 8, "outside regime")],
)
def test_the_sine_is_recovered_only_by_a_kernel_that_can(run_study, rows, gamma, verdict):
    data = {"dataset": "sine", "rows": rows, "standardize": False}
    study = run_study("rls", {"data": data, "kernel": {"gamma": gamma}, "alpha": 1e-3})
    (finding,) = rls_findings([study])
    assert finding.verdict == verdict


def verdicts(*rows):
    usual = {"solver": "cg", "n": 6000, "source": "measured", "status": "ok", "repeats": 3}
    empty = dict.fromkeys(["speedup", "speedup_low", "speedup_high", "difference"], float("nan"))
    table = pd.DataFrame([usual | empty | {"workers": 1} | row for row in rows])
    findings = rls_findings([StudyTables("timings", "scaling", {}, {"scaling": table})])
    return [finding.verdict for finding in findings]


@pytest.mark.parametrize(
    ("low", "high", "changes", "expected"),
    [
        (1.6, 1.9, {}, ["confirmed"]),
        (0.8, 1.1, {}, ["refuted"]),
        (1.0, 1.9, {}, ["inconclusive"]),
        (1.8, 1.8, {"repeats": 1}, ["inconclusive"]),
        (0.8, 1.1, {"n": 128}, ["outside regime"]),
        (1.6, 1.9, {"source": "predicted"}, []),
    ],
)
def test_speedup_is_judged_on_measurements_alone(low, high, changes, expected):
    speedup = {"speedup": (low + high) / 2, "speedup_low": low, "speedup_high": high}
    assert verdicts({"experiment": "strong", "workers": 2} | speedup | changes) == expected


@pytest.mark.parametrize(
    ("n", "difference", "expected"),
    [(6000, 1e-8, "confirmed"), (6000, 1e-2, "refuted"), (4096, 1e-8, "outside regime")],
)
def test_exactness_is_judged_against_the_peer_past_the_limit(n, difference, expected):
    size = {"experiment": "size", "n": n}
    rows = [size | {"difference": difference}, size | {"solver": "scikit-learn"}]
    assert verdicts(*rows, size | {"solver": "nystrom", "difference": 1.0}) == [expected]
