"""The nodes' clocks. Nodes stay synchronous, so time changes no estimate."""

import numpy as np

from ratebench.diffusion.engine.traffic import FULL_GRADIENT
from ratebench.diffusion.engine.wide.attendance import Attendance
from ratebench.diffusion.program import AVERAGE, COMBINE, GRADIENT
from ratebench.diffusion.setting import Setting
from ratebench.diffusion.speeds import NO_SERVER, Speeds
from ratebench.diffusion.streams import Purpose, generator
from ratebench.errors import InputError
from ratebench.simd.lanes import cached


class NodeClocks:
    """The clocks of some seeds, on the graph's links or around a centre that hears all nodes."""

    def __init__(self, setting: Setting, speeds: Speeds, seed: int, seeds: range) -> None:
        network, problem = setting.network, setting.problem
        self._setting, self._speeds = setting, speeds
        self._clocks = np.zeros((len(seeds), network.nodes))
        self._random = generator(seed, Purpose.CLOCK, seeds.start)
        every_link = np.ones((1, len(network.senders)), bool)
        phases = every_link if network.phases is None else network.phases
        self._graph = np.array(network.starts), np.array(network.senders), np.array(phases)
        batches = np.diff(problem.row_starts) / problem.batch if problem.batch else 1.0
        self._gradients = np.array([speeds.gradient, speeds.gradient * batches])

    def advance(
        self, done: int, codes: np.ndarray, runs: np.ndarray, bits: np.ndarray
    ) -> np.ndarray:
        """The largest clock after each iteration, as the mean over the seeds.

        `runs` is iterations × seeds × operations, and `bits`, the size of one message, is
        iterations × seeds. Either may have one column for all seeds.
        """
        speeds, setting, shape = self._speeds, self._setting, (len(runs), len(self._clocks))
        if not speeds.reach_a_server and runs[..., codes == AVERAGE].any():
            raise InputError(f"the step {NO_SERVER}")
        _advance(
            self._clocks,
            done,
            np.array(codes),
            np.broadcast_to(runs, (*shape, len(codes))).copy(),
            np.broadcast_to(bits, shape).copy(),
            self._graph,
            (self._gradients, np.array(speeds.links), np.array(speeds.uplinks)),
            float(setting.link_faults.sleep),
            setting.network.matched,
            self._random,
            latest := np.empty(shape),
        )
        return latest.mean(axis=1)


@cached
def _advance(
    clocks: np.ndarray,
    done: int,
    codes: np.ndarray,
    runs: np.ndarray,
    bits: np.ndarray,
    graph: tuple[np.ndarray, np.ndarray, np.ndarray],
    speeds: tuple[np.ndarray, np.ndarray, np.ndarray],
    sleep: float,
    matched: bool,
    random: np.random.Generator,
    latest: np.ndarray,
) -> None:
    (starts, senders, phases), (gradients, links, uplinks) = graph, speeds
    nodes = clocks.shape[1]
    sent, awake, places = np.empty(nodes), np.ones(nodes, np.bool_), np.arange(nodes)
    for step in range(len(runs)):
        present = phases[(done + step) % len(phases)]
        for seed in range(len(clocks)):
            t, size = clocks[seed], bits[step, seed]
            for k in range(nodes if sleep else 0):
                awake[k] = random.random() >= sleep
            for k in range(nodes if matched else 0):  # A shuffle; places 0 and 1 are a pair.
                other = int(random.random() * (k + 1))
                places[k], places[other] = places[other], places[k]
            for index, code in enumerate(codes):
                if not runs[step, seed, index]:
                    continue
                if code in (GRADIENT, FULL_GRADIENT):
                    for k in range(nodes):
                        t[k] += awake[k] * gradients[int(code == FULL_GRADIENT), k]
                elif code == COMBINE:  # tₖ ← max(tₖ, tₗ + latency + bits/bandwidth)
                    for k in range(nodes):
                        sent[k] = t[k]
                    for k in range(nodes):
                        for entry in range(starts[k] + 1, starts[k + 1]):
                            other = senders[entry]
                            is_paired = not matched or places[k] // 2 == places[other] // 2
                            if present[entry] and is_paired and awake[k] and awake[other]:
                                arrival = sent[other] + links[0, entry] + size * links[1, entry]
                                t[k] = max(t[k], arrival)
                elif code == AVERAGE:  # The centre waits for every upload, and then answers.
                    centre = 0.0
                    for k in range(nodes):
                        centre = max(centre, t[k] + uplinks[0, k] + size * uplinks[1, k])
                    for k in range(nodes):
                        t[k] = centre + uplinks[0, k] + size * uplinks[1, k]
            latest[step, seed] = t.max()


class ServerClock:
    """One seed's rounds. Each is a download, the slowest drawn client's steps, and an upload."""

    def __init__(self, setting: Setting, speeds: Speeds, bits: float, seed: int, at: int) -> None:
        """`bits` is what a client gets in a round, and what it returns."""
        self._attendance, self._length = Attendance(setting, seed, at), setting.strategy.local_steps
        self._gradient, self._trips = speeds.gradient, speeds.uplinks[0] + bits * speeds.uplinks[1]
        self._first, self._start = 0, 0.0
        """The number of the first round that is kept, and the time at which it starts."""
        self._nodes = self._steps = np.empty((0, setting.clients), int)

    def advance(self, done: int, until: int) -> np.ndarray:
        """The largest clock after each of the iterations done + 1 to `until`."""
        rounds, taken = np.divmod(np.arange(done, until) - self._first * self._length, self._length)
        nodes, steps, _ = self._attendance.draw(rounds[-1] + 1 - len(self._nodes))
        nodes, steps = np.vstack([self._nodes, nodes]), np.vstack([self._steps, steps])
        trips, gradient = self._trips[nodes], self._gradient[nodes]
        # The server does not wait for a client that is absent, or whose work it drops.
        is_heard = steps > 0
        trips = trips * (is_heard | ~is_heard.any(axis=1, keepdims=True))
        lengths = (trips + steps * gradient + is_heard * trips).max(axis=1)
        starts = self._start + np.append(0, lengths.cumsum())
        so_far = np.minimum(steps[rounds], taken[:, None] + 1)
        within = (trips[rounds] + so_far * gradient[rounds]).max(axis=1)
        self._first, self._start = self._first + rounds[-1], starts[-2]
        self._nodes, self._steps = nodes[-1:], steps[-1:]
        return np.where(taken + 1 == self._length, starts[rounds + 1], starts[rounds] + within)
