"""What a diffusion study ran, in words: its problem, its size, and what a round is."""

from collections import defaultdict
from collections.abc import Iterable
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
WEIGHTS = {
    "hastings": "Hastings",
    "hastings_approximate": "approximate Hastings",
    "metropolis": "Metropolis",
    "file": "given",
    "topology": "the graph's own",
}
BACKGROUND = (
    "In the simulations, machines called nodes learn one model from their own data, and exchange "
    "messages over a network. The risk is that model's error, so lower is better."
)
_PARTITIONS = {
    "random": "at random",
    "dirichlet": "unevenly, by a Dirichlet law of concentration {concentration:g}",
    "shards": "in sorted shards, {per_node} to each",
    "sorted": "in sorted order, with a similarity of {similarity:g}",
    "column": "by one of their columns",
    "clients": "as the data set assigns them",
}
_MOST_ROUNDS_DESCRIBED = 5


def setup(sweep: Sweep) -> tuple[str, list[str]]:
    """The sentences that open the section, and those for which only its notes have room."""
    rounds = _rounds_in_words(sweep) if sweep.is_federated else []
    are_many = len(rounds) > _MOST_ROUNDS_DESCRIBED
    return sentences(
        problem_in_words(sweep),
        _data_in_words(sweep),
        _lack_of_an_optimum(sweep),
        _size_in_words(sweep),
        *(["What a round is differs between the strategies."] if are_many else rounds),
    ), rounds * are_many


def variants(sweep: Sweep) -> list[dict[str, Any]]:
    return list((sweep.config["problems"] or {"": sweep.config["problem"]}).values())


def problem_in_words(sweep: Sweep) -> str:
    posed = listing(list(dict.fromkeys(map(_posed, variants(sweep)))))
    alike = defaultdict(list)
    for label in sweep.cells.strategy.unique():
        alike[step_formula(**sweep.step(label) | {"mu": None})].append(label)
    steps = [
        capital(when(len(alike) > 1, f"for {_names(labels)}, ") + "the step is ")
        + f"{_steps_in_words(list(map(sweep.step, labels)))}."
        for labels in alike.values()
    ]
    return sentences(f"{posed}.", *steps, _choice_in_words(sweep))


def _names(labels: Iterable[str]) -> str:
    return listing([named(label) for label in dict.fromkeys(labels)], 8)


def _choice_in_words(sweep: Sweep) -> str:
    """The sentence on what was chosen, and for whom: a contest is unfair if only some are tuned."""
    chosen = sweep.cells[sweep.cells.chosen_keys != ""]
    if chosen.empty:
        return ""
    aim = f"the fewest {sweep.chosen_for} to the target"
    aim = f"the lowest {sweep.risk}" if sweep.chosen_for == "risk" else aim
    what = "μ" if set(chosen.chosen_keys) == {"step.mu"} else "design"
    if len(chosen) == len(sweep.cells):
        return f"Each strategy's {what} is chosen for {aim}."
    return f"Only for {_names(chosen.strategy)} is the {what} chosen, for {aim}."


def _steps_in_words(steps: list[dict[str, Any]]) -> str:
    """Steps that differ only in μ, as in "0.5/i" or "μ/i, with μ from 0.25 to 1.5"."""
    if len({str(step["mu"]) for step in steps}) == 1:
        formula = step_formula(**steps[0])
        return f"a constant, {formula}" if steps[0]["decay"] == 0 else formula
    sizes = [step["mu"] for step in steps]
    formula = when(steps[0]["decay"] == 0, "a constant, ") + step_formula(**steps[0] | {"mu": None})
    if all(isinstance(size, int | float) for size in sizes):
        start = "a constant" if steps[0]["decay"] == 0 else f"{formula}, with μ"
        return f"{start} from {unpadded(min(sizes))} to {unpadded(max(sizes))}"
    return formula


def _data_in_words(sweep: Sweep) -> str:
    """The sentences on the partition and the batch, where all the study's problems share them."""
    first, *others = variants(sweep)
    is_shared = {key: all(each.get(key) == first.get(key) for each in others) for key in first}
    partition = first.get("partition") if first["data"] and is_shared.get("partition") else None
    return sentences(
        f"The rows are dealt to the nodes {_PARTITIONS[partition['kind']].format(**partition)}."
        if partition
        else "",
        f"A batch has {count(first['batch'], 'sample')}."
        if is_shared.get("batch") and isinstance(first["batch"], int) and first["batch"] > 1
        else "",
    )


def _posed(problem: dict[str, Any]) -> str:
    size = when(problem.get("dimension"), f" of dimension {problem.get('dimension')}")
    source = data_name(problem["data"]) if problem["data"] else f"synthetic data{size}"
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
    networks = [named(label) for label in cells.topology.unique()]
    graphs = sweep.cells[sweep.cells.graph != "file"].drop_duplicates("topology")
    kinds = list(graphs.graph.str.replace("_", " ").unique())
    is_plain = all(
        kind[:5] in label.lower() for kind, label in graphs[["graph", "topology"]].values
    )
    others = [
        f"{axis.counted[1]} are {listing(list(map(named, cells[axis.column].unique())), 6)}"
        for axis in AXES
        if axis.column in sweep.swept and axis.column != "topology"
    ]
    return sentences(
        f"The {'networks are' if networks[1:] else 'network is'} {listing(networks, 6)}, with "
        f"{span(nodes)} node{when(nodes.max() > 1, 's')}.",
        when(not is_plain, f"The kind of graph is {' or '.join(kinds)}."),
        *(f"The {each}." for each in others),
        when(
            noise.variance.any(), f"Gradients get added noise of variance {_ends(noise.variance)}."
        ),
        f"Each run has {sweep.length}. It ends by iteration {sweep.config['iterations']:,}."
        if sweep.limits
        else f"Each run lasts {sweep.length}.",
        f"It is repeated with {count(sweep.seeds, 'seed')}."
        if sweep.seeds > 1
        else "It has one seed.",
    )


def _ends(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys(unpadded(end, 3) for end in (values.min(), values.max())))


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
    late = f". Of the clients, {unpadded(100 * first.stragglers)}% are stragglers"
    return f"a round is {work} on {who}{when(first.stragglers, late)}"
