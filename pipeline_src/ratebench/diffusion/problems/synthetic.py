"""Logistic and linear regression on Gaussian features, where every node sees the same law."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import expit

from ratebench.diffusion import spec
from ratebench.diffusion.problems.base import FourthMoments, Linearisation, Problem, minimise
from ratebench.diffusion.problems.quadrature import expected_even_softplus, gaussian_moments
from ratebench.errors import InputError


class SyntheticProblem(Problem):
    """Features h = ±offset·1 + scales·z. Every expectation here is even in h, so + stands for ±.

    Logistic: P(y = 1 | h) = σ(hᵀ·truth) and J(w) = E[softplus(hᵀw) − y·hᵀw] + ρ‖w‖²/2.
    Least squares: y = hᵀ·truth + noise and J(w) = E[(y − hᵀw)²]/2 + ρ‖w‖²/2.
    """

    def __init__(self, problem: spec.Problem, nodes: int) -> None:
        dimension = problem.synthetic_dimension
        self.nodes, self.batch = nodes, 1
        self.row_starts, self.shares = np.zeros(nodes + 1, int), np.ones(nodes)
        self.logistic = problem.loss == "logistic"
        self.regularization = problem.regularization
        features = problem.features or (
            spec.Mixture(kind="mixture") if self.logistic else spec.Gaussian(kind="gaussian")
        )
        self.offset = float(getattr(features, "offset", 0))
        self.scales = np.sqrt(getattr(features, "variances", 1.0) * np.ones(dimension))
        self.truth = np.array(problem.truth or [1 / dimension] * dimension, float)
        self._ridge = self.regularization * np.eye(dimension)
        if self.logistic:
            self._label_pull = self._moments(lambda z: expit(z) - 0.5, self.truth)[0]
            optimum = minimise(self._logistic_derivatives, np.zeros(dimension))
            if optimum is None:
                raise InputError("the risk has no clear minimum; raise this", ("regularization",))
            self.optimum, self.hessian = optimum, self._logistic_derivatives(optimum)[1]
        else:
            power = np.diag(self.scales**2) + self.offset**2
            self.hessian = power + self._ridge
            self.optimum = np.linalg.solve(self.hessian, power @ self.truth)

    @cached_property
    def linearisation(self) -> Linearisation:
        eigenvalues, basis = np.linalg.eigh(self.hessian)
        optimum = self.optimum @ basis
        if self.logistic:
            own = np.einsum("mj,mj->j", basis, self.own_gradient_covariance() @ basis)
            fourth, added = None, np.ones(self.dimension)
        else:
            # Isserlis' theorem; along a mixture's mean m, E h⁴ is 2‖m‖⁴ short of a Gaussian's.
            added = eigenvalues - self.regularization
            mean = self.offset * basis.sum(axis=0)
            fourth = FourthMoments(self.truth @ basis, added, added**2 - 2 * mean**4)
            own = fourth.noise((optimum - fourth.truth) ** 2)
        own = np.broadcast_to(own, (self.nodes, self.dimension))
        return Linearisation(eigenvalues, optimum, own, added, fourth)

    def own_gradient_covariance(self) -> np.ndarray:
        """E[(σ(hᵀw°) − y)²·hhᵀ] − ρ²w°w°ᵀ, for logistic loss."""

        def squared_residual(fitted: np.ndarray, true: np.ndarray) -> np.ndarray:
            return expit(true) * expit(-fitted) ** 2 + expit(-true) * expit(fitted) ** 2

        pull = self.regularization * self.optimum
        return self._moments(squared_residual, self.optimum, self.truth)[1] - np.outer(pull, pull)

    def _moments(
        self, function: Callable[..., np.ndarray], *directions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        mean = np.full(len(self.scales), self.offset)
        return gaussian_moments(function, np.array(directions), mean, self.scales)

    def _logistic_derivatives(self, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pull = self._moments(lambda z: expit(z) - 0.5, w)[0]
        curvature = self._moments(lambda z: expit(z) * expit(-z), w)[1]
        return pull - self._label_pull + self.regularization * w, curvature + self._ridge

    def _logistic_risk(self, estimates: np.ndarray) -> np.ndarray:
        w = np.vstack([estimates, self.optimum])
        squares, ones = w**2, np.ones(self.dimension)
        softplus = expected_even_softplus(
            w @ (self.offset * ones), np.sqrt(squares @ self.scales**2)
        )
        risk = softplus - w @ self._label_pull + squares @ (self.regularization / 2 * ones)
        return risk[:-1] - risk[-1]
