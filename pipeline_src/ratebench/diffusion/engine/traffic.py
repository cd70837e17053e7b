"""What a method's operations cost in messages, bits, rounds and rows."""

import numpy as np

from ratebench.diffusion.compressors import COMPRESSORS, FLOAT_BITS
from ratebench.diffusion.program import AVERAGE, COMBINE, COMPRESS, DEBIAS, GRADIENT, Program
from ratebench.diffusion.setting import Setting

COUNTERS = ("messages", "bits", "rounds", "rows")
"""What is counted. A round is an iteration in which anything is sent; gradients read the rows."""
ROWS = COUNTERS.index("rows")
COSTS = (*COUNTERS[:ROWS], "seconds")
"""What a budget can limit."""
FULL_GRADIENT = -2
"""The code under which a gradient on all of each node's rows is charged."""


def traffic(
    setting: Setting, iterations: np.ndarray, codes: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """The cost of each iteration, iterations × COUNTERS, on average over who sleeps.

    `sizes` is iterations × operations: each one's coefficient a, or zero where it does not run.
    An exchange is one message per directed link, and a centre's round two per client. Each
    compression stands for the messages of one exchange or, if none is left, for one upload.
    """
    runs, dimension = sizes != 0, setting.problem.dimension
    exchanges, averages, masses = (
        runs[:, codes == code].sum(axis=1) for code in (COMBINE, AVERAGE, DEBIAS)
    )
    awake = 1 - setting.faults.sleep
    links, clients = _link_count(setting, iterations) * awake, setting.clients * awake
    messages = exchanges * links + averages * (2 * clients - setting.dropped_clients * awake)
    batches, passes = (runs[:, codes == code].sum(axis=1) for code in (GRADIENT, FULL_GRADIENT))
    rows = batches * setting.problem.rows_per_step + passes * setting.problem.row_starts[-1]
    working = setting.clients / setting.network.nodes * (1 - (setting.absence or 1 - awake))
    scalars = masses + (setting.rule == "adaptive") * (exchanges > 0)
    bits = FLOAT_BITS * (dimension * messages + scalars * links)
    for index in np.flatnonzero((codes >= COMPRESS) & runs.any(axis=0)):
        each = COMPRESSORS[codes[index] - COMPRESS].bits(sizes[:, index].max(), dimension)
        on_links = runs[:, index] & (exchanges > 0)
        uploads = runs[:, index] & ~on_links & (averages > 0)
        bits = bits + (each - FLOAT_BITS * dimension) * (on_links * links + uploads * clients)
        exchanges, averages = exchanges - on_links, averages - uploads
    return np.array([messages, bits, messages > 0, rows * working]).T


def traffic_so_far(setting: Setting, program: Program, done: int) -> np.ndarray:
    """The running cost, iterations × COUNTERS, of a program that follows `done`."""
    counts = np.arange(1, len(program.sizes) + 1)
    if program.communicates_evenly and setting.network.phases is None:
        return (traffic(setting, counts[:1], program.codes, program.sizes[:1]).T * counts).T
    return traffic(setting, done + counts, program.codes, program.sizes).cumsum(axis=0)


def paid_on_heads(sent: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """A running cost of iterations × COUNTERS × 1, for seeds that send only on heads."""
    paid = sent[0] * heads.cumsum(axis=0)[:, None]
    paid[:, ROWS] = sent[:, ROWS]
    return paid


def spends_at_random(setting: Setting, timed: bool) -> bool:
    """Whether seeds may differ in what they send or, if they are `timed`, in their seconds."""
    if not setting.strategy.is_linear or setting.strategy.probability < 1:
        return True
    is_partial = setting.clients < setting.network.nodes or setting.absence or setting.late_clients
    return timed and bool(is_partial or setting.link_faults.sleep or setting.network.matched)


def _link_count(setting: Setting, iterations: np.ndarray) -> np.ndarray | float:
    network = setting.network
    if network.phases is not None:
        return (network.phases.sum(axis=1) - network.nodes)[(iterations - 1) % len(network.phases)]
    if network.matched:
        return network.nodes // 2 * 2.0
    return float(len(network.senders) - network.nodes)
