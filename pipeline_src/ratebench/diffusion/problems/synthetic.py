"""Logistic and linear regression on Gaussian features. Nodes may differ in truth and variances."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy.special import expit

from ratebench.diffusion.losses import LOSSES, LeastSquares, Logistic, Loss
from ratebench.diffusion.problems import spec
from ratebench.diffusion.problems.base import (
    MAX_HESSIAN_ENTRIES,
    FourthMoments,
    Linearisation,
    Problem,
    minimise,
)
from ratebench.diffusion.problems.quadrature import expected_even_softplus, gaussian_moments
from ratebench.diffusion.streams import Purpose, generator
from ratebench.errors import InputError

MAX_UNEVEN_LOGISTIC_NODES = 1_000
"""The limit on nodes with logistic data of their own, each of which needs its own quadratures."""


class SyntheticProblem(Problem):
    """Features h = ±offset·1 + scales·z. Every expectation here is even in h, so + stands for ±.

    `scales` and `truths` have one row for all nodes, or one for each. J is the mean of the Jₖ.
    """

    usual_features: spec.Mixture | spec.Gaussian
    widest_spread: float
    """How far apart the truths may lie, in the search for a given heterogeneity."""

    def __init__(self, problem: spec.ProblemSpec, nodes: int, seed: int) -> None:
        dimension = problem.synthetic_dimension
        self.nodes, self.batch, self.drift = nodes, int(problem.batch), problem.drift
        self.row_starts, self.shares = np.zeros(nodes + 1, int), np.ones(nodes)
        self.loss, self.regularization = LOSSES[problem.loss], problem.regularization
        features = problem.features or self.usual_features
        self.offset = float(getattr(features, "offset", 0))
        self.scales = np.sqrt(getattr(features, "variances", 1.0) * np.ones((1, dimension)))
        self._ridge = self.regularization * np.eye(dimension)
        truths = np.array(problem.truth or [1 / dimension] * dimension, float, ndmin=2)
        if problem.heterogeneity:
            truths = self._spread(truths, problem.heterogeneity, seed)
        self._take(truths)

    @property
    def is_uneven(self) -> bool:
        return max(len(self.truths), len(self.scales)) > 1

    def bias(self, influence: np.ndarray | None) -> float:
        if not self.is_uneven:
            return 0.0
        if influence is None:
            return float(self.risk(self._own_minimisers).mean())
        if np.allclose(influence, 1 / self.nodes, rtol=1e-9, atol=0):
            return 0.0
        return float(self.risk(self._minimum(influence)[0][None])[0])

    def own_optima(self, shift: np.ndarray | None = None) -> np.ndarray | None:
        return self._own_minimisers[..., None] if len(self.truths) > 1 else None

    def _take(self, truths: np.ndarray) -> None:
        self.truths = truths
        laws = max(len(truths), len(self.scales))
        self.optimum, self.hessian = self._minimum(np.full(laws, 1 / laws))

    def _spread(self, centre: np.ndarray, wanted: float, seed: int) -> np.ndarray:
        """Truths around `centre`, along fixed random directions, at which ζ² is `wanted`."""
        from scipy.optimize import brentq

        if self.nodes == 1:
            raise InputError("a topology has one node, which differs from none", ("heterogeneity",))
        directions = generator(seed, Purpose.TRUTHS).standard_normal((self.nodes, centre.shape[1]))
        directions -= directions.mean(axis=0)

        def reached(spread: float) -> float:
            self._take(centre + spread * directions)
            return float((self._node_gradients() ** 2).sum(axis=1).mean())

        if (least := reached(0.0)) > wanted:
            problem = f"the features' variances alone give {least:.3g}; ask for more"
            raise InputError(problem, ("heterogeneity",))
        low, high = 0.0, min(np.sqrt(wanted), self.widest_spread / 64)
        while (most := reached(high)) < wanted:
            if high >= self.widest_spread:
                problem = f"this loss has bounded gradients, and reaches only about {most:.2g}"
                raise InputError(f"{problem}; ask for less", ("heterogeneity",))
            low, high = high, 4 * high
        spread = brentq(lambda s: reached(s) / wanted - 1, low, high, xtol=1e-13 * high)
        return centre + spread * directions

    def _by_node(self, rows: np.ndarray) -> np.ndarray:
        return np.broadcast_to(rows, (self.nodes, self.dimension))

    @abstractmethod
    def _minimum(self, influence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The minimiser of Σ pₖJₖ, and the Hessian there."""

    @abstractmethod
    def _node_gradients(self) -> np.ndarray:
        """∇Jₖ(w°), in one row or one for each node."""

    @property
    @abstractmethod
    def _own_minimisers(self) -> np.ndarray: ...


