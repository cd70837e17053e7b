"""The section of a scaling study."""

from pathlib import Path
from typing import Any

import pandas as pd

from ratebench.report.content import NoResult, Section, Table, estimate_columns
from ratebench.report.inputs import StudyTables
from ratebench.report.words import (
    MISSING,
    count,
    interval,
    named,
    number,
    percent,
    sentences,
    unpadded,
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
        setup=f"A Gaussian kernel on {features}, with α = {unpadded(study.config['alpha'])}.",
        headline=sentences(
            growth.against_peer(sizes) if len(sizes) else "", speedup.measured_speedups(strong)
        ),
        charts=list(filter(None, charts)),
        findings=against_svm,
        findings_title="RLS against the SVM",
        tables=[table for table in tables if len(table.data)],
        no_results=[_no_result(row) for row in timings[timings.status != "ok"].itertuples()],
        notes=list(study.tables["notes"].note),
        methods=Path(__file__).with_name("methods.html").read_text("utf-8"),
    )


def _no_result(row: Any) -> NoResult:
    where = "in one process" if row.experiment == "size" else f"on {count(row.workers, 'worker')}"
    return NoResult(
        row.status,
        f"{named(row.solver)} at n = {whole(row.n)} {where}"
        f"{when(row.experiment != 'size', f', in {row.experiment} scaling,')} "
        f"{when(row.status == 'skipped', 'was ')}{row.status}: {row.reason}.",
    )


def _sizes(sizes: pd.DataFrame) -> Table:
    rows = sizes.sort_values("n", kind="stable")
    return Table(
        "sizes",
        "Time and memory",
        {"Solver": list(rows.solver)},
        {
            "n": list(map(whole, rows.n)),
            **estimate_columns(
                "Seconds", rows[["seconds", "seconds_low", "seconds_high"]], "Range"
            ),
            "Peak MB": list(map(number, rows.peak_bytes / 1e6)),
            "Gap to an exact solver": [number(gap, 2) for gap in rows.difference],
        },
        sizes,
    )


def _exponents(exponents: pd.DataFrame) -> Table:
    return Table(
        "exponents",
        "Fitted exponents of n",
        {
            "Solver": list(exponents.solver),
            "Quantity": list(exponents.quantity.map(growth.QUANTITIES)),
        },
        {
            **estimate_columns("Exponent", exponents[["exponent", "low", "high"]]),
            "Limit in theory": list(map(number, exponents.expected)),
            "Fitted over n": list(map(interval, exponents.fit_from, exponents.fit_to)),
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
