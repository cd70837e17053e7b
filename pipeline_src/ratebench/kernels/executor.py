"""Where tasks run: on the active Dask cluster, on Dask's schedulers in this process, or at once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain
from typing import Any, TypeVar, TypeVarTuple

import dask
import dask.array as da
import distributed
import numpy as np
import psutil
from dask.system import CPU_COUNT
from dask.task_spec import List, Task, TaskRef
from dask.utils import parse_bytes
from distributed.system import MEMORY_LIMIT

from ratebench.kernels import cluster_use
from ratebench.kernels.arrays import Chunked, chunks_of, from_rows, from_tasks, new_name
from ratebench.kernels.blas import allowed_threads, one_thread
from ratebench.kernels.chunks import chunk_slices, even_lengths, slices
from ratebench.kernels.functions import loaded
from ratebench.kernels.sparse import join_rows
from ratebench.kernels.tasks import Lazy, OneThread, add_up
from ratebench.runtime.clients import active_client, inside_a_task
from ratebench.runtime.needs import USABLE_MEMORY

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class Executor:
    """Dask's threaded scheduler, or its synchronous one for a single thread."""

    def __init__(self, threads: int = 1, scheduler: Any = None) -> None:
        self.threads = threads
        """The number of tasks that can run at a time, each with one BLAS thread."""
        scheduler = scheduler or ("threads" if threads > 1 else "synchronous")
        self._options: dict[str, Any] = {"scheduler": scheduler, "num_workers": threads}

    @property
    def is_serial(self) -> bool:
        """Whether tasks would only take turns in the calling thread."""
        return self.threads == 1

    @property
    def round_cost(self) -> float:
        """The flops that all threads could do while one small graph is made, run and awaited."""
        return 1e8 * self.threads * (1 + self.threads)

    @property
    def memory(self) -> float:
        """The bytes that a solver may use on all workers together."""
        return USABLE_MEMORY * min(psutil.virtual_memory().available, MEMORY_LIMIT)

    @property
    def task_memory(self) -> float:
        """The bytes for each thread, beyond which Dask restarts a worker."""
        return float("inf")

    def for_work(self, flops: float, size: float = 0) -> "Executor":
        """The executor for a job of so many flops, which holds `size` bytes."""
        return self

    def delayed(self, function: Callable[..., T]) -> Callable[..., Lazy[T]]:
        """`dask.delayed`, for a task with one BLAS thread.

        Pass delayed values one by one: given a list of them, Dask optimises the graph of each.
        """
        return dask.delayed(OneThread(function), pure=False)

    def add_in_tree(
        self, terms: list[Lazy[T]], fan_in: int, add: Callable[..., Any] = add_up
    ) -> list[Lazy[T]]:
        """Add the terms until at most `fan_in` are left, for the task that uses their sum."""
        while (count := len(terms)) > fan_in:
            runs = slices(even_lengths(count, -(-count // fan_in)))
            terms = [self.delayed(add)(*terms[run]) for run in runs]
        return terms

    def spread(self, rows: Chunked, lengths: Sequence[int]) -> Chunked:
        """The rows (n, d) as a dask array with chunks of these lengths, where tasks can use it."""
        if isinstance(rows, da.Array):
            return rows.rechunk((tuple(lengths), -1))
        return self._send(rows, lengths)

    def share(self, rows: Chunked) -> Chunked:
        """The rows as a dask array of one chunk, for every task to read."""
        return self.spread(rows, [len(rows)])

    def persist(self, *values: *Ts) -> tuple[*Ts]:
        """Start to compute the values, in one graph, and keep them where they are made."""
        # The graphs are fused as they are written, so optimising would only take time.
        return dask.persist(*values, optimize_graph=False, **self._options)

    def settle(self, value: T) -> T:
        """Persist a value, or a list of them, and wait for it.

        Dask gives a task to an idle worker rather than to a busy one that holds its input, and
        then moves the input. So work on blocks that are meant to stay starts from a settled state.
        """
        return self.persist(value)[0]

    def fetch(self, *persisted: Lazy[T]) -> list[T]:
        """Wait for persisted values, and bring them to this process."""
        return [value.dask[value.key] for value in persisted]  # type: ignore[union-attr]

    def compute(self, value: Lazy[T]) -> T:
        return self.fetch(*self.persist(value))[0]

    def collect(self, rows: Chunked) -> np.ndarray:
        """Compute a matrix that is cut only between rows, and join its chunks in this process."""
        return np.concatenate(self.fetch(*chunks_of(*self.persist(rows))))

    def _send(self, rows: np.ndarray, lengths: Sequence[int]) -> da.Array:
        return from_rows(rows, lengths)


class InlineExecutor(Executor):
    """Calls each function at once, for a problem that takes less time than its graph would."""

    def delayed(self, function: Callable[..., T]) -> Callable[..., Lazy[T]]:
        return function

    def spread(self, rows: Chunked, lengths: Sequence[int]) -> Chunked:
        return loaded(rows)

    def persist(self, *values: *Ts) -> tuple[*Ts]:
        return values

    def fetch(self, *persisted: Lazy[T]) -> list[T]:
        return list(persisted)  # type: ignore[arg-type]


class ClusterExecutor(Executor):
    """A `distributed` cluster, whose scheduler places, moves, spills and recomputes the work."""

    def __init__(self, client: distributed.Client, local: Executor | None = None) -> None:
        """`local` takes the jobs that are too small for a cluster. Without it, none is."""
        if not client.nthreads():
            # Wait with a task, which also makes an adaptive cluster start a worker.
            client.submit(int, pure=False).result()
        self._client, self._local = client, local
        self.threads = sum(client.nthreads().values())
        # With no time-out, the tasks of an earlier graph go first.
        self._options = {"scheduler": client, "fifo_timeout": 0}

    @property
    def is_serial(self) -> bool:
        return False

    @property
    def round_cost(self) -> float:
        # Every thread waits for the messages, and for the scheduler to handle each one's tasks.
        return self.threads * (1.5e9 + 2e8 * self.threads)

    @property
    def memory(self) -> float:
        each, threads = self._limits()
        return USABLE_MEMORY * each * threads or super().memory

    @property
    def task_memory(self) -> float:
        return self._limits()[0] or super().task_memory

    def for_work(self, flops: float, size: float = 0) -> Executor:
        is_small = flops < cluster_use.LEAST_FLOPS
        return self._local if self._local and is_small and size < self._local.memory else self

    def _limits(self) -> tuple[float, int]:
        """The least memory that a thread has, or 0 if one has no limit; and the threads."""
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        per_thread = [(worker["memory_limit"] or 0) / worker["nthreads"] for worker in workers]
        return min(per_thread, default=0), sum(worker["nthreads"] for worker in workers)

    def settle(self, value: T) -> T:
        persisted = super().settle(value)
        self._wait(distributed.futures_of(persisted))
        return persisted

    def fetch(self, *persisted: Lazy[T]) -> list[T]:
        return self._gather(super().fetch(*persisted))

    def _wait(self, futures: list[Any]) -> None:
        distributed.wait(futures)

    def _gather(self, futures: list[Any]) -> list[Any]:
        return self._client.gather(futures)

    def _send(self, rows: np.ndarray, lengths: Sequence[int]) -> da.Array:
        """Send the rows to the workers inside graphs, as scattered data would die with its worker.

        A large graph stalls the scheduler, so many rows go as several graphs of small pieces.
        """
        limit = dask.config.get("distributed.admin.large-graph-warning-threshold")
        most = max(int(0.8 * parse_bytes(limit)) * len(rows) // max(rows.nbytes, 1), 1)
        if len(rows) <= most:
            return self.persist(from_rows(rows, lengths))[0]
        # The scheduler deals out each graph's pieces anew, so each has a piece for every worker.
        piece = max(most // min(self.threads, len(lengths)), 1)
        cuts = [even_lengths(length, -(-length // piece)) for length in lengths]
        pieces = list(chain(*cuts))
        batches = [pieces[some] for some in chunk_slices(len(pieces), most // piece)]
        sent = [
            self.persist(from_rows(rows[some], batch))[0]
            for batch, some in zip(batches, slices(list(map(sum, batches))), strict=True)
        ]
        parts = [TaskRef((part.name, k, 0)) for part in sent for k in range(part.numblocks[0])]
        name = new_name("join_rows")
        tasks = {
            (name, i, 0): Task((name, i, 0), join_rows, List(*parts[own]))
            for i, own in enumerate(slices(list(map(len, cuts))))
        }
        return self.persist(from_tasks(name, tasks, (lengths, rows.shape[1:]), sent))[0]


_chosen: ContextVar[Executor | None] = ContextVar("executor", default=None)


@contextmanager
def using(executor: Executor) -> Iterator[None]:
    """Make every fit inside the block run on this executor."""
    token = _chosen.set(executor)
    try:
        yield
    finally:
        _chosen.reset(token)


@contextmanager
def active_executor(on_cluster: bool = False) -> Iterator[Executor]:
    """The executor for a fit. BLAS has one thread until the block ends.

    With `on_cluster`, an active cluster takes even the jobs that this process would end sooner.
    """
    executor = _chosen.get() or _default_executor(on_cluster)
    with one_thread():
        yield executor


def _default_executor(on_cluster: bool) -> Executor:
    if inside_a_task():
        return Executor()
    threads = dask.config.get("num_workers", None) or min(CPU_COUNT, allowed_threads() or CPU_COUNT)
    if client := active_client():
        return ClusterExecutor(client, None if on_cluster else Executor(threads))
    configured = dask.config.get("scheduler", None)
    return Executor(threads, configured if callable(configured) else None)
