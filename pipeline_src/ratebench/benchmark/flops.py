"""The share of the processor's limit that a fit by cg reaches.

The limit is the speed of a large matrix product on one thread, in each precision. The share is
the time that the fit's flops would take at those speeds, over the time that the fit took.

Every addition, subtraction and multiplication is one flop. Only the main terms are counted, each
at the least that the method needs: no padding, no second half of a symmetric matrix.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any

import numpy as np
from dask.callbacks import Callback
from dask.utils import key_split
from threadpoolctl import threadpool_info

from ratebench.kernels.blas import one_thread
from ratebench.kernels.executor import Executor, using
from ratebench.runtime.stopwatch import cpu_seconds_of

ORDER = 2500
"""The order of the large matrix product."""
SINGLE_EXP, DOUBLE_EXP = 13, 31
"""The flops of an exponential: 2 for each degree of its polynomial, and reducing its argument."""


@dataclass(frozen=True)
class Flops:
    single: float
    double: float

    def share(self, limit: "Flops", seconds: float) -> float:
        """The share of a limit in flops per second, if these flops took so many seconds."""
        return (self.single / limit.single + self.double / limit.double) / seconds

    def describe(self, limits: Sequence["Flops"]) -> str:
        single, double = np.median([astuple(limit) for limit in limits], axis=0) / 1e9
        return (
            f"{self.single / 1e9:.0f} Gflop in single precision and {self.double / 1e9:.0f} in "
            f"double; {_blas_name()} multiplies at {single:.0f} and {double:.0f} Gflop/s"
        )


def matrix_product_speed() -> Flops:
    """Flops per CPU second on one thread, at the best of three products."""

    def speed(precision: type) -> float:
        matrices: np.ndarray = np.ones((3, ORDER, ORDER), precision)
        product = partial(np.matmul, matrices[0], matrices[1], out=matrices[2])
        with one_thread():
            return 2 * ORDER**3 / min(cpu_seconds_of(product) for _ in range(3))

    return Flops(speed(np.float32), speed(np.float64))


def _blas_name() -> str:
    """The BLAS and its choice of instructions, which may be narrower than the compiled loops'."""
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    names = {f"{pool['internal_api']} {pool.get('architecture', '')}".strip() for pool in pools}
    return " and ".join(sorted(names))


def count(model: Any, X: np.ndarray, y: np.ndarray) -> Flops | None:
    """Fit a KernelRLS with a Gaussian kernel and few features; None if it does not use cg."""
    tasks: list[str] = []
    sizes: set[int] = set()

    def record(key: Any, result: Any, *_: Any) -> None:
        tasks.append(key_split(key))
        if tasks[-1] == "add_panel":
            sizes.add(result.precision.itemsize)

    with using(Executor()), Callback(posttask=record):
        model.fit(X, y)
    if model.solver_ != "cg" or not tasks:
        return None
    (n, features), rank = X.shape, model.rank_
    bands = tasks.count("project") / tasks.count("solve_core")
    # An entry takes 3 flops for each feature, its exponential, and 2 for each of Tv and Tᵀu.
    entries = n * (n + 1) / 2 / bands
    single = tasks.count("multiply_rounded_band") * entries * (3 * features + SINGLE_EXP + 4)
    double = tasks.count("multiply_band") * entries * (3 * features + DOUBLE_EXP + 4)
    # The factor's columns of K, and two products with the factor in each iteration.
    double += n * rank * (3 * features + DOUBLE_EXP + 4 * model.n_iter_)
    building = 2 * n * rank**2 + rank**3 / 3
    return Flops(single, double + building) if 8 in sizes else Flops(single + building, double)
