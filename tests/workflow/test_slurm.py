"""The smoke config on a real Slurm of two nodes with two cores each."""

import os
import re
import signal
import subprocess

import dask
import pandas as pd
import pytest
from ratebench.config_file import read_config
from ratebench.runtime.cells import Estimate
from ratebench.runtime.cluster_spec import Queue
from ratebench.runtime.clusters import Allocation, open_cluster

pytestmark = pytest.mark.skipif(
    "RATEBENCH_TEST_SLURM" not in os.environ,
    reason="there is no test Slurm; as root, run pytest under .ci/with-slurm",
)

QUICK_POLLS = ["--seconds-between-status-checks=1", "--slurm-init-seconds-before-status-checks=1"]
WORKERS = {"kind": "slurm", "jobs": 2, "cores": 2, "interface": "lo", "memory_gb": 3}
SLOW_METHOD = """
import time

def numpy_step(net, w):
    time.sleep(0.4)
    return net.combine(w - net.mu * net.gradient(w))
"""


@pytest.fixture
def settings(repository):
    return read_config(repository / "config/smoke.yaml")


@pytest.fixture(scope="module")
def local(new_project, repository):
    project = new_project()
    project.configure(read_config(repository / "config/smoke.yaml"))
    project.run(project.snakemake("results/tables/paper", "results/tables/sine"))
    return project


@pytest.fixture
def new_jobs():
    """A function that gives the jobs submitted since the test began."""

    def jobs():
        lines = subprocess.check_output(["scontrol", "-o", "show", "job"], text=True).splitlines()
        return [dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines if "JobId=" in line]

    before = {job["JobId"] for job in jobs()}
    return lambda: [job for job in jobs() if job["JobId"] not in before]


def measured_workers(project):
    table = pd.read_csv(project.results / "tables/tiny/scaling.csv")
    return set(table[(table.source == "measured") & table.seconds.notna()].workers)


def test_the_profile_with_accounting_runs_the_whole_pipeline(project, local, settings, new_jobs):
    settings["scaling"]["tiny"]["workers"] = [1, 2, 1024]
    project.configure(settings)
    site = ["--default-resources", "slurm_partition=debug"]
    project.run(["ratebench", "run", "--profile", "slurm", *QUICK_POLLS, *site])

    assert project.tables("paper") == local.tables("paper")
    assert "ratebench run --profile slurm" in (project.path / "reports/index.html").read_text()
    jobs = new_jobs()
    assert {job["JobState"] for job in jobs} == {"COMPLETED"}
    [timing] = [job for job in jobs if "measure_scaling" in job["Comment"]]
    assert (timing["OverSubscribe"], timing["NumCPUs"]) == ("NO", "2")
    assert measured_workers(project) == {1, 2}


def test_the_profile_without_accounting_gives_a_job_the_cores_it_asks_for(
    project, local, settings, new_jobs, tmp_path
):
    # These answer as they do where there is no accounting.
    for name in ("sacct", "sacctmgr"):
        (tmp_path / name).write_text(
            "#!/bin/sh\necho Slurm accounting storage is disabled >&2\nexit 1"
        )
        (tmp_path / name).chmod(0o755)
    project.configure({"diffusion": settings["diffusion"]})
    profile = project.repository / "workflow/profiles/slurm-no-accounting"
    options = ["--profile", profile, *QUICK_POLLS, "--set-threads", "compute_cells=2"]
    login_node = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    project.run(
        [*login_node, *project.snakemake("results/tables/paper", *options)],
        PATH=f"{tmp_path}{os.pathsep}{project.environment['PATH']}",
    )

    assert project.tables("paper") == local.tables("paper")
    [compute] = [job for job in new_jobs() if "compute_cells" in job["Comment"]]
    assert compute["NumCPUs"] == "2"
    log = (project.results / "logs/studies/paper/compute.log").read_text()
    assert log.count("Register worker") == 2


