"""The section of a diffusion study."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ratebench.report.content import NoResult, Section
from ratebench.report.figures.chart import Chart, LegendKey
from ratebench.report.inputs import StudyTables
from ratebench.report.words import capital, count, listing, named, number, sentences, when
from ratebench.studies.diffusion.axes import KEY
from ratebench.studies.diffusion.report import advice, leaders
from ratebench.studies.diffusion.report.explorer import explorer
from ratebench.studies.diffusion.report.figures import (
    across,
    bias,
    bits,
    comparison,
    costs,
    curves,
    deviation,
    frontier,
    mixing,
    networks,
    own_optima,
    problems,
    rates,
    steps,
    transients,
)
from ratebench.studies.diffusion.report.figures.progress import (
    LEARNING_CURVES,
    main_figure,
    progress,
)
from ratebench.studies.diffusion.report.setup import BACKGROUND, setup, variants
from ratebench.studies.diffusion.report.sweep import Sweep, risk_of
from ratebench.studies.diffusion.report.tables import diffusion_tables

_FEW_STRATEGIES = 5
_FEW_RESULTS = 3
"""So few results are ranked well enough by their learning curves."""


def section(study: StudyTables, keys: dict[str, LegendKey]) -> Section:
    sweep = Sweep(study, keys)
    main, not_drawn = main_figure(sweep)
    gain, slopes = rates.gain(sweep), rates.slopes(sweep)
    # A study that varies only the size, or the step, is about that and not about who wins.
    graphs = {topology["kind"] for topology in sweep.config["topologies"].values()}
    about_size = len(graphs) == 1
    transient, about_mixing = transients.transients(sweep), "one_peer_exponential" in graphs
    traffic = bits.against_bits(sweep)
    swept = steps.steady_levels(sweep) or problems.across_problems(sweep)
    # Truths that are listed node by node are tasks in their own right.
    own = own_optima.own_optima(sweep)
    about_tasks = any(np.ndim(each["truth"]) == 2 for each in variants(sweep))
    leading = (about_size and gain) or slopes or traffic or swept or (about_mixing and transient)
    leading = main or leading
    # Without theory, the learning curves would repeat a federated study's figure of the risk.
    are_repeated = main and not sweep.has_theory and (sweep.is_federated or main.name == "risk")
    # Steps that were chosen to reach a target all end near it, in no order that means anything.
    ends_count = not sweep.aims_at_target
    advised = advice.advice(sweep)
    candidates = [  # each with whether it is central to this study
        (frontier.frontier(sweep), True),
        (main and replace(main, showcase=LEARNING_CURVES), True),
        (_beside(sweep, main, "risk") if sweep.is_federated else None, True),
        (gain, about_size),
        (slopes, True),
        (traffic, True),
        (swept, True),
        (transient, about_mixing),
        (own, about_tasks),
        (
            comparison.comparison(sweep) if ends_count else None,
            len(keys) > _FEW_STRATEGIES or (not leading and len(sweep.cells) > _FEW_RESULTS),
        ),
        (None if are_repeated else curves.learning_curves(sweep), True),
        (deviation.steady_state(sweep), not (traffic or swept or about_mixing)),
        (steps.step_search(sweep), (sweep.cells.mu_at_end != "").any()),
        (_beside(sweep, main, "test_score"), True),
        (bias.bias(sweep), True),
        (mixing.against_gap(sweep), not leading),
        (costs.cost_to_target(sweep), sweep.config["target_risk"] is not None),
        (networks.networks(sweep), networks.is_uneven(sweep)),
    ]
    if advised:  # Its first screen is about the answer, and not about how well theory predicts.
        candidates[2:] = [(c and replace(c, showcase=""), central) for c, central in candidates[2:]]
    stable = sweep.cells[sweep.cells.stable]
    contest = sweep.cells.strategy.nunique() > 1 and not stable.empty
    if advised:
        question, headline, about_tasks = advice.question(sweep), advised[0].answer, False
    elif leading:
        question, headline = leading.question, leading.answer
    elif contest:
        question, headline = comparison.QUESTION, leaders.overall(sweep, stable)
    else:
        question, headline = curves.question(sweep), curves.agreement(sweep, sweep.cells)
    what_ran, more_on_rounds = setup(sweep)
    topic = "Federated learning" if sweep.cells.has_rounds.any() else "Diffusion"
    # A federated study's headline leaves out nodes alone, which have no rounds to be drawn at.
    says_more = sweep.swept or (sweep.is_federated and not sweep.cells.cooperates.all())
    return Section(
        study=study.label,
        title=study.label,
        topic="Recommendation" if advised else topic,
        question=question,
        headline=sentences(headline, own.answer if own and about_tasks else ""),
        setup=sentences(what_ran, *not_drawn),
        background=BACKGROUND,
        findings=_findings(sweep, main)
        if says_more and contest and ends_count and not advised
        else [],
        findings_title="The best in each setting",
        charts=[chart for chart, central in candidates if chart and central],
        folded_charts=[chart for chart, central in candidates if chart and not central],
        tables=diffusion_tables(sweep),
        no_results=[
            *(_no_result(sweep, cell) for cell in sweep.rows if not cell.stable),
            *map(_skip, sweep.skipped.itertuples()),
        ],
        notes=[
            *advice.settings_not_shown(sweep),
            *more_on_rounds,
            *study.tables["notes"].note,
            *_missing_theory(sweep),
            *_deployment(sweep),
        ],
        methods=_methods(sweep),
        explorer=explorer(sweep),
        advice=advised,
    )


def _beside(sweep: Sweep, main: Chart | None, y: str) -> Chart | None:
    """The chart of a quantity on the main figure's axis, unless that figure shows it."""
    if main and main.name == y:
        return None
    return progress(sweep, y, across.chosen(sweep)) or progress(sweep, y, across.usual(sweep))


