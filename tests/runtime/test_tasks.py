import os
import signal
import time

import numpy as np
import pytest
from ratebench.errors import RunError
from ratebench.runtime.cells import Failure, MemoryStore, Task
from ratebench.runtime.store import DiskStore
from ratebench.runtime.tasks import run_tasks


def squares(numbers):
    def square(number):
        return {str(number): {"square": np.array(number**2), "pid": np.array(os.getpid())}}

    return [Task(f"cell {number}", square, (number,)) for number in numbers]


def test_without_a_client_tasks_run_here_in_silence(capfd):
    store = MemoryStore()
    run_tasks(squares(range(3)), store, "squares")
    assert [store.get(key)["pid"] for key in "012"] == [os.getpid()] * 3
    assert capfd.readouterr() == ("", "")


def test_with_a_client_tasks_run_on_every_worker_under_a_progress_bar(client, tmp_path, capfd):
    store = DiskStore(tmp_path)
    run_tasks(squares(range(20)), store, "[bold]squares")
    records = [store.get(str(number)) for number in range(20)]
    assert [record["square"] for record in records] == [number**2 for number in range(20)]
    assert {int(record["pid"]) for record in records} == set(client.run(os.getpid).values())
    bar = capfd.readouterr().err
    assert "[bold]squares" in bar
    assert "20/20" in bar


def test_a_result_is_stored_while_other_tasks_still_run(client, tmp_path):
    def wait_for_the_other():
        deadline = time.monotonic() + 60
        while DiskStore(tmp_path).missing(["3"]) and time.monotonic() < deadline:
            time.sleep(0.05)
        return {"seen": DiskStore(tmp_path).get("3")}

    store = DiskStore(tmp_path)
    run_tasks([Task("waiter", wait_for_the_other, ()), *squares([3])], store, "squares")
    assert store.get("seen")["square"] == 9


def test_failed_cells_are_named_and_the_others_kept(client):
    def half_fails():
        return {"good": {"x": np.array(1)}, "bad": Failure("atc on ring", "OverflowError: big")}

    tasks = [Task("cta on star", lambda: 1 / 0, ()), Task("both", half_fails, ()), *squares([2])]
    store = MemoryStore()
    with pytest.raises(RunError) as raised:
        run_tasks(tasks, store, "study")
    assert "atc on ring raised OverflowError: big" in str(raised.value)
    assert "cta on star raised ZeroDivisionError" in str(raised.value)
    assert store.missing(["good", "bad", "2"]) == ["bad"]


def test_a_task_that_kills_each_of_its_workers_is_named_and_the_others_finish(client):
    def allow_failures(count, dask_scheduler):
        before, dask_scheduler.allowed_failures = dask_scheduler.allowed_failures, count
        return before

    before = client.run_on_scheduler(allow_failures, 0)
    killer = Task("greedy", lambda: os.kill(os.getpid(), signal.SIGKILL), ())
    store = MemoryStore()
    try:
        with pytest.raises(RunError, match=r"greedy raised .* memory"):
            run_tasks([killer, *squares(range(6))], store, "study")
    finally:
        client.run_on_scheduler(allow_failures, before)
        client.wait_for_workers(2)
    assert not store.missing(map(str, range(6)))
