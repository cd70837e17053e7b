"""What reproduces a run: its code, config, libraries, hardware and command."""

import json
import os
import platform
import re
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from ratebench.errors import RunError
from ratebench.runtime.keys import NUMERICAL_LIBRARIES, PACKAGE, package_key

COMMAND_VARIABLE = "RATEBENCH_COMMAND"
"""Carries the user's command line to the jobs, which may run on other hosts."""

_ON_WORKERS = ("ratebench", *NUMERICAL_LIBRARIES, "dask", "distributed")
_ELSEWHERE = ("matplotlib", "seaborn", "snakemake")
_NOT_ON_WORKERS = {"report", "cli", "benchmark", "workflow"}


def provenance(config: dict[str, Any]) -> dict[str, Any]:
    return {
        "commit": _commit(),
        "config": config,
        "versions": {"python": platform.python_version()} | _versions(_ON_WORKERS + _ELSEWHERE),
        "hardware": hardware(),
        "command": os.environ.get(COMMAND_VARIABLE, "unknown"),
    }


def hardware() -> dict[str, str]:
    processor = platform.machine()
    with suppress(OSError):
        if model := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            processor = model[1]
    return {
        "processor": processor,
        "cores": f"{psutil.cpu_count()} logical, {psutil.cpu_count(logical=False)} physical",
        "memory": f"{psutil.virtual_memory().total / 2**30:.1f} GiB",
        "system": platform.platform(),
    }


@cache
def installation() -> dict[str, str]:
    """All that must agree between the process that keys a cell and the one that computes it."""
    source = package_key(lambda path: path.suffix == ".py" and not _NOT_ON_WORKERS & {*path.parts})
    python = ".".join(platform.python_version_tuple()[:2])
    return {"python": python, **_versions(_ON_WORKERS), "ratebench source": source[:12]}


def require_same_installation(here: dict[str, str], there: dict[str, str], where: str) -> None:
    differences = [
        f"{name} is {version} here and {there.get(name, 'missing')} there"
        for name, version in here.items()
        if there.get(name) != version
    ]
    if differences:
        raise RunError(
            f"version mismatch with {where}: {'; '.join(differences)}. "
            "Install the same versions there, and restart it"
        )


def _versions(packages: tuple[str, ...]) -> dict[str, str]:
    return {package: metadata.version(package) for package in packages}


def _commit() -> str:
    """The commit that the package was installed from, or that its checkout stands at."""
    origin = json.loads(metadata.distribution("ratebench").read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        return origin["vcs_info"]["commit_id"]
    try:
        # An installed package can lie inside someone else's repository without being part of it.
        _git("ls-files", "--error-unmatch", "__init__.py")
        changed = _git("status", "--porcelain", ".")
        return _git("rev-parse", "HEAD") + (" with local changes" if changed else "")
    except (OSError, subprocess.CalledProcessError):
        return f"unknown (source digest {installation()['ratebench source']})"


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.check_output(command, cwd=PACKAGE, text=True, stderr=subprocess.PIPE).strip()
