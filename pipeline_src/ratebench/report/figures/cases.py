"""A claim's figure: what each of its cases measured, within the range that the claim accepts."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import batches, log_axis, log_limits, remark
from ratebench.report.figures.chart import INK, SOLID, Chart, LegendKey, Panel
from ratebench.report.figures.theme import BLUE, GREEN, RED
from ratebench.report.overview import MOST_CASES, ClaimSummary
from ratebench.report.verdicts import CONFIRMED, INCONCLUSIVE, REFUTED
from ratebench.report.words import count, listing, part_shown, sentences, shortened, span, when

_LOOKS = {
    CONFIRMED: LegendKey(CONFIRMED, GREEN, SOLID, "o"),
    INCONCLUSIVE: LegendKey(INCONCLUSIVE, BLUE, SOLID, "s"),
    REFUTED: LegendKey(REFUTED, RED, SOLID, "X"),
}
_PREDICTED = LegendKey("predicted", INK, None, "|")
_ACCEPTED = LegendKey("accepted range", "#d5d9df", None, "s")
_ROWS, _LETTERS = 26, 46
_NUMBERS = ["measured", "low", "high", "predicted", "accepted_low", "accepted_high"]


def evidence(claim: ClaimSummary) -> Chart:
    """The chart of the cases that the page lists for a claim, which must have one in its regime."""
    cases = pd.DataFrame(claim.cases[:MOST_CASES]).set_index("Index").sort_index()
    cases = cases.astype(dict.fromkeys(_NUMBERS, float))
    groups = [
        (str(quantity), _rows(own.iloc[list(rows)]), own)
        for quantity, own in cases.groupby("quantity", sort=False)
        for rows in batches(range(len(own)), _ROWS)
    ]
    longest = max(len(label) for _, rows, _ in groups for label, _ in rows)
    spreads = {"interval": "95% intervals", "range": "the ranges of a few runs"}
    bars = [spreads[each] for each in cases.spread[cases.low < cases.high].unique()]
    seeds = cases.seeds[cases.seeds > 0]
    return Chart(
        claim.first.figure,
        claim.first.statement,
        sentences(
            *(
                f"It is {verdict} in {claim.count(verdict):,} of {count(len(claim.cases), 'case')}."
                for verdict in _LOOKS
                if claim.count(verdict)
            ),
            when(not claim.count(REFUTED), "No case refutes it."),
        ),
        sentences(
            "One row for each case, under the name of its study.",
            when(
                bars, f"Bars are {listing(bars)}{when(len(seeds), f' over {span(seeds)} seeds')}."
            ),
            "A case is confirmed only if its whole bar lies within the accepted range.",
            part_shown(len(cases), len(claim.cases), "cases"),
        ),
        [Panel("", partial(_draw, *group)) for group in groups],
        [
            *(key for verdict, key in _LOOKS.items() if verdict in set(cases.verdict)),
            *[_PREDICTED] * bool(cases.predicted.fillna(0).any()),
            _ACCEPTED,
        ],
        cases,
        (0.65 + 0.16 * max(len(rows) for _, rows, _ in groups),),
        width=max(4.4, 2.6 + 0.055 * longest),
        narrowest=1.8 + 0.055 * longest,
    )


def _rows(cases: pd.DataFrame) -> list[tuple[str, Any]]:
    """Each row's label and case. A row that only names a study has None."""
    rows: list[tuple[str, Any]] = []
    for study, own in groupby(cases.itertuples(), key=lambda case: case.study):
        rows += [
            (f"{shortened(study, 32)}:", None),
            *((shortened(c.case, _LETTERS), c) for c in own),
        ]
    return rows


def _draw(quantity: str, rows: Sequence[tuple[str, Any]], alike: pd.DataFrame, axes: Axes) -> None:
    """Draw some rows, on an axis that has room for all cases of their quantity."""
    values = alike[_NUMBERS].where(np.isfinite(alike[_NUMBERS]))
    marks = values.stack().dropna()
    marks = marks[marks != 0] if (values.measured > 0).any() else marks
    if is_log := marks.min() > 0 and marks.max() > 20 * marks.min():
        left, right = log_limits(marks)
    else:
        spare = 0.08 * np.ptp(marks) or 0.1
        left, right = marks.min() - spare, marks.max() + spare
    for row, (_, case) in enumerate(rows):
        if case is None:
            continue
        accepted = np.clip([case.accepted_low, case.accepted_high], left, right)
        ends = np.clip([case.low, case.high], left, right)
        axes.fill_between(accepted, row - 0.42, row + 0.42, color=_ACCEPTED.colour, linewidth=0)
        axes.plot(case.predicted, row, **_PREDICTED.styled(markersize=10))
        axes.plot(ends, [row, row], color=_LOOKS[case.verdict].colour, linewidth=1.5)
        axes.plot(case.measured, row, **_LOOKS[case.verdict].points().styled(markersize=4))
        if np.isnan([case.measured, *ends]).all():
            remark(axes, row, "not reached in the run")
    ticks = axes.set_yticks(range(len(rows)), [label for label, _ in rows], size=7.5)
    for tick, (_, case) in zip(ticks, rows, strict=True):
        tick.label1.set_color(INK if case else BLUE)
    axes.grid(False, axis="y")
    axes.set(ylim=(len(rows) - 0.4, -0.6), ylabel="case")
    if is_log:
        log_axis(axes, "x", quantity, (left, right))
    else:
        axes.set(xlim=(left, right), xlabel=quantity)
