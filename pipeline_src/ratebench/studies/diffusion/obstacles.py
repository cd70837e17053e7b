"""Why a strategy cannot run in a setting as the config describes it.

Each check raises an InputError whose key lies within the strategy.
"""

import numpy as np

from ratebench.diffusion import sending
from ratebench.diffusion.compressors import compressor
from ratebench.diffusion.network import Network
from ratebench.diffusion.problems.base import Problem
from ratebench.diffusion.program import COMBINE, COMPRESS, TRACED_STEPS
from ratebench.diffusion.rehearsal import rehearse
from ratebench.diffusion.setting import LAPLACIAN_RULE, PUSH_RULE, Combination
from ratebench.diffusion.spec import Links
from ratebench.diffusion.speeds import NO_SERVER, Speeds
from ratebench.diffusion.strategy import Strategy
from ratebench.diffusion.weights.changing import is_symmetric, keeps_the_mean, metropolis_is_defined
from ratebench.diffusion.weights.rules import (
    MAX_TUNED_HISTORY,
    MAX_TUNED_NODES,
    NEED_NOISE_LEVELS,
    silent_nodes,
)
from ratebench.errors import InputError
from ratebench.spec import MAX_ITERATIONS
from ratebench.studies.diffusion.horizons import round_length


def check_schedule(strategy: Strategy, problem: Problem, iterations: int, by_rounds: bool) -> None:
    if strategy.local_epochs and not problem.metric:
        remedy = "give `data`, or use `local_steps`"
        raise InputError(f"synthetic data have no rows to pass over; {remedy}", ("local_epochs",))
    if by_rounds and strategy.code and np.isnan(round_length(strategy)):
        cause = "does not communicate at a fixed period, so its rounds have no length"
        raise InputError(f"{cause}; give the study `iterations` in place of `rounds`")
    if iterations > MAX_ITERATIONS:
        cause = f"its rounds take {iterations:,} iterations, and the limit is {MAX_ITERATIONS:,}"
        raise InputError(f"{cause}; lower `rounds`, or shorten them")
    if (length := strategy.with_epochs_of(problem.epoch_steps).local_steps) > iterations:
        key, verb = ("local_epochs", "takes") if strategy.local_epochs else ("local_steps", "is")
        found = f"{verb} {length:,}{' steps' * bool(strategy.local_epochs)}"
        cause = f"{found} but the run has {iterations:,} iterations, so no round ends"
        raise InputError(f"{cause}; lower it, or raise `iterations`", (key,))
    if (start := strategy.average_from or 0) > (last := iterations - iterations % length):
        ending = "run" if last == iterations else "last round"
        cause = f"is {start:,} but the {ending} ends at iteration {last:,}, so nothing is averaged"
        raise InputError(f"{cause}; lower it, or raise `iterations`", ("average_from",))


def check_problem(
    strategy: Strategy, rule: str, problem: Problem, variances: np.ndarray, names: tuple[str, ...]
) -> None:
    kept = strategy.options["compression"].get("k", 1) if strategy.method.compresses else 1
    if kept > problem.dimension:
        raise InputError(
            f"is {kept:,} but the dimension is {problem.dimension:,}", ("compression", "k")
        )
    if rule == "tuned" and problem.no_theory:
        cause = f"`tuned` weights need the theory, and {problem.no_theory}"
        raise InputError(f"{cause}; use `hastings`", ("weights",))
    clients = strategy.clients or problem.nodes
    if not (strategy.method.keeps_partial_work or round(clients * (1 - strategy.stragglers))):
        cause = f"all {clients:,} clients of a round would be late, and this method drops those"
        raise InputError(f"{cause}; lower it", ("stragglers",))
    if (
        rule in NEED_NOISE_LEVELS
        and rule != "tuned"
        and len(silent := silent_nodes(rule, problem, variances))
    ):
        raise InputError(
            f"`{rule}` weights divide by each node's noise, and node {names[silent[0]]} has none; "
            "give it a small variance in `noise`",
            ("weights",),
        )


def check_timing(strategy: Strategy, speeds: Speeds | None) -> None:
    if speeds and strategy.method.has_centre and not speeds.reach_a_server:
        raise InputError(NO_SERVER)


def check_topology(
    strategy: Strategy, rule: str, network: Network, topology: str, iterations: int
) -> None:
    """Refuse a topology that the strategy or its weights do not suit.

    `rule` names the weights that the config asks for, and is "file" for a user's matrix.
    """
    name, size = f"topology '{topology}'", f"topology '{topology}' has {network.nodes:,} nodes"
    if (strategy.clients or 1) > network.nodes:
        raise InputError(f"is {strategy.clients:,} but {size}", ("clients",))
    if rule == LAPLACIAN_RULE and (network.changes or not _is_two_way(network)):
        problem = (
            f"needs a fixed graph of two-way links, for a symmetric matrix, and {name} is not one"
        )
        raise InputError(f"{problem}; use another topology", ("kind",))
    if network.changes:
        _check_changing(strategy, rule, network, name, iterations)
    elif network.directed and rule not in ("", "uniform", "file", PUSH_RULE, LAPLACIAN_RULE):
        raise _one_way_links(rule, name)
    history = network.nodes**2 * iterations
    if rule == "tuned" and (network.nodes > MAX_TUNED_NODES or history > MAX_TUNED_HISTORY):
        raise InputError(
            f"`tuned` takes up to {MAX_TUNED_NODES} nodes and nodes² × iterations up to "
            f"{MAX_TUNED_HISTORY:,}; {size}",
            ("weights",),
        )


