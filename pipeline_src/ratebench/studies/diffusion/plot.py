"""The key `plot`, which chooses a study's main figure."""

from collections.abc import Collection
from typing import Literal

from ratebench.diffusion.methods import METHODS
from ratebench.diffusion.problems.spec import ProblemSpec
from ratebench.diffusion.spec import AnyStrategy
from ratebench.errors import InputError
from ratebench.spec import Spec


class Plot(Spec):
    """The axes of the study's main figure. What is left out is chosen to suit the study."""

    x: Literal["rounds", "epochs", "bits", "messages", "seconds", "iterations"] | None = None
    y: Literal["risk", "risk_of_mean", "test_score", "msd_db"] | None = None
    x_scale: Literal["linear", "log"] | None = None


def check_plot(
    plot: Plot, problems: Collection[ProblemSpec], strategies: Collection[AnyStrategy]
) -> None:
    """Refuse axes for which no run of the study can have a value."""
    tables = [problem for problem in problems if problem.data]
    if plot.x == "epochs" and not tables:
        problem = "synthetic data have no epochs; give `problem.data`, or choose `iterations`"
        raise InputError(problem, ("plot", "x"))
    communicates = any(METHODS[strategy.kind].cooperates for strategy in strategies)
    if plot.x in ("rounds", "messages", "bits") and strategies and not communicates:
        problem = f"nodes that work alone have no {plot.x}; choose `iterations`"
        raise InputError(problem, ("plot", "x"))
    if plot.y == "test_score" and not any(each.test_fraction for each in tables):
        remedy = "raise `problem.test_fraction`" if tables else "give `problem.data`"
        raise InputError(f"no rows are held out; {remedy}, or choose `risk`", ("plot", "y"))
