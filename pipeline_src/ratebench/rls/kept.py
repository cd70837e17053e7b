"""What a fitted model keeps between calls for its variance: a factor or centres for each α.

It is kept beside the model and not in it, so no pickle, copy or saved file can hold it.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import Lock
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from distributed import futures_of

from ratebench.kernels.executor import ClusterExecutor, Executor
from ratebench.rls import variance
from ratebench.rls.approximate_variance import by_centres_and_neighbours, choose_centres
from ratebench.rls.solvers.sizes import cholesky_bytes, nystrom_bytes
from ratebench.rls.solvers.system import Options, System
from ratebench.runtime.clients import active_client

EAGER_ROWS = 30_000
"""Up to so many training rows, the first call factorises. Above, one call may not repay that."""

Key = tuple[int | None, float]
"""The number of centres, or None for the exact factor, and α."""


class Part(NamedTuple):
    value: Any
    size: int
    """The bytes that the value holds."""


class Factors:
    """One model's parts. Its methods take a system for each α, and give a variance for each."""

    def __init__(self) -> None:
        self.lock, self.setting = Lock(), None
        self.parts: dict[Key, Part] = {}
        self._memory = 0.0
        self._spent_on_cg = 0.0

    def exact(
        self, systems: list[System], rows: Any, iterations: int, options: Options, on: Executor
    ) -> list[np.ndarray]:
        """`iterations` is what cg took in the fit, or 0."""
        first, size = systems[0], cholesky_bytes(systems[0].n, systems[0].chunk_size)
        by_factor = variance.factor_cost(first, len(rows))
        by_cg = variance.cg_cost(first, len(rows), iterations) or math.inf
        # The choice ignores the new rows, so that each call finds the factors of the last.
        on = first.executor_from(on, len(systems) * variance.factor_cost(first, 0), 0)
        self._drop_lost_factors(on)
        keys = self._make_room([(None, system.alpha) for system in systems], size, size, options)
        # A large factor waits until the calls so far have cost as much as it would.
        keeping_pays = first.n <= EAGER_ROWS or self._spent_on_cg + by_cg >= by_factor
        self._spent_on_cg += by_cg

        def at(system: System) -> np.ndarray:
            key, spare = (None, system.alpha), self._spare(options)
            wanted = keeping_pays if key in keys else size <= spare.memory and by_factor <= by_cg
            if not (wanted or key in self.parts):
                return variance.by_cg(system, rows, spare, on)
            factor = self._part(key, keys, size, lambda: variance.factorise(system, spare, on))
            return variance.by_factor(system, factor, rows, on)

        return list(map(at, systems))

    def approximate(
        self, systems: list[System], rows: Any, rank: int, options: Options, on: Executor
    ) -> list[np.ndarray]:
        first, size = systems[0], 8 * (min(rank, systems[0].n) + 2) ** 2
        working = nystrom_bytes(first.n, rank, first.chunk_size, on.threads)
        keys = self._make_room([(rank, system.alpha) for system in systems], size, working, options)

        def at(system: System) -> np.ndarray:
            key, spare = (rank, system.alpha), self._spare(options)
            centres = self._part(key, keys, size, lambda: choose_centres(system, rank, spare, on))
            return by_centres_and_neighbours(system, centres, rank, rows)

        return list(map(at, systems))

    def _make_room(self, keys: list[Key], size: int, working: int, options: Options) -> list[Key]:
        """The keys whose parts can be kept, if each holds `size` bytes and is made in `working`."""
        if not self.parts:  # Afterwards, the memory that is free no longer counts the parts.
            self._memory = options.memory
        room = self._memory - working
        if (len(keys) - 1) * size > room:
            keys = keys[: max(int(room // size), 0)]
        others = [key for key in self.parts if key not in keys]
        if len(keys) * size + sum(self.parts[key].size for key in others) > room:
            self.parts = {key: part for key, part in self.parts.items() if key in keys}
        return keys

    def _spare(self, options: Options) -> Options:
        held = sum(part.size for part in self.parts.values())
        return replace(options, memory=self._memory - held)

    def _part(self, key: Key, keys: list[Key], size: int, make: Callable[[], Any]) -> Any:
        part = self.parts.get(key) or Part(make(), size)
        if key in keys:
            self.parts[key] = part
        return part.value

    def _drop_lost_factors(self, executor: Executor) -> None:
        """Drop the factors that this executor cannot read: a cluster has closed or is new."""
        client = active_client() if isinstance(executor, ClusterExecutor) else None
        for key in [key for key in self.parts if key[0] is None]:
            futures = futures_of(self.parts[key].value.tiles)
            holders = {future.client for future in futures} or {None}
            if holders != {client} or any(future.cancelled() for future in futures):
                del self.parts[key]


_by_model: WeakKeyDictionary[Any, Factors] = WeakKeyDictionary()


@contextmanager
def of(model: Any, setting: Any) -> Iterator[Factors]:
    """The model's parts, for one thread at a time. Those made under another `setting` are gone."""
    factors = _by_model.setdefault(model, Factors())
    with factors.lock:
        if factors.setting != setting:
            factors.setting, factors.parts = setting, {}
        yield factors


def forget(model: Any) -> None:
    _by_model.pop(model, None)
