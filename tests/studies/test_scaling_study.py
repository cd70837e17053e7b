import re
from dataclasses import replace
from functools import cache
from itertools import count
from types import SimpleNamespace

import dask
import numpy as np
import pytest
from dask.utils import key_split
from distributed import get_task_stream
from ratebench import InputError
from ratebench.report.inputs import StudyTables
from ratebench.rls.solvers import cholesky
from ratebench.runtime import clusters
from ratebench.runtime.cells import MemoryStore
from ratebench.runtime.clusters import measurable_workers, open_workers
from ratebench.runtime.store import DiskStore
from ratebench.spec import parse
from ratebench.studies import costs
from ratebench.studies.scaling import memory, timing
from ratebench.studies.scaling import tables as scaling_tables
from ratebench.studies.scaling.bench import SAME_GRAPH_ON_ANY_CLUSTER, Bench
from ratebench.studies.scaling.cells import overheads_key, plan, speedup_size
from ratebench.studies.scaling.recording import ClientStep, TimedTask
from ratebench.studies.scaling.report.section import section
from ratebench.studies.scaling.spec import ScalingSpec
from ratebench.studies.scaling.speedup_model import Overheads, predict_seconds
from ratebench.studies.scaling.study import ScalingStudy

FREE = Overheads(0, 0, 0, 0, np.inf)
NO_OVERHEADS = {name: np.array(value) for name, value in vars(FREE).items()}


def study_of(**settings):
    return parse(ScalingSpec, settings)


@pytest.mark.slow
def test_counts_above_the_cores_are_predicted_and_never_measured(tmp_path, monkeypatch):
    cores, store = measurable_workers(), DiskStore(tmp_path)
    small = {"speedup_size": 300, "chunk_size": 150, "centers": 50}
    study = study_of(sizes=[64, 200], workers=[2, cores + 1], repeats=2, **small)
    study = study.model_copy(update={"solvers": (*study.solvers, "svm")})
    ScalingStudy(study, 0).compute(store)
    tables = ScalingStudy(study, 0).tabulate(store)
    table = tables["scaling.csv"]
    assert (table.status == "ok").all()
    assert (table.seconds > 0).all()
    assert set(table.repeats[table.source == "measured"]) == {2}
    assert ((table.source == "predicted") == (table.workers > cores)).all()
    assert set(table.solver[table.source == "predicted"]) == set(study.solvers)
    strong = table[table.experiment == "strong"]
    assert (strong.model_error.notna() == (strong.source == "measured")).all()
    sizes = table[table.experiment == "size"].set_index(["solver", "n"])
    assert sizes.difference[["cg", "cholesky"]].max() < 1e-5 < sizes.difference["nystrom", 300]
    assert sizes.peak_bytes["scikit-learn", 300] >= 8 * 300**2
    assert tables["notes.csv"].note.str.contains(f"{cores + 1} were not measured").any()
    fastest = table[(table.n == 300) & (table.workers == 1)].groupby("solver").seconds.min()
    expected = fastest[strong.solver].to_numpy() / strong.seconds
    assert strong.absolute_speedup.tolist() == pytest.approx(expected.tolist())
    assert set(tables["second_worker.csv"].n) == ({200, 300} if cores > 1 else set())

    monkeypatch.setattr(clusters, "open_workers", lambda _: pytest.fail("nothing is missing"))
    ScalingStudy(study, 0).compute(store)


def known_records(study, seconds, cores=2):
    """Made up: each cell takes ½, 1 and 2 times `seconds(cell)`, and the model says 0.8 times."""
    common = {"status": np.array("ok"), "problem": np.array(""), "machine": np.array("abacus")}
    records = {}
    for cell in plan(study, 0, cores):
        records[cell] = common | {"peak_bytes": np.array(8 * cell.case.n**2)}
        if cell.experiment != "model":
            records[cell]["seconds"] = seconds(cell) * np.array([0.5, 1, 2])
        if cell.experiment in ("strong", "model"):
            records[cell]["model_seconds"] = np.array(0.8 * seconds(cell))
    return records


def known_tables(study, seconds):
    return scaling_tables.tabulate(known_records(study, seconds), NO_OVERHEADS)


