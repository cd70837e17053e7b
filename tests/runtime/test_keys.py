"""A key covers every module that can run for its record, and the libraries' versions."""

import subprocess
import sys

import pytest
from ratebench.runtime import keys
from ratebench.runtime.imports import import_closure, source_in

CELLS = {
    "ratebench.studies.diffusion.grid": "ratebench.diffusion.network",
    "ratebench.studies.diffusion.cells": "ratebench.simd.functions",
    "ratebench.studies.rls.fits": "ratebench.kernels.radial",
    "ratebench.studies.scaling.bench": "ratebench.rls.solvers.cg",
    "ratebench.studies.kernel_diffusion.baselines": "ratebench.rls.estimators",
}


@pytest.mark.parametrize("module", CELLS)
@pytest.mark.slow
def test_a_key_covers_what_python_imports_and_no_report(module):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    covered = set(keys.code_files(module))
    assert covered >= {CELLS[module], *(name for name in loaded if name.startswith("ratebench"))}
    assert not [name for name in covered if "report" in name.split(".")]


def test_imports_count_wherever_they_can_run(tmp_path):
    (tmp_path / "p").mkdir()
    for name in ("__init__", "late", "tried", "typed", "unused"):
        (tmp_path / f"p/{name}.py").touch()
    (tmp_path / "p/main.py").write_text(
        "def f():\n    from . import late\n"
        "try:\n    pass\nexcept ImportError:\n    from p.tried import x\n"
        "if TYPE_CHECKING:\n    import p.typed\n"
    )
    found = import_closure(["p.main"], lambda n: source_in(tmp_path, n), lambda p: p.read_bytes())
    assert {name for name, path in found.items() if path} == {"p", "p.main", "p.late", "p.tried"}


@pytest.mark.parametrize("library", ["numpy", "numba"])
def test_another_version_of_a_library_changes_the_key(library, monkeypatch):
    before = keys.code_key.__wrapped__("ratebench.errors")
    monkeypatch.setattr(keys, "_versions", keys._versions.__wrapped__)
    version = keys.metadata.version
    monkeypatch.setattr(keys.metadata, "version", lambda n: "0" if n == library else version(n))
    assert keys.code_key.__wrapped__("ratebench.errors") != before
