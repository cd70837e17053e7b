"""The model that predicts a cluster's time, and the recording that it replays."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from dask.utils import key_split
from distributed import get_task_stream
from ratebench.studies.scaling import timing
from ratebench.studies.scaling.bench import SAME_GRAPH_ON_ANY_CLUSTER
from ratebench.studies.scaling.recording import ClientStep, TimedTask
from ratebench.studies.scaling.speedup_model import Overheads, predict_seconds

FREE = Overheads(0, 0, 0, 0, np.inf)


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
