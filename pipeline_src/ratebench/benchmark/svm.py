"""KernelSVC beside scikit-learn's SVC and scikit-learn-intelex, on standard normal data."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec

import numpy as np

from ratebench.benchmark.solvers import SolverBench, run_cases
from ratebench.runtime.launch import ONE_THREAD


def peers(bench: SolverBench) -> None:
    """KernelSVC against its peers, with one thread each and 2 GB of cache for them"""
    installed = ["SVC", "intelex"] if find_spec("sklearnex") else ["SVC"]
    if len(installed) == 1:
        print("  scikit-learn-intelex is not installed; it is in the extra `benchmark`.")
    for n, features in ((17_000, 10), (40_000, 16)):
        alone = replace(bench, features=features, environment=ONE_THREAD)
        rounds = [
            {method: alone.run(method, n) for method in ("KernelSVC", *installed)}
            for _ in range(bench.repeats)
        ]
        for peer in installed:
            ratios = [runs[peer].seconds / runs["KernelSVC"].seconds for runs in rounds]
            bench.report(f"speed ÷ {peer}'s", float(np.median(ratios)))
        scores = (rounds[0][method].predictions for method in ("KernelSVC", "SVC"))
        bench.report("largest difference from SVC's scores", np.abs(np.subtract(*scores)).max())


def workers(bench: SolverBench) -> None:
    """two workers against one plain process with one thread"""
    alone = replace(bench, features=16, environment=ONE_THREAD)
    bench.report("speedup", alone.ratios(("KernelSVC", 100_000, 0), ("KernelSVC", 100_000, 2)))


def large(bench: SolverBench) -> None:
    """half a million rows, with few support vectors"""
    ours = bench.run("KernelSVC, sphere", 500_000, 2)
    bench.report("peak memory in GB", ours.peak_bytes / 1e9)


CASES: dict[str, Callable[[SolverBench], None]] = {
    case.__name__: case for case in (peers, workers, large)
}


def main(argv: Sequence[str] | None = None) -> None:
    run_cases("svm", __doc__, CASES, argv)
