"""The wait for a first report, beside that of another release."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ratebench.benchmark.command import median_and_range, suite_parser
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


class Release(NamedTuple):
    checkout: Path
    python: Path


class Wait(NamedTuple):
    seconds: float
    lines: int
    """The number of lines that the run printed."""


def run(release: Release, config: Path, compiled: Path) -> Wait:
    """`ratebench run` in an empty folder. numba keeps its code in `compiled`."""
    with TemporaryDirectory() as folder:
        command = [str(release.python.with_name("ratebench")), "run", str(config)]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(compiled)}
        [seconds], done = time_runs(
            lambda: subprocess.run(command, cwd=folder, env=environment, capture_output=True)
        )
    if done.returncode:
        sys.exit(done.stderr.decode())
    return Wait(seconds, (done.stdout + done.stderr).count(b"\n"))


def tiny(release: Release) -> dict[str, Wait]:
    with TemporaryDirectory() as name:
        config = Path(name) / "tiny.json"
        config.write_text(json.dumps({"diffusion": {"tiny": TINY_STUDY}}))
        states = ("with compilation", "already compiled")
        return {f"tiny study, {state}": run(release, config, Path(name)) for state in states}


def default(release: Release) -> dict[str, Wait]:
    with TemporaryDirectory() as name:
        config = release.checkout / "config/config.yaml"
        return {"default config, with compilation": run(release, config, Path(name))}


CASES = {"tiny": tiny, "default": default}


def main(argv: Sequence[str]) -> None:
    checkout = PACKAGE.parent.parent
    cases = list(CASES) if (checkout / "config/config.yaml").exists() else ["tiny"]
    parser = suite_parser("first_run", __doc__, cases, repeats=1)
    parser.add_argument("--peer", type=Path, help="another checkout, after `uv sync` in it")
    options = parser.parse_args(argv)
    releases = [Release(checkout, Path(sys.executable))]
    if options.peer:
        peer = options.peer.absolute()
        releases.append(Release(peer, peer / ".venv/bin/python"))
    for case in options.cases:
        rounds = [list(map(CASES[case], releases)) for _ in range(options.repeats)]
        for name in rounds[0][0]:
            print(f"{name}: {describe([[each[name] for each in turn] for turn in rounds])}")


def describe(rounds: Sequence[Sequence[Wait]]) -> str:
    """Each round has our wait, and then the peer's if there is one."""
    sides = [
        f"{median(wait.seconds for wait in side):.1f} s and {side[0].lines} lines"
        for side in zip(*rounds, strict=True)
    ]
    if len(sides) == 1:
        return sides[0]
    ratios = [ours.seconds / peer.seconds for ours, peer in rounds]
    return f"{sides[0]}; the peer {sides[1]}; {median_and_range(ratios, 'of its time')}"
