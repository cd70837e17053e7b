"""A study's axes, resolved and checked, and the keys of what it stores."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import product
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ratebench.data.prepare import Prepared
from ratebench.diffusion import spec
from ratebench.diffusion.network import Network, build_network, isolated_nodes
from ratebench.diffusion.noise import node_variances
from ratebench.diffusion.problems.base import Problem
from ratebench.diffusion.problems.synthetic import SyntheticProblem
from ratebench.diffusion.problems.tabular import TabularProblem, prepare_table
from ratebench.diffusion.setting import Combination, Setting
from ratebench.diffusion.simd.lanes import LANES
from ratebench.diffusion.strategy import build_strategy
from ratebench.diffusion.weights import tuned
from ratebench.diffusion.weights.given import read_combination
from ratebench.diffusion.weights.rules import combination_by_rule
from ratebench.errors import InputError, under_key
from ratebench.runtime.keys import digest, file_digest, source_digest

MAX_STATE = 5_000_000
"""The limit on nodes × dimension, times the batch."""

_COMMON = [
    *(f"diffusion/{name}.py" for name in ("methods", "program", "setting", "strategy", "streams")),
    *(f"diffusion/weights/{name}.py" for name in ("given", "rules", "spectrum")),
    "diffusion/problems/*.py",
    "diffusion/simd/*.py",
    "diffusion/theory/asymptotic.py",
]
_ENGINE = ("diffusion/engine/*.py",)
_THEORY = ("diffusion/theory/*.py", "slopes.py")
_TUNING = ("diffusion/weights/tuned.py", *_THEORY)


class Labels(NamedTuple):
    strategy: str
    topology: str
    noise: str
    links: str


@dataclass(frozen=True)
class Point:
    """A setting and its keys. Points that would give the same results have the same keys."""

    labels: Labels
    setting: Setting
    given: Combination | None
    weights_key: str | None
    """Only tuned weights are stored."""
    theory_key: str
    block_keys: list[str]
    """One per block of LANES seeds."""


class Grid:
    """Building one raises an InputError for anything in the study that cannot run."""

    def __init__(self, study: spec.Study, seed: int) -> None:
        self.study, self.seed = study, seed
        self.strategies, self.networks, self.problems = {}, {}, {}
        self.variances: dict[tuple[str, str], np.ndarray] = {}
        for label, strategy in study.strategies.items():
            with under_key("strategies", label):
                self.strategies[label] = build_strategy(strategy, study.step)
        for label, graph in study.topologies.items():
            with under_key("topologies", label):
                self.networks[label] = build_network(graph, seed)
        for (topology, network), (label, noise) in product(
            self.networks.items(), study.noise.items()
        ):
            with under_key("noise", label):
                self.variances[topology, label] = node_variances(noise, network, topology, seed)
        # One thread, so that the last bits do not depend on the machine's size.
        with threadpool_limits(1):
            built: dict[str, Problem] = {}
            for label, network in self.networks.items():
                key = self._problem_key(network)
                self.problems[label] = built[key] = built.get(key) or self._build_problem(label)
            self.points = list(self._points())

    @cached_property
    def table(self) -> Prepared | None:
        return prepare_table(self.study.problem, self.seed) if self.study.problem.data else None

    @cached_property
    def _data_key(self) -> str:
        problem = self.study.problem
        settings = problem.model_dump(mode="json", exclude={"data": {"path"}})
        if problem.data is None:
            return digest(settings)
        files = [file_digest(path) for path in problem.data.files()]
        return digest(settings, files, self.seed, source_digest("data/*.py"))

    def _problem_key(self, network: Network) -> str:
        with under_key("problem"):
            by_name = self.table and isinstance(self.study.problem.partition, spec.ColumnPartition)
        return digest(self._data_key, network.names if by_name else network.nodes)

    def _build_problem(self, topology: str) -> Problem:
        wanted, network = self.study.problem, self.networks[topology]
        with under_key("problem"):
            problem: Problem = (
                TabularProblem(wanted, self.table, network.names, self.seed)
                if self.table
                else SyntheticProblem(wanted, network.nodes)
            )
        if (size := problem.rows_per_step * problem.dimension) > MAX_STATE:
            found = f"one iteration reads {size:,} numbers (nodes × batch × dimension)"
            raise InputError(f"{found}; the limit is {MAX_STATE:,}", ("topologies", topology))
        problem.linearisation  # noqa: B018  (computed once here, not in every task)
        return problem

    def _points(self) -> Iterator[Point]:
        study, blocks = self.study, range(-(-self.study.seeds // LANES))
        common = digest(source_digest(*_COMMON), study.iterations)
        for label, topology in product(study.strategies, study.topologies):
            strategy, network = self.strategies[label], self.networks[topology]
            wanted = study.strategies[label]
            uses_links = not isinstance(wanted, spec.Noncooperative | spec.Centralized)
            problem_key = self._problem_key(network)
            network = network if uses_links else isolated_nodes(network.names)
            with under_key("strategies", label, "weights"):
                rule, given = self._weights(wanted, network, topology)
            matrix = given and sha256(given.weights.tobytes()).hexdigest()
            tuning = rule == "tuned" and source_digest(*_TUNING)
            base = digest(common, problem_key, strategy.key, network.key, rule, matrix, tuning)
            for noise, links in product(study.noise, study.links):
                labels, variances = (
                    Labels(label, topology, noise, links),
                    self.variances[topology, noise],
                )
                setting = Setting(
                    name=", ".join(f"{axis} '{text}'" for axis, text in labels._asdict().items()),
                    problem=self.problems[topology],
                    strategy=strategy,
                    network=network,
                    rule=rule,
                    variances=variances,
                    faults=study.links[links] if uses_links else spec.Links(),
                    iterations=study.iterations,
                )
                if given is None and not variances.all():
                    with under_key("noise", noise):
                        combination_by_rule(setting)
                weighted = digest(base, sha256(variances.tobytes()).hexdigest())
                key = digest(weighted, setting.faults.model_dump())
                simulation = digest(key, self.seed, source_digest(*_ENGINE))
                yield Point(
                    labels,
                    setting,
                    given,
                    weights_key=weighted if tuning else None,
                    theory_key=digest(key, source_digest(*_THEORY)),
                    block_keys=[digest(simulation, block) for block in blocks],
                )

    def _weights(
        self, strategy: spec.StrategySpec, network: Network, topology: str
    ) -> tuple[str, Combination | None]:
        """The rule's name, and the matrix if a file gives it."""
        weights = getattr(strategy, "weights", "push_sum" if strategy.kind == "push_sum" else "")
        if isinstance(weights, spec.WeightsFile):
            symmetric = isinstance(strategy, spec.BiasCorrecting)
            return "file", read_combination(weights.path, network, symmetric)
        if network.directed and weights not in ("", "uniform", "push_sum"):
            raise InputError(
                f"`{weights}` needs two-way links and topology '{topology}' is directed; "
                "use push_sum, or atc with `weights: uniform`"
            )
        history = network.nodes**2 * self.study.iterations
        if weights == "tuned" and (network.nodes > tuned.MAX_NODES or history > tuned.MAX_HISTORY):
            raise InputError(
                f"`tuned` takes up to {tuned.MAX_NODES} nodes and nodes² × iterations up to "
                f"{tuned.MAX_HISTORY:,}; topology '{topology}' has {network.nodes:,} nodes"
            )
        return weights, None
