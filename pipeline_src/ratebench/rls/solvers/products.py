"""The products with K that conjugate gradients uses, and the choice of their precision."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from ratebench.kernels.arrays import Chunked
from ratebench.kernels.executor import Executor
from ratebench.kernels.matrix import kernel_array
from ratebench.kernels.symmetric import SymmetricProduct
from ratebench.kernels.symmetric_single import SingleProduct
from ratebench.rls.solvers.system import System

MARGIN = 3.0
"""A run in single precision ends when its residual is down to so many times its drift."""
MOST_DRIFT = 0.1
"""The most of a residual that drift may leave. With more, refinement could stall."""
STORE_COST = 100
"""The time to write an entry to fresh memory, in the units of Kernel.entry_cost."""
TYPICAL_NOISE = 0.4
"""The error of a product in single precision, as a fraction of the kernel's own estimate."""


@dataclass(frozen=True)
class Price:
    """What the products of a solve cost in one precision, in flops."""

    each: float
    """The cost of an iteration's product."""
    once: float
    """The cost of storing tiles, and of the products that find the true residual."""
    runs: int = 1
    noise: float = 0.0
    """An entry of an iteration's Kv is off by about this times ‖v‖. It is 0 in double precision."""


class Products:
    """The products of one system in both precisions. Each is set up when it is first used."""

    def __init__(self, system: System, rows: Chunked, executor: Executor, budget: float) -> None:
        """In double precision, up to `budget` bytes of tiles are kept."""
        self._system, self._rows, self._executor, self._budget = system, rows, executor, budget
        self._fresh = SymmetricProduct.of(system.kernel, rows, executor, system.chunk_size)
        self.kept_entries = self._unstored = self._fresh.entries_within(budget)
        single = None if system.is_one_tile else system.kernel.in_single_precision(system.rows)
        self._single = SingleProduct.of(single, rows, executor) if single else None
        self.noise = TYPICAL_NOISE * single.error if single else math.inf
        """The noise in single precision: an estimate, until a run has measured it."""

    def prices(self, alpha: float, gain: float) -> list[Price]:
        """The price of each precision that can divide the residual by `gain` at this α."""
        system = self._system
        (n, targets), entry = system.targets.shape, system.entry_cost
        further = n**2 * (targets - 1)
        kept = replace(self._fresh, kept_entries=self.kept_entries).cost + 6 * further
        double = Price(kept, kept + (entry + STORE_COST) * self._unstored)
        # Solving for a residual r takes a step of up to ‖r‖/α, which the noise turns into drift.
        drift = self.noise * math.sqrt(system.weights.sum()) * math.sqrt(system.weights.max())
        if not (self._single and drift < MOST_DRIFT * alpha):
            return [double]
        runs = math.ceil(math.log(gain) / (math.log(alpha) - math.log(MARGIN * drift))) or 1
        once = runs * (self._fresh.cost + 6 * further)
        return [double, Price(self._single.cost + 2 * further, once, runs, self.noise)]

    def at(self, price: Price) -> tuple[SingleProduct | SymmetricProduct, SymmetricProduct]:
        """The product for the iterations, and the one that finds the true residual."""
        if not price.noise:
            return self._kept, self._kept
        return self._rounded, self._fresh

    @cached_property
    def _rounded(self) -> SingleProduct:
        assert self._single
        return replace(self._single, bands=self._executor.settle(self._single.bands))

    @cached_property
    def _kept(self) -> SymmetricProduct:
        kernel, rows, executor = self._system.kernel, self._rows, self._executor
        self._unstored = 0
        if kernel.is_precomputed:
            matrix = kernel_array(kernel, rows, rows)
            product = SymmetricProduct.of_array(kernel, rows, executor, matrix)
        else:
            product = self._fresh.keeping(self._budget)
        return replace(product, bands=executor.settle(product.bands))
