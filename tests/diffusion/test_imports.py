"""Every job is a new process, so each part of a study loads only the libraries that it uses."""

import pickle
import subprocess
import sys

import pytest
from ratebench.runtime.cells import MemoryStore
from ratebench.spec import parse
from ratebench.studies.diffusion import work
from ratebench.studies.diffusion.spec import DiffusionSpec
from ratebench.studies.diffusion.study import DiffusionStudy

NEVER = {"sklearn", "seaborn", "matplotlib", "scipy.stats", "scipy.integrate"}
ONLY_TO_COMPUTE = {"numba", "llvmlite", "distributed"}
STUDY = {
    "problem": {"regularization": 1},
    "step": {"mu": 0.1, "decay": 0},
    "iterations": 10,
    "seeds": 2,
    "strategies": {
        "tuned": {"kind": "atc", "step": {"mu": [0.1, 0.2]}},
        "sparse": {"kind": "choco", "gamma": 0.5, "compression": {"kind": "top_k", "k": 1}},
    },
    "topologies": {"ring": {"kind": "ring", "nodes": 3}},
}
CHECK = """
from ratebench.config import KINDS, parse_config
spec = parse_config({"diffusion": {"mine": given[0]}}).diffusion["mine"]
study = KINDS["diffusion"].study(spec, 0)
assert study.keys and study.estimate.cells and not study.cautions
study.readings
"""


def loaded_by(script, *given):
    """The modules in a new process, after a script that reads `given`."""
    script = f"import pickle, sys\ngiven = pickle.load(sys.stdin.buffer)\n{script}"
    command = [sys.executable, "-c", f"{script}\nprint(*sys.modules)"]
    return set(subprocess.check_output(command, input=pickle.dumps(given)).decode().split())


@pytest.fixture
def on_a_table(tmp_path):
    rows = (f"{row % 7},{'ab'[row % 2]},{'xyz'[row % 3]}\n" for row in range(40))
    (tmp_path / "rows.csv").write_text("size,site,label\n" + "".join(rows))
    data = {"path": tmp_path / "rows.csv", "target": "label"}
    return STUDY | {"problem": {"loss": "softmax", "regularization": 1, "data": data}}


def test_checking_a_study_loads_no_compiler_and_no_tables():
    study = STUDY | {"strategies": STUDY["strategies"] | {"a": {"kind": "atc", "weights": "tuned"}}}
    loaded = loaded_by(CHECK, study)
    assert loaded & {"networkx", *NEVER, *ONLY_TO_COMPUTE, "pandas", "scipy.optimize"} == {
        "networkx"
    }


def test_tabulating_loads_no_compiler(on_a_table):
    DiffusionStudy(parse(DiffusionSpec, on_a_table), 0).compute(store := MemoryStore())
    loaded = loaded_by(f"{CHECK}assert study.tabulate(given[1])", on_a_table, store)
    assert loaded & {"pandas", *NEVER, *ONLY_TO_COMPUTE} == {"pandas"}


def test_computing_loads_nothing_that_fits_or_draws(on_a_table):
    loaded = loaded_by(f"{CHECK}study.compute(given[1])", on_a_table, MemoryStore())
    assert loaded & {"numba", *NEVER} == {"numba"}


def test_a_worker_loads_nothing_that_reads_files(on_a_table):
    grid = DiffusionStudy(parse(DiffusionSpec, on_a_table), 0).grid
    (task,) = work.search_tasks(grid, MemoryStore())
    loaded = loaded_by("assert given[0].function(*given[0].arguments)", task)
    assert loaded & {"numba", *NEVER, "pandas", "networkx", "scipy.optimize"} == {"numba"}
