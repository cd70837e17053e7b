"""Real processes are killed, real files damaged and a real disk filled."""

import os
import re
import shutil
import signal
import subprocess

import psutil
import pytest
from ratebench.config import load_config, parse_config
from ratebench.jobs.studies import studies_of

TABLES = "results/tables/long"
SOUND_METHOD = """
def linear_step(net, w):
    return net.combine(w - net.mu * net.gradient(w))
"""
RAISING_METHOD = """
def numpy_step(net, w):
    return w * (1 // (int(net.iteration) - 50))
"""
MODULE = """
configfile: "config.yaml"

module bench:
    snakefile: {snakefile!r}
    config: config
    prefix: "inner"

use rule * from bench as bench_*
"""


def long_study(seeds, iterations=40_000, **strategies):
    """A task for each 16 seeds."""
    study = {
        "problem": {"regularization": 5},
        "step": {"mu": 1},
        "iterations": iterations,
        "seeds": seeds,
        "strategies": {"atc": {"kind": "atc"}, **strategies},
        "topologies": {"ring": {"kind": "ring", "nodes": 8}},
        "noise": {"flat": {"variances": 1}},
    }
    return {"diffusion": {"long": study}}


def keys(project):
    return studies_of(load_config(project.config))["long"].work.keys


def workers(run):
    """The job starts the process that they fork from."""
    forkers = [each for each in run.children(recursive=True) if "forkserver" in str(each.cmdline())]
    return [each for each in forkers if each.parent() in forkers]


@pytest.mark.slow
def test_a_study_survives_signals_a_dead_worker_and_damage(new_project, tmp_path):
    project, undisturbed = new_project(), new_project()
    (tmp_path / "method.py").write_text(SOUND_METHOD)
    own = {"kind": "custom", "path": str(tmp_path / "method.py")}  # so that workers are processes
    interruptions = [
        lambda run: os.killpg(run.pid, signal.SIGINT),  # as a terminal sends Ctrl-C
        lambda run: run.terminate(),
        lambda run: run.kill(),
    ]
    for round_, interrupt in enumerate(interruptions, start=1):
        project.configure(long_study(seeds=96 * round_, atc=own))
        before, missing = project.packs(), project.store.missing(keys(project))
        with project.start(project.snakemake(TABLES)) as run:
            project.wait_until(lambda before=before: len(project.packs()) >= len(before) + 2)
            interrupt(run)
            project.wait_until(lambda run=run: not project.processes_of(run), seconds=15)
        assert f"{len(missing)} of {len(keys(project))} records to compute" in project.terminal
        assert "stopped; finished cells are kept" in project.terminal
        assert not re.search("Traceback|RuleException", project.terminal)
        assert 0 < len(project.store.missing(keys(project))) < len(missing)

    truncated, corrupt, *intact = project.packs().items()
    os.truncate(truncated[0], truncated[0].stat().st_size // 2)
    corrupt[0].write_bytes(corrupt[0].read_bytes()[:-64] + b"garbage!" * 8)
    missing, before = project.store.missing(keys(project)), project.packs()

    # Beside it on this host: the same study on one worker, through a module of another workflow.
    undisturbed.configure(long_study(seeds=96 * len(interruptions), atc=own))
    snakefile = str(project.repository / "workflow/Snakefile")
    (undisturbed.path / "Snakefile").write_text(MODULE.format(snakefile=snakefile))
    with (
        undisturbed.start(["snakemake", f"inner/{TABLES}", "--cores", "1"]) as other_run,
        project.start(project.snakemake(TABLES)) as run,
    ):
        project.wait_until(lambda: project.packs() != before or run.poll() is not None)
        sockets = [s for process in project.processes_of(run) for s in process.net_connections()]
        threads = {worker.environ()["OPENBLAS_NUM_THREADS"] for worker in workers(run)}
        workers(run)[0].kill()
        assert run.wait(600) == 0, project.terminal
        undisturbed.finish(other_run)

    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert threads == {"1"}
    assert "killed by signal 9" in (project.results / "logs/studies/long/compute.log").read_text()
    assert f"{len(missing)} of {len(keys(project))} records to compute" in project.terminal
    for path, _ in (truncated, corrupt):
        assert f"{path.name} is truncated or corrupt" in project.terminal
    assert set(intact) <= set(project.packs().items())
    assert project.tables("long") == undisturbed.tables("long", "inner/results")


@pytest.mark.slow
def test_a_cell_that_raises_is_named_and_the_others_are_kept(project):
    (project.path / "method.py").write_text(RAISING_METHOD)
    project.configure(long_study(16, 100))
    sound = keys(project)
    project.configure(long_study(16, 100, mine={"kind": "custom", "path": "method.py"}))
    output = project.run(project.snakemake(), succeeds=False)
    assert "strategy 'mine', topology 'ring'" in output
    assert "ZeroDivisionError" in output
    assert not project.store.missing(sound)


def test_a_full_disk_gets_a_clear_error_and_damages_nothing(project):
    private = project.with_own_mounts()
    project.configure(long_study(320, 100))
    (project.results / "cells").mkdir(parents=True)
    script = (
        'mount -t tmpfs -o size=200k none results/cells; "$@"; status=$?; '
        "cp -r results/cells full; exit $status"
    )
    output = project.run([*private, "sh", "-c", script, "-", *project.snakemake()], succeeds=False)
    assert "No space left on device" in output
    assert "free some space" in output

    shutil.copytree(project.path / "full", project.results / "cells", dirs_exist_ok=True)
    stored = len(keys(project)) - len(project.store.missing(keys(project)))
    assert stored
    assert project.store.keep_only(set(keys(project))) == (0, 0)
    assert not list(project.results.rglob("*.partial"))


def test_a_data_file_counts_by_its_content(tmp_path):
    table = tmp_path / "table.csv"
    settings = {"rls": {"own": {"data": {"path": table}}, "iris": {"data": {"dataset": "iris"}}}}

    def fingerprints(last_target):
        table.write_text("x,y\n" + "".join(f"{n},{n}.5\n" for n in range(30)) + f"1,{last_target}")
        studies = studies_of(parse_config(settings)).values()
        return [(study.work.keys, study.fingerprint) for study in studies]

    (own, iris), rewritten, (changed, iris_again) = map(fingerprints, (1, 1, 2))
    assert rewritten == [own, iris]
    assert iris_again == iris
    assert not set(own[0]) & set(changed[0])
    assert own[1] != changed[1]


def test_a_second_run_is_refused_until_the_first_is_killed(project):
    def second_run():
        command = list(map(str, project.snakemake(TABLES, "--config", "seed=1")))
        options = {"cwd": project.path, "env": project.environment, "text": True}
        return subprocess.run(command, capture_output=True, **options)

    project.configure(long_study(4096, 1_000_000))
    with project.start(project.snakemake(TABLES)) as run:
        project.wait_until(lambda: "records to compute" in project.terminal)
        project.configure(long_study(1, 10))
        refused = second_run()
        assert refused.returncode and "error: another run is at work in" in refused.stderr
        assert run.poll() is None
        run.kill()
        project.wait_until(lambda: not project.processes_of(run), seconds=15)
    assert list(project.path.glob(".ratebench/run-*"))
    assert second_run().returncode == 0
    assert project.tables("long")
    assert not list(project.path.glob(".ratebench/run-*"))