def section_of(study, tables):
    tables = {name.removesuffix(".csv"): table for name, table in tables.items()}
    return section(StudyTables("timings", "scaling", study.model_dump(), tables))


def test_speedups_and_exponents_of_known_timings():
    def amdahl(cell):
        plain = 0.75 if cell.experiment == "size" else 1
        return plain * (cell.case.n / 1000) ** 3 * (0.1 + 0.9 / cell.workers)

    tables = known_tables(
        study_of(sizes=[250, 500, 1000], workers=[2, 9], solvers="cholesky", speedup_size=1000),
        amdahl,
    )
    rows = tables["scaling.csv"].set_index(["experiment", "workers"]).sort_index()
    assert rows.loc["strong"].speedup.tolist() == pytest.approx([1, 1 / 0.55, 5])
    assert rows.loc["strong"].seconds.tolist() == pytest.approx([1, 0.55, 0.2])
    assert rows.loc["strong"].model_error.tolist() == pytest.approx(
        [-0.2, -0.2, np.nan], nan_ok=True
    )
    assert rows.loc["strong"].speedup_low[2] == pytest.approx(0.5 / (2 * 0.55))
    assert rows.loc["strong"].absolute_speedup.tolist() == pytest.approx([0.75, 0.75 / 0.55, 3.75])
    assert rows.loc["strong"].absolute_speedup_high[2] == pytest.approx(2 * 0.75 / (0.5 * 0.55))
    assert set(rows.loc["strong"].baseline) == {"one process"}
    assert rows.loc["weak"].n.tolist() == [1000, 1260]
    assert rows.loc["weak"].efficiency.tolist() == pytest.approx([1, 1 / 1.1], rel=1e-3)
    ends = rows.loc[("weak", 2), ["speedup_low", "speedup_high"]].to_numpy().ravel()
    assert ends.tolist() == pytest.approx([2 * 0.5 / (2 * 1.1), 2 * 2 / (0.5 * 1.1)], rel=1e-3)
    exponents = tables["exponents.csv"]
    assert exponents.exponent.tolist() == pytest.approx(exponents.expected.tolist()) == [3, 2, 3, 2]


def test_the_two_sides_of_a_speedup_take_turns(client, monkeypatch):
    """Made up: each fit takes a second longer than the last."""
    study = study_of(sizes=64, workers=2, solvers="cholesky", speedup_size=64, repeats=3)
    cells = [c for c in plan(study, 0, 2) if c.case.solver == "cholesky" and c.case.n == 64]
    alone, shared = cells[0], cells[-1]
    bench, clock = Bench(client, 2, MemoryStore()), count(1)

    def fit(*_):
        return {"seconds": np.array([next(clock)]), "problem": np.array("")}

    def submit(function, *_, **__):
        return SimpleNamespace(result=fit if function is timing.time_alone else dict)

    monkeypatch.setattr(timing, "warm_up", lambda *_: None)
    monkeypatch.setattr(timing, "time_on_cluster", lambda *_: (fit(), []))
    monkeypatch.setattr(client, "submit", submit)
    records = bench.outcomes([alone, shared])
    assert records[alone.key]["seconds"].tolist() == [1, 3, 5]
    assert records[shared.key]["seconds"].tolist() == [2, 4, 6]


@pytest.mark.parametrize(
    ("gains", "pays"),
    [([1, 5, 5, 5], [0, 1, 1, 1]), ([5, 1, 5, 5], [0, 0, 1, 1]), ([5, 5, 5, 3], [0, 0, 0, 0])],
)
def test_a_second_worker_pays_from_where_all_its_runs_win(gains, pays):
    """The made-up runs span a factor of four, so a gain of three leaves the ranges overlapping."""
    gain = dict(zip([600, 1000, 2000, 4000], gains, strict=True))
    study = study_of(sizes=[100, 600, 1000, 2000], speedup_size=4000, workers=2, solvers="cg")
    tables = known_tables(study, lambda c: 1 / gain.get(c.case.n, 1) if c.workers == 2 else 1)
    assert tables["second_worker.csv"].n.tolist() == list(gain)
    assert tables["second_worker.csv"].absolute_speedup.tolist() == pytest.approx(gains)
    assert tables["second_worker.csv"].pays.tolist() == list(map(bool, pays))


