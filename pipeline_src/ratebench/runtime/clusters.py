"""Open the cluster that the config describes, as the active Dask client."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask
from dask.system import cpu_count
from distributed import Client, LocalCluster, Security
from distributed.system import MEMORY_LIMIT

from ratebench.errors import RunError
from ratebench.runtime.cells import Estimate
from ratebench.runtime.cluster_spec import LEAST_WORKER_GB, Existing, Local, Queue
from ratebench.runtime.launch import ONE_THREAD
from ratebench.runtime.needs import fitting_workers
from ratebench.runtime.queues import (
    LOOPBACK_ANY_PORT,
    job_minutes,
    job_options,
    queue_cluster,
    submit_workers,
    temporary_keys,
)
from ratebench.runtime.teardown import QuietWhileClosing, close_leniently
from ratebench.runtime.workers import await_workers, check_scheduler, failing_without_workers

_DASK_SETTINGS = {
    # This also drops Dask's eager return of freed memory to the system, which slows `cg`.
    "distributed.nanny.pre-spawn-environ": ONE_THREAD,
    "distributed.scheduler.work-stealing-interval": "100ms",
    # Scheduler and workers share the cores, so what Dask does while idle slows the work.
    # Its watch on memory stays as it is: with a slower one, full workers spill too late and die.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.scheduler.reuse-broadcast-comm": True,
    # Compiling a kernel holds the interpreter for longer than Dask expects.
    "distributed.admin.tick.limit": "10 minutes",
    # By default Dask gives up on a worker 15 seconds after it died, and cancels its batch job.
    "distributed.deploy.lost-worker-timeout": "24 hours",
    # The status pages ask for no credential, even under TLS, and show logs and the names of tasks.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
_LOCAL_TIMEOUT = 120
_SHARE_OF_TIME_LIMIT = 0.5
"""Workers that are all gone after this much of their time are taken to have used it up. Their
clocks began before they joined."""


@dataclass(frozen=True)
class Allocation:
    """What one study may use."""

    cluster: Local | Existing | Queue
    cores: int
    """The cores that it has on this host."""
    estimate: Estimate
    logs: Path
    """A folder that every node sees."""
    threaded: bool = False
    """Whether a local cluster's one worker is a thread of this process, which starts at once."""

    @property
    def workers(self) -> int:
        """The most workers that can be started with a core each."""
        if isinstance(self.cluster, Queue):
            return self.cluster.jobs * self.cluster.cores
        if self.threaded:
            return 1
        return min(self.cores, cpu_count(), max(int(MEMORY_LIMIT / 1e9 / LEAST_WORKER_GB), 1))


_allocation: ContextVar[Allocation] = ContextVar("allocation")


@contextmanager
def timing_on(allocation: Allocation) -> Iterator[None]:
    """Make `measurable_workers` and `open_workers` use this allocation, not the whole host."""
    token = _allocation.set(allocation)
    try:
        yield
    finally:
        _allocation.reset(token)


def measurable_workers() -> int:
    allocation = _allocation.get(None)
    return allocation.workers if allocation else cpu_count()


def workers_are_local() -> bool:
    """Whether `open_workers` starts them on this host."""
    return not _timing_queue()


def _timing_queue() -> Queue | None:
    allocation = _allocation.get(None)
    return allocation.cluster if allocation and isinstance(allocation.cluster, Queue) else None


@contextmanager
def open_workers(count: int) -> Iterator[Client]:
    """Exactly `count` new single-threaded workers, on nodes of their own if a queue has them.

    An existing scheduler's workers are not ours to stop, so this host stands in for it.
    """
    with _configured_stack() as stack:
        if queue := _timing_queue():
            yield _start_queue(stack, _allocation.get(), queue, count, timing=True)
        else:
            yield _start_local(stack, count)


