"""Compiled code draws the numbers that NumPy would."""

import numba
import numpy as np
from ratebench.diffusion.streams import Purpose, block_streams, generator
from ratebench.simd.arrays import LANES, aligned_zeros
from ratebench.simd.lanes import store
from ratebench.simd.random import uniform


@numba.njit
def fill(out, streams):
    for row in range(len(out)):
        store(out, row, uniform(streams))


def test_each_lane_equals_its_seeds_generator_bit_for_bit():
    drawn, streams = aligned_zeros(1000, LANES), block_streams(7, Purpose.LINKS, 2)
    fill(drawn[:300], streams)
    fill(drawn[300:], streams)
    expected = [generator(7, Purpose.LINKS, 2 * LANES + lane).random(1000) for lane in range(LANES)]
    np.testing.assert_array_equal(drawn.T, expected)
