"""A kernel diffusion study as a diffusion study, with the keys of its baselines."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np

from ratebench.data.prepare import Prepared
from ratebench.diffusion.neighbourhoods import build_network
from ratebench.diffusion.problems.partition import deal_rows
from ratebench.diffusion.problems.reading import prepare_table
from ratebench.diffusion.problems.tabular import TabularProblem
from ratebench.errors import InputError, under_key
from ratebench.kernels.median import median_gamma
from ratebench.runtime.keys import code_key, content_digest, digest
from ratebench.spec import parse
from ratebench.studies.diffusion.search.keys import OpenStep
from ratebench.studies.diffusion.spec import DiffusionSpec
from ratebench.studies.diffusion.study import DiffusionStudy
from ratebench.studies.kernel_diffusion import baselines
from ratebench.studies.kernel_diffusion.spec import KernelDiffusionSpec

_USUAL_MU = 5.0
_USUAL_STEP = OpenStep(mu=_USUAL_MU, offset=100, decay=0.5)
"""The default step, which starts at ½: half the stable limit, as a row's square norm is near 2."""
_LARGEST_USUAL_SHARE = 1.25


def as_diffusion(study: KernelDiffusionSpec, step: OpenStep, **problem: Any) -> DiffusionSpec:
    """Least squares on the study's table; `problem` adds what depends on the table's content."""
    shared = ("topologies", "strategies", "iterations", "seeds")
    problem |= {key: getattr(study, key) for key in ("data", "partition", "batch", "test_fraction")}
    settings = {key: getattr(study, key) for key in shared} | {"step": step}
    return parse(DiffusionSpec, settings | {"problem": problem | {"loss": "least_squares"}})


@contextmanager
def _under_own_keys() -> Iterator[None]:
    """Report errors in the diffusion study's `problem` under this study's own top-level keys."""
    try:
        yield
    except InputError as error:
        key = error.key[error.key[:1] == ("problem",) :]
        raise InputError(error.problem, ("alpha",) if key == ("regularization",) else key) from None


def _default_step(study: KernelDiffusionSpec, table: Prepared, seed: int) -> OpenStep:
    """The usual step, shortened for the largest share of rows, which scales a node's gradient."""
    shares = [_LARGEST_USUAL_SHARE]
    for label, topology in study.topologies.items():
        with under_key("topologies", label):
            names = build_network(topology, seed).names
        held = np.bincount(deal_rows(table, study.partition, names, seed))
        shares.append(held.max() / held.mean())
    mu = float(_USUAL_MU * _LARGEST_USUAL_SHARE / max(shares))
    return _USUAL_STEP.model_copy(update={"mu": mu})


class SplitPlan:
    """One split of the study. Building it raises an InputError for anything that cannot run."""

    def __init__(self, study: KernelDiffusionSpec, seed: int) -> None:
        with _under_own_keys():
            problem = as_diffusion(study, _USUAL_STEP).problem
            self.table = table = prepare_table(problem, seed, dense=True)
            self.gamma = study.random_features.gamma or median_gamma(table.X_train, "rbf")
            # Σ(y − zᵀw)² + α‖w‖² is 2n times the mean of ½(y − zᵀw)² plus ρ‖w‖²/2, with ρ = α/n.
            spec = as_diffusion(
                study,
                study.step or _default_step(study, table, seed),
                regularization=study.alpha / len(table.y_train),
                random_features={"count": study.random_features.count, "gamma": self.gamma},
            )
            self.diffusion = DiffusionStudy(spec, seed, table)
        self.grid = self.diffusion.grid
        self.problems = {
            topology: cast(TabularProblem, each)
            for (_, topology), each in self.grid.problems.items()
        }
        rows = _fingerprint(table.X_train, table.y_train, table.X_test, table.y_test)
        self.pooled_key = digest(rows, study.alpha, self.gamma, code_key(baselines.__name__))
        self.alone_keys = {
            label: digest(self.pooled_key, network.key, _fingerprint(self.problems[label].owners))
            for label, network in self.grid.networks.items()
        }


def split_seed(seed: int, split: int) -> int:
    """The root seed of a repeat. The first has the study's own."""
    return int(np.random.SeedSequence([seed, split]).generate_state(1)[0]) if split else seed


def _fingerprint(*arrays: np.ndarray) -> list[str]:
    return [f"{array.dtype}{array.shape}{content_digest(array.tobytes())}" for array in arrays]
