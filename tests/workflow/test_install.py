"""Install into an empty environment, and use it far from the checkout."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(
    "RATEBENCH_TEST_INSTALL" not in os.environ,
    reason="this downloads every dependency; set RATEBENCH_TEST_INSTALL=1 to run it",
)


def install(project, requirement):
    """In a path with a space, with the newest dependencies that the package allows."""
    environment = project.path / "environment"
    project.run(["uv", "venv", "--python", sys.executable, environment])
    project.run(["uv", "pip", "install", "--compile", "--python", environment, requirement])
    project.environment["PATH"] = f"{environment / 'bin'}{os.pathsep}{os.defpath}"


def starter_report(project):
    project.run(["ratebench", "init", "."])
    output = project.run(["ratebench", "run"])
    (log,) = project.path.glob(".snakemake/log/*.log")
    assert f"Provided cores: {len(os.sched_getaffinity(0))}" in log.read_text()
    assert str(project.repository) not in output
    assert "Nothing to be done" in project.run(["ratebench", "run", "config.yaml", "--dry-run"])
    return (project.path / "reports/index.html").read_text()


def test_from_a_wheel(project, repository):
    project.run(["uv", "build", "--out-dir", "dist", repository])
    [wheel] = project.path.glob("dist/*.whl")
    install(project, wheel)
    assert "diabetes" in starter_report(project)
    assert "compute_cells" in project.run(["ratebench", "run", "-nF", "--profile", "pbs"])
    # After `pip install .` the checkout's own Snakefile works too.
    assert "render_report" in project.run(project.snakemake("--dry-run", "--forceall"))


def test_from_a_git_url(project, repository):
    commit = subprocess.check_output(
        ["git", "rev-parse", "HEAD"], cwd=repository, text=True
    ).strip()
    install(project, f"git+{repository.as_uri()}@{commit}")
    assert commit in starter_report(project)
