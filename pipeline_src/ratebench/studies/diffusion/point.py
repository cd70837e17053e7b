"""One strategy in one setting, and the keys of what is stored for it."""

from dataclasses import dataclass, replace

import numpy as np

from ratebench.diffusion.engine.cost import block_seeds
from ratebench.diffusion.engine.traffic import spends_at_random
from ratebench.diffusion.setting import Combination, Setting
from ratebench.runtime.cells import Store
from ratebench.runtime.keys import code_key, content_digest, digest
from ratebench.studies.diffusion.axes import Labels
from ratebench.studies.diffusion.search.space import WEIGHTS, Design
from ratebench.studies.diffusion.search.task import Choice, Search

_STUDY = "ratebench.studies.diffusion.grid", "ratebench.studies.diffusion.cells"
SIMULATION = "ratebench.diffusion.engine.simulator"
THEORY = "ratebench.diffusion.theory.prediction"
TUNING = "ratebench.diffusion.weights.tuned"
SPENDING = "ratebench.diffusion.engine.spending"
SEARCH = "ratebench.studies.diffusion.search.choose"
_WORK = SIMULATION, THEORY, TUNING, SPENDING, SEARCH


def key_of_code(*work: str) -> str:
    """The key of a record's code: that of the grid and its cells, less the other kinds of work."""
    return code_key(*_STUDY, without=tuple(each for each in _WORK if each not in work))


@dataclass(frozen=True)
class Point:
    """Points that would give the same results have the same keys."""

    search: Search
    choice_key: str | None
    """The key of the chosen design and of its last iteration; None if the config fixes both."""
    weights_key: str | None
    """The key of the tuned weights; None for any other weights."""
    theory_key: str
    clock_key: str | None
    """The key of the seconds; None in a study without `timing`."""
    block_keys: list[str]
    """The key of each block of seeds."""

    @classmethod
    def of(cls, search: Search, problem_key: str) -> "Point":
        setting, space, speeds = search.stand_in, search.space, search.speeds
        matrix = search.given and content_digest(search.given.weights.tobytes())
        noise, faults = content_digest(setting.variances.tobytes()), setting.faults.model_dump()
        rule = space.branches[0].start.get(WEIGHTS, setting.rule)
        key = digest(setting.strategy.key, setting.network.key, rule, matrix, problem_key)
        key = digest(key, noise, faults, setting.iterations)
        reported = content_digest(setting.checkpoints.tobytes()), setting.stride
        draws = search.seed, setting.is_wide
        choice_key = weights_key = clock_key = None
        if search.is_needed:
            key = choice_key = digest(key, draws, _asked(search), key_of_code(*_WORK))
            reported = digest(vars(search.length)), setting.stride
        if space.tunes_weights:
            key = weights_key = digest(key, draws, key_of_code(TUNING, SIMULATION))
        if speeds:
            timed = speeds.key, _spends_at_random(search, timed=True) and search.seeds
            clock_key = digest(key, reported, draws, timed, key_of_code(SPENDING))
        simulation = digest(key, reported, draws, key_of_code(SIMULATION))
        blocks = range(-(-search.seeds // block_seeds(setting)))
        theory_key = digest(key, reported, key_of_code(THEORY))
        block_keys = [digest(simulation, block) for block in blocks]
        return cls(search, choice_key, weights_key, theory_key, clock_key, block_keys)

    @property
    def labels(self) -> Labels:
        return self.search.labels

    @property
    def setting(self) -> Setting:
        """The setting before any choice."""
        return self.search.stand_in

    @property
    def keys(self) -> list[str]:
        keys = self.choice_key, self.weights_key, self.theory_key, self.clock_key, *self.block_keys
        return [key for key in keys if key]

    def choice(self, store: Store) -> Choice | None:
        return Choice.of(store.get(self.choice_key)) if self.choice_key else None

    def design(self, choice: Choice | None) -> Design:
        """The values with which its open keys run."""
        space = self.search.space
        return space.deployed(choice.best.design if choice else space.branches[0].start)

    def chosen(self, choice: Choice | None) -> Setting:
        if not choice:
            return self.setting
        return self.search.setting(self.design(choice), choice.best.iterations)

    def to_tune(self, store: Store) -> Setting:
        """The setting up to the iteration whose risk its tuned weights are to lower."""
        setting = self.chosen(choice := self.choice(store))
        if choice and choice.reached:
            until = setting.checkpoints[setting.checkpoints < choice.reached].tolist()
            return replace(setting, checkpoints=np.array([*until, choice.reached]))
        return setting

    def resolved(self, store: Store) -> tuple[Setting, Combination]:
        setting = self.chosen(self.choice(store))
        if self.weights_key:
            return setting, Combination(**store.get(self.weights_key))
        return setting, self.search.combination(setting)


def _spends_at_random(search: Search, timed: bool) -> bool:
    may_draw = {"clients", "probability", "stragglers"} & search.space.open_keys
    return bool(may_draw) or spends_at_random(search.stand_in, timed)


def _asked(search: Search) -> tuple:
    """All that decides a choice beside its stand-in. Seeds and timing often do not."""
    is_timed = "seconds" in (*search.limits, search.goal.least)
    is_random = _spends_at_random(search, is_timed)
    seeds = search.seeds if search.goal.is_cost or (search.limits and is_random) else 0
    speeds = search.speeds.key if search.speeds and is_timed else None
    # Only the cost of a target is read from the checkpoints.
    length = vars(search.length if search.goal.is_cost else replace(search.length, asked=()))
    aim = vars(search.goal), search.limits, search.is_estimated
    return search.space.branches, length, search.stand_in.stride, aim, speeds, seeds
