"""The section of a scaling study."""

from pathlib import Path
from typing import Any

import pandas as pd

from ratebench.report.content import NoResult, Section, Table
from ratebench.report.inputs import StudyTables
from ratebench.report.words import (
    MISSING,
    count,
    inside,
    interval,
    named,
    number,
    percent,
    sentences,
    setting,
    when,
    whole,
)
from ratebench.studies.scaling.report import growth, speedup, versus_svm


def section(study: StudyTables) -> Section:
    timings, exponents = study.tables["scaling"], study.tables["exponents"]
    finished = timings[timings.status == "ok"]
    sizes, strong, weak = (
        finished[finished.experiment == name] for name in ("size", "strong", "weak")
    )
    charts = [
        growth.growth(sizes, exponents),
        speedup.strong_scaling(strong),
        speedup.second_worker(study.tables["second_worker"]),
        speedup.weak_scaling(weak),
    ]
    tables = [_sizes(sizes), _exponents(exponents), _workers(pd.concat([strong, weak]))]
    features = count(study.config["dimension"], "standard normal feature")
    against_svm = versus_svm.findings(sizes, strong)
    return Section(
        study=study.label,
        title=study.label,
        topic="Scaling of kernel RLS" + when(against_svm, " and the SVM"),
        setup=f"A Gaussian kernel on {features}, with α = {setting(study.config['alpha'])}.",
        headline=sentences(
            growth.against_peer(sizes) if len(sizes) else "", speedup.measured_speedups(strong)
        ),
        charts=list(filter(None, charts)),
        findings=against_svm,
        findings_title="RLS against the SVM",
        tables=[table for table in tables if len(table.data)],
        problems=[_problem(row) for row in timings[timings.status != "ok"].itertuples()],
        notes=list(study.tables["notes"].note),
        methods=Path(__file__).with_name("methods.html").read_text("utf-8"),
    )


def _problem(row: Any) -> NoResult:
    where = "in one process" if row.experiment == "size" else f"on {count(row.workers, 'worker')}"
    return NoResult(
        row.status,
        f"{named(row.solver)} at n = {whole(row.n)} {where}"
        f"{when(row.experiment != 'size', f', in {row.experiment} scaling,')} "
        f"{when(row.status == 'skipped', 'was ')}{row.status}: {row.reason}.",
    )


def _sizes(sizes: pd.DataFrame) -> Table:
    rows = list(sizes.sort_values("n", kind="stable").itertuples())
    return Table(
        "sizes",
        "Time and memory",
        {"Solver": [row.solver for row in rows]},
        {
            "n": [whole(row.n) for row in rows],
            "Seconds": [inside(row.seconds, row.seconds_low, row.seconds_high) for row in rows],
            "Range": [interval(row.seconds_low, row.seconds_high) for row in rows],
            "Peak MB": [number(row.peak_bytes / 1e6) for row in rows],
            "Gap to an exact solver": [number(row.difference, 2) for row in rows],
        },
        sizes,
    )


def _exponents(exponents: pd.DataFrame) -> Table:
    rows = list(exponents.itertuples())
    return Table(
        "exponents",
        "Fitted exponents of n",
        {
            "Solver": [row.solver for row in rows],
            "Quantity": [growth.QUANTITIES[row.quantity] for row in rows],
        },
        {
            "Exponent": [inside(row.exponent, row.low, row.high) for row in rows],
            "95% interval": [interval(row.low, row.high) for row in rows],
            "Limit in theory": [number(row.expected) for row in rows],
            "Fitted over n": [interval(row.fit_from, row.fit_to) for row in rows],
        },
        exponents,
    )


def _workers(timings: pd.DataFrame) -> Table:
    rows, names = list(timings.itertuples()), ("experiment", "solver", "source", "baseline")
    return Table(
        "workers",
        "Strong and weak scaling",
        {name.capitalize(): list(timings[name].fillna(MISSING)) for name in names},
        {
            "Workers": [whole(row.workers) for row in rows],
            "n": [whole(row.n) for row in rows],
            "Seconds": [number(row.seconds) for row in rows],
            "Speedup over the baseline": [number(row.absolute_speedup) for row in rows],
            "Its range": [
                interval(row.absolute_speedup_low, row.absolute_speedup_high)
                if row.absolute_speedup_low < row.absolute_speedup_high
                else MISSING
                for row in rows
            ],
            "Over one worker": [number(row.speedup) for row in rows],
            "Efficiency": [percent(row.efficiency) for row in rows],
            "Model's error": [percent(row.model_error) for row in rows],
        },
        timings,
    )
