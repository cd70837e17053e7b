"""The whole pipeline on config/smoke.yaml, and what a finished run does next."""

import re
import shutil
import sys

import pandas as pd
import pytest
import ratebench
from ratebench.config import load_config
from ratebench.config_file import read_config
from ratebench.jobs.studies import studies_of
from ratebench.runtime.keys import PACKAGE
from ratebench.runtime.tables import read_tables
from ratebench.studies.registry import KINDS

pytestmark = pytest.mark.xdist_group("smoke")

CONTRACT = {
    "paper/curves.csv": "strategy topology noise iteration risk risk_low risk_high "
    "theory_asymptotic theory_finite",
    "paper/rates.csv": "strategy topology noise slope slope_low slope_high status",
    "sine/scores.csv": "n_train n_test alpha solver metric score seconds",
    "tiny/scaling.csv": "solver n workers seconds speedup source",
    "claims.csv": "claim study predicted measured low high verdict",
}


def planned_jobs(dry_run):
    """(rule, study) of each job."""
    jobs = re.findall(r"^(?:local)?rule (\w+):\n((?:    .*\n)+)", dry_run, re.MULTILINE)
    studies = ((rule, re.search("wildcards: study=(.*)", text)) for rule, text in jobs)
    return {(rule, study and study[1]) for rule, study in studies if rule != "default"}


@pytest.mark.parametrize("file", CONTRACT)
def test_the_tables_keep_the_contract(smoke, file):
    table = pd.read_csv(smoke.results / "tables" / file)
    assert len(table)
    assert set(CONTRACT[file].split()) <= set(table.columns)


def test_the_given_studies_replace_the_default_ones(smoke):
    labels = set(studies_of(load_config(smoke.config)))
    assert {path.name for path in smoke.results.glob("tables/*/")} == labels


def test_without_a_file_the_default_studies_are_planned(project, repository):
    shutil.copytree(repository / "config", project.path / "config")
    jobs = planned_jobs(project.run(["snakemake", "-s", repository / "Snakefile", "--dry-run"]))
    expected = studies_of(load_config(repository / "config/config.yaml"))
    assert {study for _, study in jobs} == {*expected, None}


def test_the_cluster_gives_what_one_process_gives(smoke):
    curves = ratebench.simulate(read_config(smoke.config)["diffusion"]["paper"])
    written = read_tables(smoke.results / "tables/paper")["curves"]
    pd.testing.assert_frame_equal(written, curves, check_exact=True)


def test_progress_is_shown_and_nothing_warns(smoke):
    assert re.search(r"\[paper\] .* (\d+)/\1 cells", smoke.first_output)
    assert not re.search("warning|error", smoke.first_output, re.IGNORECASE), smoke.first_output


def test_the_tables_of_every_kind_are_made_without_the_compiler(smoke):
    script = (
        "import sys; from pathlib import Path; from ratebench.config import load_config\n"
        "from ratebench.jobs import reporting, snapshot, studies\n"
        "from ratebench.runtime.store import DiskStore\n"
        "for study in studies.studies_of(load_config('config.yaml')).values():\n"
        "    assert study.fingerprint and study.work.tabulate(DiskStore(Path('results/cells')))\n"
        "    print(study.kind.name)\n"
        "print(*sys.modules)"
    )
    printed = set(smoke.run([sys.executable, "-c", script]).split())
    assert printed >= set(KINDS)
    assert not printed & {"numba", "llvmlite", "distributed", "seaborn", "matplotlib"}


def test_the_report_says_what_made_it(smoke):
    page = (smoke.path / "reports/index.html").read_text()
    assert "--configfile" in page
    assert pd.__version__ in page


def test_check_shows_what_is_stored(smoke):
    assert re.search(r"paper +diffusion +(\d+) +\1 +0 s", smoke.run(["ratebench", "check"]))


def test_snakemake_writes_its_own_report(smoke):
    smoke.run(smoke.snakemake("--report", "snakemake.html"))
    assert "curves.csv" in (smoke.path / "snakemake.html").read_text()


def test_editing_the_report_or_one_engine_plans_no_other_work(smoke, tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "ratebench")

    def jobs_after_editing(*files):
        for file in files:
            with (copy / file).open("a") as source:
                source.write("\n")
        return planned_jobs(smoke.run(smoke.snakemake("--dry-run"), PYTHONPATH=str(tmp_path)))

    assert jobs_after_editing("report/templates/page.html") == {("render_report", None)}
    report = [*copy.glob("report/**/*.py"), *copy.glob("studies/*/report/**/*.py")]
    assert jobs_after_editing(*report) == {("judge_claims", None), ("render_report", None)}
    jobs = jobs_after_editing("diffusion/engine/simulator.py")
    assert ("compute_cells", "paper") in jobs
    assert not {study for _, study in jobs} & {"sine", "tiny"}


def test_run_study_gives_the_workflows_tables_and_claims(smoke):
    tables = ratebench.run_study(read_config(smoke.config)["diffusion"]["paper"])
    claims = read_tables(smoke.results / "tables")["claims"].query("study == 'paper'")
    written = read_tables(smoke.results / "tables/paper")
    assert set(tables) == {*written, "claims"}
    for name, table in (written | {"claims": claims.assign(study="diffusion")}).items():
        assert tables[name].to_csv(index=False) == table.to_csv(index=False), name


def test_a_changed_setting_reruns_only_its_study(smoke):
    change = "rls={sine: {alpha: 0.5}}"
    jobs = planned_jobs(smoke.run(smoke.snakemake("--dry-run", "--config", change)))
    assert {study for _, study in jobs} == {"sine", None}
