"""The command that each rule runs. It is private to the workflow."""

import argparse
import json
import os
from functools import partial
from pathlib import Path

from ratebench.jobs.process import run_as_job
from ratebench.runtime.launch import preload_for_workers


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ratebench.jobs", description=__doc__)
    parser.add_argument("step", choices=["compute", "tabulate", "judge", "render"])
    parser.add_argument("--config", type=Path, required=True, help="the settings, as JSON")
    parser.add_argument("--parent", type=int, required=True, help="stop if this process dies")
    parser.add_argument("--study", help="the name of the study's folder")
    parser.add_argument("--cores", type=int, default=os.cpu_count(), help="default: the whole host")
    parser.add_argument("--preload", help="the module that local workers will need")
    parser.add_argument("--input", type=Path)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--log", type=Path, required=True)
    job = parser.parse_args()
    run_as_job(partial(run_step, job), job.study or job.step, job.log, job.parent)


def run_step(job: argparse.Namespace) -> None:
    if job.preload:
        preload_for_workers(job.preload)
    # Imported late: a signal must find its handler in place, and each worker reloads this file.
    from ratebench.config import parse_config
    from ratebench.jobs import steps
    from ratebench.jobs.studies import studies_of

    config = parse_config(json.loads(job.config.read_bytes()))
    studies = studies_of(config)
    match job.step:
        case "compute":
            steps.compute(config, studies[job.study], job.cores, job.output, job.log.parent)
        case "tabulate":
            steps.tabulate(studies[job.study], job.input, job.output)
        case "judge":
            steps.judge(config, job.output.parent)
        case "render":
            steps.render(config, job.input.parent, job.output)


if __name__ == "__main__":
    main()
