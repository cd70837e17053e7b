"""Records of unfinished work, which reach the store while their task still runs.

On a worker they travel as Dask's events, since the store's folder may be out of its reach.
"""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from distributed import Client, get_worker

from ratebench.runtime.cells import Record

Keeper = Callable[[str, Record, str], None]
"""Takes a key, its newest record, and a few words on how far the work is."""

_keeper: ContextVar[Keeper | None] = ContextVar("keeper", default=None)


def keep(key: str, record: Record, note: str) -> None:
    if keeper := _keeper.get():
        keeper(key, record, note)


@contextmanager
def kept_by(keeper: Keeper) -> Iterator[None]:
    token = _keeper.set(keeper)
    try:
        yield
    finally:
        _keeper.reset(token)


def publish(topic: str, key: str, record: Record, note: str) -> None:
    """The keeper on a worker."""
    get_worker().log_event(topic, [key, {k: array.tolist() for k, array in record.items()}, note])


@contextmanager
def subscription(client: Client, keeper: Keeper) -> Iterator[str]:
    """A topic to `publish` on. The keeper is called in the client's own thread."""

    def receive(event: tuple[float, Any]) -> None:
        key, lists, note = event[1]
        keeper(key, {name: np.array(values) for name, values in lists.items()}, note)

    client.subscribe_topic(topic := f"interim-{uuid.uuid4().hex}", receive)
    yield topic
    client.unsubscribe_topic(topic)
