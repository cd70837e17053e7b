"""`ratebench report` on today's tables: it tells what made them, wherever they now lie."""

import json
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from bs4 import BeautifulSoup
from ratebench.cli.main import main
from ratebench.config import parse_config
from ratebench.jobs import reporting
from ratebench.jobs.studies import studies_of
from ratebench.runtime.cells import MemoryStore
from ratebench.runtime.provenance import COMMAND_VARIABLE

TABLES, RETIRED, PAGE = Path("results/tables"), Path("results/retired"), Path("reports/index.html")


def study(alpha=1.0, path="rows.csv"):
    return {"data": {"path": path}, "kernel": {"gamma": 1.0}, "alpha": alpha}


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{x * x % 7},{x % 3},{x**0.5}\n" for x in range(30))
    Path("rows.csv").write_text(f"a,b,y\n{rows}")


def tabulated(seed=0, **studies):
    config = parse_config({"seed": seed, "rls": studies})
    for name, each in studies_of(config).items():
        each.work.compute(store := MemoryStore())
        reporting.tabulate(config, each, store, TABLES / name, "of the tables")
    return config


def redrawn(seed=0, **studies):
    Path("config.yaml").write_text(yaml.safe_dump({"seed": seed, "rls": studies}))
    main(["report"])
    return BeautifulSoup(PAGE.read_text("utf-8"), "html.parser")


def configs(page):
    return [yaml.safe_load(text.text) for text in page.select("#reproduce pre")]


def test_it_draws_the_runs_page_without_the_data_or_the_fingerprint():
    config = tabulated(fit=study())
    reporting.judge(config, TABLES)
    reporting.render(config, TABLES, PAGE, 1, "0123abc")
    tag, of_the_run = '<meta name="fingerprint" content="0123abc">\n', PAGE.read_text("utf-8")
    Path("rows.csv").unlink()
    page = redrawn(fit=study())
    assert tag in of_the_run
    assert PAGE.read_text("utf-8") == of_the_run.replace(tag, "")
    assert not page.select(".alert")
    assert [parse_config(each) for each in configs(page)] == [config]


def test_the_page_describes_what_made_the_tables(monkeypatch, capsys):
    monkeypatch.setenv(COMMAND_VARIABLE, "the first command")
    tabulated(kept=study(), edited=study(), refused=study())
    monkeypatch.setenv(COMMAND_VARIABLE, "the second command")
    tabulated(seed=5, reseeded=study())
    manifest = json.loads((path := TABLES / "reseeded/manifest.json").read_text())
    manifest["study"]["provenance"] |= {"commit": "c0ffee", "hardware": {"processor": "abacus"}}
    path.write_text(json.dumps(manifest))
    monkeypatch.setenv(COMMAND_VARIABLE, "the command of today")

    page = redrawn(edited=study(9, "new.csv"), kept=study(), refused={"a": 1}, reseeded=study())
    warning = "The config has changed since the tables of edited, refused and reseeded were made."
    assert warning in page.header.text and warning in capsys.readouterr().out
    assert "new.csv" not in page.text and "the command of today" not in page.text
    first, second = (facts.text for facts in page.select("#reproduce .facts"))
    assert "the first command" in first
    assert all(fact in second for fact in ("the second command", "c0ffee", "abacus"))
    made = [(each["seed"], list(each["rls"])) for each in configs(page)]
    assert made == [(0, ["edited", "kept", "refused"]), (5, ["reseeded"])]
    assert configs(page)[0]["rls"]["edited"]["alpha"] == [1]


def test_a_removed_study_is_retired_and_still_gets_its_report(caplog):
    (TABLES / "my notes").mkdir(parents=True)
    (TABLES / "my notes/manifest.json").write_text('{"format": "mine"}')
    other = tabulated(other=study())
    for alpha in (2, 3, 4):
        tabulated(fit=study(alpha))
        with caplog.at_level(logging.INFO):
            reporting.judge(other, TABLES)
    assert [str(RETIRED) in line for line in caplog.messages] == [True] * 3
    assert {path.name for path in TABLES.iterdir() if path.is_dir()} == {"my notes", "other"}
    kept = {path.parent.name: json.loads(path.read_text()) for path in RETIRED.glob("*/*.json")}
    alphas = {name: manifest["study"]["settings"]["alpha"] for name, manifest in kept.items()}
    assert alphas == {"fit": [2], "fit~2": [3], "fit~3": [4]}
    assert configs(redrawn(fit=study(4)))[0]["rls"]["fit"]["alpha"] == [4]


