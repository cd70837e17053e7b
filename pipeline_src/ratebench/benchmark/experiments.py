"""Compression, server rounds and softmax beside NumPy loops, and theory beside simulation."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from ratebench.benchmark import experiment_peers as peers
from ratebench.benchmark.command import median_and_range, suite_parser
from ratebench.diffusion.engine.simulator import simulate_block
from ratebench.diffusion.problems.tabular import TabularProblem
from ratebench.diffusion.theory.prediction import predict
from ratebench.runtime.cells import MemoryStore
from ratebench.runtime.stopwatch import cpu_seconds_of
from ratebench.simd.arrays import LANES
from ratebench.spec import parse
from ratebench.studies.diffusion.grid import Grid
from ratebench.studies.diffusion.spec import DiffusionSpec
from ratebench.studies.run import simulate

SETTINGS, THEORY_SEEDS = 12, 256
Peer = Callable[[int, int], object]
"""A NumPy loop, which takes the numbers of seeds and iterations."""


def _study(
    problem: dict, strategy: dict, nodes: int, iterations: int, seeds: int
) -> dict[str, Any]:
    """A sweep of step sizes on a ring."""
    steps = [{"mu": peers.MU * (1 + at) / SETTINGS, "decay": 0} for at in range(SETTINGS)]
    return {
        "problem": problem,
        "step": steps[0],
        "iterations": iterations,
        "seeds": seeds,
        "strategies": {str(at): strategy | {"step": step} for at, step in enumerate(steps)},
        "topologies": {"ring": {"kind": "ring", "nodes": nodes}},
        "noise": {"flat": {"variances": 0 if "data" in problem else 1}},
    }


def choco() -> tuple[dict[str, Any], Peer]:
    """top 2 of 20 coordinates, on 16 nodes"""
    strategy = {"kind": "choco", "gamma": 0.2, "compression": {"kind": "top_k", "k": 2}}
    problem = {"loss": "least_squares", "dimension": 20}
    return _study(problem, strategy, 16, 10_000, 128), partial(peers.choco, 16, 20, 2)


def scaffold(clients: int = 20) -> tuple[dict[str, Any], Peer]:
    """20 clients, 10 local steps, dimension 10"""
    strategy = {"kind": "scaffold", "clients": clients, "local_steps": 10}
    problem = {"loss": "least_squares", "dimension": 10, "heterogeneity": 10}
    return _study(problem, strategy, 20, 10_000, 128), partial(peers.scaffold, 20, 10, clients, 10)


def sampled() -> tuple[dict[str, Any], Peer]:
    """SCAFFOLD with 5 of those 20 clients in each round"""
    return scaffold(5)


def softmax() -> tuple[dict[str, Any], Peer]:
    """ATC on the digits, 10 nodes, one row per gradient"""
    problem = {
        "loss": "softmax",
        "data": {"dataset": "digits"},
        "regularization": peers.REGULARIZATION,
    }
    study = _study(problem, {"kind": "atc"}, 10, 10_000, 32)
    (table,) = Grid(parse(DiffusionSpec, study), 0).tabular_problems
    assert isinstance(table, TabularProblem)
    return study, partial(peers.softmax, table)


CASES: dict[str, Callable[[], tuple[dict[str, Any], Peer]]] = {
    case.__name__: case for case in (choco, scaffold, sampled, softmax)
}
THEORY_CASES: dict[str, dict[str, Any]] = {
    "uneven data": {},
    "drift": {"problems": {"moving": {"drift": 1e-6}}},
    "lost links": {"links": {"faulty": {"loss": 0.2}}},
    "every fault": {"links": {"faulty": {"loss": 0.2, "sleep": 0.1, "noise": 0.01}}},
    "gradient tracking, every fault": {
        "links": {"faulty": {"loss": 0.2, "sleep": 0.1, "noise": 0.01}},
        "strategies": {"method": {"kind": "gradient_tracking"}},
    },
    "SCAFFOLD": {"strategies": {"method": {"kind": "scaffold", "clients": 5, "local_steps": 10}}},
    "random matchings": {"graph": "random_matching"},
    "complete graph, lost links": {"graph": "complete", "links": {"faulty": {"loss": 0.2}}},
    "10 distinct eigenvalues": {
        "problems": {"spread": {"features": {"kind": "gaussian", "variances": [*range(1, 11)]}}}
    },
}


def main(argv: Sequence[str]) -> None:
    parser = suite_parser("experiments", __doc__, [*CASES, "theory"])
    parser.add_argument("--shorten", type=int, default=1, help="divide the iterations by this")
    options = parser.parse_args(argv)
    # This first run compiles the engine.
    simulate(choco()[0] | {"iterations": 2, "seeds": 1, "strategies": {"s": {"kind": "atc"}}})
    with threadpool_limits(1):
        for name in options.cases:
            if name == "theory":
                _theory(300 // options.shorten)
            else:
                _against_numpy(name, options.repeats, options.shorten)


def _against_numpy(name: str, repeats: int, shorten: int) -> None:
    study, peer = CASES[name]()
    study["iterations"] //= shorten
    steps, ratios = max(study["iterations"] // 20, 10), []
    for _ in range(repeats):
        updates = SETTINGS * study["seeds"] * study["iterations"]
        ours = updates / cpu_seconds_of(partial(simulate, study))
        # NumPy gets the batch of seeds that suits it.
        numpy = max(n * steps / cpu_seconds_of(partial(peer, n, steps)) for n in (8, 32, 128))
        ratios.append(ours / numpy)
    speed = median_and_range(ratios, "times NumPy", 1)
    print(f"{name}, {CASES[name].__doc__}: {speed}", flush=True)


def _theory(iterations: int) -> None:
    for name, changes in THEORY_CASES.items():
        ratios = [f"{_theory_share(changes, n, iterations):.2f} at N={n}" for n in (10, 100)]
        print(
            f"theory's time ÷ that of {THEORY_SEEDS} seeds, {name}: {', '.join(ratios)}", flush=True
        )


def _theory_share(changes: dict[str, Any], nodes: int, iterations: int) -> float:
    study = {
        "problem": {"loss": "least_squares", "dimension": 10, "heterogeneity": 1},
        "step": {"mu": 0.001, "decay": 0},
        "iterations": iterations,
        "strategies": {"method": {"kind": "atc"}},
        "noise": {"flat": {"variances": 1}},
    } | changes
    study["topologies"] = {"graph": {"kind": study.pop("graph", "ring"), "nodes": nodes}}
    resolved = Grid(parse(DiffusionSpec, study), 0).points[0].resolved(MemoryStore())
    if "No finite" in str(predict(*resolved)["note"]):
        return float("nan")
    blocks = range(THEORY_SEEDS // LANES)
    simulated = cpu_seconds_of(lambda: [simulate_block({"": resolved}, 0, at) for at in blocks])
    return cpu_seconds_of(partial(predict, *resolved)) / simulated
