"""The parts of a study, each built once: strategies, networks, noise and problems."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import count, product
from typing import TYPE_CHECKING

import numpy as np

from ratebench.diffusion.neighbourhoods import build_network
from ratebench.diffusion.network import Network
from ratebench.diffusion.nodes import node_variances
from ratebench.diffusion.problems import spec
from ratebench.diffusion.problems.base import Problem
from ratebench.diffusion.problems.posing import table_problem
from ratebench.diffusion.problems.reading import prepare_table
from ratebench.diffusion.problems.synthetic import synthetic_problem
from ratebench.diffusion.problems.tabular import TabularProblem
from ratebench.diffusion.problems.wide import WideProblem
from ratebench.diffusion.speeds import Speeds, resolve_speeds
from ratebench.diffusion.strategy import Strategy, build_strategy, with_keys
from ratebench.errors import InputError, under_key
from ratebench.inputs import read_input
from ratebench.runtime.keys import content_digest, digest
from ratebench.studies.diffusion.horizons import Length
from ratebench.studies.diffusion.search import auto
from ratebench.studies.diffusion.search.space import Space
from ratebench.studies.diffusion.spec import DiffusionSpec

if TYPE_CHECKING:
    from ratebench.data.prepare import Prepared

MAX_SYNTHETIC_STATE = 5_000_000
"""The limit on nodes × batch × dimension, where every number of a sample is drawn."""
MAX_STATE = 250_000_000
"""The limit on nodes × weights on a table, and on batch × features."""


class StudyParts:
    def __init__(self, study: DiffusionSpec, seed: int, table: Prepared | None = None) -> None:
        """Build every part. `table` is the one problem's data, if the caller has prepared it."""
        self.study, self.seed = study, seed
        self.length, self.limits = Length.of(study), study.budget.limits if study.budget else {}
        self.spaces: dict[tuple[str, str], Space] = {}
        """The designs of each strategy on each topology, by their labels."""
        self.strategies: dict[str, Strategy] = {}
        """Each strategy in its first design, with any code and files of its own."""
        self.speeds: dict[str, Speeds] = {}
        """The timing on each topology, if the study has one."""
        self.networks: dict[str, Network] = {}
        self.variances: dict[tuple[str, str], np.ndarray] = {}
        """Each node's noise variance, by the labels of the topology and the noise."""
        self.tables: dict[str, Prepared] = {}
        """The prepared data of each problem that has a table, by its label."""
        self.problems: dict[tuple[str, str], Problem] = {}
        """Each problem on each topology, by their labels. `problem_keys` has their keys."""
        self.problem_keys: dict[tuple[str, str], str] = {}
        self.wide_problems: dict[str, list[WideProblem]] = defaultdict(list)
        """The problems whose optimum a task finds, by a key of all that decides it."""
        for label, strategy in study.listed.items():
            with under_key("strategies", label):
                self._add(label, dict.fromkeys(study.topologies, Space.of(strategy, study.step)))
        for label, graph in study.topologies.items():
            with under_key("topologies", label):
                attributes = study.timing.link_attributes if study.timing else ()
                self.networks[label] = build_network(graph, seed, attributes)
            if study.timing:
                with under_key("timing"):
                    timed = study.timing, graph, self.networks[label], label, seed
                    self.speeds[label] = resolve_speeds(*timed)
        for label in () if study.listed else auto.FAMILIES:
            family = {
                name: auto.family(label, study.step, each) for name, each in self.networks.items()
            }
            self._add(label, family)
        self.yardstick = ""
        """The label of plain ATC with its best step, if the study measures its gain by that."""
        if self.recommends and any(each.method.uses_links for each in self.strategies.values()):
            names = ("plain ATC" + "′" * marks for marks in count())
            self.yardstick = next(name for name in names if name not in study.labels)
            steps = {(each.schedule.offset, each.schedule.decay) for each in self.all_variants}
            plain = {name: auto.plain_atc(steps, each) for name, each in self.networks.items()}
            self._add(self.yardstick, plain)
        for (topology, network), (label, noise) in product(
            self.networks.items(), study.noise.items()
        ):
            with under_key("noise", label):
                self.variances[topology, label] = node_variances(noise, network, topology, seed)
        built: dict[str, Problem] = {}
        for label, wanted in study.all_problems.items():
            with self._under_problem(label):
                if wanted.data:
                    self.tables[label] = table or prepare_table(wanted, seed)
                content = digest(self._content_key(wanted), study.precision)
            by_name = wanted.data and isinstance(wanted.partition, spec.ColumnPartition)
            for topology, network in self.networks.items():
                key = digest(content, network.names if by_name else network.nodes)
                if key not in built:
                    built[key] = problem = self._build_problem(label, topology)
                    if isinstance(problem, WideProblem):
                        self.wide_problems[self._pooled_key(wanted)].append(problem)
                self.problems[label, topology], self.problem_keys[label, topology] = built[key], key

    @property
    def chooses(self) -> bool:
        """Whether any of the study's own strategies has a number to be chosen."""
        return any(
            each.is_open for (label, _), each in self.spaces.items() if label in self.study.labels
        )

    @property
    def recommends(self) -> bool:
        """Whether the study asks what to deploy, and not only how its strategies fare."""
        study = self.study
        aims_at_a_risk = study.target_risk and not (study.target_score or study.rounds)
        tunes = self.chooses or any(each.tunes_weights for each in self.spaces.values())
        return bool(study.budget or not study.listed or (aims_at_a_risk and tunes))

    @cached_property
    def all_variants(self) -> list[Strategy]:
        """Each of the study's strategies in each of its listed designs."""
        spaces = {label: space for (label, _), space in self.spaces.items()}
        return [
            with_keys(self.strategies[label], space.spec(branch.start))
            for label, space in spaces.items()
            for branch in space.branches
        ]

    @property
    def tabular_problems(self) -> list[TabularProblem]:
        """The distinct problems that hold a table."""
        distinct = {id(problem): problem for problem in self.problems.values()}.values()
        return [problem for problem in distinct if isinstance(problem, TabularProblem)]

    @property
    def declared_files(self) -> list[bytes]:
        """The content of the files that users' methods read."""
        return [content for each in self.strategies.values() for content in each.files.values()]

    def _add(self, label: str, spaces: dict[str, Space]) -> None:
        """Take in a strategy, with its designs on each topology."""
        first = next(iter(spaces.values()))
        self.strategies[label] = build_strategy(first.spec(first.branches[0].start))
        self.spaces |= {(label, topology): space for topology, space in spaces.items()}

    @contextmanager
    def _under_problem(self, label: str) -> Iterator[None]:
        with under_key(*(("problems", label) if self.study.problems else ("problem",))):
            yield

    def _content_key(self, problem: spec.ProblemSpec) -> str:
        paths = {"path": True, "labels": True}
        settings = problem.model_dump(mode="json", exclude={"data": paths, "test_file": True})
        files = problem.files()
        drawn = bool(problem.data or problem.heterogeneity)
        return digest(settings, [content_digest(read_input(p)) for p in files], drawn and self.seed)

    def _pooled_key(self, problem: spec.ProblemSpec) -> str:
        """The key of the pooled risk. Of the partitions, only a column changes the rows."""
        is_by_column = isinstance(problem.partition, spec.ColumnPartition)
        partition = problem.partition if is_by_column else spec.RandomPartition()
        return self._content_key(problem.model_copy(update={"batch": 1, "partition": partition}))

    def _build_problem(self, label: str, topology: str) -> Problem:
        wanted, network = self.study.all_problems[label], self.networks[topology]
        if label not in self.tables:
            size = network.nodes * int(wanted.batch) * wanted.synthetic_dimension
            _refuse_past_limit(size, "nodes × batch × dimension", MAX_SYNTHETIC_STATE, topology)
        with self._under_problem(label), _refusing_overflow():
            problem: Problem = (
                table_problem(wanted, self.tables[label], network.names, self.seed)
                if label in self.tables
                else synthetic_problem(wanted, network.nodes, self.seed)
            )
        problem.is_single = self.study.precision == "single"
        _refuse_past_limit(
            problem.nodes * problem.dimension, "nodes × weights", MAX_STATE, topology
        )
        gathered = int((problem.batch or 1) * problem.entries_per_row)
        _refuse_past_limit(gathered, "batch × features", MAX_STATE, topology)
        if problem.no_theory:
            return problem
        with self._under_problem(label), _refusing_overflow():
            # These are computed once here, and not in every task.
            near, _ = problem.linearisation, problem.own_optima()
            if not all(np.isfinite(each).all() for each in (near.optimum, near.own_noise)):
                raise FloatingPointError
        return problem


@contextmanager
def _refusing_overflow() -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except (ArithmeticError, np.linalg.LinAlgError):
        raise InputError(
            "its numbers are too large, or too far apart, to compute with; bring them nearer to 1"
        ) from None


def _refuse_past_limit(size: int, product: str, limit: int, topology: str) -> None:
    if size > limit:
        found = f"one iteration reads {size:,} numbers ({product})"
        raise InputError(f"{found}; the limit is {limit:,}", ("topologies", topology))
