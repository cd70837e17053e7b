"""KernelSVC beside SVC on several classes, in this process, in CPU seconds on one thread."""

import gzip
import tracemalloc
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from ratebench.benchmark.command import median_and_range
from ratebench.benchmark.flops import Flops, matrix_product_speed
from ratebench.benchmark.solver_runs import PEER_CACHE_MB
from ratebench.benchmark.solvers import SolverBench
from ratebench.kernels.executor import Executor, using
from ratebench.kernels.functions import Kernel
from ratebench.kernels.single import SingleKernel
from ratebench.runtime.stopwatch import cpu_seconds_of
from ratebench.svm.estimator import KernelSVC

IMAGES, LABELS = "train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"
PIXELS = 28 * 28
COMPARED_ROWS = 500


def many_classes(bench: SolverBench) -> None:
    X, y = _clouds(bench.rows(200))
    ours, peer = KernelSVC(), SVC(cache_size=PEER_CACHE_MB)
    with threadpool_limits(1), using(Executor()):
        ours.fit(X, y).predict(X)  # This loads the compiled code.
        _in_turns("fit", bench, ours, peer, X, y)
        _in_turns("predict", bench, ours, peer, X)
        _in_turns("decision_function", bench, ours, peer, X)
        bench.report("share of predictions equal to SVC's", _agreement(ours, peer, X))
        for classes in map(bench.rows, (200, 300)):
            X, y = _clouds(classes)
            tracemalloc.start()
            ours.fit(X, y).predict(X), ours.decision_function(X)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            bench.report(f"peak MB allocated to fit and predict {classes} classes", peak / 1e6)
            bench.report("MB of that model's coefficients", ours.dual_coef_.nbytes / 1e6)


def images(bench: SolverBench, folder: Path) -> None:
    if missing := [name for name in (IMAGES, LABELS) if not (folder / name).is_file()]:
        remedy = "install Debian's dataset-fashion-mnist, or give --images FOLDER"
        print(f"  Skipped, as {folder / missing[0]} is missing; {remedy}.")
        return
    n = bench.rows(12_000)
    with gzip.open(folder / IMAGES) as pixels, gzip.open(folder / LABELS) as labels:
        every = np.frombuffer(pixels.read(), np.uint8, offset=16).reshape(-1, PIXELS)
        y = np.frombuffer(labels.read(), np.uint8, offset=8)[:n]
    X, unseen = every[:n] / 255, every[-COMPARED_ROWS:] / 255
    ours, peer = KernelSVC(10), SVC(C=10, cache_size=PEER_CACHE_MB)
    with threadpool_limits(1), using(Executor()):
        flops = CountingSVC(10).fit(X, y).flops  # This loads the compiled code too.
        seconds = _in_turns("fit", bench, ours, peer, X, y)
        bench.report("share of predictions equal to SVC's", _agreement(ours, peer, unseen))
    counted, limit = Flops(flops["float32"], flops["float64"]), matrix_product_speed()
    print(f"  The kernel's matrix products take {counted.describe([limit])}")
    bench.report("share of the processor's limit", counted.share(limit, seconds))


def _clouds(classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Six rows of 10 features around each class's centre."""
    random, y = np.random.default_rng(0), np.arange(classes).repeat(6)
    return random.standard_normal((classes, 10))[y] + random.normal(0, 0.5, (len(y), 10)), y


def _in_turns(method: str, bench: SolverBench, ours: Any, peer: Any, *data: np.ndarray) -> float:
    """Print how a method's times compare, and return our median."""
    calls = [partial(getattr(model, method), *data) for model in (ours, peer)]
    runs = np.array([list(map(cpu_seconds_of, calls)) for _ in range(bench.repeats)])
    own, theirs = np.median(runs, axis=0)
    print(f"  {method}, {len(data[0]):,} rows: KernelSVC {own:.3g} s, SVC {theirs:.3g} s")
    ratios = median_and_range((runs[:, 1] / runs[:, 0]).tolist(), "times SVC's speed")
    print(f"  => {method}: {ratios}", flush=True)
    return float(own)


def _agreement(ours: Any, peer: Any, X: np.ndarray) -> float:
    return float(np.mean(ours.predict(X) == peer.predict(X)))


class CountingSVC(KernelSVC):
    """Counts, by precision, the flops of the matrix products behind a wide kernel's entries."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "CountingSVC":
        self.flops: Counter[str] = Counter()
        return super().fit(X, y, sample_weight)

    def _kernel(self) -> Kernel:
        return _CountingKernel(**vars(super()._kernel()), count=self._count)

    def _count(self, left: np.ndarray, right: np.ndarray) -> None:
        # A block's product with itself is symmetric, and only half of it is computed.
        self.flops[left.dtype.name] += (1 if left is right else 2) * left.size * len(right)


Count = Callable[[np.ndarray, np.ndarray], None]


@dataclass(frozen=True)
class _CountingKernel(Kernel):
    count: Count = field(kw_only=True)

    def __call__(self, left: Any, right: Any, precision: Any = np.float64) -> np.ndarray:
        self.count(left, right)
        return super().__call__(left, right, precision)

    def in_single_precision(self, rows: Any) -> SingleKernel | None:
        single = super().in_single_precision(rows)
        return single and _CountingSingleKernel(**vars(single), count=self.count)


@dataclass(frozen=True, eq=False)
class _CountingSingleKernel(SingleKernel):
    count: Count = field(kw_only=True)

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        self.count(left, right)
        return super().__call__(left, right)
