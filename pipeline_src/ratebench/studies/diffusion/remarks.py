"""What a study tells its reader in words: cautions on its settings, and notes on its results."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING, cast

from ratebench.diffusion.engine.evaluation import sample_sizes
from ratebench.diffusion.losses import LOSSES
from ratebench.diffusion.problems.partition import sites_of_nodes
from ratebench.diffusion.problems.tabular import TabularProblem
from ratebench.runtime.cells import Store
from ratebench.studies.diffusion.grid import Grid
from ratebench.studies.diffusion.parts import StudyParts

if TYPE_CHECKING:
    from ratebench.studies.diffusion.outcomes import Outcome


def cautions(grid: Grid) -> list[str]:
    """Sentences on the runs and the columns that a study will leave out."""
    reasons = dict.fromkeys(map(str, grid.obstacles.values())) if grid.study.listed else {}
    found = [*(f"Skipped: {reason}." for reason in reasons), *withheld(grid)]
    if not grid.study.listed and isinstance(mu := grid.study.step.mu, float):
        found.append(
            f"Every method gets the `step.mu` of {mu:g}. Write `tuned` to search that too."
        )
    return found


def over_budget(grid: Grid, store: Store) -> list[str]:
    """Sentences on the strategies that only their search found to have no design that can run."""
    reasons = grid.reasons_to_skip(store) if grid.study.listed else {}
    late = (reason for key, reason in reasons.items() if key not in grid.obstacles)
    return [f"Skipped: {reason}." for reason in dict.fromkeys(late)]


def withheld(grid: Grid) -> list[str]:
    """Sentences on the columns that stay empty in runs that are not skipped."""
    own = (label for label, strategy in grid.strategies.items() if strategy.draws_by_itself)
    found = [
        f"Strategy '{label}' uses a random generator of its own, whose draws may repeat from seed "
        "to seed, so it gets no intervals and no verdicts. Draw from `net.random`."
        for label in own
    ]
    start = min(problem.starting_risk for problem in grid.problems.values())
    if (target := grid.study.target_risk) and target >= start:
        found.append(
            f"The starting risk of {start:.3g} already meets the `target_risk` of {target:g}, so "
            "no costs are given there. Lower the target."
        )
    return found


def shared_draws(results: list[Outcome]) -> list[str]:
    """Sentences on the strategies whose seeds turned out to share draws from `net.random`."""
    lacking = (each for each in results if not each.has_intervals)
    sharing = (each for each in lacking if not each.setting.strategy.draws_by_itself)
    return [
        f"Strategy '{label}' draws numbers from `net.random` that all seeds of a block share, so "
        "it gets no intervals and no verdicts. End each `size` with the axis of seeds, "
        "`w.shape[-1]`."
        for label in dict.fromkeys(each.labels["strategy"] for each in sharing)
    ]


def readings(parts: StudyParts) -> list[str]:
    found = [f"Topology '{label}': {n.origin}" for label, n in parts.networks.items() if n.origin]
    for label, topology in product(parts.tables, parts.networks):
        if parts.tables[label].sites_train is None:
            continue
        names = parts.networks[topology].names
        if (sites := sites_of_nodes(parts.tables[label], names)) != list(names):
            dealt = (
                f"'{site}' to node {name}" for site, name in zip(sites, names[:3], strict=False)
            )
            rest = ", and so on" * (len(names) > 3)
            found.append(
                f"Topology '{topology}' gets the sites in order: {', '.join(dealt)}{rest}."
            )
    return found


def notes(grid: Grid, store: Store, results: list[Outcome]) -> list[str]:
    found = [
        *withheld(grid),
        *shared_draws(results),
        *readings(grid),
        *_of_data(grid),
        *_of_optima(grid),
        *_of_samples(results),
        *_of_rounds(results),
        *_of_tuned_weights(results),
        *_of_ranges(results),
        *_left_out(grid, store),
    ]
    return list(dict.fromkeys(found))


def _of_tuned_weights(results: list[Outcome]) -> Iterator[str]:
    for each in results:
        if each.setting.rule == "tuned" and each.setting.linearisation.node_gradients is not None:
            yield (
                f"The weights of '{each.labels['strategy']}' are fitted to these nodes' own "
                "optima. On other uneven data, such as another `seed` draws, they can do far worse."
            )


def _of_ranges(results: list[Outcome]) -> Iterator[str]:
    ended = defaultdict(list)
    for each in results:
        for place in each.choice.at_ends.items() if each.choice else ():
            ended[place].append(f"'{each.labels['strategy']}'")
    for (key, end), labels in ended.items():
        name, remedy = key.removeprefix("step."), "smaller" if end == "low" else "larger"
        yield (
            f"In {len(labels)} of {len(results)} cases ({', '.join(dict.fromkeys(labels))}) the "
            f"best `{name}` is the {end}est that was tried, so a {remedy} one may be better. "
            f"Give `{name}` a list that goes further."
        )


def _left_out(grid: Grid, store: Store) -> Iterator[str]:
    """Why `auto` has no result for some of its methods."""
    labels = defaultdict(list)
    for (label, *_), reason in () if grid.study.listed else grid.reasons_to_skip(store).items():
        cause = reason.rpartition("; ")[0] or reason  # Its remedy is for a listed strategy.
        labels[re.sub(r"^(strategies\.[^:]*: )?([a-z_.]+: )?", "", cause)].append(label)
    for cause, names in labels.items():
        yield f"The search left out {' and '.join(dict.fromkeys(names))}: {cause}."


def _of_data(grid: Grid) -> Iterator[str]:
    for label, table in grid.tables.items():
        problem, said = grid.study.all_problems[label], list(table.notes)
        if not LOSSES[problem.loss].classifies and (
            problem.scale_target or table.classes is not None
        ):
            scaled = "standardised" if table.classes is None else "coded as ±1"
            said.append(
                f"The risk is that of the {scaled} target; the test score is in its own units."
            )
        yield from said


def _of_optima(grid: Grid) -> Iterator[str]:
    for (label, _), problem in grid.problems.items():
        if not problem.has_optimum:
            subject = f"problem '{label}'" if grid.study.problems else "the problem"
            cause = "Without a penalty there is none if a plane sets some rows of a class apart. "
            yield (
                f"No optimum of {subject} was found, so its risk is the training loss, and not an "
                f"excess over the least. {cause * (not problem.regularization)}A larger "
                "`regularization` gives one."
            )


def _of_samples(results: list[Outcome]) -> Iterator[str]:
    """The sentence on the checkpoints that were estimated, if any were."""
    risks, scores = [], []
    for each in results:
        if sizes := sample_sizes(each.setting):
            problem = cast(TabularProblem, each.setting.problem)
            risks += [sizes[0]] * (sizes[0] < len(problem.training))
            scores += [sizes[1]] * (sizes[1] < len(problem.held_out))
    parts = [
        f"the {name} from {min(sizes):,}{' or more' * (len(set(sizes)) > 1)} {kind} rows"
        for name, kind, sizes in (("risk", "training", risks), ("test score", "test", scores))
        if sizes
    ]
    if parts:
        yield (
            f"Where curves.csv says `estimated`, a checkpoint takes {' and '.join(parts)}, which "
            "each seed draws for itself. The last checkpoint reads all rows."
        )


def _of_rounds(results: list[Outcome]) -> Iterator[str]:
    for each in results:
        if (end := each.setting.round_ends[-1]) < each.setting.iterations:
            yield (
                f"Strategy '{each.labels['strategy']}' ends its last round at iteration {end:,}. "
                "Its rank, ratios and costs use the ends of rounds, as nodes drift apart between "
                "them."
            )
