"""The search of KernelRLSCV in CPU seconds on one thread, against that of --peer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ratebench.benchmark.checkouts import Fit, Timed, describe_turns
from ratebench.benchmark.solver_runs import make_data
from ratebench.benchmark.solvers import SolverBench, run_cases
from ratebench.data.prepare import prepare
from ratebench.magnitudes import root_mean_square
from ratebench.rls.estimators import KernelRLSCV
from ratebench.spec import parse
from ratebench.studies.rls.spec import RlsSpec

SIZES = 3000, 8000, 16_000
TEST_ROWS = 4000
GAUSSIAN = {"alphas": "auto", "kernel": "rbf", "gamma": "search", "length_scale": None}
"""The search that a study of any release makes of the Gaussian kernel."""

Table = tuple[str, np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""A name, training rows and their targets, and test rows and theirs."""


def _tables(bench: SolverBench, n: int) -> Iterator[Table]:
    """The benchmark's own rows, and n of each of --tables that has so many training rows."""
    yield "standard normal", *make_data(n), *make_data(TEST_ROWS, seed=1)
    for table in bench.tables:
        keys = dict(zip(("path", "target"), table.split(","), strict=False))
        data = prepare(parse(RlsSpec, {"data": keys}).data, 0.2, 0)
        if len(some := np.random.default_rng(0).permutation(len(data.y_train))[:n]) == n:
            yield table, data.X_train[some], data.y_train[some], data.X_test, data.y_test


def _outcome(timed: Timed, truth: np.ndarray) -> str:
    chosen = "γ = {gamma_:.3g}, α = {alpha_:g}".format(**timed.fitted)
    error = root_mean_square(timed.predictions - truth)
    return f"{timed.fitted.get('kernel_', 'rbf')}, {chosen}, test RMSE {error:.5g}"


def compare(rows: int, bench: SolverBench) -> None:
    for name, X, y, at, truth in _tables(bench, n := bench.rows(rows)):
        # The first, untimed fit has just enough rows to be scored in the same way.
        warm_up = 100 + (limit if n > (limit := KernelRLSCV().loo_limit) else 1000)
        fit = Fit("KernelRLSCV", GAUSSIAN, X, y, at, warm_up)
        ours, peers = [], []
        for _ in range(bench.repeats):
            ours.append(fit.timed())
            peers += [fit.timed(bench.peer)] if bench.peer else []
        print(f"  {name}, n={n:,}: {describe_turns(ours, peers)}")
        print(f"  ours: {_outcome(ours[0], truth)}")
        if peers:
            print(f"  the peer's: {_outcome(peers[0], truth)}")
            errors = [root_mean_square(side[0].predictions - truth) for side in (ours, peers)]
            print(f"  => test RMSE ÷ the peer's: {errors[0] / errors[1]:.4f}")
        both = replace(fit, settings=GAUSSIAN | {"kernel": "auto"}).timed()
        print(f"  with Matérn ½ too: {both.seconds:.3g} s; {_outcome(both, truth)}", flush=True)


def main(argv: Sequence[str] | None = None) -> None:
    cases = {str(rows): partial(compare, rows) for rows in SIZES}
    for name, case in cases.items():
        case.__doc__ = f"the search on {name} rows"
    run_cases("search", __doc__, dict(cases), argv)
