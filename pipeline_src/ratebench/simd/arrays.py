"""Arrays for compiled code to work on. Making them needs no compiler."""

import math

import numpy as np

LANES = 16
"""The float64 values in one vector."""


def writable(array: np.ndarray) -> np.ndarray:
    """A writable array. Stored or sent ones can be read-only, which numba takes for a new type."""
    return np.require(array, requirements=("C", "W"))


def aligned_zeros(*shape: int, dtype: type = np.float64) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    memory: np.ndarray = np.zeros(size + 16, dtype)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + size].reshape(shape)
