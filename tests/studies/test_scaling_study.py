"""What a scaling study times, how often and where, and what it stores."""

from dataclasses import replace
from itertools import count, cycle

import dask
import numpy as np
import pytest
from ratebench import InputError
from ratebench.rls.solvers import cg, cholesky
from ratebench.runtime import clusters
from ratebench.runtime.cells import MemoryStore
from ratebench.runtime.clusters import measurable_workers, open_workers
from ratebench.runtime.store import DiskStore
from ratebench.spec import parse
from ratebench.studies import costs
from ratebench.studies.scaling import bench, paired, sides, tables, timing
from ratebench.studies.scaling import study as study_module
from ratebench.studies.scaling.bench import Bench
from ratebench.studies.scaling.cases import Case, speedup_size
from ratebench.studies.scaling.cells import ScalingCell, plan
from ratebench.studies.scaling.spec import ScalingSpec
from ratebench.studies.scaling.study import ScalingStudy


def study_of(**settings):
    return parse(ScalingSpec, settings)


def cells_of(study, cores=2):
    return [cell for batch in plan(study, 0, cores) for cell in batch.cells]


def timed(seconds):
    return {"seconds": np.array([seconds]), "peak_bytes": np.ones(1), "problem": np.array("")}


@pytest.mark.slow
def test_both_back_ends_are_measured_and_counts_above_the_cores_predicted(tmp_path, monkeypatch):
    cores, store = measurable_workers(), DiskStore(tmp_path)
    small = {"speedup_size": 300, "chunk_size": 150, "centers": 50}
    solvers = ["cg", "cholesky", "nystrom", "svm"]
    study = study_of(sizes=[64, 200], workers=[2, cores + 1], repeats=2, solvers=solvers, **small)
    ScalingStudy(study, 0).compute(store)
    found = ScalingStudy(study, 0).tabulate(store)
    table = found["scaling.csv"]
    assert (table.status == "ok").all()
    assert (table.seconds > 0).all()
    assert set(table.repeats[table.source == "measured"]) == {2}
    assert ((table.source == "predicted") == (table.workers > cores)).all()
    assert set(table.solver[table.source == "predicted"]) == set(study.solvers)
    strong = table[table.experiment == "strong"]
    is_modelled = (strong.source == "measured") & (strong.backend == "cluster")
    assert (strong.model_error.notna() == is_modelled).all()
    sizes = table[table.experiment == "size"].set_index(["solver", "n"])
    assert sizes.difference[["cg", "cholesky"]].max() < 1e-5 < sizes.difference["nystrom", 300]
    assert 1 < sizes.peak_bytes["scikit-learn", 300] / (8 * 300**2) < 5
    notes = " ".join(found["notes.csv"].note)
    assert f"{cores + 1} were not measured" in notes
    assert "svm at n = 300 is too small to use" in notes
    alone = strong.query("workers == 1 and backend == 'threads'").set_index("solver").seconds
    assert list(strong.speedup * strong.seconds) == pytest.approx(list(alone[strong.solver]))
    assert list(table.efficiency * table.workers) == pytest.approx(list(table.speedup))
    pairs = {(backend, n) for backend in ("threads", "cluster") for n in (200, 300) if cores > 1}
    assert set(found["second_worker.csv"][["backend", "n"]].itertuples(index=False)) == pairs

    monkeypatch.setattr(clusters, "open_workers", lambda _: pytest.fail("nothing is missing"))
    ScalingStudy(study, 0).compute(store)


@pytest.fixture
def rounds(client, monkeypatch):
    """Runs a comparison whose fits take made-up times, and returns each side's times."""

    def run(baseline, threads, cluster, cores=2, **cell):
        def on_threads(_, count):
            return timed(next(baseline if count == 1 else threads))

        monkeypatch.setattr(bench, "cpu_count", lambda: cores)
        monkeypatch.setattr(timing, "warm_up", lambda *_: None)
        monkeypatch.setattr(timing, "time_on_threads", on_threads)
        monkeypatch.setattr(timing, "time_on_cluster", lambda *_: (timed(next(cluster)), []))
        case = Case("cg", 64, 8, 1, None, None, 0)
        record = Bench(client, 2).outcome(ScalingCell("pair", case, 2, 3, **cell))
        return {side: own["seconds"].tolist() for side, own in sides.split(record).items()}

    return run


def test_the_sides_take_turns_and_every_other_round_runs_backwards(rounds):
    clock = count(1)
    expected = {"baseline": [1, 6, 7], "threads": [2, 5, 8], "cluster": [3, 4, 9]}
    assert rounds(clock, clock, clock) == expected


def test_threads_are_not_timed_on_a_node_with_too_few_cores(rounds):
    assert set(rounds(*[count(1)] * 3, cores=1)) == {"baseline", "cluster"}


