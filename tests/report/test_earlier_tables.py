"""The tables that earlier releases wrote open whole, and their report says what they lack."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import ratebench
from bs4 import BeautifulSoup
from ratebench.config_file import read_config
from ratebench.errors import RunError
from ratebench.jobs.reporting import redraw
from ratebench.report.words import unmarked
from ratebench.runtime.tables import read_tables
from ratebench.studies.findings import compute_claims, sections
from ratebench.studies.registry import KINDS
from ratebench.studies.stored import read_study
from sklearn.datasets import load_diabetes

SAMPLES = Path(__file__).parents[1] / "samples"
NARROW, WIDE = RELEASES = "2e43672", "5c1b4d7"
BEFORE_ROUNDS = "20c02b4"


def studies_of(release):
    config = read_config(SAMPLES / release / "config.yaml")
    return {
        label: read_study(SAMPLES / release / "tables" / label, label, kind, written, 0)
        for kind in KINDS
        for label, written in config.get(kind, {}).items()
    }


def section_of(study):
    return sections([study])[-1]


@pytest.fixture(scope="module")
def studies():
    return {release: studies_of(release) for release in RELEASES}


@pytest.mark.parametrize("release", RELEASES)
def test_the_report_is_drawn_and_no_stored_file_changes(release, studies, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES / release, tmp_path / release))
    Path("reports").mkdir()
    Path("reports/index.html").write_text("the release's own page")
    before = {path: path.read_bytes() for path in Path("tables").rglob("*.*")}
    redraw(Path("config.yaml"))
    assert {path: path.read_bytes() for path in Path("tables").rglob("*.*")} == before
    assert sorted(path.name for path in Path().iterdir()) == ["config.yaml", "reports", "tables"]
    assert Path("reports/index.earlier.html").read_text() == "the release's own page"

    page = BeautifulSoup(Path("reports/index.html").read_text("utf-8"), "html.parser")
    assert page.select_one("header .alert").text.startswith("An earlier release of ratebench made")
    shown = {section.h2.text: section for section in page.select("section[id^=study-]")}
    for label in studies[release]:
        assert shown[label].select("figure svg")
        assert "read from the config as it is now" in shown[label].select_one(".alert").text
    assert ("The paper's experiment" in shown) == (release == WIDE)
    assert not page.select("#reproduce .facts, #reproduce pre, meta[name=fingerprint]")


@pytest.mark.parametrize("release", RELEASES)
def test_every_stored_value_stays(release, studies):
    for label, study in studies[release].items():
        for name, stored in read_tables(SAMPLES / release / "tables" / label).items():
            if label == "uneven" and "status" in stored:
                stored.loc[stored.strategy == "overshoots", "status"] = "unrecovered"
            if label == "timings":  # The tests below hold its speedups against the stored times.
                stored = stored.drop(columns=stored.filter(regex="speedup|efficiency|^baseline"))
            pd.testing.assert_frame_equal(study.tables[name][stored.columns], stored)


@pytest.mark.parametrize(
    ("kind", "narrow", "wide"),
    [
        ("diffusion", "logistic", "paper"),
        ("rls", "diabetes", "numbers"),
        ("scaling", "timings", "timings"),
        ("kernel_diffusion", "features", "features"),
    ],
)
def test_the_tables_get_the_columns_of_today(kind, narrow, wide, studies, run_study, request):
    if kind == "scaling":
        today = request.getfixturevalue("scaling_study")
    else:
        written = read_config(SAMPLES / WIDE / "config.yaml")[kind][wide]
        data = {"data": {"dataset": "diabetes", "rows": 30}} if kind == "rls" else {}
        today = run_study(kind, written | data)
    for study in studies[NARROW][narrow], studies[WIDE][wide]:
        assert {name: set(table) for name, table in study.tables.items()} == {
            name: set(table) for name, table in today.tables.items() if name != "recommendation"
        }


def test_tables_from_before_rounds_open_whole_and_do_not_look_edited(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES / BEFORE_ROUNDS, tmp_path / "copy"))
    redraw(Path("config.yaml"))
    page = BeautifulSoup(Path("reports/index.html").read_text("utf-8"), "html.parser")
    assert "config has changed" not in page.text and "earlier release" not in page.header.text
    assert [bool(each.select("figure svg")) for each in page.select("[id^=study-]")] == [True] * 4
    written = read_config(Path("config.yaml"))["diffusion"]["federated"] | {"target_score": 0.5}
    assert read_study(Path("tables/federated"), "federated", "diffusion", written, 0).is_edited


def test_steps_from_before_budgets_were_chosen_for_risk_and_rank_no_cost():
    (study,) = studies_of("6dca517").values()
    for name, stored in read_tables(SAMPLES / "6dca517/tables/chosen").items():
        pd.testing.assert_frame_equal(study.tables[name][stored.columns], stored)
    summary = study.tables["summary"]
    assert list(summary.bits) == [40 * 8 * 64, 40 * 8 * 34] and summary.seconds.isna().all()
    assert not study.is_edited and "chosen for the lowest risk" in section_of(study).headline


def test_rounds_are_derived_where_the_tables_decide_them():
    studies = studies_of(BEFORE_ROUNDS)
    summary, curves = (studies["federated"].tables[name] for name in ("summary", "curves"))
    rounds = {"FedAvg": 4, "SCAFFOLD": 4, "alone": 0}
    assert dict(zip(summary.strategy, summary.rounds, strict=True)) == rounds
    own = curves.query("strategy == 'FedAvg' and problem == 'even'").set_index("iteration")
    assert list(own.rounds[[4, 5, 8, 10, 22]]) == [0, 1, 1, 2, 4]
    assert summary[["epochs", "test_score_low", "rounds_to_target_high"]].isna().all(axis=None)
    ring = studies["synthetic"].tables["summary"].query("topology == 'ring'")
    assert list(ring.rounds) == pytest.approx([10, 20, np.nan, 20], nan_ok=True)
    assert ring.rounds_to_target.iloc[0] == ring.iterations_to_target.iloc[0] / 2


def test_what_a_release_did_not_record_stays_empty(studies):
    narrow = studies[NARROW]
    summary = narrow["logistic"].tables["summary"]
    assert (
        summary.filter(regex="round_end|^bits_[tr]|starting|^steady|heterog").isna().all(axis=None)
    )
    assert narrow["timings"].tables["second_worker"].empty
    assert "interval" not in section_of(narrow["features"]).headline
    assert "95% interval over splits" in section_of(studies[WIDE]["features"]).headline
    assert section_of(narrow["sine"]).charts[0].reading == "One fit, with no band."


@pytest.mark.parametrize("release", RELEASES)
def test_the_verdicts_are_those_that_the_release_gave(release, studies):
    then = pd.read_csv(SAMPLES / release / "tables/claims.csv").query("claim != 'rls_speedup'")
    # A run that ends far above its start was judged like any other.
    then.loc[then.subject.str.contains("overshoots"), "verdict"] = "outside regime"
    # So were the bits of a step that had been chosen for the last risk.
    then.loc[then.claim == "compression", "verdict"] = "outside regime"
    both = then.merge(
        compute_claims(list(studies[release].values())), "left", ["claim", "study", "subject"]
    )
    assert list(both.verdict_y) == list(both.verdict_x)
    assert list(both.measured_y) == pytest.approx(list(both.measured_x), nan_ok=True)


def test_narrow_timings_are_judged_against_their_own_single_process(studies):
    study = studies[NARROW]["timings"]
    runs = study.tables["timings"].query("solver == 'cholesky' and n == 256")
    by_experiment = runs[runs.workers == 1].groupby("experiment").seconds
    alone = min((seconds for _, seconds in by_experiment), key=np.median)
    pairs = np.divide.outer(alone.to_numpy(), (two := runs.seconds[runs.workers == 2]).to_numpy())
    claim = compute_claims([study]).query("claim == 'rls_speedup'").iloc[0]
    expected = [alone.median() / two.median(), pairs.min(), pairs.max()]
    assert [claim.measured, claim.low, claim.high] == pytest.approx(expected)


def test_wide_timings_have_their_absolute_speedup_as_the_one_speedup(studies):
    then = pd.read_csv(SAMPLES / WIDE / "tables/timings/scaling.csv")
    tables = studies[WIDE]["timings"].tables
    now, strong = tables["scaling"], then.experiment == "strong"
    for end in ("", "_low", "_high"):
        stored = then[f"absolute_speedup{end}"][strong].tolist()
        assert now[f"speedup{end}"][strong].tolist() == pytest.approx(stored, nan_ok=True)
    assert now.seconds.tolist() == pytest.approx(then.seconds.tolist(), nan_ok=True)
    assert set(now.backend[strong]) == set(tables["second_worker"].backend) == {"cluster"}
    assert now.efficiency.iloc[-1] == pytest.approx(0.319745 / 2.061009, rel=1e-5)
    assert tables["second_worker"].speedup.item() == pytest.approx(0.524422)
    assert "range over runs" in section_of(studies[WIDE]["timings"]).headline


@pytest.mark.parametrize("release", RELEASES)
def test_a_skipped_timing_gets_its_reason_from_the_notes(release, studies):
    ours, peers = (
        unmarked(each.sentence) for each in section_of(studies[release]["timings"]).no_results
    )
    assert ours.startswith("cholesky at n = 200,000 on 1 thread was skipped: cholesky on 200,000")
    assert peers.endswith("was skipped: it needs 960.1 GB, more than is free.")


def test_the_tables_outrank_an_edited_config():
    edited = {
        "problem": {"loss": "least_squares"},
        "step": {"mu": 77},
        "iterations": 5,
        "strategies": {"new": {"kind": "cta"}},
        "topologies": {"other": {"kind": "star", "nodes": 9}},
        "links": {"lossy": {"loss": 0.5}},
    }
    study = read_study(SAMPLES / WIDE / "tables/uneven", "uneven", "diffusion", edited, 0)
    section = section_of(study)
    assert re.search(
        r"the step is μ/\(i \+ 10\)\. For .*the step is 0.5/i\. Only for", section.setup
    )
    assert "3 nodes. Each run lasts 30 iterations. It is repeated with 16 seeds" in section.setup
    assert section.outcomes == "1 unrecovered"


@pytest.mark.parametrize("name", ["summary", "rates", "curves", "nodes"])
def test_lost_rows_are_noticed(name, tmp_path):
    folder = shutil.copytree(SAMPLES / NARROW / "tables/table", tmp_path / "table")
    lines = (folder / f"{name}.csv").read_bytes().splitlines(keepends=True)
    (folder / f"{name}.csv").write_bytes(b"".join(lines[: len(lines) // 2 + 1]))
    with pytest.raises(RunError, match="rows are lost"):
        read_study(folder, "table", "diffusion", {}, 0)


def test_tables_of_another_kind_are_refused():
    with pytest.raises(RunError, match="not hold the tables of a `rls` study"):
        read_study(SAMPLES / WIDE / "tables/paper", "paper", "rls", {}, 0)


def test_a_stored_model_gives_the_stored_predictions(studies):
    study = studies[WIDE]["numbers"]
    answer = section_of(study).charts[-1].answer
    assert f"The RMSE there is {study.tables['selection'].error.min() ** 0.5:.1f}" in answer
    rows = study.tables["predictions"]
    model = ratebench.load_model(SAMPLES / WIDE / "tables/numbers/model.npz")
    mean, std = model.predict(load_diabetes(scaled=False).data[rows.row], return_std=True)
    assert [*mean, *std] == pytest.approx([*rows.predicted, *rows["std"]])
