"""What a section of the page holds, before it becomes HTML, PDF and LaTeX."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from ratebench.report.explorer import Explorer
from ratebench.report.figures.chart import Chart
from ratebench.report.words import MISSING, inside, interval, listing, sentences, split_sentences


@dataclass(frozen=True)
class Table:
    name: str
    """The last part of the names of its files, after the study's label."""
    title: str
    text: Mapping[str, Sequence[str]]
    """The columns that name a row, by heading. They come first, also in each part of a split."""
    numbers: Mapping[str, Sequence[str]]
    """The columns of formatted numbers, by heading."""
    data: pd.DataFrame
    """The table to download: unrounded, and with every column."""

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
    question: str
    """What the study asks."""
    headline: str
    """The answer. The page's list of findings repeats it."""
    setup: str
    """What was run. It also ends the caption of each figure for a paper."""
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
    background: str = ""
    """What a stranger to the field must know first. The page opens with it."""

    @property
    def outcomes(self) -> str:
        """The count of its runs with no result, as in "2 diverged and 1 failed"."""
        found = Counter(run.outcome for run in self.no_results)
        return listing([f"{amount:,} {outcome}" for outcome, amount in found.items()])

    def unsaid(self, chart: Chart) -> str:
        """A chart's answer, without what the headline just above it says."""
        said = split_sentences(self.headline) if any(chart is c for c in self.charts[:1]) else []
        return sentences(*(each for each in split_sentences(chart.answer) if each not in said))

    def beside(self, chart: Chart) -> list[Table]:
        """The table of a chart's numbers, if no earlier chart has it."""
        first = next(c for c in (*self.charts, *self.folded_charts) if c.table == chart.table)
        return [table for table in self.tables if table.name == chart.table and first is chart]

    @property
    def other_tables(self) -> list[Table]:
        """The tables that stand beside no chart."""
        placed = {chart.table for chart in (*self.charts, *self.folded_charts)}
        return [table for table in self.tables if table.name not in placed]
