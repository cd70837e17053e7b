"""The report: one self-contained HTML page, with its figures and tables as files beside it."""

import base64
import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jinja2
import pandas as pd
from markupsafe import Markup

from ratebench.report import explorer, glossary, latex, markup, origins, overview, words
from ratebench.report.content import Section, Table
from ratebench.report.downloads import Download, csv_download, file_stems, save
from ratebench.report.figures import cases, export
from ratebench.report.figures.chart import Chart
from ratebench.report.inputs import StudyTables
from ratebench.runtime.files import write_atomically
from ratebench.runtime.permissions import withheld_by
from ratebench.runtime.provenance import provenance

_GENERATOR = '<meta name="generator" content="ratebench">'
"""The tag that tells a page from one of the releases whose tables have no provenance."""


def files_directory(path: Path) -> Path:
    """The folder of PDF figures and LaTeX tables that belongs to the page at `path`."""
    return path.with_name(f"{path.stem}_files")


def render(
    studies: Sequence[StudyTables],
    sections: Sequence[Section],
    claims: pd.DataFrame,
    path: Path,
    cores: int = 1,
    fingerprint: str = "",
) -> None:
    summaries = overview.summarise(claims)
    earlier = [study.label for study in studies if not study.provenance]
    files, templates = _Files(sections, summaries, cores), _templates()
    # The loader would read the library's braces as a template's.
    script = "\n".join(map(_asset, ("uplot/uPlot.iife.min.js", "page.js", "explorer.js")))
    room = explorer.MOST_CURVES // max(sum(bool(each.explorer) for each in sections), 1)
    page = templates.get_template("page.html").render(
        as_template=templates.from_string,
        sections=sections,
        claims=summaries,
        tally=overview.tally(summaries),
        most_cases=overview.MOST_CASES,
        terms=glossary.TERMS,
        claims_table=overview.claims_table(summaries, claims),
        generator=Markup(_GENERATOR),
        fingerprint=fingerprint,
        warnings=overview.warnings(studies, claims),
        caveats={study.label: study.caveats for study in studies},
        earlier=earlier,
        earlier_page=_keep_earlier_page(path) if earlier else "",
        runs=origins.runs(studies),
        configs=origins.configs(studies),
        drawn_by=provenance({})["commit"],
        files=files,
        script=Markup(script),
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        plot_style=Markup(_asset("uplot/uPlot.min.css")),
        explored=partial(explorer.payload, most_curves=room),
        folder=files_directory(path).name,
    )
    save(files_directory(path), files.saved)
    with write_atomically(path) as file:
        file.write(page.encode())


def _keep_earlier_page(path: Path) -> str:
    """Copy an earlier release's page, the only record of its run, and return the copy's name."""
    kept = path.with_stem(f"{path.stem}.earlier")
    if not kept.exists() and path.is_file() and _GENERATOR.encode() not in path.read_bytes():
        # The copy has no permission that the original lacks, even if its group is another.
        original = path.stat()
        with write_atomically(kept, ~original.st_mode | withheld_by([path], path.parent)) as file:
            file.write(path.read_bytes())
        os.utime(kept, (original.st_atime, original.st_mtime))
    return kept.name if kept.exists() else ""


def _asset(name: str) -> str:
    return (Path(__file__).with_name("templates") / name).read_text("utf-8")


@dataclass(frozen=True)
class _Drawn:
    anchor: str
    panels: list[Markup]
    downloads: list[Download]
    lacks_letters: bool
    """Whether the PDF has no font for some of its text."""


class _Files:
    """Makes the figures and the tables' files, and keeps those that go in the folder."""

    def __init__(
        self, sections: Sequence[Section], claims: Sequence[overview.ClaimSummary], cores: int
    ) -> None:
        self.saved: list[Download] = []
        self._stems = file_stems(section.study for section in sections)
        self._sections = sections
        self.evidence = {each.first.claim: cases.evidence(each) for each in claims if each.cases}
        # A study's own section comes after any that opens the report.
        self.homes = {section.study: number for number, section in enumerate(sections, 1)}
        charts = [
            (chart, f"{self._stems[each.study]}-{chart.name}", f"{number}-{chart.name}", each.setup)
            for number, each in enumerate(sections, 1)
            for chart in (*each.charts, *each.folded_charts)
        ]
        # These names have no hyphen, so none is that of a study's file.
        charts += [(c, c.name, c.name, self._setups(c.data.study)) for c in self.evidence.values()]
        images = export.draw_all([(chart, stem) for chart, stem, _, _ in charts], cores)
        self._drawn = {}
        for (chart, stem, anchor, setup), image in zip(charts, images, strict=True):
            panels, pdf, lacks_letters = image
            tex = latex.figure(chart, stem, setup).encode()
            files = [Download(f"{stem}.pdf", pdf), Download(f"{stem}.figure.tex", tex)]
            self.saved += files
            files.append(csv_download(f"{stem}.figure", chart.data))
            self._drawn[id(chart)] = _Drawn(
                f"figure-{anchor}", list(map(Markup, panels)), files, lacks_letters
            )

    def _setups(self, studies: pd.Series) -> str:
        """What some studies ran, for the caption of a claim. More than two would fill a page."""
        labels = studies.unique()
        if len(labels) > 2:
            return f"The cases come from {len(labels)} studies, each with a setting of its own."
        setups = (self._sections[self.homes[label] - 1].setup for label in labels)
        return " ".join(f"In {words.named(a)}: {b}" for a, b in zip(labels, setups, strict=True))

    def chart(self, chart: Chart) -> _Drawn:
        return self._drawn[id(chart)]

    def showcase(self) -> list[tuple[Chart, str, str, Markup]]:
        """The first chart with each heading: its study, anchor and a copy of its first panel."""
        firsts: dict[str, tuple[Chart, str, str, Markup]] = {}
        for section in self._sections:
            for chart in (*section.charts, *section.folded_charts):
                if chart.showcase and chart.showcase not in firsts:
                    drawn = self.chart(chart)
                    copy = re.sub(r"<[^>]*>", _with_other_ids, drawn.panels[0])
                    firsts[chart.showcase] = chart, section.study, drawn.anchor, Markup(copy)
        return list(firsts.values())

    def table(self, study: str | None, table: Table) -> list[Download]:
        stem = table.name if study is None else f"{self._stems[study]}-{table.name}"
        self.saved.append(Download(f"{stem}.tex", latex.tabular(table).encode()))
        return [self.saved[-1], csv_download(stem, table.data)]


def _with_other_ids(tag: re.Match[str]) -> str:
    return re.sub(r'( id="|url\(#|href="#)', r"\1top-", tag[0])


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("ratebench.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: words.printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "prose": markup.prose,
        "explained": partial(markup.prose, explains=True),
        "math": markup.math,
        "plain": words.unmarked,
        "number": words.number,
        "inside": words.inside,
    }
    templates.globals |= {"interval": words.interval, "count": words.count, "known": pd.notna}
    return templates
