"""Which figures a study gets, and whether its sentences and marks say what its tables say."""

import re
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from ratebench.report.figures.axes import log_axis
from ratebench.report.figures.chart import Chart, Panel
from ratebench.report.figures.export import draw, lay_out
from ratebench.report.figures.theme import STYLE, series_keys
from ratebench.report.words import named, number
from ratebench.studies.findings import sections
from ratebench.studies.registry import KINDS

ALONE, ATC = {"kind": "noncooperative"}, {"kind": "atc"}
FLAT = {"flat": {"variances": 1}}
LEAST_SQUARES = {"problem": {"loss": "least_squares"}, "noise": FLAT, "iterations": 300}


def own_section(study):
    return sections([study])[-1]


def charts(section):
    return {chart.name: chart for chart in [*section.charts, *section.folded_charts]}


def first_axes(chart):
    return lay_out(chart)[1][0].axes


def with_step(mu, decay=1):
    return ATC | {"step": {"mu": mu, "decay": decay}}


@pytest.fixture(scope="module")
def paper(diffusion):
    return diffusion()


def test_the_papers_figures_follow_the_cells_and_not_their_labels(paper, diffusion):
    figures = charts(sections([paper])[0])
    risk = paper.tables["summary"].set_index("strategy").risk
    assert list(figures) == ["figure_2", "figure_1", "each_node"]
    assert "the config's choices" in figures["figure_1"].reading
    assert (
        f"alone end with {number(risk.alone / risk.hastings)} times" in figures["figure_2"].answer
    )
    assert (
        f"equally ends with {number(risk.fusion / risk.hastings)} times"
        in figures["figure_2"].answer
    )

    impostors = paper.config["strategies"] | {"hastings": ATC}
    assert len(sections([diffusion("paper", strategies=impostors)])) == 1
    larger = {"topologies": {"ring": {"kind": "ring", "nodes": 9}}}
    uneven = {"uneven": {"noisy": {"fraction": 0.25, "variance": 100}}}
    assert len(sections([diffusion("paper", **larger, noise=uneven)])) == 1


def test_the_table_of_ratios_divides_each_risk_by_the_baselines(paper):
    (table,) = (each for each in own_section(paper).tables if each.name == "ratios")
    risk = paper.tables["summary"].set_index("strategy").risk
    assert {row[0]: row[1] for row in table.rows} == {
        strategy: number(risk[strategy] / risk.alone) for strategy in risk.index
    }


@pytest.mark.parametrize("panels", [2, 3, 6])
def test_a_pdf_fits_a_page_without_shrinking(panels):
    panel = Panel("ring", lambda above, below: above.plot([0, 1]))
    chart = Chart("", "", "", "", [panel] * panels, [], pd.DataFrame(), (2.9, 1.25))
    images, pdf, _ = draw(chart, "")
    width, height = re.search(rb"MediaBox \[ 0 0 (\S+) (\S+)", pdf).groups()
    assert 6.8 * 72 < float(width) <= 7 * 72 and float(height) <= 8.3 * 72
    assert f"ring ({panels} of {panels})" in images[-1]


def test_curves_show_the_tables_values_with_both_theories_and_their_ratios(paper):
    above, below = first_axes(charts(own_section(paper))["curves"])
    for cell in paper.tables["summary"].itertuples():
        theories = np.array([cell.theory_finite, cell.theory_asymptotic])
        for axes, finals in ((above, [cell.risk, *theories]), (below, cell.risk / theories)):
            ends = [line.get_ydata()[-1] for line in axes.lines]
            assert all(np.isclose(ends, final, rtol=1e-12, atol=0).any() for final in finals)


def test_the_caption_counts_the_intervals_that_hold_the_prediction(paper):
    summary = paper.tables["summary"].assign(finite_holds_from=100)
    summary["theory_finite"] = [summary.risk[0], summary.risk[1], 1.01 * summary.risk_high[2]]
    study = replace(paper, tables=paper.tables | {"summary": summary})
    assert "prediction for 2 of 3 curves" in charts(own_section(study))["curves"].answer


def test_an_overshoot_is_cut_off_and_the_caption_says_so(paper):
    chart, curves = charts(own_section(paper))["curves"], paper.tables["curves"]
    bottom, top = first_axes(chart)[0].get_ylim()
    late = curves.risk[curves.iteration >= 100]
    assert curves.risk.max() > 1e20
    assert bottom < late.min() and late.max() < top < 1e8 * bottom
    assert f"as high as {number(curves.risk.max(), 2)}" in chart.reading


