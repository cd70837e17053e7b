"""What every section owes its reader, checked over studies that between them draw every figure."""

import re
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pytest
from ratebench.report.figures.cases import evidence
from ratebench.report.figures.export import lay_out
from ratebench.report.figures.theme import STYLE
from ratebench.report.overview import summarise
from ratebench.report.words import LABEL_END, LABEL_START, named, split_sentences, unmarked
from ratebench.studies.findings import compute_claims, sections

pytestmark = pytest.mark.xdist_group("page")

ATC = {"kind": "atc"}
SQUARES = {
    "problem": {"loss": "least_squares", "dimension": 4},
    "noise": {"flat": {"variances": 1}},
    "step": {"mu": 2, "offset": 30},
}
LEVELS = {str(level): {"heterogeneity": level} for level in (0.001, 1, 100)}
CORRECTED = {"plain": ATC, "exact": {"kind": "exact_diffusion"}}


@pytest.fixture(scope="module")
def studies(diffusion, studies_of_every_kind):
    def choco(gamma, **compression):
        return {"kind": "choco", "gamma": gamma, "compression": compression}

    compressed = {
        "full": ATC,
        "signs": choco(0.5, kind="sign"),
        "top": choco(0.5, kind="top_k", k=2),
    }
    steps = {str(mu): ATC | {"step": {"mu": mu, "decay": 0}} for mu in (0.02, 0.0201, 0.08)}
    sizes = {f"ring of {n}": {"kind": "ring", "nodes": n} for n in (3, 4, 6, 8)}
    peers = {"alone": {"kind": "noncooperative"}, "centre": {"kind": "centralized"}, "atc": ATC}
    return {study.label: study for study in studies_of_every_kind} | {
        label: diffusion(label, **SQUARES | changes)
        for label, changes in {
            "bits": {"strategies": compressed, "target_risk": 0.004},
            "levels": {
                "strategies": CORRECTED,
                "problems": LEVELS,
                "problem": SQUARES["problem"] | {"batch": 8},
                "topologies": {"ring": {"kind": "ring", "nodes": 16}},
                "step": {"mu": 0.02, "decay": 0},
            },
            "steps": {"strategies": steps},
            "rates": {"strategies": {"slow": ATC | {"step": {"mu": 0.25}}, "fast": ATC}},
            "sizes": {"strategies": peers, "topologies": sizes},
        }.items()
    }


@pytest.fixture(scope="module")
def shown(studies):
    return {section.title: section for section in sections(list(studies.values()))}


def charts_of(section):
    return [*section.charts, *section.folded_charts]


def figures_and_intervals(sentence):
    """The numbers and the intervals in a sentence. Labels, formulas and names count for nothing."""
    text = re.sub(f"{LABEL_START}.*?{LABEL_END}", "", sentence)
    text, intervals = re.subn(r"\((95% interval|range over)(\(.*?\)|[^()])*\)", "", text)
    text = re.sub(r"Theorem 1|95% interval|2λμ . 1|×10|\(i \+ \d+\)", "", text)
    return len(re.findall(r"[0-9][0-9.,]*", text)), intervals


def test_a_sentence_has_at_most_two_figures_and_one_interval(shown):
    assert figures_and_intervals("At 1,000 it is 2×10⁻⁴ (95% interval 1 to 3) or 5.") == (3, 1)
    for section in shown.values():
        answers = [chart.answer for chart in charts_of(section)]
        for text in (section.headline, section.setup, *section.findings, *answers):
            for sentence in split_sentences(text):
                figures, intervals = figures_and_intervals(sentence)
                assert figures <= 2 and intervals <= 1, unmarked(sentence)


def test_no_caption_cites_what_a_paper_lacks(shown):
    for chart in (chart for section in shown.values() for chart in charts_of(section)):
        assert not re.search(
            r"\.csv|\btables? (has|hold|of|below)|notes", chart.answer + chart.reading
        )
        assert not re.search("[Dd]arker|pale", chart.reading)


