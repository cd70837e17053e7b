"""Every shipped config is valid, and every example runs, cut short."""

import re
import shutil
from pathlib import Path

import pytest
from ratebench.config import parse_config
from ratebench.config_file import read_config
from ratebench.jobs.studies import checked_studies
from ratebench.report.claims import compute_claims
from ratebench.report.inputs import StudyTables
from ratebench.runtime.cells import MemoryStore
from ratebench.runtime.tables import write_tables

CONFIGS = Path(__file__).parent.parent / "config"


@pytest.mark.parametrize("name", ["config.yaml", "full.yaml"])
def test_the_large_configs_pass_every_check(name):
    studies = checked_studies(parse_config(read_config(CONFIGS / name)))
    assert {"diffusion", "rls", "scaling"} <= {study.kind for study in studies.values()}


@pytest.mark.parametrize(
    "path", sorted(CONFIGS.glob("examples/*.yaml")), ids=lambda path: path.stem
)
def test_an_example_runs_and_learns(path, repository, monkeypatch):
    monkeypatch.chdir(repository)
    raw = read_config(path)
    for study in (*raw.get("diffusion", {}).values(), *raw.get("kernel_diffusion", {}).values()):
        study |= {"iterations": 300, "seeds": 2}
    for study in checked_studies(parse_config(raw)).values():
        store = MemoryStore()
        study.module.compute(study.spec, study.seed, store)
        files = study.module.tabulate(study.spec, study.seed, store)
        tables = {Path(name).stem: table for name, table in files.items()}
        if study.kind == "rls":
            assert (tables["scores"].score < tables["scores"].baseline).all()
        else:
            assert set(tables["summary"].status) == {"ok"}
        if study.kind == "diffusion":
            start = tables["curves"].query("iteration == 1").risk.to_numpy()
            assert (tables["summary"].risk < start).all()
            claims = compute_claims([StudyTables(study.label, study.kind, {}, tables)])
            assert "refuted" not in set(claims.verdict)


def test_the_manual_predicts_from_the_examples_model(repository, tmp_path, monkeypatch):
    shutil.copytree(CONFIGS, tmp_path / "config")
    monkeypatch.chdir(tmp_path)
    config = parse_config(read_config(CONFIGS / "examples/own_table.yaml"))
    (study,) = (each for each in checked_studies(config).values() if each.kind == "rls")
    store, names = MemoryStore(), {}
    study.module.compute(study.spec, study.seed, store)
    files = study.module.tabulate(study.spec, study.seed, store)
    write_tables(config.output / "tables" / study.label, files)
    page = (repository / "docs/rls-studies.md").read_text()
    with pytest.warns(UserWarning, match="Missing numbers"):
        exec(re.search(r"```py\n(.*?)```", page, re.DOTALL)[1], names)
    assert len(names["many"]) == 120 and names["one"] == pytest.approx(names["many"][0])


def test_the_example_method_is_short():
    assert len((CONFIGS / "examples/heavy_ball.py").read_text().splitlines()) < 25