class SyntheticLeastSquares(SyntheticProblem):
    """y = hᵀ·truth + noise and Jₖ(w) = E[(y − hᵀw)²]/2 + ρ‖w‖²/2."""

    usual_features, widest_spread = spec.Gaussian(kind="gaussian"), np.inf

    def own_optima(self, shift: np.ndarray | None = None) -> np.ndarray | None:
        if (optima := super().own_optima()) is None or shift is None:
            return optima
        if len(self.scales) == 1:
            return optima + self.optimum_shift(shift)
        return optima + (self.scales**2 / (self.scales**2 + self.regularization))[..., None] * shift

    @cached_property
    def linearisation(self) -> Linearisation:
        eigenvalues, basis = np.linalg.eigh(self.hessian)
        power, slopes, batch = eigenvalues - self.regularization, None, self.batch or 1
        if len(self.scales) > 1:
            basis = np.eye(self.dimension)[:, np.argsort(np.diag(self.hessian), kind="stable")]
            power = self.scales**2 @ basis
            slopes = power + self.regularization
        # Isserlis' theorem; along a mixture's mean m, E h⁴ is 2‖m‖⁴ short of a Gaussian's.
        own = power**2 - 2 * (self.offset * basis.sum(axis=0)) ** 4
        parts = self.truths @ basis, power / np.sqrt(batch), own / batch
        fourth, optimum = FourthMoments(*map(self._by_node, parts)), self.optimum @ basis
        return Linearisation(
            eigenvalues,
            optimum,
            own_noise=fourth.noise((optimum - fourth.truth) ** 2),
            added_noise=power / batch,
            fourth_moments=fourth,
            node_gradients=self._node_gradients() @ basis if self.is_uneven else None,
            node_slopes=slopes,
            is_diagonal=not self.offset,
        )

    def _times_power(self, rows: np.ndarray) -> np.ndarray:
        """E[hhᵀ]·row, for each node."""
        return self.scales**2 * rows + self.offset**2 * rows.sum(axis=1, keepdims=True)

    def _minimum(self, influence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        variances = self.scales[0] ** 2 if len(self.scales) == 1 else influence @ self.scales**2
        hessian = np.diag(variances) + self.offset**2 + self._ridge
        return np.linalg.solve(hessian, influence @ self._times_power(self.truths)), hessian

    def _node_gradients(self) -> np.ndarray:
        return self._times_power(self.optimum - self.truths) + self.regularization * self.optimum

    @cached_property
    def _own_minimisers(self) -> np.ndarray:
        pulls = self._times_power(self.truths)
        if len(self.scales) > 1:
            return pulls / (self.scales**2 + self.regularization)
        return np.linalg.solve(self.hessian, pulls.T).T


class SyntheticLogistic(SyntheticProblem):
    """P(y = 1 | h) = σ(hᵀ·truth) and Jₖ(w) = E[softplus(hᵀw) − y·hᵀw] + ρ‖w‖²/2."""

    usual_features, widest_spread = spec.Mixture(kind="mixture"), 64.0

    @cached_property
    def linearisation(self) -> Linearisation:
        eigenvalues, basis = np.linalg.eigh(self.hessian)
        own = [((each @ basis) * basis).sum(axis=0) for each in self.own_gradient_covariances()]
        known = len(self.scales) == 1 or self.nodes * self.dimension**2 <= MAX_HESSIAN_ENTRIES
        hessians = None
        if known and len(self.scales) > 1:
            local = [self._slope_and_curvature(self.optimum, row)[1] for row in self.scales]
            hessians = basis.T @ (np.array(local) + self._ridge) @ basis
        return Linearisation(
            eigenvalues,
            self.optimum @ basis,
            own_noise=self._by_node(np.array(own) / (self.batch or 1)),
            added_noise=np.ones(self.dimension),
            node_hessians=hessians,
            node_gradients=self._node_gradients() @ basis if self.is_uneven else None,
            hessians_known=known,
        )

    def own_gradient_covariances(self) -> Iterator[np.ndarray]:
        """For each law of the data: E[(σ(hᵀw°) − y)²·hhᵀ], less the square of its mean."""

        def squared_residual(fitted: np.ndarray, true: np.ndarray) -> np.ndarray:
            return expit(true) * expit(-fitted) ** 2 + expit(-true) * expit(fitted) ** 2

        means = self._node_gradients() - self.regularization * self.optimum
        for (scales, truth), mean in zip(self._laws(), means, strict=True):
            second = self._moments(squared_residual, scales, self.optimum, truth)[1]
            yield second - np.outer(mean, mean)

    def _laws(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return zip(*np.broadcast_arrays(self.scales, self.truths), strict=True)

    def _take(self, truths: np.ndarray) -> None:
        self.truths = truths
        if self.is_uneven and self.nodes > MAX_UNEVEN_LOGISTIC_NODES:
            limit = f"takes up to {MAX_UNEVEN_LOGISTIC_NODES:,} nodes"
            raise InputError(f"on uneven synthetic data, this loss {limit}", ("loss",))
        self._label_pulls = np.array([self._pull(truth, row) for row, truth in self._laws()])
        super()._take(truths)

    def _minimum(self, influence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shares = influence if len(self.scales) > 1 else np.ones(1)

        def derivatives(w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            gradient, hessian = self.regularization * w - influence @ self._label_pulls, self._ridge
            for node in np.flatnonzero(shares):
                slope, curvature = self._slope_and_curvature(w, self.scales[node])
                gradient = gradient + shares[node] * slope
                hessian = hessian + shares[node] * curvature
            return gradient, hessian

        if (optimum := minimise(derivatives, np.zeros(self.truths.shape[1]))) is None:
            raise InputError("the risk has no clear minimum; raise this", ("regularization",))
        return optimum, derivatives(optimum)[1]

    def _node_gradients(self) -> np.ndarray:
        pulls = np.array([self._pull(self.optimum, row) for row in self.scales])
        return pulls - self._label_pulls + self.regularization * self.optimum

    @cached_property
    def _own_minimisers(self) -> np.ndarray:
        if not self.regularization:
            return self._by_node(self.truths)
        return np.array([self._minimum(only)[0] for only in np.eye(self.nodes)])

    def _moments(
        self, function: Callable[..., np.ndarray], scales: np.ndarray, *directions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        mean = np.full(len(scales), self.offset)
        return gaussian_moments(function, np.array(directions), mean, scales)

    def _pull(self, w: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """E[(σ(hᵀw) − ½)·h]"""
        return self._moments(lambda z: expit(z) - 0.5, scales, w)[0]

    def _slope_and_curvature(
        self, w: np.ndarray, scales: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return self._pull(w, scales), self._moments(lambda z: expit(z) * expit(-z), scales, w)[1]

    def _exact_risk(self, estimates: np.ndarray) -> np.ndarray:
        w = np.vstack([estimates, self.optimum])
        squares, ones = w**2, np.ones(self.dimension)
        centres = w @ (self.offset * ones)
        softplus = sum(
            expected_even_softplus(centres, np.sqrt(squares @ row**2)) for row in self.scales
        ) / len(self.scales)
        penalty = squares @ (self.regularization / 2 * ones)
        risk = softplus - w @ self._label_pulls.mean(axis=0) + penalty
        return risk[:-1] - risk[-1]


_LAWS: dict[type[Loss], type[SyntheticProblem]] = {
    LeastSquares: SyntheticLeastSquares,
    Logistic: SyntheticLogistic,
}


def synthetic_problem(problem: spec.ProblemSpec, nodes: int, seed: int) -> SyntheticProblem:
    if (law := _LAWS.get(type(LOSSES[problem.loss]))) is None:
        raise InputError("this loss has no synthetic data; give `data`", ("loss",))
    for key, rows in problem.vectors():
        if len(rows) not in (1, nodes):
            found = f"has {len(rows):,} lists and a topology has {nodes:,} nodes"
            raise InputError(f"{found}; give one list, or one for each node", key)
    return law(problem, nodes, seed)