def test_the_best_strategy_of_each_network_is_named_with_its_ties(diffusion):
    strategies = {"alone": ALONE, "twin 1": ATC, "twin 2": ATC, "centre": {"kind": "centralized"}}
    topologies = {kind: {"kind": kind, "nodes": 8} for kind in ("path", "star")}
    study = diffusion(strategies=strategies, topologies=topologies, noise=FLAT)
    summary = study.tables["summary"]
    for topology, sentence in zip(topologies, own_section(study).findings, strict=True):
        lowest = summary.risk[summary.topology == topology].min()
        assert sentence.startswith(f"On {named(topology)}, {named('centre')}")
        assert f"lowest risk, {number(lowest)}" in sentence
        assert f"the links is {named('twin 1')}, at" in sentence
        assert sentence.endswith(f"tied with {named('twin 2')}.")


@pytest.mark.parametrize(("label", "meaning"), [("FedAvg", ""), ("server", " (FedAvg)")])
def test_a_label_is_explained_unless_it_is_the_methods_title(diffusion, label, meaning):
    study = diffusion(strategies={"alone": ALONE, label: {"kind": "fedavg"}}, noise=FLAT)
    assert f"{named(label)}{meaning} has the lowest risk" in own_section(study).findings[0]


def test_gain_is_drawn_when_a_graph_comes_in_several_sizes(diffusion):
    topologies = {
        name: {"kind": "ring", "nodes": n} for name, n in zip("abc", (3, 6, 12), strict=True)
    }
    study = diffusion(strategies={"x": ALONE, "y": ATC}, topologies=topologies, noise=FLAT)
    gain = own_section(study).charts[0]
    risk = study.tables["summary"].pivot(index="nodes", columns="strategy", values="risk")
    assert gain.name == "gain"
    np.testing.assert_allclose(gain.data.gain, risk.x / risk.y)
    assert (gain.data.gain_low < gain.data.gain).all() and (
        gain.data.gain < gain.data.gain_high
    ).all()
    assert list(first_axes(gain)[0].get_xticks()) == [3, 6, 12]


def test_steps_decide_whether_rates_and_the_steady_state_are_drawn(diffusion, paper):
    steps = {"a": with_step(0.25), "b": with_step(0.5), "c": with_step(2), "d": with_step(0.05, 0)}
    study = diffusion(**LEAST_SQUARES, strategies=steps)
    drawn, slopes = charts(own_section(study)), study.tables["rates"].slope
    gap = (slopes - study.tables["rates"].slope_theory).abs().max()
    assert (
        f"within {number(gap, 2)}. The fitted slopes run from {number(slopes.min())}"
        in drawn["rates"].answer
    )
    assert len(lay_out(drawn["rates"])[1]) == 2
    assert len(first_axes(drawn["steady_state"])) == 2
    assert set(drawn["steady_state"].data.strategy) == {"d"}
    assert not {"rates", "steady_state", "gain", "bias"} & set(charts(own_section(paper)))


def test_real_data_shows_scores_and_the_bias_of_uneven_weights(diffusion):
    data = {"data": {"dataset": "diabetes"}, "partition": {"kind": "dirichlet"}}
    study = diffusion(
        problem={"loss": "least_squares", "regularization": 1} | data,
        step={"mu": 2, "offset": 50},
        strategies={"even": ATC, "uneven": ATC | {"weights": "uniform"}},
        topologies={"star": {"kind": "star", "nodes": 6}},
        noise=FLAT,
    )
    drawn, summary = charts(own_section(study)), study.tables["summary"].set_index("strategy")
    assert drawn["bias"].answer.startswith(f"They do in 1 of 2 cases. {named('uneven')}")
    assert first_axes(drawn["bias"])[0].get_xlim()[0] < summary.bias_risk.uneven
    low, high = first_axes(drawn["test_score"])[0].get_ylim()
    assert summary.test_score.between(low, high).all()


@pytest.mark.parametrize("survivors", [{}, {"fine": with_step(0.05, 0)}])
def test_diverged_runs_are_listed_and_never_called_best(diffusion, survivors):
    strategies = {"wild": with_step(50, 0), "wilder": with_step(500, 0)} | survivors
    section = own_section(diffusion(**LEAST_SQUARES, strategies=strategies))
    assert [problem.sentence.split(" on ")[0] for problem in section.no_results] == [
        named("wild"),
        named("wilder"),
    ]
    assert "wild" not in section.headline
    assert (first_axes(charts(section)["curves"])[0].get_ylim()[1] < 10) == bool(survivors)


def test_one_seed_claims_no_interval_and_no_tie(diffusion):
    section = own_section(diffusion(seeds=1))
    assert "one seed" in section.headline and "told apart" not in section.headline
    assert all("95%" not in chart.reading and lay_out(chart) for chart in charts(section).values())


