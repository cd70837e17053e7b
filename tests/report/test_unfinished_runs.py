"""The report on runs that were skipped, did not recover, or have no intervals."""

import re

import pytest
from bs4 import BeautifulSoup
from ratebench.studies.findings import compute_claims, sections

ATC = {"kind": "atc"}
SQUARES = {"problem": {"loss": "least_squares"}, "step": {"mu": 2, "offset": 20}, "iterations": 200}
SQUARES["noise"] = {"flat": {"variances": 1}}


def text_of(path):
    page = BeautifulSoup(path.read_text(), "html.parser")
    for hidden in page(["script", "style"]):
        hidden.decompose()
    return page.get_text(" ")


@pytest.mark.slow
def test_a_sweep_with_gaps_lists_them_and_draws_the_rest(diffusion, write_page, tmp_path):
    study = diffusion(
        **SQUARES,
        strategies={
            "centre": {"kind": "centralized"},
            "ATC": ATC,
            "EXTRA": {"kind": "extra"},
            "signs": {"kind": "choco", "gamma": 0.5, "compression": {"kind": "sign"}},
            "never": ATC | {"local_steps": 201},
        },
        topologies={kind: {"kind": kind, "nodes": 8} for kind in ("ring", "one_peer_exponential")},
        links={"reliable": {}, "lossy": {"loss": 0.2}},
    )
    (section,) = sections([study])
    assert section.outcomes == "11 skipped"
    summary = study.tables["summary"]
    ran = summary[summary.status == "ok"]
    assert ran.baseline_ratio.notna().equals(ran.links == "reliable")
    text = text_of(write_page([study], tmp_path / "index.html"))
    assert "needs symmetric weights" in text and not re.search(r"\bnan\b|<NA>", text)


def test_the_report_takes_each_status_from_the_tables(diffusion):
    strategies = {
        "back": ATC,
        "mean": ATC | {"average_from": 1},
        "stuck": {"kind": "gradient_tracking"},
    }
    study = diffusion(strategies=strategies)
    section = sections([study])[-1]
    assert [each.outcome for each in section.no_results] == list(study.tables["summary"].status[1:])
    assert section.outcomes == "1 unrecovered and 1 ran away"


def test_a_method_with_draws_of_its_own_gets_no_verdict(diffusion, tmp_path):
    source = "def linear_step(net, w): return net.combine(w - net.mu * net.gradient(w))\n"
    (tmp_path / "plain.py").write_text(source)
    (tmp_path / "draws.py").write_text(f"import random\n{source}")
    strategies = {
        name: {"kind": "custom", "path": tmp_path / f"{name}.py"} for name in ("plain", "draws")
    }
    study = diffusion(**SQUARES, strategies=strategies)
    assert set(compute_claims([study]).subject.str.rpartition(", ")[2]) == {"plain"}
    ratios = next(table for table in sections([study])[0].tables if table.name == "ratios")
    assert "95% interval" not in ratios.columns


def test_the_headline_says_who_is_best_on_each_nodes_own_task(diffusion):
    problem = {"loss": "least_squares", "truth": [[k, -k] for k in range(8)]}
    strategies = {"alone": {"kind": "noncooperative"}, "ATC": ATC}
    study = diffusion(**SQUARES | {"problem": problem}, strategies=strategies)
    (section,), (alone, atc) = sections([study]), study.tables["summary"].itertuples()
    assert atc.msd < alone.msd and atc.msd_own > 100 * alone.msd_own
    gap = re.search(r"ATC.* which is ([\d.]+) dB worse than .?alone", section.headline)
    assert 10 ** (float(gap[1]) / 10) == pytest.approx(atc.msd_own / alone.msd_own, rel=0.02)
    assert "own_optimum" in [chart.name for chart in section.charts]


def test_a_smaller_step_is_not_the_remedy_for_noise_that_builds_up(diffusion):
    noisy = {"iterations": 1000, "links": {"l": {"noise": 1e-4}}}
    study = diffusion(**SQUARES | noisy, strategies={"s": {"kind": "extra"}})
    (problem,) = sections([study])[0].no_results
    assert problem.outcome == "ran away" and "less `noise`" in problem.sentence
