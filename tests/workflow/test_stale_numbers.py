"""Whatever is edited, and whenever, a table holds the numbers of the inputs that its key names."""

import os
import re
import shutil

import pandas as pd
import pytest
import ratebench
from ratebench.runtime.keys import PACKAGE
from ratebench.runtime.tables import read_tables

TABLES = "results/tables/mine"
METHOD = """
import helper

def linear_step(net, w):
    return net.combine(w - {} * helper.K * net.mu * net.gradient(w))
"""
STUDY = {
    "problem": {"loss": "least_squares"},
    "step": {"mu": 0.05, "decay": 0},
    "iterations": 20,
    "seeds": 4,
    "strategies": {"atc": {"kind": "atc"}},
    "topologies": {"ring": {"kind": "ring", "nodes": 4}},
    "noise": {"flat": {"variances": 1}},
}


def written_risks(project):
    return read_tables(project.path / TABLES)["curves"].risk


@pytest.mark.slow
def test_an_edit_to_how_a_matrix_is_built_changes_the_numbers(project, tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "ratebench")
    project.configure({"diffusion": {"mine": STUDY}})
    project.run(project.snakemake(TABLES), PYTHONPATH=str(tmp_path))
    pd.testing.assert_series_equal(written_risks(project), ratebench.simulate(STUDY).risk)

    with (copy / "diffusion/neighbourhoods.py").open("a") as source:
        source.write(
            "\n_build = build_network\n"
            "def build_network(graph, *more):\n"
            "    return _build(graph.model_copy(update={'nodes': 5}), *more)\n"
        )
    project.run(project.snakemake(TABLES), PYTHONPATH=str(tmp_path))
    larger = STUDY | {"topologies": {"ring": {"kind": "ring", "nodes": 5}}}
    pd.testing.assert_series_equal(written_risks(project), ratebench.simulate(larger).risk)


@pytest.mark.slow
def test_edits_during_a_run_do_not_reach_its_tables(project, monkeypatch):
    def table(slope):
        return "x,y\n" + "".join(f"{x},{(slope * x) % 7}.5\n" for x in range(40))

    versions = {
        "method.py": (METHOD.format(1), METHOD.format(2)),
        "helper.py": ("K = 1", "K = 3"),
        "table.csv": (table(1), table(3)),
        "links.txt": ("0 1\n1 2\n2 3\n3 0\n", "0 1\n1 2\n2 3\n3 0\n0 2\n"),
        "weights.csv": (
            ".5,.25,0,.25\n.25,.5,.25,0\n0,.25,.5,.25\n.25,0,.25,.5\n",
            ".8,.1,0,.1\n.1,.8,.1,0\n0,.1,.8,.1\n.1,0,.1,.8\n",
        ),
    }
    study = STUDY | {
        "problem": {"loss": "least_squares", "data": {"path": "table.csv"}},
        "strategies": {
            "own": {"kind": "custom", "path": "method.py"},
            "given": {"kind": "atc", "weights": {"path": "weights.csv"}},
        },
        "topologies": {"file": {"kind": "file", "path": "links.txt"}},
    }

    def write(version):
        for name, texts in versions.items():
            (project.path / name).write_text(texts[version])
        project.configure({"diffusion": {"mine": study | {"seeds": 4 + version}}})

    monkeypatch.chdir(project.path)
    write(0)
    expected = ratebench.simulate(study).risk
    with project.start(project.snakemake(TABLES)) as run:
        project.wait_until(lambda: any(project.results.glob("logs/studies/*/compute.log")))
        write(1)
        project.finish(run)
    pd.testing.assert_series_equal(written_risks(project), expected)
    edited = ratebench.simulate(study | {"seeds": 5}).risk
    assert edited.iloc[-1] != pytest.approx(expected.iloc[-1])

    write(0)
    assert "Nothing to be done" in project.run(project.snakemake(TABLES))
    write(1)
    project.run(project.snakemake(TABLES))
    pd.testing.assert_series_equal(written_risks(project), edited)


@pytest.mark.slow
def test_results_know_their_inputs_without_snakemakes_records(project):
    def run(*options):
        shutil.rmtree(project.path / ".snakemake", ignore_errors=True)
        return project.run(project.snakemake(*options))

    def write_table(slope):
        table.write_text("x,y\n" + "".join(f"{x},{slope * x % 7}.5\n" for x in range(40)))
        os.utime(table, (0, 0))

    def planned():
        return set(re.findall(r"^rule (\w+):", run("--dry-run"), re.MULTILINE))

    table, studies = project.path / "table.csv", {"other": STUDY, "mine": STUDY}
    fit = {"data": {"path": "table.csv"}, "alpha": 1, "kernel": {"gamma": 1}}
    write_table(1)
    table.chmod(0o600)
    project.configure({"diffusion": studies, "rls": {"fit": fit}})
    run()
    assert "Nothing to be done" in run()

    # The table's rows are in its model, its cells and the page, and the others' are open.
    def is_open(path):
        return bool(path.stat().st_mode & 0o077)

    assert not is_open(project.results / "tables/fit/model.npz")
    assert not is_open(project.path / "reports/index.html")
    assert is_open(project.results / "tables/mine/curves.csv")
    holding_rows = [pack for pack in project.packs() if b"model_X_fit_" in pack.read_bytes()]
    assert holding_rows and not any(map(is_open, holding_rows))

    (project.path / "reports/index.html").write_text("The page of another config")
    assert planned() == {"render_report", "default"}

    before = project.tables("fit")
    write_table(3)
    project.configure({"diffusion": {"mine": STUDY | {"seeds": 5}}, "rls": {"fit": fit}})
    run()
    assert project.tables("fit")["predictions.csv"] != before["predictions.csv"]
    expected = ratebench.simulate(STUDY | {"seeds": 5}).risk
    pd.testing.assert_series_equal(written_risks(project), expected)
    assert {path.name for path in project.results.glob("tables/*/")} == {"mine", "fit"}


@pytest.mark.slow
def test_a_study_that_is_edited_after_its_run_stopped_is_computed_again(project):
    project.configure({"diffusion": {"mine": STUDY}})
    project.run(project.snakemake("results/cells/mine.computed"))
    project.configure({"diffusion": {"mine": (edited := STUDY | {"iterations": 30})}})
    project.run(project.snakemake(TABLES))
    pd.testing.assert_series_equal(written_risks(project), ratebench.simulate(edited).risk)
