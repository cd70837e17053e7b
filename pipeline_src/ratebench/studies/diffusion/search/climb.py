"""A pattern search over each branch of a space, which drops poor branches as its moves shrink.

When another key moves, μ follows it so that the run's steps keep their sum.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ratebench.studies.diffusion.search import ladders
from ratebench.studies.diffusion.search.judge import Judge, Score
from ratebench.studies.diffusion.search.space import LOCAL_STEPS, MU, Branch, Design


class Stage(NamedTuple):
    move: int
    """The move of the keys other than μ."""
    step_moves: tuple[int, ...]
    promising: float
    """If no neighbour beats a design, those within this factor of it get a search of μ."""
    blocks: int
    """The held-out blocks of seeds that judge a design, where the theory cannot."""
    kept: float
    """A branch is dropped after the stage if it is worse than the best by more than this factor."""


THOROUGH = (
    Stage(16, (8, 4), 2.0, 1, 2.0),
    Stage(8, (4,), 1.2, 1, 1.4),
    Stage(4, (2,), 1.0, 1, 1.25),
    Stage(2, (2,), 1.0, 2, 1.15),
    Stage(1, (1,), 1.0, 2, 1.1),
    Stage(0, (), 1.0, 4, 1.0),
)
BRIEF = Stage(16, (), 1.0, 1, 1.3), Stage(8, (4,), 1.0, 1, 1.0)
"""The stages that adapt the best designs of one budget to the next."""
MOST_MOVES = 12
"""The most moves in a row. Twelve widen a range of steps by a factor of 4,096."""
_GLANCE, _GAIN = 4, 0.995


@dataclass(frozen=True)
class Climber:
    judge: Judge
    multiple: float = 1.0
    """The multiple of the budget that the designs may spend."""
    blocks: int = 1

    def started(self, branches: list[Branch]) -> list[Branch]:
        """The branches with steps to start from. The first searches a wide range for them all."""
        found, guide = [], None
        for start, free in branches:
            first = self.judge.search.stand_in
            design = start | {key: ladders.first_value(key, start[key], first) for key in free}
            design = design if self.judge.setting(design, self.multiple) else start
            if MU in free and (setting := self.judge.setting(design, self.multiple)):
                if guide:
                    design = self.carried(guide, design | {MU: guide.start[MU]}, self.multiple)
                else:
                    design = self._best([design | {MU: mu} for mu in ladders.wide_range(setting)])
                    guide = Branch(design := self._with_best_step(design, 8, MOST_MOVES), free)
            found.append(Branch(design, free))
        return found

    def climbed(self, branches: list[Branch], stages: Sequence[Stage]) -> list[Branch]:
        """Each branch at the last design that it reached, the best first."""
        dropped: list[Branch] = []
        for stage in stages:
            if len(branches) == 1 and not (stage.move and branches[0].free):
                break
            climber = replace(self, blocks=stage.blocks)
            climber._scores([each.start for each in branches])  # Together they share their draws.
            branches = [Branch(climber._climb(each, stage), each.free) for each in branches]
            scores = climber._scores([each.start for each in branches])
            ranked = sorted(zip(scores, branches, strict=True), key=lambda pair: pair[0])
            kept = sum(score.is_within(stage.kept, ranked[0][0]) for score, _ in ranked[1:]) + 1
            branches = [each for _, each in ranked[:kept]]
            dropped = [each for _, each in ranked[kept:]] + dropped
        return branches + dropped

    def carried(self, origin: Branch, design: Design, multiple: float) -> Design:
        """A design whose steps have the sum that those of `origin` have within that `multiple`."""
        before = self.judge.setting(origin.start, multiple)
        after = self.judge.setting(design, self.multiple)
        if MU not in origin.free or not (before and after):
            return design
        mu = design[MU] * ladders.travel(before) / ladders.travel(after)
        return design | {MU: ladders.on_the_ladder(mu)}

    def _climb(self, branch: Branch, stage: Stage) -> Design:
        best, step_moves = branch.start, stage.step_moves if MU in branch.free else ()
        for _ in range(MOST_MOVES):
            for move in step_moves:
                best = self._with_best_step(best, move, MOST_MOVES)
            step_moves = step_moves[-1:]
            rivals = self._neighbours(Branch(best, branch.free), stage.move)
            if step_moves and not self._beats(self._best([best, *rivals]), best):
                leading, *scores = self._scores([best, *rivals])
                # Where the goal is a cost, a neighbour's own step may decide whether it gets there.
                factor = max(stage.promising, 2.0 * self.judge.search.goal.is_cost)
                rivals = [
                    self._with_best_step(rival, step_moves[0], _GLANCE)
                    for rival, score in zip(rivals, scores, strict=True)
                    if score.is_within(factor, leading)
                ]
            if not self._beats(rival := self._best([best, *rivals]), best):
                break
            best = rival
        return best

    def _neighbours(self, here: Branch, move: int) -> list[Design]:
        search, found = self.judge.search, []
        for key in (key for key in here.free if key != MU and move):
            values = ladders.neighbours(key, here.start[key], move, search.stand_in)
            found += [here.start | {key: value} for value in values]
        # The best rounds are often just long enough for the budget to last through all iterations.
        for design in [here.start, *found] if LOCAL_STEPS in here.free and search.limits else ():
            if until := self.judge.trial(design, self.multiple).iterations:
                found.append(
                    design | {LOCAL_STEPS: design[LOCAL_STEPS] * search.length.count // until}
                )
        return [self.carried(here, each, self.multiple) for each in found if each != here.start]

    def _with_best_step(self, design: Design, move: int, most_moves: int) -> Design:
        for _ in range(most_moves):
            steps = ladders.neighbours(MU, design[MU], move, self.judge.search.stand_in)
            best = self._best([design, *(design | {MU: mu} for mu in steps)])
            if best is design:
                break
            design = best
        return design

    def _beats(self, rival: Design, leader: Design) -> bool:
        """Whether a rival is better by enough to matter, or wins a tie."""
        own, leading = self._scores([rival, leader])
        is_tied = own.value == leading.value or own.misses != leading.misses
        return own < leading and (is_tied or own.value < _GAIN * leading.value)

    def _best(self, designs: list[Design]) -> Design:
        scores = self._scores(designs)
        return designs[scores.index(min(scores))]

    def _scores(self, designs: list[Design]) -> list[Score]:
        return self.judge.scores(designs, range(self.blocks), self.multiple)
