"""Random numbers for kernels that depend only on a seed and a counter, and so not on threads or order."""

import numpy as np

from poselab_core.jit import int64, kernel


@kernel
def random_bits(seed: int, counter: int) -> int:
    """A uniform 32-bit number, by SplitMix64's finaliser. Nest calls to combine several counters."""
    state = np.uint64(seed) * np.uint64(0xD1342543DE82EF95) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int64(state >> np.uint64(32))


@kernel
def random_below(seed: int, counter: int, limit: int) -> int:
    return (random_bits(seed, counter) * limit) >> 32


@kernel
def random_fraction(seed: int, counter: int) -> float:
    """Uniform in [0, 1)."""
    return random_bits(seed, counter) / 2.0**32
