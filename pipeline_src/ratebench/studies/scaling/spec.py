"""The config section `scaling`: time and memory against rows, and speedup against workers."""

from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from ratebench.spec import Claims, Positive, Spec, as_list

T = TypeVar("T")
Values = Annotated[
    tuple[T, ...],
    BeforeValidator(as_list),
    Field(min_length=1, max_length=100),
    AfterValidator(lambda values: tuple(sorted(set(values)))),
]
RowCount = Annotated[int, Field(ge=8, le=100_000_000)]
Solver = Literal["cholesky", "cg", "nystrom", "svm"]


class ScalingSpec(Spec):
    """Timings of RLS and the SVM, on standard normal features with a Gaussian kernel."""

    sizes: Values[RowCount] = (32, 64, 128, 256, 512, 1024, 2048)
    """Training rows at which each solver and scikit-learn are timed on one core."""
    workers: Values[Annotated[int, Field(ge=1, le=4096)]] = (1, 2, 4, 6, 8, 12)
    """Numbers of threads, and of a cluster's workers. Those above the cores are predicted."""
    solvers: Values[Solver] = ("cg", "cholesky", "nystrom")
    """`svm` is the support vector classifier with C = 1, on the two halves of the targets."""
    speedup_size: RowCount | dict[Solver, RowCount] | None = None
    """Rows in strong scaling, and on one core in weak scaling: one number, or one for each solver.
    By default a solver gets a size from the cores and `speedup_seconds`."""
    speedup_seconds: float = Field(4.5, gt=0, le=3600)
    """Roughly the seconds of work that each core should have in a fit of strong scaling."""
    repeats: int = Field(3, ge=1, le=100)
    """The fewest timed runs of each setting, after a warm-up."""
    budget_seconds: float = Field(300, ge=0, le=86_400)
    """How long a solver is timed again and again while the claim of speedup is undecided."""
    weak: bool = True
    """Whether to time weak scaling, in which the rows grow with the cores."""
    break_even: bool = True
    """Whether to time each of `sizes` on two cores, to find from what size the second pays."""
    dimension: int = Field(8, ge=1, le=10_000)
    """Features per row. The kernel's γ is 1 / (2 · dimension)."""
    alpha: Positive = 0.01
    """The regularization in (K + αI)c = y."""
    centers: int = Field(500, ge=1, le=20_000)
    """The number of centres of the `nystrom` solver."""
    chunk_size: int | None = Field(None, ge=16)
    """Rows per tile of the kernel matrix. Chosen from the size by default."""
    claims: Claims[Literal["rls_speedup", "rls_exact"]] = None
    """The claims that the study is meant to test. By default it is judged on all that it can be."""

    @property
    def given_sizes(self) -> dict[str, int]:
        """The `speedup_size` of each solver that has one."""
        given = self.speedup_size
        each = given if isinstance(given, dict) else dict.fromkeys(self.solvers, given or 0)
        return {solver: each[solver] for solver in self.solvers if each.get(solver)}
