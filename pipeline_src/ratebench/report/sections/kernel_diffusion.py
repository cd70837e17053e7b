"""The section of a study that learns a kernel model by diffusion."""

from typing import Any

import pandas as pd

from ratebench.report.content import Section, Table
from ratebench.report.figures.chart import Key
from ratebench.report.figures.messages import error_against_messages
from ratebench.report.figures.real_data import METRICS, score
from ratebench.report.inputs import StudyTables
from ratebench.report.sections.diffusion import data_name
from ratebench.report.words import count, named, number, sentences, span, whole


def section(study: StudyTables, keys: dict[str, Key]) -> Section:
    config, summary = study.config, study.tables["summary"]
    baselines = study.tables["baselines"]
    moved = baselines[baselines.method == "pooled"].set_index("topology").numbers_sent
    finished = summary[summary.status == "ok"].dropna(subset="test_error")
    talking = finished[finished.messages > 0]
    contenders = (talking if len(talking) else finished).sort_values("test_error", kind="stable")
    winners = list(contenders.drop_duplicates("topology").itertuples())
    headline = _errors(winners[0]) if winners else "Every strategy diverged."
    answer = sentences(headline, *(_traffic(row, moved) for row in winners[:1]))
    return Section(
        study=study.label,
        title=study.label,
        topic="Kernel learning by diffusion",
        setup=f"{span(summary.nodes)} nodes share the rows of {data_name(config['data'])} and "
        f"learn from {count(config['random_features']['count'], 'random Fourier feature')}, for "
        f"{count(config['iterations'], 'iteration')}.",
        headline=headline,
        findings=[sentences(_errors(row), _traffic(row, moved)) for row in winners if winners[1:]],
        charts=[error_against_messages(study.tables, keys, config["seeds"], answer)],
        tables=[_results(summary)],
        problems=[
            f"{named(row.strategy)} on {named(row.topology)} {row.status}."
            for row in summary[summary.status != "ok"].itertuples()
        ],
        notes=list(study.tables["notes"].note),
        methods="kernel_diffusion",
    )


def _errors(row: Any) -> str:
    ours, pooled, alone = (
        score(row.metric, error) for error in (row.test_error, row.pooled_error, row.alone_error)
    )
    return (
        f"On {named(row.topology)}, {named(row.strategy)} reaches a test {METRICS[row.metric]} of "
        f"{ours}, against {pooled} with the data pooled and {alone} for each node alone."
    )


def _traffic(row: Any, moved: pd.Series) -> str:
    passed = (
        f"beats each node alone after {count(int(row.messages_to_beat_alone), 'message')}"
        if pd.notna(row.messages_to_beat_alone)
        else "does not beat each node alone"
    )
    pooling = moved[row.topology]
    multiple = (
        f", {number(row.numbers_sent / pooling)} times as many as" if pooling else ", against"
    )
    return (
        f"It {passed}. In all it sends {whole(row.numbers_sent)} numbers"
        f"{multiple} the {whole(pooling)} that would move every row to one node."
    )


def _results(summary: pd.DataFrame) -> Table:
    rows = list(summary.itertuples())
    return Table(
        "summary",
        f"Test {METRICS[rows[0].metric]} at iteration {whole(rows[0].iteration)}",
        {"Topology": list(summary.topology), "Strategy": list(summary.strategy)},
        {
            "Learned": [
                score(row.metric, row.test_error) if row.status == "ok" else row.status
                for row in rows
            ],
            "Pooled": [score(row.metric, row.pooled_error) for row in rows],
            "Alone": [score(row.metric, row.alone_error) for row in rows],
            "Messages": [whole(row.messages) for row in rows],
            "Messages to beat alone": [whole(row.messages_to_beat_alone) for row in rows],
        },
        summary,
    )
