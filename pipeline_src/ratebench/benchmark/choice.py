"""Time `auto` beside both exact solvers on a table, in this process."""

import statistics
import warnings
from collections.abc import Iterator

from ratebench.data.prepare import prepare
from ratebench.rls.estimators import KernelRLS
from ratebench.runtime.stopwatch import seconds_of
from ratebench.spec import parse
from ratebench.studies.rls.spec import RlsSpec

ALPHAS = (1, 1e-2, 1e-4)
MOST_FACTORED_ROWS = 20_000
"""Beyond so many rows, cholesky takes many times as long as cg, and is not timed."""
SOLVERS = ("auto", "cg", "cholesky")


def compare(data: dict[str, object], repeats: int) -> Iterator[tuple[str, float]]:
    """For each α, a line of results and the time of `auto` over that of the better solver."""
    table = prepare(parse(RlsSpec, {"data": data}).data, 0.2, 0)
    X, y = table.X_train, table.y_train.astype(float)
    solvers = SOLVERS if len(X) <= MOST_FACTORED_ROWS else SOLVERS[:2]
    for solver in solvers:
        KernelRLS(solver=solver).fit(X[:2100], y[:2100])
    for alpha in ALPHAS:
        models = {solver: KernelRLS(alpha, gamma="median", solver=solver) for solver in solvers}
        runs = [[_seconds(model, X, y) for model in models.values()] for _ in range(repeats)]
        seconds = list(map(statistics.median, zip(*runs, strict=True)))
        times = ", ".join(f"{name} {s:.3g} s" for name, s in zip(solvers, seconds, strict=True))
        chosen = f"auto ran {models['auto'].solver_}; cg took {models['cg'].n_iter_} iterations"
        yield f"{X.shape}, α = {alpha:g}: {times}; {chosen}", seconds[0] / min(seconds[1:])


def _seconds(model: KernelRLS, X: object, y: object) -> float:
    with warnings.catch_warnings(action="ignore"):
        return seconds_of(lambda: model.fit(X, y))
