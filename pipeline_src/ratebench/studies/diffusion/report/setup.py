"""What a diffusion study ran, in words: its problem, its size, and what a round is."""

from collections import defaultdict
from typing import Any

import pandas as pd

from ratebench.diffusion.losses import LOSSES
from ratebench.report.words import (
    capital,
    count,
    data_name,
    listing,
    named,
    number,
    sentences,
    span,
    unpadded,
    when,
)
from ratebench.studies.diffusion.axes import AXES
from ratebench.studies.diffusion.report.sweep import Sweep

SERVER_STEPS = {"sgd": "a step of its own", "momentum": "momentum", "adam": "Adam"}
_MOST_ROUNDS_DESCRIBED = 5


def setup(sweep: Sweep) -> tuple[str, list[str]]:
    """The sentences that open the section, and those for which only its notes have room."""
    rounds = _rounds_in_words(sweep) if sweep.is_federated else []
    are_many = len(rounds) > _MOST_ROUNDS_DESCRIBED
    return sentences(
        problem_in_words(sweep),
        _lack_of_an_optimum(sweep),
        _size_in_words(sweep),
        *(["The notes say what a round is for each strategy."] if are_many else rounds),
    ), rounds * are_many


def variants(sweep: Sweep) -> list[dict[str, Any]]:
    return list((sweep.config["problems"] or {"": sweep.config["problem"]}).values())


def problem_in_words(sweep: Sweep) -> str:
    posed = listing(list(dict.fromkeys(map(_posed, variants(sweep)))))
    schedules = [sweep.step(strategy) for strategy in sweep.cells.strategy.unique()]
    forms = list(dict.fromkeys(step_formula(**schedule) for schedule in schedules))
    keys = {key for keys in sweep.cells.chosen_keys for key in keys.split()}
    aim = (
        "the lowest risk"
        if sweep.chosen_for == "risk"
        else f"the fewest {sweep.chosen_for} to the target"
    )
    what = "μ" if keys == {"step.mu"} else "design"
    chosen = f", with each strategy's {what} chosen for {aim}"
    return f"{posed}; step{when(len(forms) > 1, 's')} {listing(forms)}{when(keys, chosen)}."


def _posed(problem: dict[str, Any]) -> str:
    source = data_name(problem["data"]) if problem["data"] else "synthetic data"
    penalty = when(problem["regularization"], f" with ρ = {unpadded(problem['regularization'])}")
    return f"{LOSSES[problem['loss']].title} on {source}{penalty}"


def step_formula(mu: Any, offset: Any, decay: Any) -> str:
    def written(value: Any, symbol: str) -> str:
        return unpadded(value) if isinstance(value, int | float) else symbol

    size = written(mu, "μ")
    if decay == 0:
        return size
    base = f"(i + {written(offset, 'offset')})" if offset else "i"
    return f"{size}/{base}" + when(decay != 1, f"^{written(decay, 'decay')}")


def _lack_of_an_optimum(sweep: Sweep) -> str:
    lacking = sweep.cells.problem[~sweep.cells.has_optimum].unique()
    where = when(sweep.cells.has_optimum.any(), f" for {listing(list(map(named, lacking)))}")
    return when(len(lacking), f"No optimum was found{where}, so the training loss is reported.")


def _size_in_words(sweep: Sweep) -> str:
    cells, noise = sweep.tables["summary"], sweep.tables["noise"]
    nodes = noise.groupby(["topology", "noise", "problem"]).size()
    factors = [
        count(cells[axis.column].nunique(), *axis.counted)
        + when(axis.column == "topology", f" of {span(nodes)} nodes")
        for axis in AXES
        if axis.column in ("strategy", "topology", *sweep.axes)
    ]
    factors.append(count(sweep.seeds, "seed"))
    skipped = when(len(sweep.skipped), f", and skipped {count(len(sweep.skipped), 'combination')}")
    capped = (
        f" and at most {count(sweep.config['iterations'], 'iteration')}" if sweep.limits else ""
    )
    return f"It ran {' × '.join(factors)}, for {sweep.length}{capped}{skipped}."


def _rounds_in_words(sweep: Sweep) -> list[str]:
    """What a round is, once for all the strategies that agree in it."""
    alike = defaultdict(list)
    for label, cells in sweep.cells.groupby("strategy", sort=False):
        if text := _round(cells):
            alike[text].append(named(label))
    if [len(labels) for labels in alike.values()] == [sweep.cells.strategy.nunique()]:
        return [f"{capital(text)}." for text in alike]
    return [f"For {listing(labels, 8)}, {text}." for text, labels in alike.items()]


def _round(cells: pd.DataFrame) -> str:
    """One strategy's round; empty if the tables do not count its rounds."""
    first = cells.iloc[0]
    if not first.cooperates:
        return f"there are no rounds: each node takes {span(cells.iteration)} steps alone"
    if not first.rounds > 0:
        return when(first.rounds == 0, "the run ends before its first round does")
    if first.probability < 1:
        return (
            f"a coin ends a round, after {number(1 / first.probability)} local steps of every "
            "client on average, so that the number of rounds is a mean"
        )
    if first.local_epochs:
        work = count(first.local_epochs, "local epoch")
    elif first.is_users and first.rounds != first.iteration:
        work = f"on average {span(cells.iteration / cells.rounds)} local steps"
    else:
        work = count(first.local_steps, "local step")
    if not first.has_rounds:
        return f"a round is {work} at every node"
    drawn = f"{span(cells.clients)} drawn client{when(cells.clients.max() > 1, 's')}"
    who = "every client" if (cells.clients == cells.nodes).all() else drawn
    late = f", with {unpadded(100 * first.stragglers)}% stragglers"
    return f"a round is {work} on {who}{when(first.stragglers, late)}"