@pytest.mark.parametrize(
    ("gains", "judged", "budget", "expected"),
    [
        ([1.9, 1.91], ("threads",), 60, [4, 4, 3]),
        ([0.9, 0.91], ("threads",), 60, [4, 4, 3]),
        ([1.4, 1.8], ("threads",), 60, [6, 6, 3]),
        ([1.1, 1.3], ("threads",), 60, [30, 30, 3]),
        ([1.1, 1.3], ("threads",), 0, [3, 3, 3]),
        ([1.9, 1.91], ("threads", "cluster"), 60, [30, 4, 30]),
        ([1.1, 1.3], (), 60, [3, 3, 3]),
    ],
)
def test_a_judged_back_end_goes_on_with_the_baseline_until_it_is_decided(
    rounds, gains, judged, budget, expected
):
    threads, cluster = (cycle(1 / np.array(each)) for each in (gains, [1.1, 1.3]))
    times = rounds(cycle([1]), threads, cluster, judged=judged, budget=budget)
    assert [len(times[side]) for side in ("baseline", "threads", "cluster")] == expected


def test_an_interval_that_ends_the_rounds_still_holds_the_truth_in_95_of_100_runs():
    """The truth is the threshold itself, so every decision is wrong."""
    noise = np.random.default_rng(0).normal(0, 0.15, (1500, paired.MOST_ROUNDS))
    ones, looks = np.ones(paired.MOST_ROUNDS), range(1, paired.MOST_ROUNDS + 1)
    wrong = 0
    for baseline in paired.LEAST_SPEEDUP * np.exp(noise):
        n = next(n for n in looks if not paired.needs_another_round(baseline[:n], ones[:n]))
        _, low, high = paired.speedup(baseline[:n], ones[:n], sequential=True)
        wrong += not low <= paired.LEAST_SPEEDUP <= high
    assert wrong / len(noise) == pytest.approx(0.05, abs=0.017)  # Three standard errors.


def test_only_fits_with_work_enough_are_judged_and_only_on_the_most_cores():
    sizes = {"cg": 16_000, "cholesky": 1000, "nystrom": 80_000, "svm": 10**6}
    cells = cells_of(study_of(solvers=list(sizes), speedup_size=sizes), cores=4)
    judged = {(c.experiment, c.case.solver, c.workers): c.judged for c in cells if c.judged}
    assert judged == {
        ("strong", "cg", 4): ("threads",),
        ("strong", "nystrom", 4): ("threads", "cluster"),
    }


def test_weak_scaling_and_the_break_even_sizes_can_be_left_out():
    def experiments(**settings):
        return {cell.experiment for cell in cells_of(study_of(**settings))}

    assert experiments() - experiments(weak=False) == {"weak"}
    assert experiments() - experiments(break_even=False) == {"pair"}


@pytest.mark.parametrize("solver", ["cholesky", "cg", "nystrom"])
def test_the_size_follows_the_cores_and_the_budget_unless_it_is_given(solver):
    two, eight = (speedup_size(study_of(), solver, cores) for cores in (2, 8))
    seconds = [costs.usual_seconds(solver, n, 8, 500) for n in (two, eight)]
    assert 1.5 < seconds[0] <= 9
    assert seconds[1] / seconds[0] == pytest.approx(4, rel=0.25)
    assert speedup_size(study_of(speedup_seconds=18), solver, 2) == eight
    assert speedup_size(study_of(speedup_size=99), solver, 8) == 99
    assert speedup_size(study_of(speedup_size={solver: 99}), solver, 8) == 99
    assert speedup_size(study_of(speedup_size={"svm": 99}), solver, 8) == eight
    assert speedup_size(study_of(sizes=10**7, dimension=1), solver, 2) == 10**7
    assert speedup_size(study_of(sizes=64, chunk_size=64), solver, 8) == 1500


@pytest.fixture
def run_on(client, monkeypatch):
    """Computes a study into one store with made-up timings. Returns its table and the new cells."""
    study, store = (
        ScalingStudy(study_of(sizes=64, workers=[2, 4, 8], solvers="cg"), 0),
        MemoryStore(),
    )

    def run(cores, processor, queued=False, crash_after=None):
        new = []

        class MadeUp:
            def __init__(self, *_):
                self.processor = processor

            def outcome(self, cell):
                if len(new) == crash_after:
                    raise KeyboardInterrupt
                new.append(cell)
                record = timed(1.0) | {"status": np.array("ok"), "model_seconds": np.array(1.0)}
                return sides.joined(dict.fromkeys(cell.sides, record))

        monkeypatch.setattr(bench, "Bench", MadeUp)
        monkeypatch.setattr(clusters, "open_workers", lambda _: client.as_current())
        monkeypatch.setattr(clusters, "measurable_workers", lambda: cores)
        monkeypatch.setattr(clusters, "workers_are_local", lambda: not queued)
        host = "login node" if queued else processor
        monkeypatch.setattr(study_module, "hardware", lambda: {"processor": host})
        study.compute(store)
        return study.tabulate(store)["scaling.csv"], new

    run.study, run.store = study, store
    return run


