"""The section of a study that learns a kernel model by diffusion."""

from pathlib import Path
from typing import Any

import pandas as pd

from ratebench.report.content import NoResult, Section, Table
from ratebench.report.figures.chart import LegendKey
from ratebench.report.figures.scores import MEASURES
from ratebench.report.inputs import StudyTables
from ratebench.report.words import (
    MISSING,
    count,
    data_name,
    named,
    number,
    sentences,
    span,
    when,
    whole,
)
from ratebench.studies.diffusion.axes import SKIPPED
from ratebench.studies.kernel_diffusion.report.figures import QUESTION, error_against_messages


def section(study: StudyTables, keys: dict[str, LegendKey]) -> Section:
    config, everything = study.config, study.tables["summary"]
    summary = everything[everything.status != SKIPPED]
    baselines = study.tables["baselines"]
    moved = baselines[baselines.method == "pooled"].set_index("topology").numbers_sent
    finished = summary[summary.status == "ok"].dropna(subset="test_error")
    talking = finished[finished.messages > 0]
    contenders = (talking if len(talking) else finished).sort_values("test_error", kind="stable")
    winners = list(contenders.drop_duplicates("topology").itertuples())
    headline = _errors(winners[0]) if winners else "Every run ended well above its start."
    answer = sentences(headline, *(_traffic(row, moved) for row in winners[:1]))
    return Section(
        study=study.label,
        title=study.label,
        topic="Kernel learning by diffusion",
        question=QUESTION,
        headline=headline,
        setup=f"The rows of {data_name(config['data'])} are shared among {span(summary.nodes)} "
        "nodes. They learn from "
        f"{count(config['random_features']['count'], 'random Fourier feature')}, "
        f"for {count(int(summary.iteration.max()), 'iteration')}.",
        findings=[sentences(_errors(row), _traffic(row, moved)) for row in winners if winners[1:]],
        findings_title="The best on each network",
        charts=[error_against_messages(study, summary, keys, answer)],
        tables=[_results(summary)],
        no_results=list(map(_no_result, everything[everything.status != "ok"].itertuples())),
        notes=list(study.tables["notes"].note),
        methods=Path(__file__).with_name("methods.html").read_text("utf-8"),
    )


def _no_result(row: Any) -> NoResult:
    subject = f"{named(row.strategy)} on {named(row.topology)}"
    return NoResult(row.status, f"{subject}: {row.reason}.")


def _bounds(row: Any) -> str:
    if row.status != "ok" or pd.isna(row.test_error_high):
        return MISSING
    return MEASURES[row.metric].bounds(row.test_error_low, row.test_error_high)


def _errors(row: Any) -> str:
    measure = MEASURES[row.metric]
    ours, pooled, alone = map(measure.text, (row.test_error, row.pooled_error, row.alone_error))
    bounds = _bounds(row)
    spread = f" (95% interval over {row.interval_over}: {bounds})"
    return (
        f"On {named(row.topology)}, {named(row.strategy)} reaches a test {measure.name} of "
        f"{ours}{when(bounds != MISSING, spread)}. Pooling the data gives {pooled}, and each "
        f"node alone {alone}."
    )


def _traffic(row: Any, moved: pd.Series) -> str:
    passed = (
        "stays below that of each node alone after "
        f"{count(int(row.messages_to_beat_alone), 'message')}"
        if pd.notna(row.messages_to_beat_alone)
        else "does not stay below that of each node alone"
    )
    pooling = moved[row.topology]
    return sentences(
        f"Its mean error {passed}.",
        f"It sends {number(row.numbers_sent / pooling)} times as many numbers as the "
        f"{whole(pooling)} that would move every row to one node."
        if pooling
        else "",
    )


def _results(summary: pd.DataFrame) -> Table:
    rows, measure = list(summary.itertuples()), MEASURES[summary.metric.iloc[0]]
    return Table(
        "summary",
        f"Test {measure.name} after {whole(summary.iteration.max())} iterations",
        {"Topology": list(summary.topology), "Strategy": list(summary.strategy)},
        {
            "Learned": [
                measure.text(row.test_error) if row.status == "ok" else row.status for row in rows
            ],
            "95% interval": list(map(_bounds, rows)),
            "Pooled": [measure.text(row.pooled_error) for row in rows],
            "Alone": [measure.text(row.alone_error) for row in rows],
            "Messages": [whole(row.messages) for row in rows],
            "Numbers sent": [whole(row.numbers_sent) for row in rows],
            "Messages to beat alone": [whole(row.messages_to_beat_alone) for row in rows],
        },
        summary,
    )