def _findings(sweep: Sweep, main: Chart | None) -> list[str]:
    is_scored = main and main.name == "test_score"
    cells = sweep.scored if is_scored else sweep.cells[sweep.cells.stable]
    column = "test_score" if is_scored else "risk"
    return [leaders.in_setting(sweep, rows, column) for _, rows in cells.groupby("setting")]


def _methods(sweep: Sweep) -> str:
    parts = {
        "diffusion": not sweep.cells.has_rounds.all(),
        "federated": sweep.is_federated or sweep.target_score > 0,
        "search": sweep.recommends or bool(sweep.config.get("timing")),
        "measures": True,
        "theory": sweep.has_theory,
    }
    folder = Path(__file__).with_name("methods")
    return "".join((folder / f"{name}.html").read_text("utf-8") for name in parts if parts[name])


def _no_result(sweep: Sweep, cell: Any) -> NoResult:
    end = when(np.isfinite(cell.risk), f"; it ends at {number(cell.risk)}")
    remedy = sweep.remedy(cell)
    subject = f"{named(cell.strategy)} on {cell.place}"
    reason = cell.reason.replace("risk", risk_of(cell))
    return NoResult(cell.status, f"{subject}: {reason}{end}. {capital(remedy)}.")


def _skip(row: Any) -> NoResult:
    return NoResult(row.status, f"{named(row.strategy)} on {row.place} was skipped: {row.reason}.")


def _subjects(sweep: Sweep, cells: pd.DataFrame) -> str:
    """The words for these cells' curves. They name only the axes that the cells do not fill."""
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
        "The study's folder of tables has each tuned matrix, in a file named matrix-….csv. "
        "Row l, column k is the weight that node k gives to node l."
    ]


def _missing_theory(sweep: Sweep) -> list[str]:
    cells = sweep.cells[sweep.cells.theory_note.fillna("") != ""]
    return [
        f"{_subjects(sweep, rows)}. {note}"
        for note, rows in cells.groupby("theory_note", sort=False)
    ]
