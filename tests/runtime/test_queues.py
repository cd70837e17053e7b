"""The job scripts of each batch system, submitted to a stand-in that keeps them and runs nothing.

The expected options are those in the manuals of sbatch, of qsub for PBS Professional and for Grid
Engine, and of bsub.
"""

import os
import re
import shlex
from pathlib import Path

import dask
import pytest
from ratebench.errors import InputError, RunError
from ratebench.runtime.cells import Estimate
from ratebench.runtime.cluster_spec import Queue
from ratebench.runtime.clusters import Allocation, open_cluster, open_workers, timing_on
from ratebench.spec import parse

ESTIMATE = Estimate(cells=1, cpu_seconds=1200, shared_bytes=4 * 10**9, worker_bytes=0)


HEADERS = {
    "slurm": [
        "-p long",
        "-A lab",
        "--cpus-per-task=4",
        "--mem=12000M",
        "-t 01:30:00",
        "--exclusive",
    ],
    "pbs": [
        *("-q long", "-A lab", "-l select=1:ncpus=4:mem=12000MB", "-l walltime=01:30:00"),
        "-l place=exclhost",
    ],
    "sge": [
        *("-q long", "-P lab", "-pe smp 4", "-l mem_free=3000M", "-l h_rt=01:30:00"),
        *("-l exclusive=true", "-S /bin/bash"),
    ],
    "lsf": ["-q long", '-P "lab"', "-n 4", '-R "span[hosts=1]"', "-M 12000MB", "-W 01:30", "-x"],
}
PREFIX = {"slurm": "#SBATCH ", "pbs": "#PBS ", "sge": "#$ ", "lsf": "#BSUB "}


@pytest.fixture
def submitted(tmp_path, monkeypatch):
    """The folder that receives each submitted script, and each cancelled job's number."""
    folder = tmp_path / "my queue"
    folder.mkdir()
    quoted = shlex.quote(str(folder))
    submit = (
        f'[ "$1" = -V ] && echo "IBM Spectrum LSF 10.1" && exit; cat "$@" > {quoted}/$$.sh; echo $$'
    )
    commands = dict.fromkeys(["sbatch", "qsub", "bsub"], submit)
    commands |= dict.fromkeys(["scancel", "qdel", "bkill"], f'touch {quoted}/"$1".cancelled')
    commands["lsid"] = "echo IBM Spectrum LSF Standard 10.1.0.9"
    for name, body in commands.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return folder


@pytest.mark.parametrize("kind", HEADERS)
def test_a_timing_study_asks_for_its_workers_on_exclusive_nodes(kind, submitted):
    spec = Queue(kind=kind, cores=4, partition="long", account="lab", interface="lo", timeout=1)
    message = r"timed out: 0 of 7 workers reached the scheduler at tls://.*`cluster.interface`"
    with (
        timing_on(Allocation(spec, 1, ESTIMATE, submitted)),
        pytest.raises(RunError, match=message),
    ):
        open_workers(7).__enter__()

    scripts = {path.stem: path.read_text() for path in submitted.glob("*.sh")}
    by_workers = {re.search(r"--nworkers (\d+)", text)[1]: text for text in scripts.values()}
    assert sorted(by_workers) == ["3", "4"]
    lines = by_workers["4"].strip().splitlines()
    assert {PREFIX[kind] + option for option in HEADERS[kind]} <= set(lines)
    arguments = shlex.split(lines[-1])
    assert arguments[arguments.index("--nthreads") + 1] == "1"
    assert arguments[arguments.index("--dashboard-address") + 1] == "127.0.0.1:0"
    key = Path(arguments[arguments.index("--tls-key") + 1])
    assert key.parent.parent == submitted
    assert not key.exists()
    assert {path.stem for path in submitted.glob("*.cancelled")} == set(scripts)


