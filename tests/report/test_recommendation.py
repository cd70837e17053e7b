"""What to deploy: the search of `auto`, its tables, and the section that says what they say."""

import numpy as np
import pytest
import ratebench
import yaml
from bs4 import BeautifulSoup
from ratebench.report.figures.export import lay_out
from ratebench.report.words import number, split_sentences, unmarked
from ratebench.studies.findings import sections

AUTO = {
    "problem": {"loss": "least_squares", "dimension": 6, "heterogeneity": 1},
    "iterations": 300,
    "seeds": 32,
    "budget": {"bits": 100_000},
    "strategies": "auto",
    "topologies": {"ring": {"kind": "ring", "nodes": 6}},
    "noise": {"flat": {"variances": 1}},
}
LISTED = AUTO | {"step": {"mu": "tuned", "decay": 0}}
SIGNS = {"kind": "choco", "gamma": 1, "compression": {"kind": "sign"}}


@pytest.fixture(scope="module")
def study(run_study):
    return run_study("diffusion", AUTO | {"links": {"sound": {}, "lossy": {"loss": 0.2}}})


def section_of(study):
    return sections([study])[-1]


def names_of(section):
    return {each.name for each in (*section.charts, *section.folded_charts, *section.tables)}


def test_the_pasted_config_gives_the_recommended_risk_and_the_gain_is_over_tuned_atc(study):
    best = study.tables["recommendation"].set_index("links").loc["sound"]
    pasted = yaml.safe_load(section_of(study).advice[0].config)
    assert pasted == {"strategies": {"recommended": yaml.safe_load(best.config)}}
    (again,) = ratebench.run_study(AUTO | pasted)["summary"].itertuples()
    assert (again.risk, again.bits) == pytest.approx(
        (best.risk, best.bits)
    ) and best.bits <= 100_000
    (atc,) = ratebench.run_study(LISTED | {"strategies": {"s": {"kind": "atc"}}})[
        "summary"
    ].itertuples()
    assert best.gain == pytest.approx(atc.risk / best.risk) and best.gain_low > 1


def test_the_recommendation_is_the_lowest_or_ties_with_it(study):
    lowest = study.tables["finalists"].sort_values("risk").drop_duplicates("links")
    assert list(lowest.tied) == [True, True]
    assert list(study.tables["recommendation"].links) == ["sound", "lossy"]


def test_only_methods_that_suit_a_setting_are_searched(study):
    kinds = study.tables["summary"].groupby("links").kind.agg(set)
    assert kinds["sound"] - kinds["lossy"] == {"choco"} and "fedavg" not in kinds["sound"]
    assert not section_of(study).no_results
    notes = study.tables["notes"].note.str.cat()
    assert (
        "left out CHOCO: on links 'lossy'" in notes and "left out ATC with tuned weights" in notes
    )


def test_poor_designs_get_few_seeds_and_exact_theory_none(study):
    tried = study.tables["search"].query("reason == ''").groupby("strategy").seeds
    assert tried.max()["local ATC"] == 0
    assert tried.median()["CHOCO"] == 16 < tried.max()["CHOCO"]


def test_the_section_opens_with_one_sentence_from_the_tables(study, write_page, tmp_path):
    section, best = section_of(study), study.tables["recommendation"].iloc[0]
    (sentence,) = split_sentences(unmarked(section.headline))
    assert sentence.startswith("On ring with links sound, run ") and "plain ATC" in sentence
    assert f"a risk of {number(best.risk)}, {number(best.gain)} times lower" in sentence
    page = BeautifulSoup(
        write_page([study], tmp_path / "page.html").read_text("utf-8"), "html.parser"
    )
    assert page.select_one("#study-1 .headline").text == sentence
    assert [pre.text.split(": ", 1)[1] for pre in page.select(".advice pre")] == list(
        study.tables["recommendation"].config
    )


def test_the_matrix_reads_back_as_the_recommended_weights(study, tmp_path):
    best = study.tables["recommendation"].iloc[0]
    section_of(study).advice[0].matrix.data.to_csv(path := tmp_path / "matrix.csv", index=False)
    strategy = yaml.safe_load(best.config) | {"weights": {"path": path}}
    found = ratebench.run_study(AUTO | {"strategies": {"s": strategy}})["summary"]
    assert found.risk[0] == pytest.approx(best.risk)


def test_the_frontier_is_what_a_study_of_that_budget_finds(study):
    chart = section_of(study).charts[0]
    rows = chart.data.query("links == 'sound' and strategy == 'local ATC'").set_index("multiple")
    local = {"s": {"kind": "atc", "local_steps": list(range(1, 100, 3))}}
    smaller = ratebench.run_study(LISTED | {"strategies": local, "budget": {"bits": 25_000}})
    assert rows.risk[0.25] == pytest.approx(smaller["summary"].theory_round_end[0], rel=0.1)
    lines = lay_out(chart)[1][0].axes[0].lines
    assert any(np.array_equal(line.get_ydata(), rows.risk) for line in lines)
    assert list(rows.budget) == [6250, 25_000, 100_000, 400_000] and "predicted" in chart.answer


