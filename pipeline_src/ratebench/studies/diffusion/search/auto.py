"""`strategies: auto`: the built-in methods that are searched, and which of them suit a network.

CTA and consensus are left out, as they send what ATC does and are no better. So is random-k, whose
messages cost what those of top-k do, and hold less.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from ratebench.diffusion.methods import METHODS
from ratebench.diffusion.network import Network
from ratebench.diffusion.problems.base import Problem
from ratebench.diffusion.spec import BUILT_IN
from ratebench.diffusion.weights.changing import metropolis_is_defined
from ratebench.errors import InputError
from ratebench.studies.diffusion.search.keys import TUNED, OpenStep, opened
from ratebench.studies.diffusion.search.space import STARTS, WEIGHTS, Branch, Design, Space

_LOCAL = {"local_steps": 1}
_GAMMA = {"gamma": STARTS["gamma"], WEIGHTS: "metropolis"}
FAMILIES: dict[str, tuple[str, list[Design]]] = {
    "ATC": ("atc", [{}]),
    "local ATC": ("atc", [_LOCAL | {WEIGHTS: "metropolis"}]),
    "ATC with tuned weights": ("atc", [_LOCAL | {WEIGHTS: "metropolis"}]),
    "CHOCO": (
        "choco",
        [
            _GAMMA | {"compression.kind": "sign"},
            _GAMMA | {"compression.kind": "top_k", "compression.k": 1},
            _GAMMA | {"compression.kind": "qsgd", "compression.levels": 3},
        ],
    ),
    "exact diffusion": ("exact_diffusion", [{}]),
    "EXTRA": ("extra", [{}]),
    "gradient tracking": ("gradient_tracking", [{}]),
    "ADMM": ("admm", [{"penalty": 1.0}]),
    "push-sum": ("push_sum", [{}]),
    "FedAvg": ("fedavg", [_LOCAL]),
    "SCAFFOLD": ("scaffold", [_LOCAL]),
    "nodes alone": ("noncooperative", [{}]),
}
"""Each family's method, and where its searches start. All but a compressor's kind may move."""
PLAIN, _TUNED_WEIGHTS = "ATC", "ATC with tuned weights"
MOST_TUNED_WORK = 2e8
"""The limit on nodes × entries of A × iterations, up to which tuning weights takes seconds."""


def family(label: str, step: OpenStep, network: Network) -> Space:
    kind, starts = FAMILIES[label]
    keys: dict[str, Any] = {"kind": kind} | ({"gamma": TUNED} if METHODS[kind].compresses else {})
    is_one_way = not metropolis_is_defined(network) if network.changes else network.directed
    if is_one_way and (METHODS[kind].mixes or METHODS[kind].compresses):
        keys[WEIGHTS] = "uniform"
        starts = [{key: each[key] for key in each if key != WEIGHTS} for each in starts]
    steps = Space.of(opened(BUILT_IN[kind]).model_validate(keys), step)  # type: ignore[arg-type]
    branches = [
        Branch(each.start | start, tuple({**dict.fromkeys(each.free), **_movable(start)}))
        for start in starts
        for each in steps.branches
    ]
    is_open = steps.is_open or any(starts)
    return replace(steps, branches=branches, is_open=is_open, tunes_weights=label == _TUNED_WEIGHTS)


def plain_atc(schedules: Collection[tuple[float, float]], network: Network) -> Space:
    """Plain ATC with a tuned μ, under each of these pairs of an offset and a decay."""
    (offset, decay), *others = sorted(schedules)
    space = family(
        PLAIN, OpenStep.model_validate({"mu": TUNED, "offset": offset, "decay": decay}), network
    )
    (start, free), keys = space.branches[0], ("step.offset", "step.decay")
    each = [Branch(start | dict(zip(keys, pair, strict=True)), free) for pair in sorted(schedules)]
    return replace(space, branches=each) if others else space


def _movable(start: Design) -> Design:
    return {key: value for key, value in start.items() if not key.endswith("kind")}


def check_suits(space: Space, network: Network, topology: str, iterations: int) -> None:
    """Refuse a family that the network could run, but that is no answer to what it should run."""
    if METHODS[space.written["kind"]].has_centre and network.hub is None:
        raise InputError(f"needs a server, and no node of '{topology}' is linked to all the others")
    if space.tunes_weights and network.nodes * len(network.senders) * iterations > MOST_TUNED_WORK:
        raise InputError("would take minutes at this size; list it as a strategy to try it")


def check_problem(space: Space, problem: Problem) -> None:
    if not (problem.drift or problem.no_theory or problem.starting_risk):
        raise InputError("starts at the optimum, so the best is not to move; give another `truth`")
    # Weights that are tuned to uneven data cancel its bias, and fail on any other such data.
    if space.tunes_weights and problem.linearisation.node_gradients is not None:
        raise InputError("would be fitted to the nodes' own optima, which nobody knows beforehand")
