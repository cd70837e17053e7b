"""The benchmark's peers solve the same problem, and a run that fails is a result."""

import pytest
from numpy.testing import assert_allclose
from ratebench.benchmark import solver_runs, solvers


@pytest.mark.parametrize("method", sorted(set(solver_runs.METHODS) - {"independent tasks"}))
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
    assert solver_runs.run("absent", 10, 0, 1e12).status == "failed: KeyError: 'absent'"