def test_tables_come_from_the_whole_run_with_the_most_cores(run_on):
    run_on(2, "abacus")
    with pytest.raises(KeyboardInterrupt):
        run_on(8, "abacus", crash_after=1)
    for cores in (2, 4):
        strong = run_on(cores, "abacus")[0].query("experiment == 'strong'")
        assert set(strong.n) == {speedup_size(run_on.study.spec, "cg", cores)}
        assert strong.workers[strong.source == "measured"].max() == cores


def test_another_processor_gets_timings_of_its_own(run_on):
    _, cells = run_on(2, "abacus")
    with pytest.raises(KeyboardInterrupt):
        run_on(2, "slide rule", crash_after=2)
    table, new = run_on(2, "slide rule")
    assert (set(table.processor), new) == ({"slide rule"}, cells[2:])
    table, new = run_on(2, "abacus")
    assert (set(table.processor), new) == ({"abacus"}, [])


def test_a_queues_timings_are_found_and_kept_from_another_host(run_on):
    _, cells = run_on(2, "abacus", queued=True)
    table, new = run_on(2, "slide rule", queued=True)
    assert (set(table.processor), new) == ({"abacus"}, [])
    assert {cell.key_on("abacus") for cell in cells} <= set(run_on.study.used_keys(run_on.store))


def test_a_size_that_cannot_fit_is_skipped_with_its_reason(client):
    cells = cells_of(study_of(sizes=10**6, dimension=1))
    cells = {(cell.experiment, cell.case.solver): cell for cell in cells}
    for cell, reason in [
        (cells["strong", "cholesky"], "cholesky on 1,000,000 rows"),
        (cells["size", "scikit-learn"], "needs 24000.0 GB"),
    ]:
        records = sides.split(Bench(client, 2).outcome(replace(cell, workers=1)))
        assert [str(record["status"]) for record in records.values()] == ["skipped"] * len(records)
        assert all(reason in str(record["problem"]) for record in records.values())
    with pytest.raises(InputError, match="chunk_size"):
        ScalingStudy(study_of(sizes=10**6, chunk_size=16), 0)


@pytest.mark.slow
def test_a_fit_that_dask_has_partly_forgotten_is_timed_but_predicts_nothing():
    small = {"sizes": 600, "speedup_size": 600, "chunk_size": 100, "repeats": 1}
    cells = cells_of(study_of(workers=8, solvers=["cg", "cholesky"], **small), cores=1)
    pages = ("status", "tasks")
    lengths = {f"distributed.scheduler.dashboard.{page}.task-stream-length": 30 for page in pages}
    with dask.config.set(lengths), open_workers(1) as client:
        one = Bench(client, 1)
        outcomes = [sides.Outcome(cell, "", sides.split(one.outcome(cell))) for cell in cells]
    strong = tables.tabulate(outcomes)["scaling.csv"].query("backend == 'cluster'")
    assert strong.status.tolist() == ["ok", "skipped"] * 2
    assert strong.seconds.notna().tolist() == [True, False] * 2
    assert strong.model_seconds.isna().all()
    assert strong.reason.str.contains("more tasks than Dask keeps").tolist() == [False, True] * 2


@pytest.mark.parametrize(
    ("largest", "alpha", "precision"),
    [(100, 1, "double"), (200, 1, "single"), (200, 1.4e-4, "double")],
)
def test_a_series_has_the_precision_of_its_largest_size(monkeypatch, largest, alpha, precision):
    """The last α would bear single precision at 50 rows, but not at 200."""
    monkeypatch.setattr(cholesky, "DOUBLE_LIMIT", 100)
    study = study_of(sizes=50, speedup_size={"cholesky": largest}, alpha=alpha, weak=False)
    cases = {cell.case for cell in cells_of(study) if cell.case.solver == "cholesky"}
    precisions = [str(timing.time_on_threads(case, 1)["precision"]) for case in cases]
    assert precisions == [precision] * 2


def test_cgs_preconditioner_has_the_precision_of_its_series(monkeypatch):
    precisions, start = [], cg.LowRank
    monkeypatch.setattr(cg, "LowRank", lambda *a: precisions.append(a[4]) or start(*a))
    for largest in (2048, 2049):
        case = Case("cg", 64, 8, 1.0, None, None, 0, largest)
        timing.estimator(case).fit(*case.data()[:2])
    assert precisions == [np.float64, np.float32]
