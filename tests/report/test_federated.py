"""A federated study's page speaks of rounds and accuracy, and says what its tables say."""

import re
from dataclasses import replace

import numpy as np
import pytest
from ratebench.errors import InputError
from ratebench.report.figures.export import lay_out
from ratebench.report.latex import tabular
from ratebench.report.words import MISSING, inside, unmarked
from ratebench.spec import parse
from ratebench.studies.diffusion.spec import DiffusionSpec
from ratebench.studies.findings import sections

FEDERATED = {
    "problem": {"loss": "softmax", "data": {"dataset": "iris"}, "regularization": 0.01, "batch": 4},
    "step": {"mu": 0.02, "decay": 0},
    "rounds": 20,
    "seeds": 3,
    "target_score": 0.7,
    "strategies": {
        "short": {"kind": "fedavg", "local_steps": 2, "clients": 2},
        "long": {"kind": "fedprox", "proximal": 0, "local_steps": 9, "stragglers": 0.5},
        "ring": {"kind": "atc", "local_steps": 3},
    },
    "topologies": {"four": {"kind": "ring", "nodes": 4}},
}


@pytest.fixture(scope="module")
def study(run_study):
    return run_study("diffusion", FEDERATED)


def section_of(study, **config):
    return sections([replace(study, config=study.config | config)])[-1]


def with_columns(study, table="summary", **columns):
    return replace(study, tables=study.tables | {table: study.tables[table].assign(**columns)})


def axes_of(chart):
    return lay_out(chart)[1][0].axes[0]


def all_charts(section):
    return [*section.charts, *section.folded_charts]


def rows_of(section, name):
    (table,) = (each for each in section.tables if each.name == name)
    return {row[0]: row[1:] for row in table.rows}


def text_of(section):
    parts = [section.setup, section.headline, *section.findings]
    for chart in all_charts(section):
        axes = axes_of(chart)
        parts += [chart.question, chart.answer, chart.reading, axes.get_xlabel(), axes.get_ylabel()]
        parts += [key.label for key in chart.keys]
    for table in section.tables:
        parts += [table.title, *table.columns, *(cell for row in table.rows for cell in row)]
    return unmarked(" | ".join(parts))


def test_the_main_figure_is_accuracy_against_rounds_with_bands_and_the_target(study):
    main = section_of(study).charts[0]
    axes = axes_of(main)
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("communication rounds", "test accuracy")
    assert axes.get_xscale() == "linear" and axes.get_ylim()[1] <= 1
    target, *lines = axes.lines
    assert list(target.get_ydata()) == [0.7, 0.7] and len(axes.collections) == 3
    curves = study.tables["curves"].groupby("strategy", sort=False)
    for line, (_, rows) in zip(lines, curves, strict=True):
        assert list(line.get_xdata()) == list(range(1, 21))
        assert list(line.get_ydata()) == list(rows.test_score)


def test_the_page_speaks_of_rounds_and_says_how_long_they_are(study):
    section, summary = section_of(study), study.tables["summary"]
    best = summary.loc[summary.test_score.idxmax()]
    score = inside(*100 * best[["test_score", "test_score_low", "test_score_high"]])
    start = rf"After 20 rounds, {best.strategy} \(.*?\) has the highest test accuracy, {score}% \("
    assert re.match(start, unmarked(section.headline))
    assert section.headline.endswith("more gradients in some strategies than in others.")
    assert unmarked(section.setup).endswith(
        "The rows are dealt to the nodes at random. A batch has 4 samples. The network is four, "
        "with 4 nodes. The kind of graph is ring. "
        "Each run lasts 20 rounds. It is repeated with 3 seeds. For short, a round "
        "is 2 local steps on 2 drawn clients. For long, a round is 9 local steps on every client. "
        "Of the clients, 50% are stragglers. For ring, a round is 3 local steps at every node."
    )
    assert not re.search(r"iteration \d|\d iterations", text_of(section))
    assert (section.explorer.x[0].column, section.explorer.y[0].target) == ("rounds", 0.7)
    assert len(section.explorer.x) == 5 and len(section.explorer.y) == 4


def test_a_study_of_iterations_is_drawn_from_its_first_round_on(run_study):
    settings = {key: value for key, value in FEDERATED.items() if key != "rounds"}
    strategies = FEDERATED["strategies"] | {"alone": {"kind": "noncooperative"}}
    study = run_study("diffusion", settings | {"iterations": 20, "strategies": strategies})
    section = section_of(study)
    assert "iteration" not in {axes_of(chart).get_xlabel() for chart in all_charts(section)}
    risk = section.charts[1]
    assert "no rounds to count: alone" in unmarked(risk.reading)
    drawn = risk.data[risk.data.strategy == "long"]
    assert list(drawn.rounds) == [1, 2] and list(drawn.iteration) == [9, 18]
    assert drawn.risk.iloc[-1] == study.tables["summary"].risk_round_end[1]


