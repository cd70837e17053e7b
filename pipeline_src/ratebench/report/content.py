"""What a section of the page holds, before it becomes HTML, PDF and LaTeX."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from ratebench.report.figures.chart import Chart
from ratebench.report.words import MISSING


@dataclass(frozen=True)
class Table:
    name: str
    """Ends its files' names."""
    title: str
    text: Mapping[str, Sequence[str]]
    """The columns of labels, by heading. They come first."""
    numbers: Mapping[str, Sequence[str]]
    """The columns of formatted numbers, by heading."""
    data: pd.DataFrame
    """The download: unrounded, and with every column."""
    prose: str = ""
    """The heading of a column of sentences, whose lines LaTeX must break."""

    @property
    def columns(self) -> dict[str, list[str]]:
        """Without the columns of numbers that have no entry."""
        filled = {name: cells for name, cells in self.numbers.items() if set(cells) - {MISSING}}
        return {name: list(cells) for name, cells in {**self.text, **filled}.items()}

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))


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
    """The template, in templates/methods, that explains it."""
    folded_charts: list[Chart] = field(default_factory=list)
    """Figures of less interest in this study."""
    findings: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """One sentence for each setting that diverged, failed or was skipped."""
    notes: list[str] = field(default_factory=list)
