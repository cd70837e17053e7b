"""The benchmark's peers solve the same problem, and a run that fails is a result."""

import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pandas as pd
import pytest
from distributed import default_client
from numpy.testing import assert_allclose
from ratebench import KernelRLS
from ratebench.benchmark import checkouts, flops, solver_runs, solvers, two_cores
from ratebench.config_file import read_config

SVMS = {"KernelSVC", "SVC", "intelex", "KernelSVC, sphere"}


def test_the_svm_and_its_peer_solve_the_same_problem():
    (X, y), (at, _) = solver_runs.make_data(200), solver_runs.make_data(20, seed=1)
    ours, peer = (solver_runs.METHODS[method](X, y)(at) for method in ("KernelSVC", "SVC"))
    assert_allclose(ours, peer, atol=5e-3)


@pytest.mark.parametrize("method", sorted(set(solver_runs.METHODS) - SVMS - {"two fits"}))
def test_every_method_solves_the_same_problem(dense, method):
    (X, y), (at, _) = solver_runs.make_data(200), solver_runs.make_data(20, seed=1)
    expected = dense(X, y, at, solver_runs.ALPHA, intercept=False, gamma=solver_runs.GAMMA)
    assert_allclose(solver_runs.METHODS[method](X, y)(at), expected, atol=1e-7)


def test_running_out_of_memory_is_reported_and_gives_no_ratio(capsys):
    solvers.main(["--cases", "small", "--repeats", "1", "--memory-gb", "0.005"])
    printed = capsys.readouterr().out
    assert printed.count("out of memory") == 2
    assert "not measured" in printed


def test_a_run_that_raises_is_reported():
    result = solver_runs.run("absent", 10, 0, 1e12)
    assert (result.status, result.reason) == ("failed", "KeyError: 'absent'")


def test_auto_is_compared_with_both_solvers_on_a_table(capsys, tmp_path):
    X, y = solver_runs.make_data(60)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    solvers.main(["--cases", "choice", "--repeats", "1", "--tables", f"{tmp_path}/t.csv,y,50"])
    printed = capsys.readouterr().out
    assert printed.count("(40, 8)") == printed.count("auto ran cholesky") == 3


def test_a_fit_is_timed_under_the_python_of_another_checkout(dense, tmp_path):
    (X, y), (at, _) = solver_runs.make_data(50), solver_runs.make_data(5, seed=1)
    fit = checkouts.Fit("KernelRLS", {"alpha": 0.5}, X, y, at)
    with pytest.raises(SystemExit, match="uv sync"):
        fit.timed(tmp_path)
    (python := tmp_path / ".venv/bin/python").parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\ntouch "$0.ran"\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o700)
    timed = fit.timed(tmp_path)
    assert python.with_suffix(".ran").exists()
    assert timed.fitted["solver_"] == "cholesky"
    assert_allclose(timed.predictions, dense(X, y, at, 0.5), atol=1e-9)


def test_checkouts_are_compared_within_each_turn():
    ours, peers = ([checkouts.Timed(s, [], {}) for s in side] for side in [(2, 9, 3), (8, 9, 6)])
    assert checkouts.describe_turns(ours, peers) == (
        "3 CPU seconds; the peer 8; 2.00 times its speed (1.00 to 4.00)"
    )


def test_flops_are_counted_in_the_precision_that_did_them():
    X, y = solver_runs.make_data(600)
    model = KernelRLS(10, solver="cg", rank=20, tol=0.01)
    counted = flops.count(model, X, y)
    entries = 600 * 601 / 2
    assert counted.single == model.n_iter_ * entries * 41
    assert counted.double == pytest.approx(entries * 59, rel=0.15)
    assert flops.Flops(8, 3).share(flops.Flops(4, 1), seconds=10) == 0.5


def test_two_threads_are_set_against_two_independent_fits(monkeypatch):
    """Made up: a fit takes 6 s alone, 4 s on two threads, and 7.5 s beside another."""
    monkeypatch.setattr(two_cores, "_seconds", lambda _, threads: {1: 6, 2: 4}[threads])
    pool = SimpleNamespace(map=lambda *_: [7.5, 7.5])
    monkeypatch.setattr(two_cores, "ProcessPoolExecutor", lambda *_: nullcontext(pool))
    assert two_cores.threads_and_independent("cg", 100, 1) == (
        "cg, n=100: threads 1.50; independent fits 1.60; 0.94 of that"
    )


def test_two_threads_are_timed_at_the_sizes_of_the_default_study(repository):
    (study,) = read_config(repository / "config/config.yaml")["scaling"].values()
    assert study["speedup_size"].items() >= solvers.DEFAULT_STUDY_ROWS.items()


@pytest.mark.slow
def test_a_fit_is_timed_with_a_client_active(monkeypatch):
    """Made up: a fit takes 6 s on one thread, and 4 s with a Client."""

    def seconds_of(fit):
        assert fit().converged_
        assert default_client().nthreads()
        return 4

    monkeypatch.setattr(two_cores, "_seconds", lambda *_: 6)
    monkeypatch.setattr(two_cores, "seconds_of", seconds_of)
    assert list(two_cores.with_a_client({"cg": 100}, 1)) == [
        "cg, n=100: one thread 6 s; with a Client 1.50 times its speed"
    ]
