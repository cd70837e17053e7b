"""What a second core gains in the ways that most people fit: on threads, or with a Client."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from statistics import harmonic_mean, median

from distributed import Client

from ratebench.benchmark.command import median_and_range
from ratebench.runtime.clusters import encrypted_cluster
from ratebench.runtime.stopwatch import seconds_of
from ratebench.studies.scaling.cases import Case
from ratebench.studies.scaling.memory import release_freed_pages
from ratebench.studies.scaling.spec import ScalingSpec
from ratebench.studies.scaling.timing import estimator, time_on_threads


def threads_and_independent(solver: str, n: int, repeats: int) -> str:
    """Two threads' speedup, and that of two processes that each make the whole fit."""
    fit, gains = partial(_seconds, _case(solver, n)), []
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        list(pool.map(fit, [1, 1]))  # Each process loads the code.
        for _ in range(repeats):
            together, alone, apart = fit(2), fit(1), harmonic_mean(list(pool.map(fit, [1, 1])))
            gains.append((alone / together, 2 * alone / apart))
    threads, independent = map(median, zip(*gains, strict=True))
    share = median_and_range([ours / theirs for ours, theirs in gains], "of that")
    return f"{solver}, n={n:,}: threads {threads:.2f}; independent fits {independent:.2f}; {share}"


def with_a_client(sizes: Mapping[str, int], repeats: int) -> Iterator[str]:
    """For each solver, the speed of a plain call of `fit` over that of one thread."""
    with encrypted_cluster() as cluster, Client(cluster):
        for solver, n in sizes.items():
            case = _case(solver, n)
            fit, alone, speeds = partial(estimator(case).fit, *case.data()[:2]), [], []
            for _ in range(repeats):
                alone.append(_seconds(case, 1))
                release_freed_pages()
                speeds.append(alone[-1] / seconds_of(fit))
            speed = median_and_range(speeds, "times its speed")
            yield f"{solver}, n={n:,}: one thread {median(alone):.2g} s; with a Client {speed}"


def _case(solver: str, n: int) -> Case:
    usual = ScalingSpec()
    centers = usual.centers if solver == "nystrom" else None
    return Case(solver, n, usual.dimension, usual.alpha, centers, None, 0, n)


def _seconds(case: Case, threads: int) -> float:
    return float(time_on_threads(case, threads)["seconds"][0])
