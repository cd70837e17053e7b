"""The section of a diffusion study."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ratebench.diffusion.losses import LOSSES
from ratebench.report.content import Explorer, NoResult, Section
from ratebench.report.figures.chart import LegendKey
from ratebench.report.inputs import StudyTables
from ratebench.report.words import (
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
from ratebench.studies.diffusion.axes import AXES, KEY
from ratebench.studies.diffusion.report import best
from ratebench.studies.diffusion.report.figures import (
    bits,
    comparison,
    costs,
    curves,
    deviation,
    mixing,
    networks,
    own_optima,
    problems,
    rates,
    real_data,
    steps,
    transients,
)
from ratebench.studies.diffusion.report.sweep import Sweep
from ratebench.studies.diffusion.report.tables import diffusion_tables

_FEW_STRATEGIES = 5


def section(study: StudyTables, keys: dict[str, LegendKey]) -> Section:
    sweep = Sweep(study, keys)
    gain, slopes = rates.gain(sweep), rates.slopes(sweep)
    # A study that varies only the size, or the step, is about that and not about who wins.
    graphs = {topology["kind"] for topology in sweep.config["topologies"].values()}
    about_size = len(graphs) == 1
    transient, about_mixing = transients.transients(sweep), "one_peer_exponential" in graphs
    traffic = bits.against_bits(sweep)
    swept = steps.steady_levels(sweep) or problems.across_problems(sweep)
    # Truths that are listed node by node are tasks in their own right.
    own = own_optima.own_optima(sweep)
    about_tasks = any(np.ndim(each["truth"]) == 2 for each in _variants(sweep))
    leading = (about_size and gain) or slopes or traffic or swept or (about_mixing and transient)
    candidates = [  # each with whether it is central to this study
        (gain, about_size),
        (slopes, True),
        (traffic, True),
        (swept, True),
        (transient, about_mixing),
        (own, about_tasks),
        (comparison.comparison(sweep), not leading or len(keys) > _FEW_STRATEGIES),
        (curves.learning_curves(sweep), True),
        (deviation.steady_state(sweep), not (traffic or swept or about_mixing)),
        (steps.step_search(sweep), (sweep.cells.mu_at_end != "").any()),
        (real_data.held_out_scores(sweep), True),
        (real_data.bias(sweep), True),
        (mixing.against_gap(sweep), not leading),
        (costs.cost_to_target(sweep), sweep.config["target_risk"] is not None),
        (networks.networks(sweep), networks.is_uneven(sweep)),
    ]
    contest = sweep.cells.strategy.nunique() > 1 and sweep.cells.stable.any()
    if leading:
        headline = leading.answer
    else:
        headline = best.overall(sweep) if contest else curves.agreement(sweep, sweep.cells)
    return Section(
        study=study.label,
        title=study.label,
        topic="Diffusion",
        setup=f"{problem_in_words(sweep)} {_size_in_words(sweep)}",
        headline=sentences(headline, own.answer if own and about_tasks else ""),
        findings=best.by_setting(sweep) if contest else [],
        findings_title="The best on each network",
        charts=[chart for chart, central in candidates if chart and central],
        folded_charts=[chart for chart, central in candidates if chart and not central],
        tables=diffusion_tables(sweep),
        no_results=[
            *(_no_result(sweep, cell) for cell in sweep.rows if not cell.stable),
            *map(_skip, sweep.skipped.itertuples()),
        ],
        notes=[*study.tables["notes"].note, *_missing_theory(sweep), *_deployment(sweep)],
        methods=Path(__file__).with_name("methods.html").read_text("utf-8"),
        explorer=_explorer(sweep),
    )


def _explorer(sweep: Sweep) -> Explorer:
    costs = [name for name in ("messages", "bits") if (sweep.tables["curves"][name] > 0).any()]
    data = sweep.curves(sweep.cells, [*costs, "risk", "theory_finite"])
    x = ["iteration", *costs]
    return Explorer(data, "strategy", sweep.keys, sweep.swept, x, "risk", "theory_finite")


def _variants(sweep: Sweep) -> list[dict[str, Any]]:
    return list((sweep.config["problems"] or {"": sweep.config["problem"]}).values())


def problem_in_words(sweep: Sweep) -> str:
    posed = listing(list(dict.fromkeys(map(_posed, _variants(sweep)))))
    schedules = [sweep.step(strategy) for strategy in sweep.cells.strategy.unique()]
    forms = list(dict.fromkeys(_step(**schedule) for schedule in schedules))
    chosen = any(not isinstance(schedule["mu"], int | float) for schedule in schedules)
    return (
        f"{posed}; step{when(len(forms) > 1, 's')} {listing(forms)}"
        f"{when(chosen, ', with the best μ for each strategy and setting')}."
    )


def _posed(problem: dict[str, Any]) -> str:
    source = data_name(problem["data"]) if problem["data"] else "synthetic data"
    penalty = when(problem["regularization"], f" with ρ = {unpadded(problem['regularization'])}")
    return f"{LOSSES[problem['loss']].title} on {source}{penalty}"


def _step(mu: Any, offset: float, decay: float) -> str:
    size = unpadded(mu) if isinstance(mu, int | float) else "μ"
    if decay == 0:
        return size
    base = f"(i + {unpadded(offset)})" if offset else "i"
    return f"{size}/{base}" + when(decay != 1, f"^{unpadded(decay)}")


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
    return f"It ran {' × '.join(factors)}, for {count(sweep.horizon, 'iteration')}{skipped}."


def _no_result(sweep: Sweep, cell: Any) -> NoResult:
    end = when(np.isfinite(cell.risk), f"; it ends at {number(cell.risk)}")
    remedy = sweep.remedy(cell)
    subject = f"{named(cell.strategy)} on {cell.place}"
    return NoResult(cell.status, f"{subject}: {cell.reason}{end}. {remedy[0].upper()}{remedy[1:]}.")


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
        "The study's tables have each tuned matrix as matrix-<strategy>-<topology>-<noise>.csv. "
        "Row l, column k is the weight that node k gives to node l."
    ]


def _missing_theory(sweep: Sweep) -> list[str]:
    cells = sweep.cells[sweep.cells.theory_note.fillna("") != ""]
    return [
        f"{_subjects(sweep, rows)}. {note}"
        for note, rows in cells.groupby("theory_note", sort=False)
    ]