def _one_way_links(rule: str, name: str) -> InputError:
    problem = f"`{rule}` needs two-way links and {name} is directed"
    return InputError(f"{problem}; use push_sum, or atc with `weights: uniform`", ("weights",))


def _is_two_way(network: Network) -> bool:
    """Whether each of the network's graphs has every link in both directions."""
    phases = np.ones((1, len(network.senders))) if network.phases is None else network.phases
    return not network.directed or is_symmetric(network, phases)


def _check_changing(
    strategy: Strategy, rule: str, network: Network, name: str, iterations: int
) -> None:
    if strategy.method.compresses:
        problem = f"must send every update to the same neighbours, and {name} changes"
        raise InputError(f"{problem}; use a fixed graph", ("kind",))
    if rule not in ("metropolis", "uniform", PUSH_RULE):
        problem = f"{name} changes, and these weights are for a fixed graph"
        raise InputError(f"{problem}; use `metropolis` or `uniform`", ("weights",))
    if rule == "metropolis" and not metropolis_is_defined(network):
        raise _one_way_links(rule, name)
    if network.phases is not None:
        first, period = _combinations(strategy, iterations)
        count = len(network.phases)
        used = network.phases[
            np.arange(first - 1, min(iterations, first + period * count), period) % count
        ]
        if {each.tobytes() for each in used} != {each.tobytes() for each in network.phases}:
            raise InputError(
                f"combines every {period:,} of {iterations:,} iterations and {name} repeats every "
                f"{count:,}, so it never uses some of the graphs; choose a period with no factor "
                f"in common with {count:,}, and run for {count:,} periods or more",
                ("local_steps",) if strategy.code is None and period > 1 else (),
            )


def _combinations(strategy: Strategy, iterations: int) -> tuple[int, int]:
    """An iteration at which the step combines, and a period that divides the gaps between such."""
    if strategy.code is None:
        return strategy.local_steps, strategy.local_steps
    if strategy.is_linear:
        program = strategy.program(0, TRACED_STEPS)
        at = 1 + np.flatnonzero(program.active[:, program.codes == COMBINE].any(axis=1))
    else:
        rehearsal = rehearse(strategy, iterations)
        at = np.unique(rehearsal.combined_at if rehearsal.is_regular else [])
    return (int(at[0]), int(np.gcd.reduce(np.diff(at)))) if len(at) > 1 else (1, 1)


def check_matrices(strategy: Strategy, network: Network, own: Combination, topology: str) -> None:
    """Refuse the weights `own` of a changing graph, if the method needs more of them."""
    if strategy.method.needs_symmetry and not is_symmetric(network, own.by_phase):
        problem = f"needs symmetric weights, and those of topology '{topology}' are not"
        raise InputError(f"{problem}; use gradient_tracking, or two-way links", ("kind",))
    if strategy.method.corrects_bias and not keeps_the_mean(network, own.by_phase):
        problem = f"needs doubly stochastic weights, and those of topology '{topology}' are not"
        raise InputError(f"{problem}; use push_sum, or two-way links", ("kind",))


def check_faults(
    strategy: Strategy, network: Network, faults: Links, links: str, iterations: int
) -> None:
    if obstacle := _of_faults(strategy, network, faults, iterations):
        raise InputError(obstacle if faults.are_reliable else f"on links '{links}', it {obstacle}")


def _of_faults(strategy: Strategy, network: Network, faults: Links, iterations: int) -> str:
    method = strategy.method
    if faults.are_reliable and not network.changes:
        return ""
    if not strategy.is_linear:
        return rehearse(strategy, iterations).messages.obstacle(network, faults)
    if strategy.code is not None:
        return sending.Messages.of_trace(strategy.trace(0, 1)).obstacle(network, faults)
    if method.has_rounds:
        cause = "talks to a server, whose clients only `loss` and `sleep` reach"
        is_distorted = faults.noise or faults.quantization
        return f"{cause}; use those, or atc on a `complete` graph" if is_distorted else ""
    if method.has_centre and not faults.are_reliable:
        return sending.MISSES_A_SERVER
    if method.compresses:
        if faults.loss or faults.sleep:
            return (
                "needs every update of a public copy to arrive, which `loss` and `sleep` prevent; "
                "use atc on these links"
            )
        chosen = compressor(strategy.options["compression"])
        return sending.noise_obstacle(COMPRESS + chosen.code, faults) if chosen else ""
    if method.corrects_bias and (
        (faults.loss and network.directed) or (faults.sleep and not _is_two_way(network))
    ):
        return (
            "needs doubly stochastic weights, and one-way links that fail do not keep them so; "
            "use push_sum, or two-way links"
        )
    return ""
