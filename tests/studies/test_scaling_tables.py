"""The tables and the section of a scaling study, from made-up timings."""

import numpy as np
import pytest
from ratebench.report.inputs import StudyTables
from ratebench.report.words import unmarked
from ratebench.spec import parse
from ratebench.studies.scaling import tables
from ratebench.studies.scaling.cells import plan
from ratebench.studies.scaling.report.section import section
from ratebench.studies.scaling.sides import Outcome
from ratebench.studies.scaling.spec import ScalingSpec
from ratebench.studies.solver_names import PEER
from scipy import stats

DRIFT = np.array([0.5, 1, 2])
"""The machine's speed in three rounds, which all sides meet."""
JITTER = np.array([1.01, 1, 1 / 1.01])


def outcomes_of(seconds, cores=2, **settings):
    """Each side typically takes `seconds(cell, side)`, and the model says 0.8 times that."""

    def record(cell, side):
        time = seconds(cell, side)
        runs = time * DRIFT * (1 if side == "baseline" else JITTER)
        own = {"status": "ok", "problem": "", "seconds": runs, "peak_bytes": [8 * cell.case.n**2]}
        if side == "cluster" and cell.experiment in ("strong", "model"):
            own |= {"model_seconds": 0.8 * time, "tasks": 9}
        return {name: np.array(value) for name, value in own.items()}

    cells = [cell for batch in plan(parse(ScalingSpec, settings), 0, cores) for cell in batch.cells]
    return [Outcome(c, "abacus", {side: record(c, side) for side in c.sides}) for c in cells]


def section_of(outcomes):
    found = {name.removesuffix(".csv"): t for name, t in tables.tabulate(outcomes).items()}
    return section(StudyTables("timings", "scaling", ScalingSpec().model_dump(), found))


def amdahl(cell, side):
    serial = {"baseline": 1, "threads": 0.1, "cluster": 0.4}[side]
    return (cell.case.n / 1000) ** 3 * (serial + (1 - serial) / cell.workers)


CHOLESKY = {"sizes": [250, 500], "solvers": "cholesky", "speedup_size": {"cholesky": 1000}}


def test_speedups_and_exponents_of_known_timings():
    found = tables.tabulate(outcomes_of(amdahl, workers=[2, 6], **CHOLESKY))
    strong, weak = (found["scaling.csv"].query(f"experiment == '{e}'") for e in ("strong", "weak"))
    assert list(zip(strong.backend, strong.workers, strong.source, strict=True)) == [
        ("threads", 1, "measured"),
        ("cluster", 2, "measured"),
        ("threads", 2, "measured"),
        ("cluster", 6, "predicted"),
    ]
    assert list(strong.seconds) == pytest.approx([1, 0.7, 0.55, 0.5])
    assert list(strong.speedup) == pytest.approx([1, 1 / 0.7, 1 / 0.55, 2])
    assert list(strong.efficiency) == pytest.approx([1, 1 / 1.4, 1 / 1.1, 1 / 3])
    assert strong.model_error.dropna().item() == pytest.approx(-0.2)
    paired = stats.ttest_rel(np.log(DRIFT), np.log(0.55 * DRIFT * JITTER)).confidence_interval()
    assert list(strong.iloc[2][["speedup_low", "speedup_high"]]) == pytest.approx(np.exp(paired))
    assert list(weak.n) == [1000, 1260, 1260]
    assert list(weak.efficiency) == pytest.approx([1, 1 / 1.4, 1 / 1.1])
    exponents = found["exponents.csv"]
    assert list(exponents.exponent) == pytest.approx(list(exponents.expected)) == [3, 2, 3, 2]
    assert list(exponents.fit_to) == [1000, 1000, 500, 500]


def test_a_back_end_that_left_early_is_set_against_the_rounds_that_it_ran():
    settings = {"workers": 2, "solvers": "cholesky", "speedup_size": {"cholesky": 5000}}
    outcomes = outcomes_of(amdahl, **settings)
    (sides,) = (each.sides for each in outcomes if each.cell.judged == ("threads",))
    for side in ("baseline", "threads"):  # In a fourth round, the machine is 16 times as slow.
        sides[side]["seconds"] = np.append(sides[side]["seconds"], 16 * sides[side]["seconds"][1])
    table = tables.tabulate(outcomes)["scaling.csv"]
    rows = table.query("experiment == 'strong' and workers == 2").set_index("backend")
    assert dict(rows.baseline_seconds) == pytest.approx({"cluster": 125, "threads": 250})
    assert dict(rows.speedup) == pytest.approx({"cluster": 1 / 0.7, "threads": 1 / 0.55})
    for backend, jitter, level in (("cluster", JITTER, 0.95), ("threads", [*JITTER, 1], 0.993)):
        logs = np.log(rows.speedup[backend] / np.array(jitter))
        ends = stats.ttest_1samp(logs, 0).confidence_interval(level)
        assert [rows.speedup_low[backend], rows.speedup_high[backend]] == pytest.approx(
            np.exp(ends)
        )


