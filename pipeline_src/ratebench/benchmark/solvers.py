"""The kernel solvers beside their peers, on standard normal data with 8 features unless said."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from ratebench.benchmark.checkouts import Fit, Timed, describe_turns
from ratebench.benchmark.command import suite_parser
from ratebench.benchmark.solver_runs import ALPHA, FEATURES, GAMMA, TEST_ROWS, Run, make_data, run
from ratebench.runtime.launch import ONE_THREAD

DEFAULT_STUDY_ROWS = {"cg": 16_000, "cholesky": 5120, "nystrom": 80_000}
"""The `speedup_size` of config/config.yaml, which an installed package does not have."""
_OLDER_BLAS = {"OPENBLAS_CORETYPE": "Haswell"}


@dataclass(frozen=True)
class SolverBench:
    scale: float
    repeats: int
    memory_cap: float
    tables: Sequence[str] = ()
    features: int = FEATURES
    environment: dict[str, str] = field(default_factory=dict)
    peer: Path | None = None
    """Another checkout of ratebench."""

    def rows(self, n: int) -> int:
        return max(round(n * self.scale), 16)

    def run(self, method: str, n: int, workers: int = 0) -> Run:
        n = self.rows(n)
        result = run(method, n, workers, self.memory_cap, self.features, self.environment)
        outcome = f"{result.status}: {result.reason}"
        if result.status == "ok":
            outcome = f"{result.seconds:9.4g} s {result.peak_bytes / 1e9:6.2f} GB"
        place = f"{workers} worker{'s' * (workers > 1)}" if workers else "no cluster"
        print(f"  {method:<18} n={n:<10,} {place:<11}{outcome}", flush=True)
        return result

    def ratios(self, above: tuple[str, int, int], below: tuple[str, int, int]) -> float:
        """The median ratio of two methods' times, run in turn so that both meet the same load."""
        pairs = [(self.run(*above), self.run(*below)) for _ in range(self.repeats)]
        return float(np.median([first.seconds / second.seconds for first, second in pairs]))

    def report(self, name: str, value: float) -> None:
        shown = "not measured, as a run did not finish" if np.isnan(value) else f"{value:.3g}"
        print(f"  => {name}: {shown}", flush=True)


def _difference(first: Run | Timed, second: Run | Timed) -> float:
    return float(np.abs(first.predictions - second.predictions).max())


def _test_error(result: Run) -> float:
    return float(np.sqrt(np.mean((result.predictions - make_data(TEST_ROWS, 1)[1]) ** 2)))


def auto(bench: SolverBench) -> None:
    """auto against scikit-learn's KernelRidge"""
    ours, peer = bench.run("auto", 20_000, 2), bench.run("KernelRidge", 20_000)
    if peer.status == "crashed":
        print("  OpenBLAS can crash at this size with AVX-512, so both run on its AVX2 code.")
        bench = replace(bench, environment=_OLDER_BLAS)
        ours, peer = bench.run("auto", 20_000, 2), bench.run("KernelRidge", 20_000)
    bench.report("speed ÷ KernelRidge's", peer.seconds / ours.seconds)
    bench.report("peak memory ÷ KernelRidge's", ours.peak_bytes / peer.peak_bytes)
    bench.report("largest difference in predictions", _difference(ours, peer))


def cholesky(bench: SolverBench) -> None:
    """cholesky against dask.array.linalg.solve and one in-place LAPACK call"""
    lapack, dask = bench.run("LAPACK", 12_000), bench.run("dask.linalg.solve", 12_000)
    for workers, place in ((2, "on two workers"), (0, "in process")):
        ours = bench.run("cholesky", 12_000, workers)
        bench.report(f"speed {place} ÷ dask's", dask.seconds / ours.seconds)
        bench.report(f"time {place} ÷ LAPACK's", ours.seconds / lapack.seconds)
        bench.report("largest difference from LAPACK's predictions", _difference(ours, lapack))


def speedup(bench: SolverBench) -> None:
    """auto on two workers against one, beside what two independent fits gain"""

    def gain(method: str) -> float:
        return bench.run(method, 20_000, 1).seconds / bench.run(method, 20_000, 2).seconds

    gains = [(gain("auto"), gain("two fits")) for _ in range(bench.repeats)]
    ours, independent = np.median(gains, axis=0)
    bench.report("speedup", ours)
    bench.report("speedup of two independent fits", independent)
    bench.report("the first ÷ the second", ours / independent)


def threads(bench: SolverBench) -> None:
    """two threads against one, beside what two independent fits gain"""
    from ratebench.benchmark.two_cores import threads_and_independent

    for solver, n in DEFAULT_STUDY_ROWS.items():
        print(f"  {threads_and_independent(solver, bench.rows(n), bench.repeats)}", flush=True)


def client(bench: SolverBench) -> None:
    """a fit of about two seconds with a default Client active, against one thread"""
    from ratebench.benchmark.two_cores import with_a_client

    sizes = {"cg": 12_000, "cholesky": 5500, "nystrom": 85_000, "svm": 120_000}
    for line in with_a_client({name: bench.rows(n) for name, n in sizes.items()}, bench.repeats):
        print(f"  {line}", flush=True)


def wide(bench: SolverBench) -> None:
    """auto against KernelRidge on many features, with one thread each"""
    for features in (600, 784):
        alone = replace(bench, features=features, environment=ONE_THREAD)
        ratio = alone.ratios(("KernelRidge", 3000, 0), ("auto", 3000, 0))
        bench.report(f"speed ÷ KernelRidge's at {features} features", ratio)


