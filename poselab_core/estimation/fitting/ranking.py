"""Shortlisting candidates: the best few, and of those the ones that differ."""

import numpy as np

from poselab_core.jit import loose_kernel


def lowest(costs: np.ndarray, count: int) -> np.ndarray:
    """Indices of the `count` lowest costs, the lowest first."""
    chosen = np.argpartition(costs, count)[:count] if count < len(costs) else np.arange(len(costs))
    return chosen[np.argsort(costs[chosen], kind="stable")]


@loose_kernel
def _distinct_rows(rows: np.ndarray, count: int, least_squared: float) -> np.ndarray:
    kept, found = np.empty(count, np.int64), 0
    for row in range(len(rows)):
        for other in kept[:found]:
            squared = 0.0
            for column in range(rows.shape[1]):
                squared += (rows[row, column] - rows[other, column]) ** 2
            if squared < least_squared:
                break
        else:
            kept[found] = row
            found += 1
            if found == count:
                break
    return kept[:found]


def distinct(points: np.ndarray, count: int, apart_m: float) -> np.ndarray:
    """The first `count` of N sets of points (K, 3, N) that lie `apart_m` from each other, in the root mean square."""
    rows = np.ascontiguousarray(points.reshape(3 * len(points), points.shape[2]).T, np.float32)
    return _distinct_rows(rows, count, len(points) * apart_m**2)
