"""Who works in each round of a server, and for how long."""

from typing import NamedTuple

import numpy as np

from ratebench.diffusion.setting import Setting
from ratebench.diffusion.streams import Purpose, generator
from ratebench.simd.draws import selected


class Round(NamedTuple):
    number: int
    nodes: np.ndarray
    """The node in each slot."""
    steps: np.ndarray
    """The local steps of each slot; zero for one whose result the server does not get."""
    rows_read: int
    """The rows that the clients' gradients read, those of dropped stragglers included."""


class Attendance:
    """The rounds of one seed.

    Where only some nodes are drawn, a last slot is a bystander, which stands for all the others.
    """

    def __init__(self, setting: Setting, seed: int, replicate: int) -> None:
        self._setting, self._number = setting, 0
        self._draws, self._faults, self._delays = (
            generator(seed, purpose, replicate)
            for purpose in (Purpose.METHOD, Purpose.LINKS, Purpose.STRAGGLERS)
        )
        self.has_bystander = setting.clients < setting.network.nodes
        self._rows = np.diff(setting.problem.row_starts)

    def next_round(self) -> Round:
        nodes, steps, rows = (each[0] for each in self.draw(1))
        if self.has_bystander:
            nodes, steps = np.append(nodes, 0), np.append(steps, 0)
        self._number += 1
        return Round(self._number, nodes, steps, int(rows.sum()))

    def draw(self, rounds: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The next rounds' nodes, the steps that count, and the rows read: rounds × clients."""
        setting, strategy = self._setting, self._setting.strategy
        everyone, shape = (rounds, setting.network.nodes), (rounds, setting.clients)
        drawn = selected(self._draws.random(everyone), setting.clients)
        nodes = drawn.nonzero()[1].reshape(shape)
        # Each client's work is counted in epochs or, without those, in steps.
        whole = strategy.local_epochs or strategy.local_steps
        work, is_late = np.full(shape, whole), np.zeros(shape, bool)
        if setting.late_clients:
            lateness, progress = self._delays.random((rounds, 2, setting.clients)).swapaxes(0, 1)
            is_late = selected(lateness.copy(), setting.late_clients)
            work[is_late] = 1 + progress[is_late] * (whole - 1)
        if setting.absence:
            work *= self._faults.random(everyone)[drawn].reshape(shape) >= setting.absence
        batch = setting.problem.batch or self._rows[nodes]
        rows = self._rows[nodes] if strategy.local_epochs else batch
        steps = work * -(-rows // batch) * ~(is_late & bool(setting.dropped_clients))
        return nodes, steps, work * rows
