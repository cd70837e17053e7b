"""Any study runs from Python, and gives the numbers that the first release gave."""

import io
from pathlib import Path

import pandas as pd
import pytest
import ratebench
from ratebench.config_file import read_config

SAMPLES = Path(__file__).parents[1] / "samples/2e43672"
CONFIG = read_config(SAMPLES / "config.yaml")
CONFIG["kernel_diffusion"]["features"]["splits"] = 1  # That commit had no other.
COMPARED = {
    "diffusion": (["logistic", "squares", "table"], ["summary", "rates", "claims"]),
    "rls": (["diabetes"], ["predictions"]),
    "kernel_diffusion": (["features"], ["summary", "baselines"]),
}
"""The labels and the tables of each kind of study."""
RIGHTED = "target|theory_note|holds_from"
"""The columns that follow from the default target, or from where a prediction is given."""


@pytest.fixture(autouse=True)
def _writes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("kind", "label"), [(k, label) for k in COMPARED for label in COMPARED[k][0]]
)
def test_a_seed_keeps_its_numbers(kind, label):
    tables = ratebench.run_study(CONFIG[kind][label], seed=CONFIG["seed"], kind=kind)
    for name in COMPARED[kind][1]:
        file = SAMPLES / "tables" / ("" if name == "claims" else label) / f"{name}.csv"
        then = pd.read_csv(file)
        now = pd.read_csv(io.StringIO(tables[file.stem].to_csv(index=False)))
        if file.stem == "claims":
            then = then.loc[then.study == label, "claim":"verdict"].assign(study=kind)
            # That commit judged the finite-time theory where it does not hold, too.
            then = then[then.claim != "finite_time"].reset_index(drop=True)
            now = now[now.claim.isin(then.claim)].reset_index(drop=True)
        if kind == "diffusion" and file.stem != "claims":
            then = then.drop(columns=then.filter(regex=RIGHTED).columns)
            for name in then.filter(regex="^(theory|slope)_finite$"):
                then[name] = then[name].where(now[name].notna())
        pd.testing.assert_frame_equal(
            now[then.columns], then, rtol=1e-6, atol=1e-12, check_dtype=False, obj=file.name
        )


def test_a_scaling_study_gives_its_timings():
    study = {"sizes": [32, 64], "workers": 1, "solvers": "cholesky", "speedup_size": 64}
    tables = ratebench.run_study(study | {"repeats": 1}, kind="scaling")
    assert tables["scaling"].query("solver == 'cholesky'").difference.max() < 1e-9
    assert tables["claims"].verdict.tolist() == ["outside regime"]


def test_an_unknown_kind_gets_the_nearest():
    with pytest.raises(ratebench.InputError, match="did you mean 'diffusion'"):
        ratebench.run_study({}, kind="difusion")
