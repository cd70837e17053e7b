"""The section of a diffusion study."""

from pathlib import Path
from typing import Any

import pandas as pd

from ratebench.report.content import Section
from ratebench.report.figures import (
    comparison,
    costs,
    curves,
    deviation,
    mixing,
    networks,
    rates,
    real_data,
)
from ratebench.report.figures.chart import Key
from ratebench.report.inputs import StudyTables
from ratebench.report.sections import best
from ratebench.report.sections.diffusion_tables import diffusion_tables
from ratebench.report.sweep import KEY, Sweep
from ratebench.report.words import (
    count,
    listing,
    named,
    number,
    setting,
    span,
    when,
    whole,
)

_FEW_STRATEGIES = 5


def section(study: StudyTables, keys: dict[str, Key]) -> Section:
    sweep = Sweep(study, keys)
    gain, slopes = rates.gain(sweep), rates.slopes(sweep)
    # A study that varies only the size, or the step, is about that and not about who wins.
    graphs = {topology["kind"] for topology in sweep.config["topologies"].values()}
    about_size = len(graphs) == 1
    leading = [*(gain if about_size else []), *slopes]
    candidates = [  # each with whether it is central to this study
        (gain, about_size),
        (slopes, True),
        (comparison.comparison(sweep), not leading or len(keys) > _FEW_STRATEGIES),
        (curves.learning_curves(sweep), True),
        (deviation.steady_state(sweep), True),
        (real_data.held_out_scores(sweep), True),
        (real_data.bias(sweep), True),
        (mixing.against_gap(sweep), not leading),
        (costs.cost_to_target(sweep), sweep.config["target_risk"] is not None),
        (networks.networks(sweep), networks.is_uneven(sweep)),
    ]
    contest = len(keys) > 1 and sweep.cells.stable.any()
    if leading:
        headline = leading[0].answer
    else:
        headline = best.overall(sweep) if contest else curves.agreement(sweep, sweep.cells)
    return Section(
        study=study.label,
        title=study.label,
        topic="Diffusion",
        setup=f"{problem_in_words(sweep)} {_size_in_words(sweep)}",
        headline=headline,
        findings=best.by_setting(sweep) if contest else [],
        charts=[chart for charts, central in candidates if central for chart in charts],
        folded_charts=[chart for charts, central in candidates if not central for chart in charts],
        tables=diffusion_tables(sweep),
        problems=[_problem(sweep, cell) for cell in sweep.cells.itertuples() if not cell.stable],
        notes=[*study.tables["notes"].note, *_missing_theory(sweep), *_deployment(sweep)],
        methods="diffusion",
    )


def data_name(data: dict[str, Any]) -> str:
    return named(data.get("dataset") or Path(data["path"]).name)


def problem_in_words(sweep: Sweep) -> str:
    problem = sweep.config["problem"]
    loss = "Logistic regression" if problem["loss"] == "logistic" else "Least squares"
    source = data_name(problem["data"]) if problem.get("data") else "synthetic data"
    penalty = when(problem["regularization"], f" with ρ = {setting(problem['regularization'])}")
    steps = list(dict.fromkeys(_step(**sweep.step(strategy)) for strategy in sweep.keys))
    return f"{loss} on {source}{penalty}; step{when(len(steps) > 1, 's')} {listing(steps)}."


def _step(mu: float, offset: float, decay: float) -> str:
    if decay == 0:
        return setting(mu)
    base = f"(i + {setting(offset)})" if offset else "i"
    return f"{setting(mu)}/{base}" + when(decay != 1, f"^{setting(decay)}")


def _size_in_words(sweep: Sweep) -> str:
    cells = sweep.cells
    factors = [
        count(cells.strategy.nunique(), "strategy", "strategies"),
        f"{count(cells.topology.nunique(), 'network')} of {span(cells.nodes)} nodes",
        *([count(cells.noise.nunique(), "noise profile")] if "noise" in sweep.axes else []),
        *(
            [count(cells.links.nunique(), "kind of links", "kinds of links")]
            if "links" in sweep.axes
            else []
        ),
        count(sweep.seeds, "seed"),
    ]
    return f"{' × '.join(factors)}, for {count(sweep.horizon, 'iteration')}."


def _problem(sweep: Sweep, cell: Any) -> str:
    subject = f"{named(cell.strategy)} on {cell.place}"
    if cell.status == "ok":
        return f"{subject} ended at a risk of {number(cell.risk)}, far above where it started."
    return (
        f"{subject} {cell.status} in {whole(cell.diverged_seeds)} of {count(sweep.seeds, 'seed')}."
    )


def _subjects(sweep: Sweep, cells: pd.DataFrame) -> str:
    """Names only the axes on which these cells are a part of the study."""
    parts = [
        f"{axis} {listing([named(label) for label in cells[axis].unique()])}"
        for axis in KEY
        if cells[axis].nunique() < sweep.cells[axis].nunique()
    ]
    return f"For {count(len(cells), 'curve')}" + when(parts, f" ({'; '.join(parts)})")


def _deployment(sweep: Sweep) -> list[str]:
    if not (sweep.cells.weights == "tuned").any():
        return []
    return [
        "The study's tables have each tuned matrix as matrix-<strategy>-<topology>-<noise>.csv. "
        "Row l, column k is the weight that node k gives to node l."
    ]


def _missing_theory(sweep: Sweep) -> list[str]:
    cells = sweep.cells[sweep.cells.theory_note.fillna("") != ""]
    return [
        f"{_subjects(sweep, rows)}. {note}"
        for note, rows in cells.groupby("theory_note", sort=False)
    ]
