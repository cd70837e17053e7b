"""A study's settings, resolved and checked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from ratebench.diffusion.engine.cost import on_its_engine
from ratebench.errors import InputError
from ratebench.runtime.cells import Store
from ratebench.runtime.keys import digest
from ratebench.studies.diffusion.axes import AXES, KEY, Labels
from ratebench.studies.diffusion.budget import longest_run
from ratebench.studies.diffusion.parts import StudyParts
from ratebench.studies.diffusion.placing import Placement
from ratebench.studies.diffusion.point import Point, key_of_code
from ratebench.studies.diffusion.search.goal import Goal
from ratebench.studies.diffusion.search.task import Search
from ratebench.studies.diffusion.spec import DiffusionSpec

if TYPE_CHECKING:
    from ratebench.data.prepare import Prepared
    from ratebench.diffusion.problems.wide import WideProblem

SAMPLE_SIZE = 5000
Key = tuple[str, ...]
"""The labels of a strategy in a setting, in the order of KEY."""


class Grid(StudyParts):
    """Every strategy in every setting. One that cannot run in a setting is skipped there.

    Building one raises an InputError for any other fault, or if nothing is left to run.
    """

    def __init__(self, study: DiffusionSpec, seed: int, table: Prepared | None = None) -> None:
        # One thread, so that the last bits do not depend on the machine's size.
        with threadpool_limits(1):
            super().__init__(study, seed, table)
            self._placements: dict[tuple[str, str], list[Placement]] = {}
            self.obstacles: dict[Key, InputError] = {}
            """Why each skipped combination cannot run."""
            for label, topology in self.spaces:
                self._place(label, topology)
        self._check_target_score()
        self.size = study.cells // study.seeds - len(self.obstacles)
        """The number of settings that run."""
        if not self.size:
            raise next(iter(self.obstacles.values()))

    @property
    def cells(self) -> int:
        return self.size * self.study.seeds

    def all_labels(self) -> Iterator[Labels]:
        """The labels of every strategy in every setting, skipped or not."""
        for chosen in product(*map(self.study.along, AXES)):
            yield dict(zip(KEY, chosen, strict=True))

    @cached_property
    def points(self) -> list[Point]:
        return list(self._points(self.all_labels()))

    @cached_property
    def yardsticks(self) -> list[Point]:
        """Plain ATC with its best step in each setting, if the study measures its gain by that."""
        settings = product([self.yardstick], *map(self.study.along, AXES[1:]))
        labels = (dict(zip(KEY, each, strict=True)) for each in settings)
        return list(self._points(labels)) if self.yardstick else []

    @cached_property
    def sample(self) -> list[Point]:
        """All points or, of a huge grid, enough random ones to estimate its cost from."""
        if self.size <= SAMPLE_SIZE:
            return self.points
        random, axes = np.random.default_rng(0), map(list, map(self.study.along, AXES))
        drawn = (
            [labels[i] for i in random.integers(len(labels), size=SAMPLE_SIZE)] for labels in axes
        )
        chosen = (dict(zip(KEY, each, strict=True)) for each in zip(*drawn, strict=True))
        return list(self._points(chosen)) or self.points

    @cached_property
    def optima(self) -> dict[str, list[WideProblem]]:
        """The problems that share each stored optimum, by its key."""
        return {digest(key, key_of_code()): each for key, each in self.wide_problems.items()}

    def adopt_optima(self, store: Store) -> None:
        for key, problems in self.optima.items():
            for problem in problems:
                problem.adopt(store.get(key))

    def reasons_to_skip(self, store: Store) -> dict[Key, str]:
        """Why each skipped combination is, with those that turned out to be over the budget."""
        reasons = {key: str(error) for key, error in self.obstacles.items()}
        for point in self.points:
            if (choice := point.choice(store)) and choice.best.reason:
                key = tuple(point.labels[axis] for axis in KEY)
                reasons[key] = f"strategies.{key[0]}: {choice.best.reason}"
        return reasons

    def _check_target_score(self) -> None:
        scored = {each.metric for each in self.tabular_problems if len(each.held_out)}
        if (score := self.study.target_score) and not scored:
            remedy = "give `data` with rows to test on, or use `target_risk`"
            raise InputError(f"the study has no test score; {remedy}", ("target_score",))
        if score and score > 1 and "accuracy" in scored:
            remedy = f"write {score / 100:g} for {score:g}%"
            raise InputError(f"an accuracy is at most 1; {remedy}", ("target_score",))

    def _place(self, label: str, topology: str) -> None:
        """Place a strategy's designs in turn, until each setting has one that can run in it."""
        placements = self._placements[label, topology] = []
        for branch in self.spaces[label, topology].branches:
            placements.append(Placement(self, label, topology, branch.start))
            first, *others = (each.obstacles for each in placements)
            if not (left := [key for key in first if all(key in each for each in others)]):
                return
        if label != self.yardstick:
            self.obstacles |= {(label, topology, *key): first[key] for key in left}

    def _points(self, choices: Iterable[Labels]) -> Iterator[Point]:
        for labels in choices:
            label, topology, *rest = (labels[axis] for axis in KEY)
            for placed in self._placements[label, topology]:
                if tuple(rest) not in placed.obstacles:
                    problem_key = self.problem_keys[labels["problem"], topology]
                    yield Point.of(self._search(labels, placed), problem_key)
                    break

    def _search(self, labels: Labels, placed: Placement) -> Search:
        study, setting = self.study, placed.setting(labels)
        space = self.spaces[labels["strategy"], labels["topology"]]
        speeds = self.speeds.get(labels["topology"])
        if self.limits:
            with suppress(InputError):
                length = replace(self.length, count=longest_run(setting, self.limits, speeds))
                setting = replace(setting, checkpoints=length.reported(setting.strategy, 1.0))
        setting = on_its_engine(setting, study.seeds)
        if "stragglers" in space.open_keys:  # Only the wide engine runs them.
            setting = replace(setting, is_wide=True)
        aim = self.length, self.limits, speeds, Goal.of(study, setting.problem)
        draws = self.seed, study.seeds
        return Search(labels, space, setting, placed.given, *aim, *draws, not study.listed)


def running(points: Iterable[Point], store: Store) -> list[Point]:
    """The points that have a design within their budget."""
    return [at for at in points if not ((choice := at.choice(store)) and choice.best.reason)]
