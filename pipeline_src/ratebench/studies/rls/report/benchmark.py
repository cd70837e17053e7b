"""The usual benchmark table: data sets by models, from every study that compares some."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ratebench.report.content import Section, Table
from ratebench.report.figures.scores import MEASURES
from ratebench.report.inputs import StudyTables
from ratebench.report.words import MISSING, count, named, sentences, span, when, whole
from ratebench.studies.rls.report.comparison import best_rows, is_comparison


def section(studies: Sequence[StudyTables]) -> list[Section]:
    compared = [study for study in studies if is_comparison(study.tables)]
    if len(compared) < 2:
        return []
    rows = pd.concat(map(_rows, compared), ignore_index=True)
    by_metric = list(rows.groupby("metric", sort=False))
    return [
        Section(
            study=compared[0].label,
            title="Data sets by models",
            topic="Kernel models",
            question="Which model is best on most data sets?",
            setup=f"This sets {count(len(compared), 'study', 'studies')} side by side. "
            f"Each has {span(rows.splits)} split{when(rows.splits.max() > 1, 's')}.",
            headline=sentences(
                *(_winners(metric, own) for metric, own in by_metric),
                "Each study says whether a lead is beyond chance.",
            ),
            charts=[],
            tables=[_table(metric, own) for metric, own in by_metric],
            methods=Path(__file__).with_name("methods.html").read_text("utf-8"),
        )
    ]


def _rows(study: StudyTables) -> pd.DataFrame:
    first = study.tables["scores"].iloc[0]
    sizes = {"rows": first.n_train + first.n_test, "features": first.features}
    return study.tables["summary"].assign(study=study.label, **sizes)


def _winners(metric: str, rows: pd.DataFrame) -> str:
    """The sentences on who wins how often. A win needs a rival, and a lead over every rival."""
    measure = MEASURES[metric]
    leaders = [best_rows(own) for _, own in rows.groupby("study") if len(own) > 1]
    wins = pd.Series([own.model.item() for own in leaders if len(own) == 1]).value_counts()
    ties = len(leaders) - wins.sum()
    return sentences(
        *(
            f"{named(model)} has the best mean {measure.name} on {count(times, 'data set')}."
            for model, times in wins.items()
        ),
        when(ties, f"Models tie for the best {measure.name} on {count(ties, 'data set')}."),
    )


def _table(metric: str, rows: pd.DataFrame) -> Table:
    studies = rows.drop_duplicates("study")
    cells = {
        (row.study, row.model): MEASURES[metric].with_error(row.score, row.standard_error)
        for row in rows.itertuples()
    }
    sizes = {name: list(map(whole, studies[name.lower()])) for name in ("Rows", "Features")}
    # The space keeps a model's label apart from the headings before it.
    scores = {
        f"{model} ": [cells.get((study, model), MISSING) for study in studies.study]
        for model in rows.model.unique()
    }
    return Table(
        f"benchmark_{metric}",
        f"Test {MEASURES[metric].name}: mean ± standard error over the splits",
        {"Data set": list(studies.study)},
        sizes | scores,
        rows,
    )
