"""The slides' claims can be confirmed, refuted, or left open."""

import pandas as pd
import pytest
from ratebench.report.inputs import StudyTables
from ratebench.studies.registry import KINDS
from ratebench.studies.scaling.tables import COLUMNS


@pytest.mark.parametrize(
    ("rows", "gamma", "verdict"),
    [(200, 8, "confirmed"), (200, 0.01, "refuted"), (32, 8, "outside regime")],
)
def test_the_sine_is_recovered_only_by_a_kernel_that_can(run_study, rows, gamma, verdict):
    data = {"dataset": "sine", "rows": rows, "standardize": False}
    study = run_study("rls", {"data": data, "kernel": {"gamma": gamma}, "alpha": 1e-3})
    (finding,) = KINDS["rls"].claims([study])
    assert finding.verdict == verdict


def findings(*rows):
    usual = {"solver": "cg", "n": 6000, "source": "measured", "status": "ok", "repeats": 5}
    table = pd.DataFrame([usual | row for row in rows]).reindex(columns=COLUMNS)
    return KINDS["scaling"].claims([StudyTables("timings", "scaling", {}, {"scaling": table})])


def verdicts(*rows):
    return [finding.verdict for finding in findings(*rows)]


def timed(backend, low, high, **changes):
    speedup = {"speedup": (low + high) / 2, "speedup_low": low, "speedup_high": high}
    setting = {"experiment": "strong", "backend": backend, "workers": 2, "least_rows": 5000}
    return setting | speedup | {"spread": "interval"} | changes


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (timed("threads", 1.2, 1.9), ["confirmed"]),
        (timed("threads", 0.9, 1.19), ["refuted"]),
        (timed("threads", 1.1, 1.9), ["inconclusive"]),
        (timed("threads", 1.5, 1.5, repeats=1), ["inconclusive"]),
        (timed("threads", 0.5, 0.6, n=128), ["outside regime"]),
        (timed("cluster", 1.5, 1.6, source="predicted"), []),
        (timed("threads", 1.5, 1.6, solver="svm", least_rows=None), []),
    ],
)
def test_speedup_is_judged_on_measurements_of_rls_alone(row, expected):
    assert verdicts(row) == expected


def test_each_back_end_has_its_verdict_on_the_most_cores():
    rows = timed("cluster", 0.7, 0.9, workers=4), timed("threads", 2, 3, workers=4)
    threads, cluster = findings(timed("cluster", 1.5, 1.6), *rows)
    assert (threads.verdict, cluster.verdict) == ("confirmed", "refuted")
    assert "on 4 threads" in threads.subject
    assert "on a cluster of 4 workers" in cluster.subject


@pytest.mark.parametrize("speedup", [0.5, 1.9])
def test_a_fit_too_small_for_a_back_end_is_named_with_its_speedup_whatever_that_is(speedup):
    small = timed("cluster", speedup, speedup, least_rows=28000)
    (finding,) = findings(small, timed("cluster", 1.5, 1.6, solver="nystrom"))
    assert (
        f"cg (speedup {speedup:#.3g} at 6,000 rows, where the claim needs 28,000)" in finding.note
    )


@pytest.mark.parametrize(
    ("rounds", "remedy"), [(6, "`budget_seconds`"), (30, "`repeats` above 30")]
)
def test_an_undecided_speedup_names_what_ended_the_rounds(rounds, remedy):
    (finding,) = findings(timed("threads", 1.1, 1.9, repeats=rounds))
    assert f"raise {remedy}" in finding.note


@pytest.mark.parametrize(
    ("n", "difference", "expected"),
    [(6000, 1e-8, "confirmed"), (6000, 1e-2, "refuted"), (4096, 1e-8, "outside regime")],
)
def test_exactness_is_judged_against_the_peer_past_the_limit(n, difference, expected):
    size = {"experiment": "size", "n": n}
    rows = [size | {"difference": difference}, size | {"solver": "scikit-learn"}]
    assert verdicts(*rows, size | {"solver": "nystrom", "difference": 1.0}) == [expected]
