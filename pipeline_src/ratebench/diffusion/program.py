"""The linear form: a method's step, traced into a short program that the simulator and the
finite-time theory both run.

A register holds one vector per node. Each operation has two coefficients, a and b, which may
change with the iteration.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from ratebench.errors import InputError

SUM = 0
"""target ← a·source + b·other"""
GRADIENT = 1
"""target ← a·gradient(source) + b·other"""
COMBINE = 2
"""target ← Aᵀ·source if a is not zero, else source"""
AVERAGE = 3
"""target ← 1pᵀ·source"""
DEBIAS = 4
"""mass ← Aᵀ·mass, then target ← source / mass; the mass starts at one"""

TRACED_STEPS = 4096
"""Iterations are traced this many at a time, so that memory does not grow with them."""

Coefficient = float | np.ndarray


@dataclass(frozen=True)
class Program:
    operations: np.ndarray
    """operations × (code, target, source, other)"""
    coefficients: np.ndarray
    """iterations × operations × (a, b)"""
    live: np.ndarray
    """operations × registers: which registers, the target aside, are read again afterwards."""
    variables: int
    """The first registers carry the state between iterations; register 0 is the estimate."""

    @property
    def registers(self) -> int:
        return self.live.shape[1]


@dataclass(frozen=True)
class _Operation:
    code: int
    result: int
    source: int
    other: int
    a: Coefficient = 1.0
    b: Coefficient = 0.0


@dataclass(frozen=True, eq=False)
class _Value:
    """A traced variable times a coefficient."""

    tracer: "_Tracer"
    name: int
    scale: Coefficient = 1.0

    __array_priority__ = 100  # makes `array * value` call __rmul__

    def __add__(self, other: Any) -> "_Value":
        if not isinstance(other, _Value):
            self._refuse()
        return self.tracer.emit(SUM, self.name, other.name, self.scale, other.scale)

    def __mul__(self, factor: Any) -> "_Value":
        if isinstance(factor, _Value):
            self._refuse()
        return replace(self, scale=self.scale * factor)

    def __neg__(self) -> "_Value":
        return self * -1.0

    def __sub__(self, other: Any) -> "_Value":
        return self + -other

    def __truediv__(self, divisor: Any) -> "_Value":
        return self * (1 / divisor)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("state can only be added to state or scaled; else write a numpy_step")

    __rmul__ = __mul__
    __radd__ = __rsub__ = __rtruediv__ = __pow__ = __array__ = __bool__ = _refuse


class _Tracer:
    """The `net` that a linear step receives. `iteration` and `mu` hold many iterations at once."""

    def __init__(self, variables: int, iteration: np.ndarray, mu: np.ndarray) -> None:
        self.iteration, self.mu = iteration, mu
        self.variables = variables
        self.operations: list[_Operation] = []

    def gradient(self, at: _Value) -> _Value:
        return self._apply(GRADIENT, at)

    def combine(self, value: _Value, when: bool | np.ndarray = True) -> _Value:
        return self._apply(COMBINE, value, np.asarray(when, float))

    def average(self, value: _Value) -> _Value:
        return self._apply(AVERAGE, value)

    def debias(self, value: _Value) -> _Value:
        return self._apply(DEBIAS, value)

    def emit(self, code: int, source: int, other: int, a: Coefficient, b: Coefficient) -> _Value:
        result = self.variables + len(self.operations)
        self.operations.append(_Operation(code, result, source, other, a, b))
        return _Value(self, result)

    def copy(self, value: _Value) -> int:
        return self.emit(SUM, value.name, value.name, value.scale, 0.0).name

    def settle(self, value: _Value) -> int:
        """The name of a variable that holds the value, coefficient included."""
        unscaled = isinstance(value.scale, float) and value.scale == 1.0
        return value.name if unscaled else self.copy(value)

    def _apply(self, code: int, value: _Value, a: Coefficient = 1.0) -> _Value:
        name = self.settle(value)
        return self.emit(code, name, name, a, 0.0)


def trace(
    step: Callable[..., Sequence[Any]], variables: int, iterations: np.ndarray, mu: np.ndarray
) -> Program:
    """The program of `step(net, *state) -> state` for these iterations and their step sizes."""
    tracer = _Tracer(variables, iterations, mu)
    results: list[int] = []
    for value in step(tracer, *(_Value(tracer, name) for name in range(variables))):
        name = tracer.settle(value)
        is_shared = name < variables or name in results
        results.append(tracer.copy(_Value(tracer, name)) if is_shared else name)
    if sum(operation.code == GRADIENT for operation in tracer.operations) != 1:
        raise InputError("linear_step must call net.gradient exactly once; use numpy_step for more")
    operations = _assign_registers(_fuse_gradient(tracer.operations, results), results)
    table = np.array([(op.code, op.result, op.source, op.other) for op in operations])
    coefficients = np.empty((len(iterations), len(operations), 2))
    for index, operation in enumerate(operations):
        coefficients[:, index, 0], coefficients[:, index, 1] = operation.a, operation.b
    return Program(table, coefficients, _live_registers(table, variables), variables)


def _fuse_gradient(operations: list[_Operation], results: list[int]) -> list[_Operation]:
    """Fold a gradient that only one sum reads into that sum, which saves a pass over memory."""
    gradient = next(operation for operation in operations if operation.code == GRADIENT)
    reads = Counter([name for op in operations for name in (op.source, op.other)] + results)
    reader = next((op for op in operations if gradient.result in (op.source, op.other)), None)
    if reads[gradient.result] != 1 or reader is None:
        return operations
    if reader.source == gradient.result:
        fused = replace(reader, code=GRADIENT, source=gradient.source)
    else:
        fused = _Operation(
            GRADIENT, reader.result, gradient.source, reader.source, reader.b, reader.a
        )
    return [fused if op is reader else op for op in operations if op is not gradient]


def _assign_registers(operations: list[_Operation], results: list[int]) -> list[_Operation]:
    """Rename variables to as few registers as possible, with result j ending in register j."""
    last_read = {name: at for at, op in enumerate(operations) for name in (op.source, op.other)}
    last_read |= dict.fromkeys(results, len(operations))
    register = {name: name for name in range(len(results))}
    assigned = []
    for at, op in enumerate(operations):
        needed_from = at + 1 if op.code in (SUM, GRADIENT) else at  # these two can work in place
        busy = {held for name, held in register.items() if last_read.get(name, -1) >= needed_from}
        home = [results.index(op.result)] if op.result in results else []
        spares = range(len(results), len(results) + len(operations))
        target = next(held for held in (*home, *spares) if held not in busy)
        assigned.append(
            replace(op, result=target, source=register[op.source], other=register[op.other])
        )
        register[op.result] = target
    away = [(home, register[name]) for home, name in enumerate(results) if register[name] != home]
    return assigned + [_Operation(SUM, home, held, held) for home, held in away]


def _live_registers(operations: np.ndarray, variables: int) -> np.ndarray:
    live = np.zeros((len(operations), operations[:, 1:].max() + 1), bool)
    needed = set(range(variables))
    for at, (_, target, source, other) in reversed(list(enumerate(operations.tolist()))):
        needed.discard(target)
        live[at, list(needed)] = True
        needed |= {source, other}
    return live