@pytest.mark.parametrize(
    ("changes", "has", "lacks"),
    [
        ({"topologies": {"t": {"kind": "star", "nodes": 4}}}, {"FedAvg", "SCAFFOLD"}, set()),
        (
            {"topologies": {"t": {"kind": "ring", "nodes": 4, "directed": True}}},
            {"ATC", "push-sum"},
            {"EXTRA"},
        ),
        (
            {"topologies": {"t": {"kind": "random_matching", "nodes": 4}}},
            {"local ATC"},
            {"CHOCO", "FedAvg"},
        ),
        ({"problem": {"loss": "least_squares"}}, {"ATC with tuned weights"}, set()),
        ({"budget": {"bits": 1000}}, {"CHOCO", "nodes alone"}, {"ATC"}),
        ({"budget": None, "target_risk": 0.03}, {"ATC"}, set()),
    ],
)
@pytest.mark.slow
def test_auto_on_other_networks_and_goals(changes, has, lacks, run_study, write_page, tmp_path):
    study = run_study("diffusion", AUTO | {"iterations": 100, "seeds": 8} | changes)
    searched = set(study.tables["summary"].strategy)
    assert has <= searched and not lacks & searched
    assert "nan" not in section_of(study).headline and section_of(study).headline.startswith("Run ")
    assert "Recommendation" in write_page([study], tmp_path / "page.html").read_text("utf-8")


@pytest.mark.slow
def test_auto_prefers_the_plainer_of_methods_that_do_the_same():
    one_node = {"topologies": {"t": {"kind": "complete", "nodes": 1}}, "iterations": 50}
    tables = ratebench.run_study(AUTO | one_node | {"problem": {"loss": "least_squares"}})
    assert tables["recommendation"].strategy[0] == "ATC"


@pytest.mark.slow
def test_signs_have_a_seventh_of_the_risk_of_atc_on_the_karate_club():
    karate = {"topologies": {"t": {"kind": "karate_club"}}, "iterations": 2000, "seeds": 64}
    karate |= {"problem": AUTO["problem"] | {"dimension": 12}, "budget": {"bits": 3e6}}
    (best,) = ratebench.run_study(AUTO | karate)["recommendation"].itertuples()
    assert yaml.safe_load(best.config).items() >= SIGNS.items() and 6 < best.gain < 8


def test_a_target_ranks_by_its_cost_alone(run_study):
    strategies = {
        "signs": SIGNS,
        "local": {"kind": "atc", "local_steps": [2, 8]},
        "alone": {"kind": "noncooperative"},
    }
    study = run_study(
        "diffusion", LISTED | {"budget": None, "target_risk": 0.02, "strategies": strategies}
    )
    section, best = section_of(study), study.tables["recommendation"].iloc[0]
    assert best.cost == best.bits == study.tables["summary"].bits_to_target.min()
    assert section.question.endswith("to reach a risk of 0.0200?")
    assert f"the target with {number(best.cost)} bits" in section.headline
    assert section.advice[0].runners_up.columns["Bits"][-1] == "not reached"
    assert not names_of(section) & {"comparison", "ratios", "cost"}
    assert list(study.tables["summary"].strategy) == list(strategies)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"strategies": {"s": {"kind": "atc"}}}, "and is itself plain ATC with its best step"),
        ({"strategies": {"s": {"kind": "atc", "step": {"mu": 1e-5}}}}, "times higher"),
        (
            {"strategies": {"s": {"kind": "atc"}}, "budget": None, "target_risk": 1e-9},
            "None of the strategies reaches",
        ),
        (
            {
                "strategies": {"s": SIGNS | {"step": {"mu": [1e-5]}}},
                "budget": None,
                "target_risk": 0.04,
            },
            "though plain ATC with its best step does",
        ),
        (
            {"strategies": {"s": {"kind": "atc", "step": {"decay": 0}}}, "step": {"mu": "tuned"}},
            "is itself plain ATC",
        ),
        ({"strategies": {"s": SIGNS}, "step": {"mu": 2, "offset": [20, 50]}}, "the step 2/(i + "),
        ({"strategies": {"s": SIGNS}, "seeds": 1}, "(no interval)"),
        ({"strategies": {"s": SIGNS, "twin": SIGNS}}, "It ties with twin"),
        (
            {"strategies": {"s": {"kind": "fedavg", "local_steps": 5}}},
            "Run s (FedAvg with 5 local steps",
        ),
    ],
)
def test_the_advice_claims_no_more_than_was_found(changes, words, run_study):
    (advice,) = section_of(run_study("diffusion", LISTED | changes)).advice
    assert words in unmarked(f"{advice.answer} {advice.detail}")


def test_no_run_with_a_result_leaves_no_recommendation(run_study):
    wild = {"s": {"kind": "atc", "step": {"mu": 50}}}
    study = run_study("diffusion", LISTED | {"strategies": wild})
    assert study.tables["recommendation"].config[0] == "" and not section_of(study).advice


def test_the_report_ranks_no_cost_with_steps_that_were_chosen_for_risk(run_study):
    keys = {"strategies": {"plain": {"kind": "atc"}, "signs": SIGNS}, "target_risk": 0.05}
    fixed, tuned = (
        section_of(run_study("diffusion", LISTED | keys | {"step": {"mu": mu, "decay": 0}}))
        for mu in (0.02, "tuned")
    )
    for section, ranks in ((fixed, True), (tuned, False)):
        said = " ".join(chart.answer for chart in (*section.charts, *section.folded_charts))
        assert [
            words in said for words in ("fewest bits", "first to reach", "takes the fewest")
        ] == [ranks] * 3
