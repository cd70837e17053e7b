"""The report: one self-contained HTML page, with its figures and tables as files beside it."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import latex2mathml.converter
import pandas as pd
import yaml
from markupsafe import Markup, escape

from ratebench.report import overview, words
from ratebench.report.content import Section, Table
from ratebench.report.downloads import Download, csv_download, file_stem, save
from ratebench.report.figures import export
from ratebench.report.figures.chart import Chart
from ratebench.report.figures.theme import method_keys
from ratebench.report.inputs import StudyTables
from ratebench.report.latex import tabular
from ratebench.report.sections import diffusion, kernel_diffusion, paper, rls, scaling
from ratebench.runtime.files import write_atomically

_SECTIONS = {
    "diffusion": diffusion.section,
    "rls": rls.section,
    "scaling": scaling.section,
    "kernel_diffusion": kernel_diffusion.section,
}


def files_directory(path: Path) -> Path:
    """The folder of PDF figures and LaTeX tables that belongs to the page at `path`."""
    return path.with_name(f"{path.stem}_files")


def render(
    studies: Sequence[StudyTables], claims: pd.DataFrame, provenance: dict[str, Any], path: Path
) -> None:
    summaries = overview.summarise(claims) if len(claims) else []
    config = yaml.safe_dump(provenance["config"], sort_keys=False, allow_unicode=True)
    files = _Files([])
    template = _templates().get_template("page.html")
    page = template.render(
        sections=sections(studies),
        claims=summaries,
        tally=overview.tally(summaries),
        case_tally=overview.case_tally(claims),
        claims_table=overview.claims_table(summaries, claims),
        provenance=provenance,
        config=Download("config.yaml", config.encode()),
        files=files,
        folder=files_directory(path).name,
    )
    save(files_directory(path), files.saved)
    with write_atomically(path) as file:
        file.write(page.encode())


def sections(studies: Sequence[StudyTables]) -> list[Section]:
    keys = method_keys(studies)
    own = [_SECTIONS[study.kind](study, keys[study.label]) for study in studies]
    return [*paper.section(studies, keys), *own]


@dataclass(frozen=True)
class _Files:
    """Makes each file as the template asks for it, and keeps those that go in the folder."""

    saved: list[Download]

    def chart(self, study: str, chart: Chart) -> tuple[list[Markup], list[Download]]:
        stem = file_stem(study, chart.name)
        panels, pdf = export.draw(chart, salt=stem)
        self.saved.append(Download(f"{stem}.pdf", pdf))
        return list(map(Markup, panels)), [self.saved[-1], csv_download(stem, chart.data)]

    def table(self, study: str | None, table: Table) -> list[Download]:
        stem = table.name if study is None else file_stem(study, table.name)
        self.saved.append(Download(f"{stem}.tex", tabular(table).encode()))
        return [self.saved[-1], csv_download(stem, table.data)]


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
        "prose": _prose,
        "math": _math,
        "number": words.number,
        "inside": words.inside,
    }
    templates.globals |= {"interval": words.interval, "count": words.count, "known": pd.notna}
    templates.tests["has"] = operator.contains
    return templates


def _prose(sentence: str) -> Markup:
    """Escaped text, in which the labels that `words.named` marked stand out."""
    opened = escape(sentence).replace(words.LABEL_START, Markup('<bdi class="label">'))
    return opened.replace(words.LABEL_END, Markup("</bdi>"))


def _math(latex: str, display: str = "block") -> Markup:
    return Markup(latex2mathml.converter.convert(latex.strip(), display=display))
