"""The figure of a search: the score of each candidate, with a panel for each kernel."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ratebench.report.figures.axes import log_axis, log_limits, nested, positive, thinned
from ratebench.report.figures.chart import INK, Chart, LegendKey, Panel
from ratebench.report.figures.scores import MEASURES, Measure
from ratebench.report.figures.theme import series_key
from ratebench.report.words import (
    count,
    part_shown,
    power_of_ten,
    sentences,
    unpadded,
    when,
)
from ratebench.studies.rls.report.kernels import kernel_names
from ratebench.studies.rls.ties import are_tied

_SELECTED = LegendKey("selected", INK, None, "o", hollow=True)
_AXES = {"alpha": "regularization, α", "C": "penalty on errors, C", "gamma": "kernel parameter, γ"}
_MOST_GAMMAS = 6


def chart(candidates: pd.DataFrame, classifies: bool) -> Chart:
    is_svm = bool(candidates.alpha.isna().all())
    chosen = candidates[candidates.selected].iloc[0]
    strength, measure = "C" if is_svm else "alpha", MEASURES[chosen.metric]
    ties = are_tied(candidates.score, chosen.score).sum() - 1
    along, across = (strength, "gamma")[:: 1 if candidates[strength].nunique() > 1 else -1]
    symbols = {strength: "C" if is_svm else "α", "gamma": "γ"}
    groups = [rows.sort_values(along) for _, rows in candidates.groupby(across, dropna=False)]
    kept = thinned(range(len(groups)), _MOST_GAMMAS)
    lines = [
        rows for position, rows in enumerate(groups) if position in kept or rows.selected.any()
    ]
    keys = [
        series_key(f"{symbols[across]} = {unpadded(rows[across].iloc[0], 3)}", position)
        for position, rows in enumerate(lines)
    ]
    values = [
        f"{symbol} = {unpadded(chosen[name], 3)}"
        for name, symbol in symbols.items()
        if pd.notna(chosen[name])
    ]
    names = kernel_names(candidates)
    several, draw = names.nunique() > 1, partial(_draw, lines, keys, along, _AXES[along], measure)
    return Chart(
        "selection",
        "Which kernel, width and regularization fit best?"
        if several
        else "Which regularization and kernel width fit best?",
        sentences(
            f"The search chooses {when(several, f'the {names[chosen.name]} kernel with ')}"
            f"{' and '.join(values)}.",
            f"The {measure.name} there is {measure.text(chosen.score)}.",
            when(ties > 0, f"That is a tie with {count(ties, 'other candidate')}."),
        ),
        sentences(
            f"Scores by {chosen.method}, on training rows only.",
            when(
                classifies and chosen.metric == "rmse", "They are those of the classes' ±1 codes."
            ),
            when(len(set(map(len, groups))) > 1, "A curve ends where the search left it."),
            when((candidates[along] == 0).any(), "An α of zero is drawn at the left edge."),
            part_shown(len(lines), len(groups), "curves"),
        ),
        [
            Panel(when(several, name), partial(draw, kind))
            for kind, name in dict(zip(candidates.kernel, names, strict=True)).items()
        ],
        [*keys, _SELECTED] if candidates[across].notna().any() else [_SELECTED],
        candidates,
        (2.8,),
    )


def _draw(
    lines: list[pd.DataFrame],
    keys: list[LegendKey],
    along: str,
    label: str,
    measure: Measure,
    kernel: str,
    axes: Axes,
) -> None:
    """One kernel's part of the lines, on axes that have room for all."""
    everything = pd.concat(lines)
    limits = log_limits(everything[along], margin=0.08)
    # An axis cannot show a score such as 1e200, so that is drawn in a unit of its own.
    power = int(np.log10(np.nan_to_num(everything.score.max()) or 1) / 50) * 50
    unit, name = 10.0**power, measure.name + when(power, f" ÷ {power_of_ten(power)}")
    for position, (line, key) in enumerate(zip(lines, keys, strict=True)):
        rows = line[line.kernel == kernel]
        x = rows[along].clip(lower=limits[0])
        y = rows.score if measure.rises else positive(rows.score / unit)
        axes.plot(x, y, **key.styled(markersize=nested(position, len(lines))))
        ring = _SELECTED.styled(markersize=11, markerfacecolor="none")
        axes.plot(x[rows.selected], y[rows.selected], **ring)
    log_axis(axes, "x", label, limits)
    if measure.rises:
        axes.update_datalim(everything[[along, "score"]].dropna(), updatex=False)
        axes.set(ylabel=measure.name, ymargin=0.1)
    else:
        log_axis(axes, "y", name, log_limits(everything.score / unit, margin=0.1))
    if measure.is_share and measure.rises:
        axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))