@contextmanager
def open_cluster(allocation: Allocation) -> Iterator[Client]:
    with _configured_stack() as stack:
        match allocation.cluster:
            case Local():
                workers = fitting_workers(allocation.estimate, allocation.workers, MEMORY_LIMIT)
                yield _start_local(stack, max(workers, 1), allocation.threaded)
            case Existing() as spec:
                yield _connect(stack, spec)
            case Queue() as spec:
                yield _start_queue(stack, allocation, spec, allocation.workers, timing=False)


def encrypted_cluster(**options: Any) -> LocalCluster:
    """Any user of this host can reach a port, so each connection must show this cluster's key."""
    return LocalCluster(
        protocol="tls://",
        security=Security.temporary(),
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=LOOPBACK_ANY_PORT,
        scheduler_kwargs={"dashboard": False},
        **options,
    )


def _start_local(stack: ExitStack, workers: int, threaded: bool = False) -> Client:
    cluster = encrypted_cluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=not threaded,
        memory_limit=MEMORY_LIMIT // workers,
    )
    stack.callback(close_leniently, cluster.close)
    client = _activate(stack, Client(cluster, direct_to_workers=True))
    if not threaded:  # `close_leniently` quietens this process.
        client.register_plugin(QuietWhileClosing())
    remedy = "They could not be restarted; check the free memory"
    stack.enter_context(failing_without_workers(client, _LOCAL_TIMEOUT, remedy))
    return client


def _start_queue(
    stack: ExitStack, allocation: Allocation, spec: Queue, workers: int, timing: bool
) -> Client:
    allocation.logs.mkdir(parents=True, exist_ok=True)
    keys = stack.enter_context(temporary_keys(allocation.logs)) if spec.tls else None
    options = job_options(spec, allocation.estimate, allocation.logs, timing)
    cluster = queue_cluster(spec, options, keys)
    stack.callback(close_leniently, cluster.close)
    client = _activate(stack, Client(cluster))
    submit_workers(cluster, spec, workers)
    remedy = (
        "If the jobs were still queued, raise `cluster.timeout`. If they ran, set "
        "`cluster.interface` to a network that all nodes share, such as ib0. "
        f"Their logs are in {allocation.logs}"
    )
    await_workers(client, workers if timing else 1, workers, spec.timeout, remedy)
    remedy = "If the jobs ran out of time or memory, raise `cluster.minutes` or `cluster.memory_gb`"
    lifetime = _SHARE_OF_TIME_LIMIT * 60 * job_minutes(spec, allocation.estimate, timing)
    stack.enter_context(failing_without_workers(client, spec.timeout, remedy, lifetime))
    return client


def _connect(stack: ExitStack, spec: Existing) -> Client:
    security = spec.tls and Security(
        require_encryption=True,
        tls_ca_file=str(spec.tls.ca_file),
        tls_client_cert=str(spec.tls.cert),
        tls_client_key=spec.tls.key and str(spec.tls.key),
    )
    file = spec.scheduler_file and str(spec.scheduler_file)
    try:
        # A client that fails to connect would otherwise stay the default one.
        client = Client(
            spec.address,
            scheduler_file=file,
            security=security,
            timeout=spec.timeout,
            set_as_default=False,
        )
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise RunError(
            f"cannot reach the scheduler at {spec.address or file}: {error}. "
            "Check that it runs, and that `cluster.address` and `cluster.tls` match it"
        ) from error
    stack.enter_context(_activate(stack, client).as_current())
    check_scheduler(client)
    remedy = "Start workers, check their `--interface`, or raise `cluster.timeout`"
    await_workers(client, 1, 1, spec.timeout, remedy)
    stack.enter_context(failing_without_workers(client, spec.timeout, remedy))
    return client


def _activate(stack: ExitStack, client: Client) -> Client:
    stack.callback(close_leniently, client.close)
    return client


@contextmanager
def _configured_stack() -> Iterator[ExitStack]:
    with dask.config.set(_DASK_SETTINGS), ExitStack() as stack:
        yield stack
