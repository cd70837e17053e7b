"""The section of a scaling study."""

import pandas as pd

from ratebench.report.content import Section, Table
from ratebench.report.figures import scaling
from ratebench.report.figures.chart import Key
from ratebench.report.inputs import StudyTables
from ratebench.report.words import (
    count,
    inside,
    interval,
    named,
    number,
    percent,
    sentences,
    setting,
    whole,
)


def section(study: StudyTables, _: dict[str, Key]) -> Section:
    timings, exponents = study.tables["scaling"], study.tables["exponents"]
    finished = timings[timings.status == "ok"]
    sizes, strong, weak = (
        finished[finished.experiment == name] for name in ("size", "strong", "weak")
    )
    tables = [_sizes(sizes), _exponents(exponents), _workers(pd.concat([strong, weak]))]
    features = count(study.config["dimension"], "standard normal feature")
    return Section(
        study=study.label,
        title=study.label,
        topic="Scaling of kernel RLS",
        setup=f"A Gaussian kernel on {features}, with α = {setting(study.config['alpha'])}.",
        headline=sentences(
            scaling.against_peer(sizes) if len(sizes) else "", scaling.speedups(strong)
        ),
        charts=[
            *scaling.growth(sizes, exponents),
            *scaling.speedup(strong, sizes),
            *scaling.weak_scaling(weak),
        ],
        tables=[table for table in tables if len(table.data)],
        problems=[
            f"{named(row.solver)} at n = {whole(row.n)} on {count(row.workers, 'worker')} "
            f"({row.experiment}): {row.status}; the notes say why."
            for row in timings[timings.status != "ok"].itertuples()
        ],
        notes=list(study.tables["notes"].note),
        methods="scaling",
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
            "Quantity": [scaling.QUANTITIES[row.quantity] for row in rows],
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
    rows = list(timings.itertuples())
    return Table(
        "workers",
        "Strong and weak scaling",
        {name.capitalize(): list(timings[name]) for name in ("experiment", "solver", "source")},
        {
            "Workers": [whole(row.workers) for row in rows],
            "n": [whole(row.n) for row in rows],
            "Seconds": [number(row.seconds) for row in rows],
            "Speedup": [number(row.speedup) for row in rows],
            "Efficiency": [percent(row.efficiency) for row in rows],
            "Model's error": [percent(row.model_error) for row in rows],
        },
        timings,
    )
