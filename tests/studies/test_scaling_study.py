from dataclasses import replace

import numpy as np
import pytest
from ratebench import InputError
from ratebench.rls.studies import scaling, scaling_tables, timing
from ratebench.rls.studies.scaling_cells import plan
from ratebench.rls.studies.speedup_model import Overheads, predict_seconds
from ratebench.rls.trace import Step
from ratebench.runtime.clusters import measurable_workers
from ratebench.runtime.store import DiskStore
from ratebench.spec import parse

FREE = Overheads(0, 0, 0, 0, 0, np.inf)


def study_of(**settings):
    return parse(scaling.Study, settings)


def test_counts_above_the_cores_are_predicted_and_never_measured(tmp_path, monkeypatch):
    cores, store = measurable_workers(), DiskStore(tmp_path)
    study = study_of(sizes=[64, 300], workers=[2, cores + 1], repeats=2, chunk_size=150, centers=50)
    scaling.compute(study, 0, store)
    tables = scaling.tabulate(study, 0, store)
    table = tables["scaling.csv"]
    assert (table.status == "ok").all()
    assert (table.seconds > 0).all()
    assert ((table.source == "predicted") == (table.workers > cores)).all()
    assert set(table.solver[table.source == "predicted"]) == set(study.solvers)
    strong = table[table.experiment == "strong"]
    assert (strong.model_error.notna() == (strong.source == "measured")).all()
    sizes = table[table.experiment == "size"].set_index(["solver", "n"])
    assert sizes.difference[["cg", "cholesky"]].max() < 1e-5 < sizes.difference["nystrom", 300]
    assert sizes.peak_bytes["scikit-learn", 300] >= 8 * 300**2
    assert tables["notes.csv"].note.str.contains(f"{cores + 1} were not measured").any()

    monkeypatch.setattr(scaling, "open_workers", lambda _: pytest.fail("nothing is missing"))
    scaling.compute(study, 0, store)


def known_tables(study, seconds, cores=2):
    """The tables of made-up records: each cell takes ½, 1 and 2 times `seconds(cell)` in turn."""
    cells = plan(study, 0)
    records = {
        cell: {
            "status": np.array("ok"),
            "problem": np.array(""),
            "machine": np.array("abacus"),
            "seconds": seconds(cell)
            * np.array([1.0] if cell.experiment == "model" else [0.5, 1, 2]),
            "peak_bytes": np.array(8 * cell.case.n**2),
        }
        for cell in cells
        if cell.workers <= cores or cell.experiment == "model"
    }
    return scaling_tables.tabulate(cells, records, {k: np.array(v) for k, v in vars(FREE).items()})


def test_speedups_and_exponents_of_known_timings():
    def amdahl(cell):
        bias = 0.8 if cell.experiment == "model" else 1
        return bias * (cell.case.n / 1000) ** 3 * (0.1 + 0.9 / cell.workers)

    tables = known_tables(
        study_of(sizes=[250, 500, 1000], workers=[2, 9], solvers="cholesky"), amdahl
    )
    rows = tables["scaling.csv"].set_index(["experiment", "workers"]).sort_index()
    assert rows.loc["strong"].speedup.tolist() == pytest.approx([1, 1 / 0.55, 5])
    assert rows.loc["strong"].seconds.tolist() == pytest.approx([1, 0.55, 0.2])
    assert rows.loc["strong"].model_error.tolist() == pytest.approx(
        [-0.2, -0.2, np.nan], nan_ok=True
    )
    assert rows.loc["strong"].speedup_low[2] == pytest.approx(0.5 / (2 * 0.55))
    assert rows.loc["weak"].n.tolist() == [1000, 1260]
    assert rows.loc["weak"].efficiency.tolist() == pytest.approx([1, 1 / 1.1], rel=1e-3)
    exponents = tables["exponents.csv"]
    assert exponents.exponent.tolist() == pytest.approx(exponents.expected.tolist()) == [3, 2, 3, 2]


def test_a_size_that_cannot_fit_is_skipped_with_its_reason():
    cells = {(c.experiment, c.case.solver): c for c in plan(study_of(sizes=10**6, dimension=1), 0)}
    record = scaling._outcome(cells["strong", "cholesky"], None, FREE, set())
    assert record["status"] == "skipped"
    assert "cholesky on 1,000,000 rows" in str(record["problem"])
    with pytest.raises(InputError, match=r"needs 24000\.0 GB"):
        timing.time_alone(cells["size", "scikit-learn"].case, repeats=1)
    with pytest.raises(InputError, match="chunk_size"):
        scaling.check(study_of(sizes=10**6, chunk_size=16), 0)


def fork_and_join(workers, **fields):
    tasks = [Step("part", k % workers, 1.0, **fields) for k in range(12)]
    return [
        Step("client", None, 2.0),
        *tasks,
        Step("gather", None, 0, tuple(range(1, 13)), **fields),
    ]


@pytest.mark.parametrize(("workers", "seconds"), [(1, 14), (2, 8), (5, 5), (12, 3), (50, 3)])
def test_the_model_obeys_amdahls_law(workers, seconds):
    assert predict_seconds(fork_and_join(workers), FREE) == seconds


def test_the_model_charges_the_scheduler_for_tasks_but_not_for_exchanges():
    overheads = replace(
        FREE, dispatch=0.5, round_trip=0.75, direct_call=0.125, direct_round_trip=0.125
    )
    assert predict_seconds(fork_and_join(12), overheads) == 2 + 12 * 0.5 + 1 + 0.25
    assert predict_seconds(fork_and_join(12, direct=True), overheads) == 2 + 12 * 0.125 + 1


def test_the_model_moves_a_result_once_and_only_between_workers():
    def chain(worker):
        uses = [Step("use", worker, 1.0, (0,)), Step("use", worker, 1.0, (0,))]
        return [Step("make", 0, 1.0, result_bytes=400), *uses, Step("gather", None, 0, (1, 2))]

    overheads = replace(FREE, latency=0.5, bandwidth=100)
    assert predict_seconds(chain(worker=0), overheads) == 1 + 0.5 + 2
    assert predict_seconds(chain(worker=1), overheads) == 1 + 0.5 + 4 + 2


@pytest.mark.parametrize("solver", ["cholesky", "cg", "nystrom"])
def test_the_model_of_a_real_graph_lies_between_all_work_and_an_even_share(solver):
    case = timing.Case(solver, 600, 8, 0.01, 50, 100, 0)
    alone, shared = timing.trace_fit(case, 1), timing.trace_fit(case, 4)
    assert predict_seconds(alone, FREE) <= sum(step.seconds for step in alone) * (1 + 1e-9)
    on_workers = sum(step.seconds for step in shared if step.worker is not None)
    assert on_workers / 4 < predict_seconds(shared, FREE) < sum(step.seconds for step in shared)