@pytest.mark.parametrize("solver", ["cholesky", "cg", "nystrom"])
def test_the_size_follows_the_cores_and_the_budget_unless_it_is_given(solver):
    two, eight = (speedup_size(study_of(), solver, cores) for cores in (2, 8))
    seconds = [costs.usual_seconds(solver, n, 8, 500) for n in (two, eight)]
    assert 1.5 < seconds[0] <= 9
    assert seconds[1] / seconds[0] == pytest.approx(4, rel=0.25)
    assert speedup_size(study_of(speedup_seconds=18), solver, 2) == eight
    assert speedup_size(study_of(speedup_size=99), solver, 8) == 99
    assert speedup_size(study_of(sizes=10**7, dimension=1), solver, 2) == 10**7
    assert speedup_size(study_of(sizes=64, chunk_size=64), solver, 8) == 1500


def test_tables_come_from_the_whole_run_with_the_most_cores():
    study, store = study_of(sizes=64, workers=[2, 4, 8], solvers="cg"), MemoryStore()
    store.put({overheads_key(): NO_OVERHEADS})
    for cores, finished, shown in ((2, None, 2), (8, -1, 2), (4, None, 4)):
        records = list(known_records(study, lambda cell: 1, cores).items())[:finished]
        store.put({cell.key: record for cell, record in records})
        assert {cell.key for cell, _ in records} <= set(ScalingStudy(study, 0).keys)
        strong = (
            ScalingStudy(study, 0).tabulate(store)["scaling.csv"].query("experiment == 'strong'")
        )
        assert set(strong.n) == {speedup_size(study, "cg", shown)}
        assert strong.workers[strong.source == "measured"].max() == shown


def test_a_size_that_cannot_fit_is_skipped_with_its_reason(client):
    cells = plan(study_of(sizes=10**6, dimension=1), 0, 2)
    cells = {(cell.experiment, cell.case.solver): cell for cell in cells}
    bench = Bench(client, 2, MemoryStore())
    for cell, reason in [
        (cells["strong", "cholesky"], "cholesky on 1,000,000 rows"),
        (cells["size", "scikit-learn"], "needs 24000.0 GB"),
    ]:
        record = bench.outcomes([cell])[cell.key]
        assert record["status"] == "skipped"
        assert reason in str(record["problem"])
    with pytest.raises(InputError, match="chunk_size"):
        ScalingStudy(study_of(sizes=10**6, chunk_size=16), 0)


def fork_and_join():
    tasks = {k: TimedTask(1.0) for k in range(12)}
    return [ClientStep(2.0, tasks), ClientStep(0, awaited=list(tasks))]


@pytest.mark.parametrize(("workers", "seconds"), [(1, 14), (2, 8), (5, 5), (12, 3), (50, 3)])
def test_the_model_obeys_amdahls_law(workers, seconds):
    assert predict_seconds(fork_and_join(), workers, FREE) == seconds


def test_the_model_charges_the_scheduler_for_each_task_and_graph():
    overheads = replace(FREE, dispatch=0.5, submission=0.25, request=0.125)
    rounds = [(ClientStep(0, {k: TimedTask(1.0)}), ClientStep(0, awaited=[k])) for k in range(3)]
    assert predict_seconds([*sum(rounds, ())], 12, overheads) == 3 * (0.25 + 1 + 0.125)
    assert predict_seconds(fork_and_join(), 12, overheads) == 2 + 0.25 + 11 * 0.5 + 1 + 0.125


@pytest.mark.parametrize(("size", "seconds"), [(25, 1 + 0.5 + 0.25 + 1), (400, 1 + 0.5 + 2)])
def test_the_model_moves_a_result_only_where_that_is_quicker_than_waiting(size, seconds):
    use = TimedTask(1.0, needs=frozenset(["made"]))
    steps = [
        ClientStep(0, {"made": TimedTask(1.0, size), "a": use, "b": use}),
        ClientStep(0, awaited="ab"),
    ]
    assert predict_seconds(steps, 2, replace(FREE, latency=0.5, bandwidth=100)) == seconds


