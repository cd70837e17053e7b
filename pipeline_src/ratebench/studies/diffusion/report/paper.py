"""The experiment of Towfic, Chen and Sayed, wherever a study holds its setting and its cells."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from ratebench.report.content import Section
from ratebench.report.figures.chart import LegendKey
from ratebench.report.inputs import StudyTables
from ratebench.report.words import count, named
from ratebench.studies.diffusion.report.figures import paper
from ratebench.studies.diffusion.report.setup import BACKGROUND, problem_in_words
from ratebench.studies.diffusion.report.sweep import Sweep

_NODES, _PROBLEM = 8, {"loss": "logistic", "regularization": 5}


def section(studies: Sequence[StudyTables], keys: dict[str, dict[str, LegendKey]]) -> list[Section]:
    """One section, from the setting that is most like the paper's; none if there is no such."""
    sweeps = {
        study.label: Sweep(study, keys[study.label])
        for study in studies
        if _is_papers_problem(study.config)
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
    charts = [
        chart(sweep, cells) for chart in (paper.learning, paper.noise_profile, paper.each_node)
    ]
    return [
        Section(
            study=label,
            title="The paper's experiment",
            topic="Towfic, Chen and Sayed",
            question=paper.QUESTION,
            headline=paper.outcome(sweep, cells),
            setup=f"{problem_in_words(sweep)} The network is {first.place}, with "
            f"{count(first.nodes, 'node')}. Each run lasts {sweep.length}, and is repeated with "
            f"{count(sweep.seeds, 'seed')}. The runs are those of the study {named(label)}.",
            background=BACKGROUND,
            charts=list(filter(None, charts)),
            methods=Path(__file__).with_name("paper.html").read_text("utf-8"),
        )
    ]


def _is_papers_problem(config: dict) -> bool:
    problem = config["problem"]
    is_one_law = not (problem["data"] or problem["heterogeneity"] or config["problems"])
    return (
        is_one_law
        and not (config.get("rounds") or config.get("budget") or config["strategies"] == "auto")
        and all(problem[key] == _PROBLEM[key] for key in _PROBLEM)
    )


def _experiments(sweep: Sweep) -> Iterator[pd.DataFrame]:
    """The paper's cells in each unevenly noisy setting: alone, fusion centre and Hastings ATC."""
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
        cells = cells[(cells.regime == "fast") & (cells.risk > 0) & (cells.momentum == 0)]
        diffusion = cells[cells.diffuses & cells.adapts_first]
        roles = [
            cells[~cells.cooperates],
            cells[cells.is_centralized & (cells.weights == "uniform")],
            diffusion[diffusion.weights.isin(["hastings", "hastings_approximate"])],
        ]
        if all(len(role) for role in roles):
            yield pd.concat(role.head(1) for role in roles)