def test_workers_span_nodes_under_tls(project, local, settings, new_jobs):
    settings["scaling"]["tiny"]["workers"] = [1, 3, 5]
    project.configure(settings | {"cluster": WORKERS})
    output = project.run(project.snakemake("results/tables/paper", "results/tables/sine", "-c1"))

    assert project.tables("paper") == local.tables("paper")
    scores = [
        pd.read_csv(each.results / "tables/sine/scores.csv").score for each in (project, local)
    ]
    assert scores[0][0] == pytest.approx(scores[1][0], rel=1e-6)
    assert "waiting for workers to join tls://127.0.0." in output
    assert "starting with 4 workers" in output
    assert {job["NodeList"] for job in new_jobs()} == {"n1", "n2"}

    studies = {job["JobId"] for job in new_jobs()}
    project.run(project.snakemake("results/tables/tiny"))
    assert measured_workers(project) == {1, 3}
    timings = pd.read_csv(project.results / "tables/tiny/scaling.csv")
    assert timings.speedup.notna().all()  # So a node also timed the fits on one thread.
    assert {job["OverSubscribe"] for job in new_jobs() if job["JobId"] not in studies} == {"NO"}
    assert {job["JobState"] for job in new_jobs()} <= {"CANCELLED", "COMPLETING", "COMPLETED"}
    assert not list(project.results.rglob("key.pem"))


def test_workers_that_never_arrive_time_out_and_are_cancelled(project, settings, new_jobs):
    held = WORKERS | {"directives": ["--hold"], "timeout": 2}
    project.configure({"diffusion": settings["diffusion"], "cluster": held})
    output = project.run(project.snakemake(), succeeds=False)
    assert re.search(r"timed out: 0 of 4 workers .*`cluster.interface`", output)
    assert [job["JobState"] for job in new_jobs()] == ["CANCELLED"] * 2


@pytest.mark.parametrize("cores", [1, 2])
def test_a_job_has_its_cores_and_outlasts_a_slow_restart(cores, new_jobs, tmp_path):
    site = {"jobqueue.slurm.job-cpu": 1, "distributed.deploy.lost-worker-timeout": "10ms"}
    spec = Queue(**WORKERS | {"jobs": 1, "cores": cores, "timeout": 60})
    allocation = Allocation(spec, 1, Estimate(1, 1, 0, 0), tmp_path)
    with dask.config.set(site), open_cluster(allocation) as client:
        killed = set(client.run(os.getpid).values())
        for pid in killed:
            os.kill(pid, signal.SIGKILL)
        assert client.submit(os.getpid).result(timeout=40) not in killed
        [job] = new_jobs()
        assert (job["JobState"], job["NumCPUs"]) == ("RUNNING", str(cores))


def test_killing_snakemake_cancels_its_workers(project, settings, new_jobs):
    project.configure(
        {"diffusion": settings["diffusion"], "cluster": WORKERS | {"directives": ["--hold"]}}
    )
    with project.start(project.snakemake()) as run:
        project.wait_until(lambda: "waiting for workers" in project.terminal)
        run.kill()
        project.wait_until(lambda: not project.processes_of(run), seconds=15)
    assert [job["JobState"] for job in new_jobs()] == ["CANCELLED"] * 2


@pytest.mark.skipif("RATEBENCH_TEST_TIME_LIMITS" not in os.environ, reason="it waits for minutes")
@pytest.mark.parametrize("cluster", [{"kind": "local"}, WORKERS | {"jobs": 1, "cores": 1}], ids=str)
def test_a_study_that_meets_the_time_limit_goes_on_in_a_new_job(project, new_jobs, cluster):
    (project.path / "slow.py").write_text(SLOW_METHOD)
    study = {
        "problem": {"loss": "least_squares"},
        "step": {"mu": 0.1},
        "iterations": 10,
        "seeds": 16 * 30,
        "strategies": {"slow": {"kind": "custom", "path": "slow.py"}},
        "topologies": {"ring": {"kind": "ring", "nodes": 4}},
    }
    project.configure({"diffusion": {"long": study}, "cluster": cluster | {"max_minutes": 1}})
    profile = ["--profile", "slurm", *QUICK_POLLS] if cluster["kind"] == "local" else []
    project.run(["ratebench", "run", *profile, "--until", "tabulate_study"])
    assert "TIMEOUT" in {job["JobState"] for job in new_jobs()}
    assert pd.read_csv(project.results / "tables/long/summary.csv").seeds[0] == 16 * 30
    assert "did not write the report" in project.terminal