def test_the_model_lets_the_workers_run_while_the_client_works():
    first, second = {"a": TimedTask(3.0)}, {"b": TimedTask(1.0, needs=frozenset("a"))}
    assert (
        predict_seconds(
            [ClientStep(0, first), ClientStep(2, second), ClientStep(0, awaited="b")], 4, FREE
        )
        == 4
    )


@pytest.mark.parametrize(("solver", "heavy"), [("cg", "gram_of"), ("nystrom", "sum_features")])
@pytest.mark.slow
def test_a_recording_holds_the_real_graph_of_its_worker_count(client, solver, heavy):
    case = timing.Case(solver, 600, 8, 0.01, 50, 100, 0)
    with get_task_stream(client) as stream:
        _, steps = timing.time_on_cluster(case, client, 5)
    tasks = {key: task for step in steps for key, task in step.tasks.items()}
    assert set(tasks) == {task["key"] for task in stream.data}
    assert sum(key_split(key) == heavy for key in tasks) == 5

    # With free messages, one worker takes the sum of the tasks, and many the longest chain.
    @cache
    def chain(key):
        return tasks[key].seconds + max(map(chain, tasks[key].needs), default=0)

    at_once = [ClientStep(0, tasks), ClientStep(0, awaited=list(tasks))]
    assert predict_seconds(at_once, 1, FREE) == pytest.approx(
        sum(t.seconds for t in tasks.values())
    )
    assert predict_seconds(at_once, 100, FREE) == pytest.approx(max(map(chain, tasks)))


def test_a_recording_does_not_depend_on_a_workers_clock(client):
    def set_clock(dask_worker, offset):
        heartbeat = dask_worker.periodic_callbacks["heartbeat"]  # It would set the clock right.
        (heartbeat.stop if offset else heartbeat.start)()
        dask_worker.scheduler_delay = offset

    def recorded_tasks():
        return sum(len(step.tasks) for step in timing.time_on_cluster(case, client, 2)[1])

    case = timing.Case("cholesky", 300, 8, 0.01, None, 100, 0)
    expected = recorded_tasks()
    client.run(set_clock, offset=-3600)
    try:
        assert recorded_tasks() == expected > 0
    finally:
        client.run(set_clock, offset=0)


@pytest.mark.slow
def test_a_fit_that_dask_has_partly_forgotten_is_timed_but_predicts_nothing():
    study = study_of(
        sizes=[600], workers=[8], solvers=["cg", "cholesky"], speedup_size=600, chunk_size=100
    ).model_copy(update={"repeats": 1})
    cells, store = plan(study, 0, cores=1), MemoryStore()
    pages = ("status", "tasks")
    lengths = {f"distributed.scheduler.dashboard.{page}.task-stream-length": 30 for page in pages}
    with dask.config.set(lengths), open_workers(1) as client:
        outcomes = Bench(client, 1, store).outcomes(cells)
    tables = scaling_tables.tabulate({cell: outcomes[cell.key] for cell in cells}, NO_OVERHEADS)
    strong = tables["scaling.csv"].query("experiment == 'strong'")
    assert strong.status.tolist() == ["ok", "skipped"] * 2
    assert strong.seconds.notna().tolist() == [True, False] * 2
    assert strong.model_seconds.isna().all()
    assert tables["notes.csv"].note.str.contains("more tasks than Dask keeps").sum() == 4
    problems = section_of(study, tables).no_results
    assert ["more tasks than Dask keeps" in one.sentence for one in problems] == [True] * 2


@pytest.mark.parametrize("solver", SAME_GRAPH_ON_ANY_CLUSTER)
def test_a_graph_that_is_reused_does_not_depend_on_the_workers(client, solver):
    def shape(workers):
        _, steps = timing.time_on_cluster(case, client, workers)
        return sorted(
            (key_split(k), sorted(map(key_split, t.needs)))
            for s in steps
            for k, t in s.tasks.items()
        )

    case = timing.Case(solver, 600, 8, 0.01, None, 100, 0)
    assert shape(2) == shape(12)


