"""The diffusion engine through `ratebench.simulate`, beside a NumPy loop and tvopt."""

import tracemalloc
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from statistics import median
from typing import Any

from distributed import Client
from threadpoolctl import threadpool_limits

from ratebench.benchmark import engine_peers as peers
from ratebench.benchmark.command import median_and_range, suite_parser
from ratebench.runtime.clusters import open_workers
from ratebench.runtime.stopwatch import cpu_seconds_of, seconds_of
from ratebench.spec import parse
from ratebench.studies.diffusion.grid import Grid
from ratebench.studies.diffusion.spec import DiffusionSpec
from ratebench.studies.run import simulate

SEEDS = 128
CASES = {  # nodes, dimension, iterations, whether a grid of 48 settings
    "small": (8, 2, 100_000, True),
    "large": (100, 10, 10_000, True),
    "single": (8, 2, 100_000, False),
}


def study(nodes: int, dimension: int, iterations: int, grid: bool) -> dict[str, Any]:
    """Three strategies × two weight rules × four topologies × two noise profiles, or one cell."""
    axes: dict[str, dict] = {
        "strategies": {
            f"{kind} {weights}": {"kind": kind, "weights": weights}
            for kind in ("atc", "cta", "consensus")
            for weights in ("metropolis", "hastings")
        },
        "topologies": {
            kind: {"kind": kind, "nodes": nodes} for kind in ("ring", "path", "star", "grid")
        },
        "noise": {
            f"noisy {variance}": {"noisy": {"fraction": 0.25, "variance": variance}}
            for variance in (10, 100)
        },
    }
    return {
        "problem": {"dimension": dimension, "regularization": peers.REGULARIZATION},
        "step": peers.STEP,
        "iterations": iterations,
        "seeds": SEEDS,
        **{name: axis if grid else dict([*axis.items()][:1]) for name, axis in axes.items()},
    }


def main(argv: Sequence[str]) -> None:
    parser = suite_parser("engine", __doc__, [*CASES, "workers", "growth"])
    parser.add_argument("--shorten", type=int, default=1, help="divide the iterations by this")
    options = parser.parse_args(argv)
    simulate(study(8, 2, 10, grid=False))  # compiles
    for case in options.cases:
        if case == "workers":
            _two_workers(study(8, 2, 100_000 // options.shorten, grid=True), options.repeats)
        elif case == "growth":
            _growth(1_000 // options.shorten)
        else:
            nodes, dimension, iterations, grid = CASES[case]
            with threadpool_limits(1):
                _against_peers(
                    nodes, dimension, iterations // options.shorten, grid, options.repeats
                )


def _against_peers(nodes: int, dimension: int, iterations: int, grid: bool, repeats: int) -> None:
    config = study(nodes, dimension, iterations, grid)
    computed = len({point.block_keys[0] for point in Grid(parse(DiffusionSpec, config), 0).points})
    ours, numpy = [], []
    for _ in range(repeats):
        seconds = cpu_seconds_of(partial(simulate, config))
        ours.append(computed * nodes * SEEDS * iterations / seconds)
        # NumPy's rate does not depend on the horizon. It gets the batch of seeds that suits it.
        rates = []
        for seeds in (32, SEEDS):
            steps = 6_000_000 // (nodes * dimension * seeds)
            run = partial(peers.numpy_loop, nodes, dimension, seeds, steps)
            rates.append(nodes * seeds * steps / cpu_seconds_of(run))
        numpy.append(max(rates))
    ratios = [a / b for a, b in zip(ours, numpy, strict=True)]
    line = (
        f"{computed} cells, N={nodes}, M={dimension}, {iterations:,} iterations: "
        f"{median(ours) / 1e6:.1f} M node updates per CPU second to NumPy's "
        f"{median(numpy) / 1e6:.1f} M, {median_and_range(ratios, 'times NumPy', 1)}"
    )
    if find_spec("tvopt"):
        peers.tvopt_loop(nodes, dimension, 1)  # imports
        rate = 40_000 / cpu_seconds_of(partial(peers.tvopt_loop, nodes, dimension, 40_000 // nodes))
        line += f", {median(ours) / rate:,.0f} times tvopt"
    print(line, flush=True)


def _on_each_worker(client: Client, config: dict[str, Any]) -> None:
    client.gather(
        [client.submit(simulate, config, workers=at, pure=False) for at in client.nthreads()]
    )


def _two_workers(config: dict[str, Any], repeats: int) -> None:
    """Time the study on one worker and on two.

    Beside it, what the machine allows: one task alone against one on each worker at once.
    """
    block = config | {"seeds": 16}
    whole: dict[int, list[float]] = {1: [], 2: []}
    copies: dict[int, list[float]] = {1: [], 2: []}
    for workers in [1, 2] * repeats:
        with open_workers(workers) as client:
            _on_each_worker(client, block | {"iterations": 10})  # loads the compiled code
            copies[workers].append(seconds_of(partial(_on_each_worker, client, block)))
            whole[workers].append(seconds_of(partial(simulate, config)))
    speedup = [one / two for one, two in zip(whole[1], whole[2], strict=True)]
    ceiling = [2 * one / two for one, two in zip(copies[1], copies[2], strict=True)]
    print(
        f"two workers against one: {median_and_range(speedup, 'times the speed')}; "
        f"independent copies gain {median(ceiling):.2f}"
    )


def _growth(iterations: int) -> None:
    """Time and allocated memory for a tenfold graph and for a tenfold horizon."""
    for nodes, steps in ((1_000, iterations), (10_000, iterations), (1_000, 10 * iterations)):
        config = study(nodes, 2, steps, grid=False) | {"seeds": 16}
        config["topologies"] = {"sparse": {"kind": "random_regular", "nodes": nodes}}
        seconds = cpu_seconds_of(partial(simulate, config))
        tracemalloc.start()
        simulate(config)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"N={nodes:,}, {steps:,} iterations: {seconds:.2f} CPU s, {peak / 1e6:.0f} MB")
