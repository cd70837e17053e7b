"""What the workflow learns from Snakemake's command line and config files."""

import sys

import pytest
import yaml
from ratebench.cli.options import read_options
from ratebench.cli.rereading import reread
from ratebench.errors import InputError

TEXT = "seed: 010\nrls: {no: {alpha: 1e-3, splits: 2}}\n"


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.yaml").write_text(TEXT)


def test_the_command_line_comes_before_a_profile(tmp_path, monkeypatch):
    profile = {
        "executor": "slurm",
        "max-threads": 12,
        "default-resources": {"slurm_partition": "'long'"},
        "set-threads": {"compute_cells": 6},
    }
    (tmp_path / "site").mkdir()
    (tmp_path / "site/config.yaml").write_text(yaml.safe_dump(profile))

    def options(*arguments):
        monkeypatch.setattr(sys, "argv", ["snakemake", "--profile", "site", *arguments])
        found = read_options()
        return found.in_a_queue, found.max_threads, found.partition, found.set_threads

    assert options() == (True, 12, "long", {"compute_cells": 6})
    given = ["--default-resources", "slurm_partition=short", "--set-threads=compute_cells=3"]
    assert options(*given, "-e", "local") == (False, 12, "short", {"compute_cells": 3})

    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    monkeypatch.setenv("PWD", str(tmp_path))
    assert options("--directory", "elsewhere") == (True, 12, "long", {"compute_cells": 6})


def test_a_files_values_are_read_as_meant_and_changes_to_them_are_kept():
    given = yaml.safe_load(TEXT)
    assert given == {"seed": 8, "rls": {False: {"alpha": "1e-3", "splits": 2}}}
    meant = {"seed": 10, "rls": {"no": {"alpha": 0.001, "splits": 2}}}
    assert reread(given, ["config.yaml"]) == meant
    given["rls"][False]["splits"] = meant["rls"]["no"]["splits"] = 5
    assert reread(given | {"output": "out"}, ["config.yaml"]) == meant | {"output": "out"}


def test_only_our_own_file_is_held_to_our_rules(tmp_path):
    inner = {"rls": {"a": {}}}
    (tmp_path / "outer.yaml").write_text("mine: 1\nmine: 2\nratebench: {rls: {a: {}}}")
    assert reread(inner, ["outer.yaml"]) == inner
    (tmp_path / "ours.yaml").write_text("rls: {a: {}}\nrls: {a: {}}")
    with pytest.raises(InputError, match="given twice"):
        reread(inner, ["ours.yaml"])
