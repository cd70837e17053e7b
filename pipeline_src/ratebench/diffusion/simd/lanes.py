"""A numba type that holds `LANES` float64 values in vector registers.

LLVM's auto-vectoriser gives up on short loops over arrays that may alias, so kernels use this
type instead. LLVM splits it over whatever registers the processor has. No operation mixes lanes:
a seed's result does not depend on its neighbours. Arrays are addressed as flat C-ordered memory.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import extending, njit
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model

from ratebench.runtime.keys import digest, source_digest

LANES = 16
Lanes = Any
"""Annotates a vector inside compiled code."""

# numba's annotations describe neither these options nor how an intrinsic is called.
_compile: Any = njit
intrinsic: Any = extending.intrinsic
type_callable: Any = extending.type_callable

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_BITS = ir.VectorType(ir.IntType(64), LANES)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper of a kernel. It may not allocate."""
    return _compile(function, forceinline=True, error_model="numpy", _nrt=False)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile an entry point and cache it on disk. It may not allocate.

    numba notices edits to the function's own file only, and its cache is safe for processes that
    start together only with one entry per name. So the name covers the helpers and the processor.
    """
    package = function.__module__.split(".")[-2]
    sources = source_digest(
        "diffusion/simd/*.py", "diffusion/program.py", f"diffusion/{package}/*.py"
    )
    processor = binding.get_host_cpu_features().flatten()
    function.__qualname__ += "_" + digest(sources, processor)[:12]
    return _compile(function, cache=True, nogil=True, error_model="numpy", _nrt=False)


def writable(array: np.ndarray) -> np.ndarray:
    """Arrays from the store or the network can be read-only, which numba takes for a new type."""
    return np.require(array, requirements=("C", "W"))


def aligned_zeros(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + size].reshape(shape)


def _pack(builder: Any, scalars: list[Any]) -> Any:
    vector = ir.Constant(_VECTOR, ir.Undefined)
    for lane, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, ir.IntType(32)(lane))
    return vector


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors; a number fills every lane."""
    return [
        value
        if kind == _lanes
        else _pack(builder, [context.cast(builder, value, kind, types.float64)] * LANES)
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _lanewise(function: Any, emit: Callable[..., Any], arity: int) -> Any:
    """Teach numba `function` on any mix of vectors and numbers that holds a vector."""

    def result(*kinds: Any) -> Any:
        numeric = all(kind == _lanes or isinstance(kind, types.Number) for kind in kinds)
        return _lanes if numeric and _lanes in kinds else None

    typers = {
        1: lambda a: result(a),
        2: lambda a, b: result(a, b),
        3: lambda a, b, c: result(a, b, c),
        4: lambda a, b, c, d: result(a, b, c, d),
    }
    type_callable(function)(lambda _: typers[arity])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_vectors(context, builder, signature, values))

    for position in range(arity):  # by the position of the first vector
        kinds = [types.Number] * position + [_LanesType] + [types.Any] * (arity - position - 1)
        lower_builtin(function, *kinds)(lower)
    return function


def _operation(emit: Callable[..., Any], arity: int) -> Any:
    return _lanewise(lambda *_: NotImplemented, emit, arity)


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        signature = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
        symbol = f"llvm.{name}.v{LANES}f64"
        function = cgutils.get_or_insert_function(builder.module, signature, symbol)
        return builder.call(function, vectors)

    return emit


def _power_of_two(builder: Any, whole: Any) -> Any:
    # Adding 2⁵² + 1023 leaves the biased exponent in the low bits.
    biased = builder.bitcast(builder.fadd(whole, _VECTOR([2.0**52 + 1023] * LANES)), _BITS)
    return builder.bitcast(builder.shl(biased, _BITS([52] * LANES)), _VECTOR)


def _exponent(builder: Any, positive: Any) -> Any:
    biased = builder.lshr(builder.bitcast(positive, _BITS), _BITS([52] * LANES))
    return builder.fsub(builder.sitofp(biased, _VECTOR), _VECTOR([1023.0] * LANES))


_lanewise(operator.add, ir.IRBuilder.fadd, 2)
_lanewise(operator.sub, ir.IRBuilder.fsub, 2)
_lanewise(operator.mul, ir.IRBuilder.fmul, 2)
_lanewise(operator.truediv, ir.IRBuilder.fdiv, 2)
fma = _operation(_llvm("fmuladd"), 3)
"""fma(a, b, c) = a·b + c"""
sqrt = _operation(_llvm("sqrt"), 1)
floor = _operation(_llvm("floor"), 1)
if_less = _operation(lambda ops, a, b, yes, no: ops.select(ops.fcmp_ordered("<", a, b), yes, no), 4)
"""if_less(a, b, yes, no) = yes where a < b, else no"""
power_of_two = _operation(_power_of_two, 1)
"""2ᵏ for whole k within ±1022"""
exponent = _operation(_exponent, 1)
"""⌊log₂ x⌋"""


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [values[1]])


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """A number in every lane."""
    return _lanes(number), lambda *call: _vectors(*call)[0]


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The array's vector number `index`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return _lanes(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return types.none(array, types.intp, _lanes), emit


@intrinsic
def gather(_: Any, array: Any, start: Any, stride: Any) -> Any:
    """The array's numbers at start, start + stride, start + 2·stride and so on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        pointers = [builder.gep(data, [values[1]])]
        while len(pointers) < LANES:
            pointers.append(builder.gep(pointers[-1], [values[2]]))
        return _pack(builder, [builder.load(pointer) for pointer in pointers])

    return _lanes(array, types.intp, types.intp), emit


@intrinsic
def polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """Σ coefficients[j]·xʲ for a tuple of coefficients, by Horner's rule, unrolled."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        terms = [_pack(builder, [c] * LANES) for c in cgutils.unpack_tuple(builder, values[1])]
        total = terms.pop()
        while terms:
            total = _llvm("fmuladd")(builder, total, values[0], terms.pop())
        return total

    return _lanes(x, coefficients), emit
