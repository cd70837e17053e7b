"""The wait for a first report."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ratebench.benchmark.command import suite_parser
from ratebench.runtime.keys import PACKAGE
from ratebench.runtime.stopwatch import time_runs

TINY_STUDY = {
    "problem": {"loss": "least_squares", "dimension": 2},
    "step": {"mu": 1.5},
    "iterations": 1000,
    "seeds": 16,
    "strategies": {"alone": {"kind": "noncooperative"}, "diffusion": {"kind": "atc"}},
    "topologies": {"ring": {"kind": "ring", "nodes": 4}},
    "noise": {"flat": {"variances": 1}},
}
_DEFAULT_CONFIG = PACKAGE.parent.parent / "config/config.yaml"


class Wait(NamedTuple):
    seconds: float
    lines: int
    """The number of lines that the run printed."""


def run(config: Path, compiled: Path) -> Wait:
    """`ratebench run` in an empty folder. numba keeps its code in `compiled`."""
    with TemporaryDirectory() as folder:
        command = [str(Path(sys.executable).with_name("ratebench")), "run", str(config)]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(compiled)}
        [seconds], done = time_runs(
            lambda: subprocess.run(command, cwd=folder, env=environment, capture_output=True)
        )
    if done.returncode:
        sys.exit(done.stderr.decode())
    return Wait(seconds, (done.stdout + done.stderr).count(b"\n"))


def tiny() -> dict[str, Wait]:
    with TemporaryDirectory() as name:
        config = Path(name) / "tiny.json"
        config.write_text(json.dumps({"diffusion": {"tiny": TINY_STUDY}}))
        states = ("with compilation", "already compiled")
        return {f"tiny study, {state}": run(config, Path(name)) for state in states}


def default() -> dict[str, Wait]:
    with TemporaryDirectory() as name:
        return {"default config, with compilation": run(_DEFAULT_CONFIG, Path(name))}


CASES = {"tiny": tiny, "default": default}


def main(argv: Sequence[str]) -> None:
    cases = list(CASES) if _DEFAULT_CONFIG.exists() else ["tiny"]
    options = suite_parser("first_run", __doc__, cases, repeats=1).parse_args(argv)
    for case in options.cases:
        rounds = [CASES[case]() for _ in range(options.repeats)]
        for name, first in rounds[0].items():
            seconds = median(each[name].seconds for each in rounds)
            print(f"{name}: {seconds:.1f} s and {first.lines} lines")
