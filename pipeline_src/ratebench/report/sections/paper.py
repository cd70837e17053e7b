"""The experiment of Towfic, Chen and Sayed, wherever a study holds its setting and its cells."""

from collections.abc import Iterator, Sequence

import pandas as pd

from ratebench.report.content import Section
from ratebench.report.figures import paper
from ratebench.report.figures.chart import Key
from ratebench.report.inputs import StudyTables
from ratebench.report.sections.diffusion import problem_in_words
from ratebench.report.sweep import Sweep
from ratebench.report.words import count, named

_NODES, _REGULARIZATION = 8, 5


def section(studies: Sequence[StudyTables], keys: dict[str, dict[str, Key]]) -> list[Section]:
    """One section, from the setting that is most like the paper's; none if there is no such."""
    sweeps = {
        study.label: Sweep(study, keys[study.label])
        for study in studies
        if study.kind == "diffusion" and _is_papers_problem(study.config)
    }
    found = [(label, cells) for label, sweep in sweeps.items() for cells in _experiments(sweep)]
    if not found:
        return []
    label, cells = min(
        found,
        key=lambda each: (
            sweeps[each[0]].config["topologies"][each[1].topology.iloc[0]]["kind"] != "geometric"
        ),
    )
    sweep, first = sweeps[label], cells.iloc[0]
    return [
        Section(
            study=label,
            title="The paper's experiment",
            topic="Towfic, Chen and Sayed",
            setup=f"From the study {named(label)}, on {first.place}: "
            f"{count(first.nodes, 'node')}. {problem_in_words(sweep)}",
            headline=paper.outcome(sweep, cells),
            charts=[
                paper.noise_profile(sweep, cells),
                paper.learning(sweep, cells),
                *paper.each_node(sweep, cells),
            ],
            methods="paper",
        )
    ]


def _is_papers_problem(config: dict) -> bool:
    problem = config["problem"]
    is_synthetic_logistic = problem["loss"] == "logistic" and not problem.get("data")
    return is_synthetic_logistic and problem["regularization"] == _REGULARIZATION


def _experiments(sweep: Sweep) -> Iterator[pd.DataFrame]:
    """Nodes alone, a fusion centre and ATC with Hastings weights, under uneven noise."""
    noise = sweep.tables["noise"].groupby(["topology", "noise"]).variance.nunique()
    strategies = sweep.config["strategies"]
    plain = [
        label
        for label, strategy in strategies.items()
        if sweep.step(label) == sweep.config["step"] and strategy.get("local_steps", 1) == 1
    ]
    for cells in sweep.settings():
        first = cells.iloc[0]
        is_faulty = any(sweep.config["links"][first.links].values())
        if first.nodes != _NODES or noise[first.topology, first.noise] < 2 or is_faulty:
            continue
        cells = cells[cells.stable & cells.strategy.isin(plain) & ~cells.averaged]
        cells = cells[(cells.regime == "fast") & (cells.risk > 0)]
        diffusion = cells[cells.kind == "atc"]
        roles = [
            cells[cells.kind == "noncooperative"],
            cells[(cells.kind == "centralized") & (cells.weights == "uniform")],
            diffusion[diffusion.weights.isin(["hastings", "hastings_approximate"])],
        ]
        if all(len(role) for role in roles):
            yield pd.concat(role.head(1) for role in roles)
