"""`strategies: auto` beside an exhaustive search of a fine grid, on random cases."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import yaml
from threadpoolctl import threadpool_limits

from ratebench.benchmark.command import median_and_range, suite_parser
from ratebench.benchmark.exhaustive import exhaustive
from ratebench.spec import parse
from ratebench.studies.diffusion.grid import Grid
from ratebench.studies.diffusion.spec import DiffusionSpec
from ratebench.studies.run import run_study

Config = dict[str, Any]
_GRAPHS = ("ring", "grid", "geometric", "erdos_renyi", "small_world", "scale_free")
_TABLES: dict[str, Config] = {
    "diabetes": {"loss": "least_squares", "partition": {"kind": "sorted", "similarity": 0.5}},
    "breast_cancer": {"loss": "logistic", "partition": {"kind": "dirichlet"}},
}
_CHECKING_SEEDS = 512


def main(options: Sequence[str]) -> None:
    parser = suite_parser("recommendation", __doc__, ("synthetic", "tables"), repeats=20)
    parser.description = f"{__doc__} --repeats is the number of synthetic cases."
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    asked = parser.parse_args(options)
    numbers = range(asked.first, asked.first + asked.repeats)
    groups = {
        "synthetic": {f"case {number}": (random_case(number), number) for number in numbers},
        "tables": {name: (table_case(name), 0) for name in _TABLES},
    }
    run_study(random_case(0) | {"iterations": 20})  # Compiling is not part of a search.
    for group in asked.cases:
        ratios, seconds = np.array([compare(name, *case) for name, case in groups[group].items()]).T
        print(
            f"{group}: within 10% of the exhaustive search in {(ratios <= 1.1).sum()} of "
            f"{len(ratios)}, with {median_and_range(ratios.tolist(), 'times its risk')}, in "
            f"{median_and_range(seconds.tolist(), 'CPU seconds', 0)}"
        )


def random_case(number: int) -> Config:
    random = np.random.default_rng(number)

    def pick(*values: Any) -> Any:
        return values[random.integers(len(values))]

    noisy = pick(None, {"fraction": 0.2, "variance": 50})
    study = {
        "problem": {
            "loss": "least_squares",
            "dimension": pick(4, 8, 12, 20),
            "heterogeneity": pick(0, 0.1, 1, 10),
        },
        "iterations": pick(1000, 2000, 3000),
        "strategies": "auto",
        "topologies": {"graph": {"kind": pick(*_GRAPHS), "nodes": int(random.integers(10, 61))}},
        "noise": {"noise": {"variances": pick(0.1, 1), "noisy": noisy}},
        "links": {"links": {"loss": pick(0, 0, 0.1, 0.3)}},
        "timing": {"gradient": 0.001, "latency": 0.002, "bandwidth": 2e4},
    }
    return _with_budget(
        study, pick("bits", "bits", "rounds", "seconds"), 10 ** random.uniform(-1.7, -0.3), number
    )


def table_case(name: str) -> Config:
    problem = _TABLES[name] | {"data": {"dataset": name}, "regularization": 0.1, "batch": 4}
    topologies = {"graph": {"kind": "geometric", "nodes": 16}}
    study = {"problem": problem, "iterations": 2000, "strategies": "auto", "topologies": topologies}
    return _with_budget(study, "bits", 0.05, 0)


def _with_budget(study: Config, cost: str, share: float, seed: int) -> Config:
    """The study with a budget of this share of what plain ATC would spend on all iterations."""
    grid = Grid(parse(DiffusionSpec, study), seed)
    setting = grid.points[0].setting
    size = 32 * setting.problem.dimension
    links = len(setting.network.senders) - setting.network.nodes
    each = {"bits": size * links, "rounds": 1, "seconds": 0.003 + size / 2e4}[cost]
    return study | {"budget": {cost: round(share * each * setting.iterations) or 1}}


def compare(name: str, study: Config, seed: int) -> tuple[float, float]:
    """The recommendation's risk over that of the exhaustive search's best, and its CPU seconds."""
    with threadpool_limits(1):
        start = time.process_time()
        row = run_study(study, seed)["recommendation"].iloc[0]
        seconds = time.process_time() - start
        designs, finals = exhaustive(study, seed)
        peer_seconds = time.process_time() - start - seconds
    ours = _risk(study, seed, row.config, int(row.iteration))
    theirs, best = min((_risk(study, seed, *each), each[0]) for each in finals)
    ratio = ours / theirs
    print(
        f"{name}: {ratio:.3f} times the risk, in {seconds:.0f} s against {peer_seconds:.0f} s for "
        f"{designs:,} designs\n  auto: {row.config}\n  grid: {best}",
        flush=True,
    )
    return ratio, seconds


def _risk(study: Config, seed: int, line: str, iterations: int) -> float:
    """The risk of a line of config, as a user who pastes it would find it on many seeds."""
    strategy = yaml.safe_load(line)
    pasted = {"strategies": {"pasted": strategy}, "step": strategy["step"], "budget": None}
    pasted |= {"iterations": iterations, "seeds": _CHECKING_SEEDS}
    return float(run_study(study | pasted, seed)["summary"].risk_round_end.iloc[0])
