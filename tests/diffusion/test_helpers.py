"""A method's key covers its helper modules and declared files, and they travel with it."""

import shutil

import numpy as np
import pytest
import ratebench
from ratebench.config import parse_config
from ratebench.errors import InputError
from ratebench.jobs.studies import checked_studies
from ratebench.runtime.cells import MemoryStore
from ratebench.spec import parse
from ratebench.studies.diffusion.spec import DiffusionSpec
from ratebench.studies.diffusion.study import DiffusionStudy

from . import plain

STEP = "def linear_step(net, w):\n    {}\n    return net.combine(w - K * net.mu * net.gradient(w))"
LAYOUTS = {
    "beside": (STEP.format("from helper import K"), {}, "methods/helper.py"),
    "at the top": ("import helper\n" + STEP.format("K = helper.K"), {}, "methods/helper.py"),
    "through another": (
        STEP.format("from helper import K"),
        {"methods/helper.py": "from deeper import K"},
        "methods/deeper.py",
    ),
    "in a package": (
        STEP.format("import tools; K = tools.K"),
        {"methods/tools/__init__.py": "from .gains import K"},
        "methods/tools/gains.py",
    ),
    "in a bare folder": (STEP.format("from tools.gains import K"), {}, "methods/tools/gains.py"),
    "on the path": (STEP.format("from far_helper import K"), {}, "elsewhere/far_helper.py"),
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def custom(path):
    return {"kind": "custom", "path": path}


def atc_risks(gain):
    return ratebench.simulate(plain.small({"kind": "atc"}, step={"mu": gain, "offset": 20})).risk


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_edited_helper_gives_new_numbers_from_the_same_store(layout, tmp_path, monkeypatch):
    method, others, edited = LAYOUTS[layout]
    store = MemoryStore()
    for gain in (1, 2):
        write(tmp_path, {"methods/mine.py": method, edited: f"K = {gain}"} | others)
        monkeypatch.syspath_prepend(tmp_path / "elsewhere")
        study = DiffusionStudy(
            parse(DiffusionSpec, plain.small(custom(tmp_path / "methods/mine.py"))), 0
        )
        study.compute(store)
        np.testing.assert_allclose(study.curves(store).risk, atc_risks(gain), rtol=1e-10)


def test_workers_need_no_files_and_keep_two_helpers_of_one_name_apart(tmp_path, client):
    method = "import helper\n" + STEP.format("K = helper.K").replace("linear_step", "numpy_step")
    for gain in (1, 2):
        write(tmp_path / f"all/{gain}", {"mine.py": method, "helper.py": f"K = {gain}"})
    strategies = {str(gain): custom(tmp_path / f"all/{gain}/mine.py") for gain in (1, 2)}
    study = DiffusionStudy(parse(DiffusionSpec, plain.small({}, strategies=strategies)), 0)
    shutil.rmtree(tmp_path / "all")
    study.compute(store := MemoryStore())
    for gain, curve in study.curves(store).groupby("strategy"):
        np.testing.assert_allclose(curve.risk, atc_risks(int(gain)), rtol=1e-10)


READER = STEP.format("K = float(gain)").replace("(net, w)", "(net, w, *, gain)")


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """Checks a study of ATC and a method that reads its gain from a file."""
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"mine.py": READER, "gain.txt": "2"})

    def checked(**keys):
        mine = custom("mine.py") | {"files": {"gain": "gain.txt"}} | keys
        study = plain.small({}, strategies={"atc": {"kind": "atc"}, "mine": mine})
        return checked_studies(parse_config({"diffusion": {"d": study}}))["d"]

    return checked


def test_a_declared_file_decides_the_keys_of_its_method_alone(reader, tmp_path):
    first = reader()
    assert reader().fingerprint == first.fingerprint
    write(tmp_path, {"gain.txt": "3"})
    second = reader()
    kept = [old == new for old, new in zip(first.work.keys, second.work.keys, strict=True)]
    assert kept == [True, True, False, False] and second.fingerprint != first.fingerprint
    assert b"3" in second.inputs.contents.values()


@pytest.mark.parametrize("form", ["linear_step", "numpy_step"])
def test_workers_get_a_declared_file_as_it_was_checked(form, reader, tmp_path, client):
    write(tmp_path, {"mine.py": READER.replace("linear_step", form)})
    study = reader().work
    write(tmp_path, {"gain.txt": "3"})
    study.compute(store := MemoryStore())
    risks = study.curves(store).query("strategy == 'mine'").risk
    np.testing.assert_allclose(risks, atc_risks(2), rtol=1e-10)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"files": {"gain": "gains.txt"}}, "gain: gains.txt: no such file; did you mean 'gain.txt"),
        ({"files": {"gain": "."}}, "gain: .: this is a folder"),
        ({"files": {"gain": "gain.txt", "more": "gain.txt"}}, "more: the step has no such option"),
        ({"options": {"gain": 1}}, "gain: `options` gives this argument too"),
    ],
)
def test_a_bad_declaration_is_refused_before_the_run(keys, message, reader):
    with pytest.raises(InputError, match=f"strategies.mine.files.{message}"):
        reader(**keys)
