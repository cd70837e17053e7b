"""The slides' claims can be confirmed, refuted, or left open."""

import pandas as pd
import pytest
from ratebench.report.inputs import StudyTables
from ratebench.studies.registry import KINDS
from ratebench.studies.scaling.speedups import with_absolute_speedup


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
    usual = {"solver": "cg", "n": 6000, "source": "measured", "status": "ok", "repeats": 3}
    empty = dict.fromkeys(["seconds", "seconds_low", "seconds_high", "difference"], float("nan"))
    table = pd.DataFrame([usual | empty | {"workers": 1} | row for row in rows])
    table = with_absolute_speedup(table)
    return KINDS["scaling"].claims([StudyTables("timings", "scaling", {}, {"scaling": table})])


def verdicts(*rows):
    return [finding.verdict for finding in findings(*rows)]


def timed(experiment, workers, low, high):
    seconds = {"seconds": (low + high) / 2, "seconds_low": low, "seconds_high": high}
    return {"experiment": experiment, "workers": workers} | seconds


@pytest.mark.parametrize(
    ("low", "high", "changes", "expected"),
    [
        (0.5, 0.6, {}, ["confirmed"]),
        (0.9, 1.2, {}, ["refuted"]),
        (0.5, 1.0, {}, ["inconclusive"]),
        (0.5, 0.5, {"repeats": 1}, ["inconclusive"]),
        (0.9, 1.2, {"n": 128}, ["outside regime"]),
        (0.5, 0.6, {"source": "predicted"}, []),
    ],
)
def test_speedup_is_judged_on_measurements_alone(low, high, changes, expected):
    assert (
        verdicts(timed("size", 1, 1, 1) | changes, timed("strong", 2, low, high) | changes)
        == expected
    )


@pytest.mark.parametrize(
    ("process", "worker", "baseline"), [(2.08, 3.26, "one process"), (3.26, 2.08, "one worker")]
)
def test_workers_that_lose_to_a_single_process_are_no_speedup(process, worker, baseline):
    singles = timed("size", 1, process, process), timed("strong", 1, worker, worker)
    (finding,) = findings(*singles, timed("strong", 2, 2.2, 2.2))
    assert (finding.verdict, finding.spread) == ("refuted", "range")
    assert finding.measured == pytest.approx(2.08 / 2.2)
    assert f"over {baseline}" in finding.subject


@pytest.mark.parametrize(
    ("n", "difference", "expected"),
    [(6000, 1e-8, "confirmed"), (6000, 1e-2, "refuted"), (4096, 1e-8, "outside regime")],
)
def test_exactness_is_judged_against_the_peer_past_the_limit(n, difference, expected):
    size = {"experiment": "size", "n": n}
    rows = [size | {"difference": difference}, size | {"solver": "scikit-learn"}]
    assert verdicts(*rows, size | {"solver": "nystrom", "difference": 1.0}) == [expected]