def test_the_table_of_rounds_bounds_what_a_run_does_not_reach(study):
    def table(values, lows, highs):
        ends = {"rounds_to_target_low": lows, "rounds_to_target_high": highs}
        section = section_of(with_columns(study, rounds_to_target=values, **ends))
        return section, rows_of(section, "rounds_to_target")

    section, rows = table([12, 4, np.nan], [10, 3, 18], [15, 5, np.nan])
    assert rows["short"] == ("12", "10 to 15", "1", MISSING)
    assert rows["long"] == ("4", "3 to 5", "3", "2 to 5")
    assert rows["ring"] == ("not in 20 rounds", "18 to over 20", "under 0.600", MISSING)
    assert "not in 20 rounds" in tabular(section.tables[1])
    first = "is long, in 4 rounds (95% interval 3 to 5). That target is not reached by ring."
    assert first in unmarked(section.headline)
    section, rows = table([np.nan, 4, 5], [np.nan, 3, 4], [np.nan, 5, 8])
    assert rows["long"][2:] == ("over 5", "at least 4")
    assert "overlaps with that of ring" in unmarked(section.headline)


def test_a_lead_that_the_seeds_do_not_bear_out_is_a_tie(study):
    def headline(second):
        seeds = study.tables["replicates"]
        scores = {"short": [0.9, 0.8, 0.7], "long": second, "ring": [0.1, 0.0, 0.0]}
        each = [scores[row.strategy][row.seed] for row in seeds.itertuples()]
        changed = with_columns(study, test_score=[np.mean(own) for own in scores.values()])
        return unmarked(section_of(with_columns(changed, "replicates", test_score=each)).headline)

    assert "cannot be told apart from long." in headline([0.7, 0.85, 0.6])
    assert "Next is long" in headline([0.89, 0.79, 0.691])


@pytest.mark.parametrize(
    ("plot", "x", "y", "scale"),
    [
        ({"x": "epochs", "y": "risk_of_mean"}, "epochs", "risk_of_mean", "linear"),
        ({"x": "bits", "y": "msd_db"}, "bits", "msd", "log"),
        ({"x": "messages", "x_scale": "linear"}, "messages", "test_score", "linear"),
        ({"x": "iterations", "y": "risk", "x_scale": "log"}, "iteration", "risk", "log"),
    ],
)
def test_plot_chooses_the_first_figure(study, plot, x, y, scale):
    axes = axes_of(section_of(study, plot=plot).charts[0])
    rows = study.tables["curves"].query("strategy == 'long'")
    expected = np.column_stack([rows[x], 10 * np.log10(rows[y]) if y == "msd" else rows[y]])
    lines = [line.get_xydata() for line in axes.lines if len(line.get_xydata()) == len(rows)]
    assert any(np.allclose(line, expected) for line in lines)
    assert axes.get_xscale() == scale


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"problem": {}, "plot": {"x": "epochs"}}, "plot.x: synthetic data have no epochs"),
        ({"problem": {}, "plot": {"y": "test_score"}}, "plot.y: no rows are held out; give"),
        (
            {"problem": FEDERATED["problem"] | {"test_fraction": 0}, "plot": {"y": "test_score"}},
            "raise `problem.test_fraction`",
        ),
        ({"strategies": {"a": {"kind": "noncooperative"}}, "plot": {"x": "bits"}}, "have no bits"),
    ],
)
def test_a_plot_that_no_run_can_give_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        parse(DiffusionSpec, FEDERATED | {"target_score": None} | changes)


@pytest.mark.parametrize("seeds", [1, 3])
def test_with_no_optimum_it_is_the_training_loss_and_no_theory_is_promised(run_study, seeds):
    problem = FEDERATED["problem"] | {"regularization": 0}
    study = run_study("diffusion", FEDERATED | {"problem": problem, "seeds": seeds})
    section = section_of(with_columns(study, "curves", estimated=True), plot={"y": "msd_db"})
    assert "no optimum to deviate from" in section.setup
    assert "estimated from a sample" in section.charts[0].reading
    text = text_of(section)
    assert "training loss" in text
    assert not re.search(r"\b[Rr]isks?\b|\bnan\b|[Tt]heor|prediction", text)
    assert ("95%" in text) == (seeds > 1)
