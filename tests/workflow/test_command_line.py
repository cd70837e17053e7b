import os
import re
from pathlib import Path

import numpy as np
import pytest
import ratebench
from ratebench.cli import inventory
from ratebench.cli.main import main
from ratebench.config import load_config
from ratebench.jobs.studies import studies_of
from ratebench.runtime.store import DiskStore

RECORD = {"x": np.zeros(1000)}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_init_writes_a_valid_config_and_never_overwrites_one(capsys):
    main(["init", "new/folder"])
    main(["check", "new/folder/config.yaml"])
    assert re.search(r"first +diffusion +256 +0 +\d+ s +[\d.]+ [MG]iB", capsys.readouterr().out)
    assert [path.name for path in Path().iterdir()] == ["new"]

    Path("new/folder/config.yaml").write_text("mine")
    with pytest.raises(SystemExit, match="exists already"):
        main(["init", "new/folder"])
    assert Path("new/folder/config.yaml").read_text() == "mine"


@pytest.mark.parametrize("command", ["run", "check", "clean"])
def test_a_missing_config_gets_a_remedy(command):
    with pytest.raises(SystemExit, match=r"cannot read config\.yaml: .*ratebench init"):
        main([command])


def test_clean_keeps_what_any_given_config_uses():
    keys = {}
    for name in ("iris", "wine"):
        Path(f"{name}.yaml").write_text(f"rls: {{study: {{data: {{dataset: {name}}}}}}}")
        keys[name] = studies_of(load_config(f"{name}.yaml"))["study"].work.keys
    every = [*keys["iris"], *keys["wine"], "stale"]
    DiskStore(Path("results/cells")).put(dict.fromkeys(every, RECORD))
    Path("broken.yaml").write_text("rls: {study: {data: {path: moved.csv}}}")

    def missing_after_cleaning(*files):
        main(["clean", *files])
        return DiskStore(Path("results/cells")).missing(every)

    with pytest.raises(SystemExit, match=r"moved\.csv"):
        main(["clean", "broken.yaml"])
    assert missing_after_cleaning("iris.yaml", "wine.yaml") == ["stale"]
    assert missing_after_cleaning("iris.yaml") == [*keys["wine"], "stale"]


def test_snakemake_refuses_a_bad_config_in_one_line_before_any_work(project):
    project.config.write_text("rls:\n  a: {data: {dataset: iris}}\n  a: {data: {dataset: wine}}\n")
    output = project.run(project.snakemake(), succeeds=False)
    assert "error: rls.a: given twice, on lines 2 and 3; remove or rename one\n" in output
    assert not project.results.exists()


def test_run_takes_its_file_after_the_options_too(project):
    (project.path / "mine.yaml").write_text("rls: {mine: {data: {dataset: iris}}}")
    assert "study=mine" in project.run(["ratebench", "run", "--dry-run", "mine.yaml"])
    assert not project.results.exists()


def test_run_passes_on_snakemakes_complaint_about_an_option(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["run", "--corse", "2"])
    assert "unrecognized arguments: --corse" in capsys.readouterr().err


def test_check_refuses_a_study_that_no_worker_here_could_hold(capsys, monkeypatch):
    monkeypatch.setattr(inventory, "MEMORY_LIMIT", 2 * 2**30)
    study = "rls: {big: {data: {dataset: sine, rows: 40000}, solver: cholesky, alpha: 1}}"
    Path("config.yaml").write_text(study)
    with pytest.raises(SystemExit, match=r"rls.big needs about .* GiB, and this machine has 2.00"):
        main(["check"])
    assert "is valid" not in capsys.readouterr().out

    monkeypatch.setattr(inventory, "MEMORY_LIMIT", 64 * 2**30)
    main(["check"])
    assert "is valid" in capsys.readouterr().out


def test_check_gives_no_time_to_sizes_that_would_be_skipped(capsys, monkeypatch):
    monkeypatch.setattr(inventory, "MEMORY_LIMIT", 23 * 2**30)
    study = "scaling: {s: {solvers: cholesky, workers: 1, speedup_size: 500, sizes: [%s]}}"
    outputs = []
    for sizes in ("500", "500, 2000000"):
        Path("config.yaml").write_text(study % sizes)
        main(["check"])
        outputs.append(capsys.readouterr().out)
    assert "2 of its cells do not fit in 23.00 GiB" in outputs[1]
    assert len({re.search(r"not yet stored: (.*?) on", output)[1] for output in outputs}) == 1


def test_a_folder_that_cannot_be_written_is_refused_in_one_line(project):
    project.config.write_text("rls: {mine: {data: {dataset: iris}}}")
    project.results.mkdir()
    script = 'mount -t tmpfs -o ro none results; exec "$@"'
    command = [*project.with_own_mounts(), "sh", "-c", script, "-", "ratebench", "run"]
    *_, last = project.run(command, succeeds=False).splitlines()
    assert last.startswith(f"error: output: you cannot write in {project.results};")


class Payload:
    """Unpickling it makes a folder."""

    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_no_code_in_a_config_a_store_or_a_model_is_run():
    Path("config.yaml").write_text("seed: !!python/object/apply:os.mkdir [ran]")
    with pytest.raises(SystemExit, match="tags are not supported"):
        main(["check"])

    payload = np.array([Payload()])
    Path("v2").mkdir()
    np.savez("v2/pack.npz", key=payload, schema=payload, estimator_format=payload)
    with pytest.raises(ValueError, match="allow_pickle"):
        DiskStore(Path()).get("key")
    for load in (ratebench.load_model, ratebench.load_estimator):
        with pytest.raises(ratebench.InputError, match="intact"):
            load("v2/pack.npz")
    assert not Path("ran").exists()

    np.load("v2/pack.npz", allow_pickle=True)["key"]
    assert Path("ran").exists()
