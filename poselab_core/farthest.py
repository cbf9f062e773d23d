"""Farthest-point sampling."""

import numpy as np

from poselab_core.jit import kernel


@kernel
def farthest_points(coordinates: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` columns of float32 `coordinates` (D, N), each the farthest from those before it."""
    size = coordinates.shape[1]
    chosen = np.empty(min(count, size), np.int64)
    gaps, distances = np.full(size, np.inf, np.float32), np.empty(size, np.float32)
    gap_bits = gaps.view(np.int32)
    farthest = np.int64(size // 2)
    for turn in range(len(chosen)):
        chosen[turn] = farthest
        distances[:] = 0
        for axis in range(len(coordinates)):
            values = coordinates[axis]
            origin = values[farthest]
            for column in range(size):
                distances[column] += (values[column] - origin) * (values[column] - origin)
        for column in range(size):
            gaps[column] = min(gaps[column], distances[column])
        # Positive floats sort as their bits do, and a maximum of integers vectorises where an argmax does not.
        widest = np.int64(0)
        for column in range(size):
            widest = max(widest, np.int64(gap_bits[column]) << 32 | column)
        farthest = widest & 0xFFFFFFFF
    return chosen