def test_the_report_sets_rls_against_the_svm_in_time_and_speedup():
    study = study_of(sizes=[64, 200], workers=[2], solvers=["cg", "svm"], speedup_size=9000)
    seconds = {"cg": 6, "svm": 2, costs.PEER: 12}
    gains = {"cg": 1.5, "svm": 1.25}
    tables = known_tables(
        study, lambda c: seconds[c.case.solver] / (gains[c.case.solver] if c.workers > 1 else 1)
    )
    shown = section_of(study, tables)
    time, speedup = (re.sub("[\x02\x03]", "", text) for text in shown.findings)
    assert (
        "SVM takes 2 s. RLS's time over the SVM's is 3 (range over runs 0.750 to 12) for cg" in time
    )
    assert "the SVM's is not clearly different from that of cg" in speedup
    assert "svm\x03 runs at" not in shown.headline  # It does not solve the peer's problem.


def test_a_fit_records_the_precision_that_it_ended_in(monkeypatch):
    monkeypatch.setattr(cholesky, "DOUBLE_LIMIT", 100)
    cases = [
        timing.Case("cholesky", n, 8, a, None, None, 0)
        for n, a in [(100, 1), (200, 1), (200, 1e-6)]
    ]
    precisions = [str(timing.time_alone(case)["precision"]) for case in cases]
    assert precisions == ["double", "single", "double"]


@pytest.mark.parametrize(
    ("single_from", "warned"),
    [(20, []), (600, []), (1100, ["weak_scaling"]), (2000, [])],
)
def test_no_power_spans_two_precisions_and_a_weak_efficiency_that_does_says_so(single_from, warned):
    sizes = [10, 125, 250, 500, 1000]
    study = study_of(sizes=sizes, workers=2, solvers="cholesky", speedup_size=1000)
    records = known_records(study, lambda cell: cell.case.n**2)
    for cell, record in records.items():
        if cell.case.solver == "cholesky":
            record["precision"] = np.array("single" if cell.case.n >= single_from else "double")
            if cell.case.n >= single_from and "seconds" in record:
                record["seconds"] = record["seconds"] / 2
    tables = scaling_tables.tabulate(records, NO_OVERHEADS)
    assert tables["exponents.csv"].exponent.tolist() == pytest.approx([2] * 4)
    charts = section_of(study, tables).charts
    assert [chart.name for chart in charts if "single precision" in chart.answer] == warned


def test_a_row_with_no_time_has_its_reason():
    study = study_of(sizes=1000, workers=9, solvers="cg", speedup_size=1000)
    records = known_records(study, lambda cell: 1.0)
    for cell, record in records.items():
        if cell.experiment == "strong":
            outcome = {"status": np.array("failed"), "problem": np.array("it crashed")}
            records[cell] = outcome | {"machine": record["machine"]}
    table = scaling_tables.tabulate(records, NO_OVERHEADS)["scaling.csv"]
    assert set(table.reason[table.status == "ok"]) == {""}
    assert set(table.reason[table.status == "failed"]) == {"it crashed"}
    assert "the fit on one worker" in table.reason[table.source == "predicted"].item()


def test_a_power_of_memory_is_fitted_to_peaks_that_count_all_pages():
    study = study_of(sizes=[512, 1024, 2048, 5120], workers=1, solvers="cg", speedup_size=5120)
    records = known_records(study, lambda cell: cell.case.n**2)
    for cell, record in records.items():
        matrices = 1 if cell.case.n == 512 else 3  # The tracer misses LAPACK's two copies.
        record["peak_bytes"] = matrices * record["peak_bytes"]
    exponents = scaling_tables.tabulate(records, NO_OVERHEADS)["exponents.csv"]
    peer = exponents[exponents.solver == costs.PEER].set_index("quantity")
    assert peer.exponent.to_dict() == pytest.approx({"seconds": 2, "peak_bytes": 2})
    assert peer.fit_from.to_dict() == {"seconds": 512, "peak_bytes": 1024}


@pytest.mark.parametrize(("resident", "counted"), [(2**20, False), (2**24, True)])
def test_pages_that_a_tiny_fit_touches_first_are_not_its_memory(monkeypatch, resident, counted):
    monkeypatch.setattr(memory, "_resident_peak", iter([0, resident] * 5).__next__)
    case = timing.Case("cholesky", 32, 8, 0.01, None, None, 0)
    # The tracer also counts what other threads of the test process happen to allocate.
    peak = min(timing.weigh_alone(case)["peak_bytes"] for _ in range(5))
    assert peak == resident if counted else 8 * 32**2 < peak < 2**18
