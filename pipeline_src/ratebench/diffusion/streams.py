"""Independent random streams, each decided by the root seed, its purpose and a replicate number."""

from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    SAMPLES = 0
    GRADIENT_NOISE = 1
    LINKS = 2
    NOISY_NODES = 3
    PARTITION = 4
    FEATURES = 5


def generator(seed: int, purpose: Purpose, replicate: int = 0) -> np.random.Generator:
    sequence = np.random.SeedSequence(seed, spawn_key=(int(purpose), replicate))
    return np.random.Generator(np.random.SFC64(sequence))
