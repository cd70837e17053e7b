"""A job's arguments, and the step that they name."""

import argparse
import os
from functools import partial
from pathlib import Path
from typing import NoReturn

from ratebench.jobs.process import name_job, run_as_job
from ratebench.runtime.launch import importing, preload_for_workers


def parse_job() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m ratebench.jobs")
    parser.add_argument("step", choices=["compute", "tabulate", "judge", "render"])
    parser.add_argument("--snapshot", type=Path, required=True, help="of the config and its files")
    parser.add_argument("--parent", type=int, required=True, help="stop if this process dies")
    parser.add_argument("--server", help="the address of a process that forks for each job")
    parser.add_argument("--study", help="the name of the study's folder")
    parser.add_argument("--module", help="the one that computes the study")
    parser.add_argument("--cores", type=int, default=os.cpu_count(), help="default: the whole host")
    parser.add_argument("--workers", choices=["thread", "processes"], help="if on this host")
    parser.add_argument("--input", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--log", type=Path, required=True)
    return parser.parse_args()


def run_here(job: argparse.Namespace) -> NoReturn:
    run_as_job(partial(_run_step, job), job.study or job.step, job.log, job.parent)


def _run_step(job: argparse.Namespace) -> None:
    if job.workers == "processes":
        preload_for_workers(job.module)
    # Imported late: a signal must find its handler in place, and each worker reloads this file.
    with importing():
        from ratebench.jobs import reporting, steps
        from ratebench.jobs.snapshot import Snapshot

        snapshot = Snapshot.open(job.snapshot)
    config = snapshot.config
    if job.study:
        name_job(snapshot.studies[job.study].label)
    match job.step:
        case "compute":
            study, threaded = snapshot.study(job.study), job.workers == "thread"
            steps.compute(config, study, job.cores, job.output, job.log.parent, threaded)
        case "tabulate":
            steps.tabulate(config, snapshot.study(job.study), job.input, job.output)
        case "judge":
            reporting.judge(config, job.output.parent)
        case "render":
            reporting.render(config, job.input.parent, job.output, job.cores)
