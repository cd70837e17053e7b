"""The section of a scaling study."""

from pathlib import Path
from typing import Any

import pandas as pd

from ratebench.report.content import NoResult, Section, Table, estimate_columns
from ratebench.report.inputs import StudyTables
from ratebench.report.words import (
    count,
    interval,
    named,
    number,
    percent,
    unpadded,
    when,
    whole,
)
from ratebench.studies.scaling.report import growth, other_sizes, speedup, versus_svm
from ratebench.studies.scaling.report.headline import headline
from ratebench.studies.scaling.report.rows import SPEEDUP, cores


def section(study: StudyTables) -> Section:
    timings, exponents = study.tables["scaling"], study.tables["exponents"]
    finished = timings[timings.status == "ok"]
    sizes, strong, weak = (
        finished[finished.experiment == name] for name in ("size", "strong", "weak")
    )
    pairs = study.tables["second_worker"]
    charts = [
        speedup.gain(strong),
        speedup.strong_scaling(strong),
        growth.growth(sizes, exponents),
        other_sizes.second_worker(pairs),
        other_sizes.weak_scaling(weak),
    ]
    tables = [_workers(pd.concat([strong, weak])), _sizes(sizes), _exponents(exponents)]
    features = count(study.config["dimension"], "standard normal feature")
    against_svm = versus_svm.findings(sizes, strong)
    return Section(
        study=study.label,
        title=study.label,
        topic="Scaling of kernel RLS" + when(against_svm, " and the SVM"),
        question=speedup.QUESTION,
        setup=f"A Gaussian kernel on {features}, with α = {unpadded(study.config['alpha'])}.",
        headline=headline(strong, pairs),
        charts=list(filter(None, charts)),
        findings=against_svm,
        findings_title="RLS against the SVM",
        tables=[table for table in tables if len(table.data)],
        no_results=[_no_result(row) for row in timings[timings.status != "ok"].itertuples()],
        notes=list(study.tables["notes"].note),
        methods=Path(__file__).with_name("methods.html").read_text("utf-8"),
    )


def _no_result(row: Any) -> NoResult:
    return NoResult(
        row.status,
        f"{named(row.solver)} at n = {whole(row.n)} on {cores(row.backend, row.workers)}"
        f"{when(row.experiment != 'size', f', in {row.experiment} scaling,')} "
        f"{when(row.status == 'skipped', 'was ')}{row.status}: {row.reason}.",
    )


def _sizes(sizes: pd.DataFrame) -> Table:
    rows = sizes.sort_values("n", kind="stable")
    return Table(
        "sizes",
        "Time and memory",
        {"Solver": list(rows.solver), "n": list(map(whole, rows.n))},
        {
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
    names = {"Scaling": "experiment", "Solver": "solver", "Back end": "backend", "Source": "source"}
    if not (timings.experiment == "weak").any():
        del names["Scaling"]
    labels = {heading: list(timings[name]) for heading, name in names.items()}
    speedups = timings[SPEEDUP].copy()
    speedups.loc[timings.speedup_low == timings.speedup_high, SPEEDUP[1:]] = float("nan")
    ends = "Range" if (timings.spread == "range").any() else "95% interval"
    return Table(
        "workers",
        "Speedup and efficiency",
        labels | {"Cores": list(map(whole, timings.workers))},
        {
            "n": list(map(whole, timings.n)),
            "Seconds": list(map(number, timings.seconds)),
            "On one thread": list(map(number, timings.baseline_seconds)),
            **estimate_columns("Speedup", speedups, ends),
            "Efficiency": list(map(percent, timings.efficiency)),
            "Rounds": [whole(rounds or None) for rounds in timings.repeats],
            "Predicted to pay from n": list(map(whole, timings.pays_from)),
            "Model's error": list(map(percent, timings.model_error)),
        },
        timings,
    )
