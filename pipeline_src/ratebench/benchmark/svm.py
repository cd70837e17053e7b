"""KernelSVC beside scikit-learn's SVC and scikit-learn-intelex.

--images FOLDER gives the place of Fashion-MNIST's files, which is Debian's by default.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, update_wrapper
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ratebench.benchmark import svm_classes
from ratebench.benchmark.solvers import SolverBench, run_cases
from ratebench.runtime.launch import ONE_THREAD

DEBIAN_IMAGES = Path("/usr/share/datasets/fashion-mnist")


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


def classes(bench: SolverBench) -> None:
    """200 classes of 6 rows, in CPU seconds on one thread"""
    svm_classes.many_classes(bench)


def images(bench: SolverBench, folder: Path = DEBIAN_IMAGES) -> None:
    """12,000 Fashion-MNIST images with C = 10, in CPU seconds on one thread"""
    svm_classes.images(bench, folder)


CASES: dict[str, Callable[[SolverBench], None]] = {
    case.__name__: case for case in (peers, classes, images, workers, large)
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--images", type=Path, default=DEBIAN_IMAGES)
    own, others = parser.parse_known_args(argv)
    in_folder = update_wrapper(partial(images, folder=own.images), images)
    run_cases("svm", __doc__, CASES | {"images": in_folder}, others)