def test_a_risk_of_exactly_zero_is_not_put_on_a_log_axis(diffusion):
    problem = {"loss": "least_squares", "truth": [0, 0]}
    section = own_section(diffusion(problem=problem, noise={"none": {"variances": 0}}))
    assert not {"curves", "comparison"} & set(charts(section))
    assert not section.no_results


def test_rounding_errors_are_not_compared_with_theory(diffusion):
    noiseless = LEAST_SQUARES | {"noise": {"none": {"variances": 0}}, "iterations": 500}
    section = own_section(diffusion(**noiseless, step={"mu": 0.1, "decay": 0}))
    answer = charts(section)["curves"].answer
    assert "3 curves fell to rounding error" in answer and "times" not in answer


def test_a_sweep_of_200_settings_shows_every_result_in_a_few_panels(diffusion):
    study = diffusion(
        **LEAST_SQUARES | {"iterations": 10, "noise": FLAT | {"loud": {"variances": 9}}},
        seeds=2,
        strategies={f"step {k}": with_step(0.6 + k / 100) for k in range(10)},
        topologies={f"path {n}": {"kind": "path", "nodes": n} for n in range(2, 12)},
    )
    drawn = charts(own_section(study))
    figure, _ = lay_out(drawn["comparison"])
    assert sum(text.get_text()[0].isdigit() for axes in figure.axes for text in axes.texts) == 200
    assert len(drawn["curves"].panels) == 6 and "30 of 200 curves" in drawn["curves"].reading
    assert set(drawn["mixing"].data.topology) == set(study.config["topologies"])


def test_a_label_fits_however_long_the_ticks_beside_it_turn_out():
    def spanning(top):
        return Panel("", lambda axes: axes.set(ylim=(52, top), ylabel="test RMSE"))

    chart = Chart("", "", "", "", [spanning(top) for top in range(70, 76)], [], pd.DataFrame())
    with mpl.rc_context(STYLE):
        figure, panels = lay_out(chart)
        for panel in panels:
            margin = (panel.axes[0].get_tightbbox().x0 - panel.bbox.x0) / figure.dpi
            assert margin == pytest.approx(0.08, abs=0.01)


def test_tick_labels_never_touch_in_a_narrow_panel():
    def numbers(axes):
        log_axis(axes, "x", "risk", (6e-5, 1.6e-4))

    def names(axes):
        axes.set_xticks(range(5), ["Metropolis"] * 5)

    chart = Chart(
        "", "", "", "", [Panel("", numbers), Panel("", names)], [], pd.DataFrame(), width=2.5
    )
    with mpl.rc_context(STYLE):
        thinned, slanted = (axes.get_xticklabels() for axes in lay_out(chart)[0].axes)
        left, right = (label.get_window_extent() for label in thinned)
        assert left.x1 < right.x0
        assert [label.get_rotation() for label in slanted] == [40] * 5


def test_a_method_keeps_its_colour_whatever_its_label(paper):
    strategies = paper.config["strategies"]
    renamed = {"first": strategies["hastings"], "second": strategies["hastings"]}
    studies = [paper, replace(paper, label="other", config={"strategies": renamed})]
    keys = series_keys({study.label: KINDS["diffusion"].series(study) for study in studies})
    assert keys["other"]["first"].style == keys["study"]["hastings"].style
    assert keys["other"]["first"].colour != keys["other"]["second"].colour
    assert len({key.colour for key in keys["study"].values()}) == len(strategies)


def test_predicted_speedups_are_hollow_and_never_called_measured(scaling_study):
    speedup = charts(own_section(scaling_study))["speedup"]
    assert speedup.answer.startswith("On a cluster of 4,096 workers, the predicted speedup")
    assert own_section(scaling_study).headline.startswith("No speedup was measured")
    marked = [line for line in first_axes(speedup)[0].lines if line.get_marker()]
    reach = {line.get_markerfacecolor() == "white": max(line.get_xdata()) for line in marked}
    assert reach == {True: 4096, False: 1}


@pytest.mark.parametrize("failed", [["scikit-learn"], ["scikit-learn", "cholesky"]])
def test_failed_timings_are_listed(scaling_study, failed):
    table = scaling_study.tables["scaling"]
    lost = table.solver.isin(failed) | (table.status != "ok")
    table = table.assign(status=table.status.mask(lost, "failed"), seconds=table.seconds.mask(lost))
    section = own_section(replace(scaling_study, tables=scaling_study.tables | {"scaling": table}))
    assert len(section.no_results) == lost.sum()
    assert all(pd.notna(chart.data.seconds).all() for chart in section.charts)
