"""The recipes of CONTRIBUTING.md work: each is applied, as the page says, to a copy of the package.

A new process then imports that copy, and runs the checks in recipe_checks.py.
"""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ratebench.runtime.keys import PACKAGE

RECIPES = ("method", "loss", "compressor", "topology", "kernel")


def first_line_of(name, source):
    """Where the statement that defines this name begins, counted from zero."""
    for statement in ast.parse(source).body:
        stored = (n for n in ast.walk(statement) if isinstance(getattr(n, "ctx", 0), ast.Store))
        if name in (getattr(statement, "name", ""), *(getattr(n, "id", "") for n in stored)):
            return statement.lineno - 1
    raise LookupError(f"the page names {name}, which its file does not define")


def apply(section, package):
    file, above = re.search(r"Add [^.`]* to `(\S+)`(?:, above `(\w+)`)?", section).groups()
    source = (package / file).read_text()
    lines = source.splitlines(keepends=True)
    code = re.search(r"```py\n(.*?)```", section, re.DOTALL)[1]
    lines.insert(first_line_of(above, source) if above else len(lines), code)
    (package / file).write_text("".join(lines))


@pytest.mark.slow
def test_each_recipe_computes_what_it_says(repository, tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "ratebench")
    page = (repository / "CONTRIBUTING.md").read_text()
    sections = dict(re.findall(r"^### A (\w+)\n(.*?)(?=^#|\Z)", page, re.MULTILINE | re.DOTALL))
    for recipe in RECIPES:
        apply(sections[recipe], package)
    checks = shutil.copy(Path(__file__).with_name("recipe_checks.py"), tmp_path)
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path}/checks", checks],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
