"""The section of a kernel RLS study."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from ratebench.report.content import Section, Table
from ratebench.report.figures.chart import Chart
from ratebench.report.figures.scores import MEASURES
from ratebench.report.inputs import StudyTables
from ratebench.report.words import (
    MISSING,
    count,
    data_name,
    listing,
    named,
    number,
    percent,
    sentences,
    unpadded,
    when,
)
from ratebench.studies.rls.report import comparison, figures, selection
from ratebench.studies.rls.report.kernels import kernel_names


def section(study: StudyTables) -> Section:
    tables = study.tables
    scores = tables["scores"].iloc[0]
    task = (
        f"{named(scores.target)} in {data_name(study.config['data'])} from "
        f"{count(scores.features, 'feature')} and {count(scores.n_train, 'training row')}."
    )
    kinds = set(tables["scores"].kind)
    model = "SVM" if kinds == {"svm"} else "RLS" if kinds == {"rls"} else "RLS and SVM"
    kernel = f"A {' or '.join(kernel_names(tables['scores']).unique())} kernel predicts {task}"
    one_fit = Section(
        study=study.label,
        title=study.label,
        topic=f"Kernel {model}",
        question=f"How well does kernel {model} predict rows that it has not seen?",
        headline=_headline(scores),
        setup=kernel,
        charts=_first_fit(tables),
        tables=[_selected(tables["scores"])],
        notes=list(tables["notes"].note),
        methods=Path(__file__).with_name("methods.html").read_text("utf-8"),
    )
    if not comparison.is_comparison(tables):
        return one_fit
    labels = [named(label) for label in tables["summary"].model]
    which = f"This is {labels[0]} on the first split."
    return replace(
        one_fit,
        setup=f"{listing(labels)} predict {task}" if labels[1:] else kernel,
        question=comparison.question(tables),
        headline=comparison.headline(tables),
        findings=comparison.findings(tables),
        findings_title="Each model against the first",
        charts=[comparison.chart(tables)],
        folded_charts=[replace(c, reading=sentences(which, c.reading)) for c in one_fit.charts],
        tables=[comparison.table(tables)],
    )


def _first_fit(tables: dict[str, pd.DataFrame]) -> list[Chart]:
    """The figures of the first model on the first split."""
    scores = tables["scores"].iloc[0]

    def own(name: str) -> pd.DataFrame:
        return tables[name][(tables[name].model == scores.model) & (tables[name].split == 1)]

    classifies = scores.task == "classification"
    if "fit" in tables:
        charts = [figures.function(tables["fit"], tables["points"], scores)]
    elif classifies:
        charts = [figures.confusion(own("predictions"))]
    else:
        charts = [figures.predictions(own("predictions"), scores)]
    if "selection" in tables and len(own("selection")) > 1:
        charts.append(selection.chart(own("selection"), classifies))
    return charts


def _bounds(scores: pd.Series) -> str:
    bounds = MEASURES[scores.metric].bounds(scores.score_low, scores.score_high)
    return bounds if pd.notna(scores.score_low) else MISSING


def _headline(scores: pd.Series) -> str:
    measure = MEASURES[scores.metric]
    guess = "commonest class" if scores.task == "classification" else "mean"
    return (
        f"The {measure.name} on {count(scores.n_test, 'held-out row')} is "
        f"{measure.text(scores.score)}"
        + when(pd.notna(scores.score_low), f" (95% interval {_bounds(scores)})")
        + f". Always predicting the {guess} gives {measure.text(scores.baseline)}."
    )


def _selected(table: pd.DataFrame) -> Table:
    scores = table.iloc[0]
    measure = MEASURES[scores.metric]
    return Table(
        "scores",
        "The selected model",
        {"Kernel": list(kernel_names(table[:1])), "Solver": [scores.solver]},
        {
            "α": [unpadded(scores.alpha)],
            "C": [unpadded(scores.C)],
            "γ": [unpadded(scores.gamma, 4)],
            f"Test {measure.name}": [measure.text(scores.score)],
            "95% interval": [_bounds(scores)],
            "Baseline": [measure.text(scores.baseline)],
            "Log-likelihood": [number(scores.log_likelihood)],
            "Coverage": [percent(scores.coverage)],
            "Residual": [number(scores.residual, 2)],
            "Seconds": [number(scores.seconds)],
        },
        table,
    )
