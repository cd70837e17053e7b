"""What the workflow adds to a sweep of many small cells."""

import argparse
import json
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from dask.system import cpu_count

TOPOLOGIES = ("ring", "path", "star", "complete")
NOISE_LEVELS = 25
SETTINGS = 4 * len(TOPOLOGIES) * NOISE_LEVELS


def sweep(seeds: int, iterations: int) -> dict[str, Any]:
    """The paper's problem on 8 nodes, in SETTINGS settings that all differ."""
    study = {
        "problem": {"truth": [1.0, -0.5], "regularization": 5},
        "step": {"mu": 1},
        "iterations": iterations,
        "seeds": seeds,
        "strategies": {
            f"{kind} {weights}": {"kind": kind, "weights": weights}
            for kind in ("atc", "cta")
            for weights in ("metropolis", "hastings")
        },
        "topologies": {kind: {"kind": kind, "nodes": 8} for kind in TOPOLOGIES},
        "noise": {
            f"level {level}": {"variances": [1] * 6 + [4 * level] * 2}
            for level in range(1, NOISE_LEVELS + 1)
        },
    }
    return {"diffusion": {"sweep": study}}


def run(folder: Path, config: dict[str, Any], *options: str) -> tuple[float, dict[str, int]]:
    """The seconds that `ratebench run` takes, and the peak memory of Snakemake and of its jobs."""
    (folder / "config.json").write_text(json.dumps(config))
    command = [sys.executable, "-c", "from ratebench.cli.main import main; main()"]
    peaks: dict[str, int] = {}
    start = time.perf_counter()
    with (folder / "terminal.txt").open("w") as terminal:
        snakemake = psutil.Popen(
            [*command, "run", "config.json", *options],
            cwd=folder,
            stdout=terminal,
            stderr=subprocess.STDOUT,
        )
    while snakemake.poll() is None:
        with suppress(psutil.Error):
            jobs = [job for job in snakemake.children(recursive=True) if _runs_a_script(job)]
            for process in (snakemake, *jobs):
                name = "job" if process in jobs else "snakemake"
                peaks[name] = max(peaks.get(name, 0), process.memory_info().rss)
        time.sleep(0.1)
    if snakemake.returncode:
        sys.exit((folder / "terminal.txt").read_text())
    return time.perf_counter() - start, peaks


def _runs_a_script(process: psutil.Process) -> bool:
    return any(argument.endswith(".py") for argument in process.cmdline()[1:2])


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=100_000)
    parser.add_argument("--iterations", type=int, default=10_000)
    options = parser.parse_args(argv)
    seeds, workers = max(1, options.cells // SETTINGS), cpu_count()
    config = sweep(seeds, options.iterations)
    print(f"{seeds * SETTINGS:,} cells of {options.iterations:,} iterations, {workers} workers")

    with TemporaryDirectory() as name:
        folder = Path(name)
        marker = "results/cells/sweep.computed"
        run(folder, sweep(1, 10), marker)  # compiles the kernels
        (folder / marker).unlink(missing_ok=True)
        dry_run, _ = run(folder, config, "--dry-run")
        every_core = ("--set-threads", f"compute_cells={workers}")
        total, peaks = run(folder, config, marker, "--notemp", *every_core)
        log = (folder / "results/logs/studies/sweep/compute.log").read_text()
        tabulating, table_peaks = run(folder, config, "results/tables/sweep")
        stored = sum(path.stat().st_size for path in folder.glob("results/cells/*/*"))

    [(elapsed, in_tasks)] = re.findall(r"in ([\d.]+) s; their tasks took ([\d.]+) s", log)
    computing = float(in_tasks) / workers
    coordinator = max(peaks.values())
    print(f"  dry run                   {dry_run:7.1f} s")
    print(f"  computing, per worker     {computing:7.1f} s")
    overhead = float(elapsed) / computing - 1
    print(f"  scheduling and storage    {overhead:7.1%}     of computing")
    print(f"  start-up and teardown     {total - float(elapsed):7.1f} s")
    print(f"  coordinating process      {coordinator / 1e9:7.2f} GB")
    print(f"  store                     {stored / 1e9:7.2f} GB")
    print(f"  tables                    {tabulating:7.1f} s, {table_peaks['job'] / 1e9:.2f} GB")