@pytest.mark.parametrize("sizes", [[125], [125, 300], [125, 300, 700]])
def test_an_exponent_has_the_interval_of_its_regression(sizes):
    def seconds(cell, _):
        return cell.case.n**3 + 10**7

    found = tables.tabulate(outcomes_of(seconds, **CHOLESKY | {"sizes": sizes}))["exponents.csv"]
    n = np.array([*sizes, 1000])
    line = stats.linregress(np.log(n), np.log(n**3 + 10**7))
    margins = np.array([-1, 1]) * stats.t.ppf(0.975, len(n) - 2) * line.stderr
    expected = [line.slope, *(line.slope + margins)]
    ours = found[["exponent", "low", "high"]].iloc[0]
    assert list(ours) == pytest.approx(expected, nan_ok=True)


def test_a_baseline_from_another_processor_is_no_point_of_the_series():
    outcomes = [
        Outcome(each.cell, "slide rule", each.sides) if each.cell.workers == 1 else each
        for each in outcomes_of(amdahl, workers=2, **CHOLESKY)
    ]
    assert set(tables.tabulate(outcomes)["exponents.csv"].fit_to) == {500}


@pytest.mark.parametrize("overhead", [0.2, 0.5, 1.2])
@pytest.mark.parametrize("cores", [2, 4])
def test_a_fixed_overhead_is_repaid_at_the_predicted_size(overhead, cores):
    def seconds(cell, side):
        work = (cell.case.n / 1000) ** 3
        return work if side == "baseline" else work / cell.workers + overhead

    table = tables.tabulate(outcomes_of(seconds, cores, workers=cores, **CHOLESKY))["scaling.csv"]
    work = (table.pays_from.dropna().item() / 1000) ** 3
    assert work == pytest.approx(work / cores + overhead, rel=0.1)


@pytest.mark.parametrize(
    ("gains", "pays"),
    [([1, 2, 2, 2], [0, 1, 1, 1]), ([2, 1, 2, 2], [0, 0, 1, 1]), ([2, 2, 2, 1.01], [0, 0, 0, 0])],
)
def test_a_second_core_pays_from_where_its_interval_stays_above_one(gains, pays):
    gain = dict(zip([600, 1000, 2000, 4000], gains, strict=True))

    def seconds(cell, side):
        return {"baseline": 1, "threads": 0.5, "cluster": 1 / gain.get(cell.case.n, 1)}[side]

    sizes = {"sizes": [100, 600, 1000, 2000], "speedup_size": 4000}
    outcomes = outcomes_of(seconds, workers=2, solvers="cg", **sizes)
    pairs = tables.tabulate(outcomes)["second_worker.csv"]
    cluster = pairs[pairs.backend == "cluster"]
    assert dict(zip(cluster.n, cluster.speedup, strict=True)) == pytest.approx(gain)
    assert list(cluster.pays) == list(map(bool, pays))
    assert pairs.pays[pairs.backend == "threads"].all()
    said = (
        f"from {cluster.n[cluster.pays].min():,} rows for cg" if any(pays) else "not seen to beat"
    )
    assert said in unmarked(section_of(outcomes).headline)


def test_the_section_opens_with_what_cores_gain_and_when_a_cluster_pays():
    shown = section_of(outcomes_of(amdahl, workers=[2, 6], break_even=False, **CHOLESKY))
    assert unmarked(shown.headline) == (
        "On 2 threads, cholesky runs 1.82 times as fast as on one thread (95% interval 1.77 to "
        "1.86). A cluster of 2 workers is predicted to beat one thread from about 740 rows for "
        "cholesky. It never clearly beat as many threads, so at these sizes start one only for "
        "more cores or memory than one machine has."
    )


def test_a_cluster_that_beats_threads_is_said_to():
    times = {"baseline": 1, "threads": 0.9, "cluster": 0.6}
    shown = section_of(outcomes_of(lambda _, side: times[side], workers=2, **CHOLESKY))
    assert unmarked(shown.headline).endswith("For cholesky it also beat as many threads.")


def test_the_report_sets_rls_against_the_svm_in_time_and_speedup():
    def seconds(cell, side):
        time, gain = {"cg": (6, 1.5), "svm": (2, 1.25), PEER: (12, 1)}[cell.case.solver]
        return time if side == "baseline" else time / gain

    settings = {"sizes": [64, 200], "workers": 2, "solvers": ["cg", "svm"], "speedup_size": 9000}
    time, speedup = map(unmarked, section_of(outcomes_of(seconds, **settings)).findings)
    assert "cg takes 3.00 times as long as the SVM (range over runs 0.750 to 12)" in time
    assert "On 2 threads, the SVM's speedup is below that of cg" in speedup


@pytest.mark.parametrize("side", ["baseline", "threads", "cluster"])
def test_a_side_that_fails_has_its_reason_and_costs_the_others_no_time(side):
    outcomes = outcomes_of(amdahl, workers=[2, 6], weak=False, **CHOLESKY)
    strong = next(each for each in outcomes if each.cell.experiment == "strong")
    strong.sides[side] = {"status": np.array("failed"), "problem": np.array("it crashed")}
    table = tables.tabulate(outcomes)["scaling.csv"].query("experiment == 'strong'")
    assert list(table.seconds.notna()) == list(table.status == "ok") == list(table.reason == "")
    assert list(table.reason[table.status == "failed"]) == ["it crashed"]
    assert (table.status == "skipped").sum() == (side == "cluster")
    assert table.speedup.notna().sum() == {"baseline": 0, "threads": 3, "cluster": 2}[side]
    shown = section_of(outcomes)
    assert any("it crashed" in each.sentence for each in shown.no_results)
