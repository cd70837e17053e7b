"""The section of a kernel RLS study."""

import pandas as pd

from ratebench.report.content import Section, Table
from ratebench.report.figures import fits
from ratebench.report.figures.chart import Key
from ratebench.report.figures.real_data import METRICS, score
from ratebench.report.inputs import StudyTables
from ratebench.report.sections.diffusion import data_name
from ratebench.report.words import MISSING, count, named, number, setting, when

_KERNELS = {"rbf": "Gaussian", "laplacian": "Laplacian", "matern": "Matérn"}


def section(study: StudyTables, _: dict[str, Key]) -> Section:
    tables, scores = study.tables, study.tables["scores"].iloc[0]
    classifies, metric = scores.task == "classification", METRICS[scores.metric]
    if "fit" in tables:
        charts = [fits.function(tables["fit"], tables["points"], scores)]
    elif classifies:
        charts = [fits.confusion(tables["predictions"])]
    else:
        charts = [fits.predictions(tables["predictions"], scores)]
    if "selection" in tables:
        charts.append(fits.selection(tables["selection"], classifies))
    result, low, high, baseline = (
        score(scores.metric, scores[column])
        for column in ("score", "score_low", "score_high", "baseline")
    )
    bounds = f"{low} to {high}" if pd.notna(scores.score_low) else MISSING
    return Section(
        study=study.label,
        title=study.label,
        topic="Kernel RLS",
        setup=f"A {_KERNELS.get(scores.kernel, scores.kernel)} kernel predicts "
        f"{named(scores.target)} in {data_name(study.config['data'])} from "
        f"{count(scores.features, 'feature')} and {count(scores.n_train, 'training row')}.",
        headline=f"The {metric} on {count(scores.n_test, 'held-out row')} is {result}"
        + when(bounds != MISSING, f" (95% interval {bounds})")
        + f", against {baseline} for always predicting the "
        + ("commonest class." if classifies else "mean."),
        charts=charts,
        tables=[
            Table(
                "scores",
                "The selected model",
                {"Solver": [scores.solver]},
                {
                    "α": [setting(scores.alpha)],
                    "γ": [setting(scores.gamma, 4)],
                    f"Test {metric}": [result],
                    "95% interval": [bounds],
                    "Baseline": [baseline],
                    "Residual": [number(scores.residual, 2)],
                    "Seconds": [number(scores.seconds)],
                },
                tables["scores"],
            )
        ],
        notes=list(tables["notes"].note),
        methods="rls",
    )