def one_thread(bench: SolverBench) -> None:
    """auto in CPU seconds on one thread, against --peer and against the processor's limit"""
    from ratebench.benchmark import flops
    from ratebench.rls.estimators import KernelRLS

    settings: dict[str, Any] = {"alpha": ALPHA, "gamma": GAMMA, "fit_intercept": False}
    for n in map(bench.rows, (20_000, 50_000)):
        fit = Fit("KernelRLS", settings, *make_data(n), make_data(TEST_ROWS, 1)[0])
        ours, peers, limits = [], [], []
        for _ in range(bench.repeats):
            limits.append(flops.matrix_product_speed())
            ours.append(fit.timed())
            peers += [fit.timed(bench.peer)] if bench.peer else []
        print(f"  n={n:,}: {describe_turns(ours, peers)}")
        for name, timed in zip(("ours", "the peer's"), ours[:1] + peers[:1], strict=False):
            work = "{solver_}, rank {rank_}, {n_iter_} iterations, residual {residual_:.1e}"
            print(f"  {name}: {work.format(**timed.fitted)}")
        if peers:
            bench.report("largest difference in predictions", _difference(ours[0], peers[0]))
        if counted := flops.count(KernelRLS(**settings), fit.X, fit.y):
            print(f"  {counted.describe(limits)}")
            shares = [counted.share(at, run.seconds) for at, run in zip(limits, ours, strict=True)]
            bench.report("share of the processor's limit", float(np.median(shares)))


def twelve(bench: SolverBench) -> None:
    """the estimated, not measured, speedup on 12 workers"""
    from ratebench.benchmark.many_workers import measure

    for solver, n in (("cg", 50_000), ("nystrom", 400_000), ("cholesky", 16_000)):
        seconds = measure(solver, bench.rows(n), 12)
        print(
            f"  {solver:<9} n={bench.rows(n):<8,} CPU seconds on two workers {seconds.whole:.1f}; "
            f"on 12, client and scheduler {seconds.serial:.1f}, "
            f"busiest worker {seconds.busiest:.1f}"
        )
        bound = seconds.whole / (seconds.serial + seconds.busiest)
        bench.report(f"{solver}, from CPU seconds", bound)
        bench.report(f"{solver}, from the scaling study's model", seconds.whole / seconds.modelled)


def choice(bench: SolverBench) -> None:
    """auto against the better exact solver on each of --tables, with no cluster"""
    from ratebench.benchmark.choice import compare

    for table in bench.tables:
        data = dict(zip(("path", "target", "rows"), table.split(","), strict=False))
        for line, ratio in compare(
            {key: value for key, value in data.items() if value}, bench.repeats
        ):
            print(f"  {table} {line}")
            bench.report("auto's time ÷ the better solver's", ratio)


def large(bench: SolverBench) -> None:
    """an exact fit whose kernel matrix would take 80 GB"""
    ours = bench.run("auto", 100_000, 2)
    bench.report("peak memory in GB", ours.peak_bytes / 1e9)
    bench.report("test RMSE", _test_error(ours))


def million(bench: SolverBench) -> None:
    """nystrom on a million rows"""
    ours = bench.run("nystrom", 1_000_000, 2)
    bench.report("peak memory in GB", ours.peak_bytes / 1e9)
    bench.report("test RMSE", _test_error(ours))


def nystrom(bench: SolverBench) -> None:
    """nystrom against scikit-learn's Nystroem and Ridge, halving n until those can run"""
    for halvings in range(6):
        n = 1_000_000 >> halvings
        if (peer := bench.run("Nystroem+Ridge", n)).status == "ok":
            break
    ours = bench.run("nystrom", n, 2)
    bench.report("speed ÷ scikit-learn's", peer.seconds / ours.seconds)
    bench.report("test RMSE ÷ scikit-learn's", _test_error(ours) / _test_error(peer))


def small(bench: SolverBench) -> None:
    """the overhead of a small fit with no cluster"""
    ratio = bench.ratios(("auto", 500, 0), ("KernelRidge", 500, 0))
    bench.report("time ÷ KernelRidge's", ratio)


CASES: dict[str, Callable[[SolverBench], None]] = {
    case.__name__: case
    for case in (
        *(small, wide, one_thread, auto, cholesky, speedup, threads, client),
        *(twelve, choice, large, million, nystrom),
    )
}


def main(argv: Sequence[str] | None = None) -> None:
    run_cases("solvers", __doc__, CASES, argv)


def run_cases(
    suite: str,
    about: str,
    cases: dict[str, Callable[[SolverBench], None]],
    argv: Sequence[str] | None,
) -> None:
    parser = suite_parser(suite, about, cases)
    parser.add_argument("--tables", nargs="+", default=[], metavar="FILE[,TARGET[,ROWS]]")
    parser.add_argument("--peer", type=Path, help="another checkout, after `uv sync` in it")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every n")
    parser.add_argument("--memory-gb", type=float, help="stop a run here (default: 80%% of free)")
    arguments = parser.parse_args(argv)
    free = psutil.virtual_memory().available
    cap = arguments.memory_gb * 1e9 if arguments.memory_gb else 0.8 * free
    bench = SolverBench(
        arguments.scale, arguments.repeats, cap, arguments.tables, peer=arguments.peer
    )
    for name in arguments.cases:
        print(f"{name}: {cases[name].__doc__}", flush=True)
        cases[name](bench)
