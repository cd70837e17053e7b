"""Time an estimator's fit under this checkout and another, in CPU seconds on one thread."""

import os
import pickle
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ratebench.benchmark.command import median_and_range
from ratebench.benchmark.solver_runs import WARM_UP_ROWS
from ratebench.runtime.launch import ONE_THREAD

_SCRIPT = Path(__file__).with_name("timed_fit.py")


@dataclass(frozen=True)
class Timed:
    seconds: float
    predictions: np.ndarray
    fitted: dict[str, Any]
    """The fitted attributes that are single values, such as `alpha_`."""


@dataclass(frozen=True)
class Fit:
    """`ratebench.<estimator>(**settings).fit(X, y)`, and then its predictions `at` some rows."""

    estimator: str
    settings: Mapping[str, Any]
    X: np.ndarray
    y: np.ndarray
    at: np.ndarray
    warm_up_rows: int = WARM_UP_ROWS
    """The rows of a first, untimed fit, which loads the compiled code."""

    def timed(self, checkout: Path | None = None) -> Timed:
        """Run it in a process of its own, under another checkout or else this one."""
        python = python_of(checkout) if checkout else sys.executable
        job = self.estimator, dict(self.settings), self.X, self.y, self.at, self.warm_up_rows
        # With this checkout on its path, the other's Python would time the wrong code.
        environment = os.environ | ONE_THREAD | ({"PYTHONPATH": ""} if checkout else {})
        with TemporaryDirectory() as folder:
            files = Path(folder, "job"), Path(folder, "result")
            files[0].write_bytes(pickle.dumps(job))
            command = [str(python), "-P", str(_SCRIPT), *map(str, files)]
            done = subprocess.run(command, env=environment, capture_output=True, text=True)
            if done.returncode:
                sys.exit(done.stderr or f"{python} ended with status {done.returncode}")
            seconds, predictions, fitted = pickle.loads(files[1].read_bytes())
        return Timed(seconds, np.array(predictions), fitted)


def python_of(checkout: Path) -> Path:
    python = checkout.absolute() / ".venv/bin/python"
    if not python.exists():
        sys.exit(f"{python} does not exist; give a checkout of ratebench, after `uv sync` in it")
    return python


def describe_turns(ours: Sequence[Timed], peers: Sequence[Timed]) -> str:
    """The median times, and the ratio within each turn if there is a peer."""
    text = f"{median(fit.seconds for fit in ours):.3g} CPU seconds"
    if not peers:
        return text
    ratios = [peer.seconds / fit.seconds for fit, peer in zip(ours, peers, strict=True)]
    speed = median_and_range(ratios, "times its speed")
    return f"{text}; the peer {median(fit.seconds for fit in peers):.3g}; {speed}"