def test_an_unknown_interface_is_named(submitted):
    allocation = Allocation(Queue(kind="slurm", interface="lo9"), 1, ESTIMATE, submitted)
    with pytest.raises(InputError, match=r"^cluster.interface: .*did you mean 'lo'"):
        open_cluster(allocation).__enter__()


def test_a_refused_job_is_reported_at_once_with_the_reason(submitted):
    (submitted.parent / "sbatch").write_text("#!/bin/sh\necho invalid partition >&2; exit 1")
    allocation = Allocation(Queue(kind="slurm", interface="lo", timeout=60), 1, ESTIMATE, submitted)
    with pytest.raises(RunError, match=r"(?s)slurm refused .*invalid partition"):
        open_cluster(allocation).__enter__()


def script_of(spec, folder):
    with pytest.raises(RunError, match="timed out"):
        open_cluster(Allocation(spec, 1, ESTIMATE, folder)).__enter__()
    return next(folder.glob("*.sh")).read_text().splitlines()


def test_a_sites_settings_are_kept_and_its_limits_are_met(submitted):
    site = {"job-script-prologue": ["module load python"], "job-extra-directives": ["--qos=site"]}
    settings = {"jobs": 1, "cores": 4, "memory_gb": 8, "memory_per_cpu": True, "max_minutes": 15}
    with dask.config.set({f"jobqueue.slurm.{key}": value for key, value in site.items()}):
        lines = script_of(Queue(kind="slurm", interface="lo", timeout=0.1, **settings), submitted)
    assert {"module load python", "#SBATCH --qos=site", "#SBATCH -t 00:15:00"} <= set(lines)
    assert [line for line in lines if "#SBATCH --mem" in line] == ["#SBATCH --mem-per-cpu=2000M"]


@pytest.mark.parametrize(
    ("kind", "site", "expected"),
    [
        ("slurm", {"job-cpu": 1, "job-mem": "1G"}, ["--cpus-per-task=32", "--mem=64000M"]),
        ("lsf", {"ncpus": 1, "mem": 10**9}, ["-n 32", "-M 64000MB"]),
        (
            "pbs",
            {"resource-spec": "select=2:ncpus=1:mem=4GB:cpu_type=rome,place=pack,mem=4GB"},
            ["-l select=1:ncpus=32:mem=64000MB:cpu_type=rome,place=pack"],
        ),
        (
            "sge",
            {"resource-spec": "m_mem_free=1G,h_vmem=8G,s_vmem=1G,arch=lx-amd64"},
            ["-pe smp 32", "-l m_mem_free=2000M,h_vmem=8G,s_vmem=2000M,arch=lx-amd64"],
        ),
    ],
)
def test_a_sites_sizes_give_way_to_the_configs(submitted, kind, site, expected):
    spec = Queue(kind=kind, jobs=1, cores=32, memory_gb=64, interface="lo", timeout=0.1)
    with dask.config.set({f"jobqueue.{kind}.{key}": value for key, value in site.items()}):
        lines = script_of(spec, submitted)
    assert {PREFIX[kind] + option for option in expected} <= set(lines)
    assert not re.search(r"ncpus=1\b|task=1\b|-n 1\n#BSUB|mem=[14]G|-M 1", "\n".join(lines))


@pytest.mark.parametrize("stream", ["", ">&2"])
def test_lsf_gives_its_reason_for_a_refusal(submitted, stream):
    (submitted.parent / "bsub").write_text(f"#!/bin/sh\necho No such queue {stream}; exit 255")
    allocation = Allocation(Queue(kind="lsf", interface="lo"), 1, ESTIMATE, submitted)
    with pytest.raises(RunError, match=r"(?s)lsf refused .*No such queue"):
        open_cluster(allocation).__enter__()


def test_workers_that_could_not_start_in_their_memory_are_refused():
    with pytest.raises(InputError, match=r"memory_gb: .*give 12.8 or more"):
        parse(Queue, {"kind": "slurm", "cores": 32, "memory_gb": 8})
