"""NumPy's SFC64 generator in every lane: the same numbers, with no call and no transposition."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from ratebench.simd.arrays import LANES
from ratebench.simd.lanes import BITS, LANES_TYPE, VECTOR, intrinsic


@intrinsic
def uniform(_: Any, stream: Any) -> Any:
    """What `random()` of each lane's generator gives next. `stream` is their 4 × LANES words."""

    def emit(context: Any, ops: Any, signature: Any, values: Any) -> Any:
        def each(number: int) -> Any:
            return BITS([number] * LANES)

        data = context.make_array(stream)(context, ops, values[0]).data
        words = [cgutils.gep(ops, ops.bitcast(data, BITS.as_pointer()), at) for at in range(4)]
        a, b, c, counter = (ops.load(word, align=8) for word in words)
        drawn = ops.add(ops.add(a, b), counter)
        following = (
            ops.xor(b, ops.lshr(b, each(11))),
            ops.add(c, ops.shl(c, each(3))),
            ops.add(ops.or_(ops.shl(c, each(24)), ops.lshr(c, each(40))), drawn),
            ops.add(counter, each(1)),
        )
        for word, value in zip(words, following, strict=True):
            ops.store(value, word, align=8)
        # The top 53 bits, times 2⁻⁵³. Only AVX-512 converts integers, so 52 become a mantissa.
        one_to_two = ops.bitcast(ops.or_(ops.lshr(drawn, each(12)), each(1023 << 52)), VECTOR)
        is_odd = ops.icmp_unsigned("!=", ops.and_(drawn, each(1 << 11)), each(0))
        less = (ir.Constant(VECTOR, [number] * LANES) for number in (1 - 2.0**-53, 1.0))
        return ops.fsub(one_to_two, ops.select(is_odd, *less))

    return LANES_TYPE(stream), emit
