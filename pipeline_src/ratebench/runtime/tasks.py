"""Run tasks and store each result as it arrives."""

import logging
import math
import threading
import time
import traceback
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from distributed import Client, KilledWorker, LocalCluster, as_completed

from ratebench.errors import RunError
from ratebench.runtime import interim
from ratebench.runtime.cells import Failure, MemoryStore, Record, Store, Task
from ratebench.runtime.clients import active_client, parallel_tasks
from ratebench.runtime.progress import progress_bar
from ratebench.runtime.provenance import installation, require_same_installation
from ratebench.runtime.sharing import Packed, Sharing, share

# Enough that workers seldom wait for the next task, and few enough that results never pile up.
_TASKS_IN_FLIGHT_PER_THREAD = 1.5
_FAILURES_NAMED = 10

logger = logging.getLogger(__name__)


@dataclass
class _Outcome:
    """One object, which Dask sends whole; it would send a bare dict array by array."""

    records: dict[str, Record] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    seconds: float = 0.0
    details: str = ""


def run_tasks(
    tasks: Sequence[Task], store: Store, description: str, shared: Sequence[object] = ()
) -> None:
    """Run the tasks in order, on the active client or else here. Raise last if any cell failed.

    `shared` lists large objects within the tasks' arguments. Each worker receives those once.
    """
    if not tasks:
        return
    cells, failures, computing = sum(task.cells for task in tasks), [], 0.0
    start = time.perf_counter()
    with progress_bar(description, cells, shown=not isinstance(store, MemoryStore)) as advance:
        one_at_a_time = threading.Lock()

        def keep(records: dict[str, Record], finished: int, note: str) -> None:
            with one_at_a_time:
                store.put(records)
                advance(finished, note)

        for task, outcome in _outcomes(tasks, shared, lambda k, r, note: keep({k: r}, 0, note)):
            keep(outcome.records, task.cells, "")
            failures += outcome.failures
            computing += outcome.seconds
            if outcome.details:
                logger.debug("%s raised:\n%s", task.label, outcome.details)
    elapsed = time.perf_counter() - start
    logger.debug("ran %d cells in %.2f s; their tasks took %.2f s", cells, elapsed, computing)
    if failures:
        raise RunError(_describe(failures))


def _outcomes(
    tasks: Sequence[Task], shared: Sequence[object], keeper: interim.Keeper
) -> Iterator[tuple[Task, _Outcome]]:
    if (client := active_client()) is None:
        yield from ((task, _execute(task, keeper)) for task in tasks)
        return
    with share(client, shared) as sharing, interim.subscription(client, keeper) as topic:
        yield from _outcomes_from_workers(client, tasks, sharing, topic)


def _outcomes_from_workers(
    client: Client, tasks: Sequence[Task], sharing: Sharing, topic: str
) -> Iterator[tuple[Task, _Outcome]]:
    # Dask blames a worker's death on the tasks that wait there too, so each gets a turn alone.
    suspects = []
    for task, outcome in _stream(client, tasks, sharing, topic):
        if outcome is None:
            suspects.append(task)
        else:
            yield task, outcome
    for suspect in suspects:
        [(_, outcome)] = _stream(client, [suspect], sharing, topic)
        cause = "the death of every worker that tried it, most likely for lack of memory"
        yield suspect, outcome or _Outcome(failures=[Failure(suspect.label, cause)])


def _stream(
    client: Client, tasks: Sequence[Task], sharing: Sharing, topic: str
) -> Iterator[tuple[Task, _Outcome | None]]:
    """Each task as it finishes, with None if too many of its workers died."""
    # Workers may join a cluster at any time, so each task brings what they must match.
    expected = None if isinstance(client.cluster, LocalCluster) else installation()
    waiting, finished = enumerate(tasks), as_completed()
    running: dict[str, Task] = {}

    def top_up() -> None:
        wanted = math.ceil(_TASKS_IN_FLIGHT_PER_THREAD * parallel_tasks())
        for position, task in islice(waiting, max(0, wanted - len(running))):
            key = f"cells-{uuid.uuid4().hex}"
            call = _Call(sharing.pack(task), expected, topic)
            future = client.submit(call, key=key, priority=-position)
            running[key] = task
            finished.add(future)

    top_up()
    for future in finished:
        task = running.pop(future.key)
        top_up()
        try:
            outcome = future.result()
        except KilledWorker:
            outcome = None
        future.release()
        yield task, outcome


@dataclass
class _Call:
    """Hides a task's arguments from Dask, which would search and rewrite them."""

    task: Packed
    expected: dict[str, str] | None
    topic: str

    def __call__(self) -> _Outcome:
        if self.expected is not None:
            require_same_installation(self.expected, installation(), "a worker")
        return _execute(self.task.unpack(), partial(interim.publish, self.topic))


def _execute(task: Task, keeper: interim.Keeper) -> _Outcome:
    start = time.perf_counter()
    try:
        with interim.kept_by(keeper):
            results = task.function(*task.arguments)
    except Exception as error:
        failure = Failure(task.label, f"{type(error).__name__}: {error}")
        return _Outcome(failures=[failure], details=traceback.format_exc())
    return _Outcome(
        {key: result for key, result in results.items() if not isinstance(result, Failure)},
        [result for result in results.values() if isinstance(result, Failure)],
        time.perf_counter() - start,
    )


def _describe(failures: list[Failure]) -> str:
    lines = sorted({f"  {failure.cell} raised {failure.error}" for failure in failures})
    if len(lines) > _FAILURES_NAMED:
        lines[_FAILURES_NAMED:] = [f"  and {len(lines) - _FAILURES_NAMED} more"]
    return "\n".join(["some cells failed; the results of all others are kept", *lines])