def test_every_axis_is_named_and_no_panel_is_empty(shown):
    charts = {
        (chart.name, len(chart.panels)): chart for s in shown.values() for chart in charts_of(s)
    }
    with mpl.rc_context(STYLE):
        for chart in charts.values():
            for panel in lay_out(chart)[1]:
                used = [axes for axes in panel.axes if axes.axison]
                assert all(axes.has_data() and axes.get_ylabel() for axes in used), chart.name
                assert all(axes.get_xlabel() for axes in used[-1:]), chart.name
                assert all(bar.get_ylabel() for axes in used for bar in axes.child_axes)
    assert {"comparison", "confusion", "problems", "transient"} <= {name for name, _ in charts}


@mpl.rc_context(STYLE)
def test_each_case_in_regime_is_drawn_on_its_own_row_of_its_claims_figure(studies):
    claims = [each for each in summarise(compute_claims(list(studies.values()))) if each.cases]
    assert {"markov_bound", "finite_time", "compression"} <= {each.first.claim for each in claims}
    for claim in claims:
        chart, drawn = evidence(claim), []
        for (axes,) in (panel.axes for panel in lay_out(chart)[1]):
            labels = [label.get_text() for label in axes.get_yticklabels()]
            points = [
                line.get_xydata()[0] for line in axes.lines if line.get_marker() in list("osX")
            ]
            left, right = axes.get_xlim()
            drawn += [
                (axes.get_xlabel(), labels[int(y)][:9], x) for x, y in points if left < x < right
            ]
        assert sorted(drawn) == sorted((c.quantity, c.case[:9], c.measured) for c in claim.cases)
        assert {case.figure for case in claim.cases} == {chart.name}


def test_a_study_of_heterogeneity_says_from_where_correction_wins(studies, shown):
    risk = (
        studies["levels"]
        .tables["summary"]
        .pivot(index="problem", columns="strategy", values="risk")
    )
    assert list(risk.exact < risk.plain) == [False, True, True]
    assert shown["levels"].question == "From what heterogeneity does bias correction win?"
    assert shown["levels"].headline.startswith("Bias correction wins from ζ² = 1 up")
    assert shown["levels"].headline.endswith("At ζ² = 0.001 it loses.")


def test_no_range_of_wins_is_named_over_a_level_whose_runs_diverged(studies):
    study, summary = studies["levels"], studies["levels"].tables["summary"]
    status = summary.status.mask(
        summary.eval("strategy == 'exact' and problem == '100'"), "diverged"
    )
    changed = replace(study, tables=study.tables | {"summary": summary.assign(status=status)})
    assert "correction wins" not in sections([changed])[0].headline


def test_one_seed_in_several_settings_warns_of_chance(diffusion):
    noise = {"low": {"variances": 1}, "high": {"variances": 9}}
    study = diffusion(**SQUARES | {"noise": noise}, seeds=1, iterations=20)
    assert sections([study])[0].headline.endswith("With one seed, that may be chance.")


def test_the_best_step_is_named_with_its_tie(shown):
    assert f"dB, though it cannot be told apart from {named('0.0201')}." in shown["steps"].headline


def test_compression_is_set_beside_its_runner_up(studies, shown):
    _, second, last = studies["bits"].tables["summary"].sort_values("bits_to_target").strategy
    assert f"Next is {named(second)}, with" in shown["bits"].headline
    assert f"Last to get there is {named(last)}, with" in shown["bits"].headline


def test_curves_with_no_prediction_are_not_counted_against_the_theory(shown):
    (answer,) = (chart.answer for chart in charts_of(shown["bits"]) if chart.name == "curves")
    assert "of 1 curve. That theory does not cover 2 other curves." in answer


def test_equal_results_do_not_hide_each_other(diffusion):
    twins = diffusion(**SQUARES, problems=LEVELS, strategies={"a": ATC, "b": ATC}, iterations=100)
    charts = {chart.name: chart for chart in charts_of(sections([twins])[0])}
    for name in ("problems", "curves"):
        first, second = (
            line.get_transform().transform(line.get_xydata()[start::step])
            for line in lay_out(charts[name])[1][0].axes[0].lines
            if line.get_marker() in list("os^DvPX")
            for start, step in [line.get_markevery() or (0, 1)]
        )
        assert np.linalg.norm(first[:, None] - second, axis=2).min() > 5