@pytest.fixture
def _open_umask():
    before = os.umask(0o002)
    yield
    os.umask(before)


def modes(*paths):
    return {path.stat().st_mode & 0o777 for path in paths}


@pytest.mark.usefixtures("_open_umask")
@pytest.mark.parametrize("in_a_run", [True, False])
@pytest.mark.parametrize(
    ("closed", "mode", "expected"),
    [("fit/predictions.csv", 0o640, 0o660), ("fit", 0o700, 0o600), ("fit/model.npz", 0o600, 0o664)],
)
def test_the_report_is_no_more_open_than_its_tables(in_a_run, closed, mode, expected):
    config = tabulated(public=study(), fit=study())
    reporting.judge(config, TABLES)
    redrawn(public=study(), fit=study())
    assert modes(PAGE) == {0o664}
    (TABLES / closed).chmod(mode)
    reporting.render(config, TABLES, PAGE) if in_a_run else main(["report"])
    beside = list(Path("reports/index_files").iterdir())
    assert beside and modes(PAGE, *beside) == {expected}


@pytest.mark.usefixtures("_open_umask")
@pytest.mark.parametrize(
    ("of_page", "of_tables", "expected"),
    [(0o644, 0o755, 0o644), (0o600, 0o755, 0o600), (0o644, 0o750, 0o640)],
)
def test_an_earlier_page_is_copied_no_more_open(of_page, of_tables, expected):
    shutil.copytree(Path(__file__).parents[1] / "samples/2e43672/tables/sine", TABLES / "sine")
    for path in (TABLES / "sine").iterdir():
        path.chmod(0o644)
    (TABLES / "sine").chmod(of_tables)
    PAGE.parent.mkdir()
    PAGE.write_text("the release's own page")
    PAGE.chmod(of_page)
    os.utime(PAGE, (1e9, 1e9))
    redrawn(sine=study())
    kept = PAGE.with_stem("index.earlier")
    assert modes(kept) == {expected} and kept.stat().st_mtime == 1e9


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("manifest.json", None, "manifest.json is missing or unreadable"),
        ("manifest.json", lambda text: b"[]", "manifest.json is missing or unreadable"),
        ("manifest.json", lambda text: text.replace(b'"settings"', b'"s"'), "not describe a study"),
        ("scores.csv", None, "cannot read scores.csv: No such file"),
        ("scores.csv", lambda text: b"", "cannot read scores.csv"),
        ("scores.csv", lambda text: text.replace(b",", b";"), "its columns are not those"),
        ("predictions.csv", lambda text: text[:-5], "its last row is cut short"),
        ("predictions.csv", lambda text: text[: text.index(b"\n") + 1], "has 0 of its 6 rows"),
    ],
)
def test_damaged_tables_get_one_error_with_the_remedy(name, damage, cause):
    tabulated(fit=study())
    path = TABLES / "fit" / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(SystemExit, match=f"^error: .*{cause}.*`ratebench run`$"):
        redrawn(fit=study())
    assert not PAGE.exists()


def test_missing_tables_get_one_error_with_the_remedy():
    with pytest.raises(SystemExit, match=r"rls\.fit has no tables in .*`ratebench run` makes them"):
        redrawn(fit=study())


def test_judging_loads_no_compiler_and_no_plotting_library():
    """The samples have every kind of study."""
    sample = Path(__file__).parents[1] / "samples/2e43672"
    program = f"""
import shutil, sys, pathlib
from ratebench.config import load_config
from ratebench.jobs import reporting
shutil.copytree({str(sample)!r}, ".", dirs_exist_ok=True)
reporting.judge(load_config("config.yaml"), pathlib.Path("tables"))
print(*{{"numba", "sklearn", "seaborn", "matplotlib", "scipy.stats"}} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
