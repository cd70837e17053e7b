"""What a section of the page holds, before it becomes HTML, PDF and LaTeX."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from ratebench.report.figures.chart import Chart, LegendKey
from ratebench.report.words import MISSING, inside, interval, listing, sentences, split_sentences


@dataclass(frozen=True)
class Table:
    name: str
    """The last part of the names of its files, after the study's label."""
    title: str
    text: Mapping[str, Sequence[str]]
    """The columns of labels, by heading. They come first."""
    numbers: Mapping[str, Sequence[str]]
    """The columns of formatted numbers, by heading."""
    data: pd.DataFrame
    """The table to download: unrounded, and with every column."""
    is_open: bool = False
    """Whether the page shows it unfolded, as it does a section's first table."""

    @property
    def columns(self) -> dict[str, list[str]]:
        """All columns by heading, but for the columns of numbers that have no entry."""
        filled = {name: cells for name, cells in self.numbers.items() if set(cells) - {MISSING}}
        return {name: list(cells) for name, cells in {**self.text, **filled}.items()}

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))


def estimate_columns(
    heading: str, estimates: pd.DataFrame, ends: str = "95% interval"
) -> dict[str, list[str]]:
    """A table's columns `heading` and `ends`, from the three of a value, its low and its high."""
    values, lows, highs = (column for _, column in estimates.items())
    return {heading: list(map(inside, values, lows, highs)), ends: list(map(interval, lows, highs))}


@dataclass(frozen=True)
class Explorer:
    """Curves that a reader can choose among."""

    data: pd.DataFrame
    series: str
    """The column of the curves' labels."""
    keys: Mapping[str, LegendKey]
    facets: list[str]
    """Columns of which one value is shown at a time."""
    x: list[str]
    """Columns that may go on the horizontal axis."""
    y: str
    predicted: str
    """The column that is drawn dashed; empty if there is no theory."""
    linear: Sequence[str] = ()
    """The columns of `x` whose axis is linear. All other axes are logarithmic."""


class Advice(NamedTuple):
    """What to deploy in one setting."""

    heading: str
    """The setting's name, in a study that has several."""
    answer: str
    detail: str
    runners_up: Table
    config: str
    """The lines to paste."""
    matrix: Table | None


class NoResult(NamedTuple):
    """A run with no result to use."""

    outcome: str
    """A word for what became of the run, which can follow a count: "diverged" or "skipped"."""
    sentence: str


@dataclass(frozen=True)
class Section:
    study: str
    """The label of the study whose tables it shows."""
    title: str
    topic: str
    setup: str
    """What was run, in a sentence or two."""
    headline: str
    """What was found, in a sentence or two. The overview repeats it."""
    charts: list[Chart]
    methods: str
    """The HTML of the study's methods: a Jinja template, with the filter `math` for LaTeX."""
    folded_charts: list[Chart] = field(default_factory=list)
    """Figures of less interest in this study."""
    findings: list[str] = field(default_factory=list)
    findings_title: str = "Findings"
    tables: list[Table] = field(default_factory=list)
    no_results: list[NoResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    explorer: Explorer | None = None
    advice: list[Advice] = field(default_factory=list)

    @property
    def outcomes(self) -> str:
        """The count of its runs with no result, as in "2 diverged and 1 failed"."""
        found = Counter(run.outcome for run in self.no_results)
        return listing([f"{amount:,} {outcome}" for outcome, amount in found.items()])

    @property
    def lead(self) -> str:
        """The sentences of the headline that the first two figures' captions do not repeat."""
        said = " ".join(chart.answer for chart in self.charts[:2])
        return sentences(*(each for each in split_sentences(self.headline) if each not in said))
