"""One design of a strategy on a topology, and the settings there that it cannot run in."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from ratebench.diffusion import spec
from ratebench.diffusion.network import isolated_nodes
from ratebench.diffusion.setting import LAPLACIAN_RULE, PUSH_RULE, Combination, Setting
from ratebench.diffusion.strategy import with_keys
from ratebench.diffusion.traits import OWN_RULE, Family
from ratebench.diffusion.weights.changing import own_combination
from ratebench.diffusion.weights.given import read_combination
from ratebench.errors import InputError, under_key
from ratebench.studies.diffusion import horizons, obstacles
from ratebench.studies.diffusion.axes import AXES, KEY, Labels
from ratebench.studies.diffusion.budget import longest_run
from ratebench.studies.diffusion.parts import StudyParts
from ratebench.studies.diffusion.search import auto
from ratebench.studies.diffusion.search.space import Design

_RULES = {Family.PUSHING: PUSH_RULE, Family.PRIMAL_DUAL: LAPLACIAN_RULE}
"""The weights of the methods that take no key for them."""


class Placement:
    """One design of a strategy on one topology."""

    def __init__(self, parts: StudyParts, label: str, topology: str, design: Design) -> None:
        self._parts, self._label, self._topology = parts, label, topology
        space, network = parts.spaces[label, topology], parts.networks[topology]
        keys = space.spec(space.deployed(design))
        self._strategy = strategy = with_keys(parts.strategies[label], keys).on(network)
        self._network = network if strategy.method.uses_links else isolated_nodes(network.names)
        """The links that the strategy uses."""
        weights = getattr(keys, "weights", _RULES.get(strategy.method.family, ""))
        self._rule = "file" if isinstance(weights, spec.WeightsFile) else weights
        self.given: Combination | None = None
        """The matrix, if a file or a changing graph gives it."""
        self._horizons = {name: self._horizon(name) for name in parts.study.all_problems}
        self.obstacles = self._in_each_setting(self._on_its_topology(weights))
        """Why it cannot run, by the labels of the noise, the links and the problem."""

    def setting(self, labels: Labels) -> Setting:
        """Its setting for the study's whole length, whatever the budget."""
        parts, strategy = self._parts, self._strategy
        named = [axis.column for axis in AXES if getattr(parts.study, axis.key)]
        faults = parts.study.links[labels["links"]]
        if not strategy.method.cooperates:  # a node alone can only sleep
            faults = spec.Links(sleep=faults.sleep)
        problem = parts.problems[labels["problem"], self._topology]
        stride, reported = self._horizons[labels["problem"]]
        return Setting(
            name=", ".join(f"{axis} '{labels[axis]}'" for axis in named),
            problem=problem,
            strategy=strategy.under(faults).with_epochs_of(problem.epoch_steps),
            network=self._network,
            rule=self._rule,
            variances=parts.variances[self._topology, labels["noise"]],
            faults=faults,
            checkpoints=reported,
            stride=stride,
        )

    def _horizon(self, problem: str) -> tuple[float, np.ndarray]:
        """Its stride, and the iterations at which it is reported."""
        parts, stride = self._parts, 1.0
        epoch = parts.problems[problem, self._topology].epoch_steps
        if parts.length.in_rounds:
            # Nodes alone have no rounds, and get the steps of the longest rival.
            rivals = [self._strategy] if self._strategy.method.cooperates else parts.all_variants
            stride = horizons.stride(each.with_epochs_of(epoch) for each in rivals)
        return stride, parts.length.reported(self._strategy.with_epochs_of(epoch), stride)

    @property
    def _iterations(self) -> int:
        return min(int(reported[-1]) for _, reported in self._horizons.values())

    def _obstacle(self, check: Callable[..., Any], *arguments: Any) -> InputError | None:
        try:
            check(*arguments)
        except InputError as error:
            return InputError(error.problem, ("strategies", self._label, *error.key))
        return None

    def _on_its_topology(self, weights: Any) -> InputError | None:
        """Find its matrix, unless something keeps it off the whole topology."""
        parts, strategy, network, name = self._parts, self._strategy, self._network, self._topology
        rule, iterations = self._rule, self._iterations
        found = self._obstacle(obstacles.check_topology, strategy, rule, network, name, iterations)
        if not parts.study.listed:
            placed = parts.spaces[self._label, name], parts.networks[name], name, iterations
            found = found or self._obstacle(auto.check_suits, *placed)
        found = found or self._obstacle(obstacles.check_timing, strategy, parts.speeds.get(name))
        if not found and network.changes:
            self.given = own_combination(network, rule)
            self._rule = OWN_RULE if rule == "metropolis" else rule
            return self._obstacle(obstacles.check_matrices, strategy, network, self.given, name)
        if not found and isinstance(weights, spec.WeightsFile):
            with under_key("strategies", self._label, "weights"):
                self.given = read_combination(weights, network, strategy.method.corrects_bias)
        return found

    def _in_each_setting(self, found: InputError | None) -> dict[tuple[str, ...], InputError]:
        parts, study, strategy = self._parts, self._parts.study, self._strategy
        by_links = {
            name: found
            or self._obstacle(
                obstacles.check_faults, strategy, self._network, faults, name, self._iterations
            )
            for name, faults in study.links.items()
        }
        errors: dict[tuple[str, ...], InputError] = {}
        for noise, problem in product(study.noise, study.all_problems):
            posed, variances = (
                parts.problems[problem, self._topology],
                parts.variances[self._topology, noise],
            )
            length = int(self._horizons[problem][1][-1]), parts.length.in_rounds
            on_problem = self._obstacle(
                obstacles.check_schedule, strategy, posed, *length
            ) or self._obstacle(
                obstacles.check_problem, strategy, self._rule, posed, variances, self._network.names
            )
            if not (study.listed or on_problem):
                space = parts.spaces[self._label, self._topology]
                on_problem = self._obstacle(auto.check_problem, space, posed)
            for links in study.links:
                key = noise, links, problem
                if error := by_links[links] or on_problem or self._over_budget(key):
                    errors[key] = error
        return errors

    def _over_budget(self, key: tuple[str, ...]) -> InputError | None:
        """The obstacle if it cannot pay for one round. `auto` may yet find cheaper messages."""
        parts = self._parts
        if not (parts.limits and parts.study.listed):
            return None
        setting = self.setting(dict(zip(KEY, (self._label, self._topology, *key), strict=True)))
        return self._obstacle(longest_run, setting, parts.limits, parts.speeds.get(self._topology))
