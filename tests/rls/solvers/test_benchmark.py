"""The benchmark's peers solve the same problem, and a run that fails is a result."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from ratebench.benchmark import first_run, solver_runs, solvers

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


def test_first_runs_are_compared_within_each_round():
    rounds = [
        [first_run.Wait(ours, 7), first_run.Wait(peer, 90)]
        for ours, peer in [(2, 8), (9, 10), (3, 6)]
    ]
    assert first_run.describe(rounds) == (
        "3.0 s and 7 lines; the peer 8.0 s and 90 lines; 0.50 of its time (0.25 to 0.90)"
    )
