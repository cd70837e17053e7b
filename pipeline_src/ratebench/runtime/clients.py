"""The Dask client, if any, on which work started from here should run."""

from distributed import Client, get_worker


def active_client() -> Client | None:
    """The active client, if any. Work inside a Dask task, as in a grid search, has none."""
    try:
        client = Client.current()
    except ValueError:
        return None
    return None if client.asynchronous or inside_a_task() else client


def inside_a_task() -> bool:
    try:
        get_worker()
    except ValueError:
        return False
    return True


def parallel_tasks() -> int:
    """How many tasks can run at a time."""
    client = active_client()
    return max(1, sum(client.nthreads().values())) if client else 1
