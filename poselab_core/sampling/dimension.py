"""The intrinsic dimension of a cluster: along how many leading principal components it is wider than a cell.

The paper compares a component's variance with the cell size, an area with a length, which gives zero for every
cluster. Its reason is that a direction narrower than a cell is lost, so the extent is compared here.

Clustering asks this of every pair that it examines, and needs only the first few components. Lanczos iteration finds
those in a small part of the time of a full decomposition.
"""

import math

import numpy as np

from poselab_core.jit import inlined, kernel
from poselab_core.sampling.vectors import VECTOR_SIZE, inner

_START = np.random.default_rng(0).normal(size=VECTOR_SIZE).astype(np.float32)
_NEGLIGIBLE = 1e-6
"""Of the largest eigenvalue: the rounding error of single precision."""


@inlined
def _add_scaled(targets: np.ndarray, target: int, sources: np.ndarray, source: int, factor: np.float32) -> None:
    for axis in range(VECTOR_SIZE):
        targets[target, axis] += factor * sources[source, axis]


@kernel
def _tridiagonal_eigen(diagonal: np.ndarray, beside: np.ndarray) -> np.ndarray:
    """Eigenvectors as rows, by implicit QL steps; `diagonal` becomes the eigenvalues."""
    size = len(diagonal)
    eigenvectors = np.eye(size)
    tolerance = _NEGLIGIBLE * diagonal.max()
    for low in range(size):
        while True:
            high = low
            while high < size - 1 and abs(beside[high]) > tolerance:
                high += 1
            if high == low:
                break
            slope = (diagonal[low + 1] - diagonal[low]) / (2 * beside[low])
            shift = diagonal[low] - beside[low] / (slope + math.copysign(math.sqrt(slope * slope + 1), slope))
            pivot, sine, cosine, moved = diagonal[high] - shift, 1.0, 1.0, 0.0
            for row in range(high - 1, low - 1, -1):
                bulge, kept = sine * beside[row], cosine * beside[row]
                beside[row + 1] = radius = math.sqrt(bulge * bulge + pivot * pivot)
                sine, cosine = bulge / radius, pivot / radius
                pivot = diagonal[row + 1] - moved
                mixed = (diagonal[row] - pivot) * sine + 2 * cosine * kept
                moved = sine * mixed
                diagonal[row + 1] = pivot + moved
                pivot = cosine * mixed - kept
                for column in range(size):
                    upper, lower = eigenvectors[row, column], eigenvectors[row + 1, column]
                    eigenvectors[row, column] = cosine * upper - sine * lower
                    eigenvectors[row + 1, column] = sine * upper + cosine * lower
            diagonal[low] -= moved
            beside[low], beside[high] = pivot, 0.0
    return eigenvectors


@kernel
def intrinsic_dimension(vectors: np.ndarray, members: np.ndarray, cell_size_m: float, most: int, steps: int) -> int:
    """The dimension of `vectors[members]`, counted no further than `most`. With 60 Lanczos `steps` it is exact."""
    count = len(members)
    steps = min(steps, count - 1)
    centred = np.empty((count, VECTOR_SIZE), np.float32)
    krylov = np.zeros((steps + 2, VECTOR_SIZE), np.float32)
    for member in range(count):
        _add_scaled(krylov, steps + 1, vectors, members[member], np.float32(1 / count))
    for member in range(count):
        for axis in range(VECTOR_SIZE):
            centred[member, axis] = vectors[members[member], axis] - krylov[steps + 1, axis]
        # A start inside the members' span keeps every step there, so `count - 1` steps exhaust it.
        _add_scaled(krylov, 0, centred, member, _START[member % VECTOR_SIZE])

    along = np.empty((steps, count), np.float32)
    diagonal, beside = np.zeros(steps), np.zeros(steps)
    taken, norm = 0, math.sqrt(inner(krylov, 0, krylov, 0))
    while taken < steps and norm > _NEGLIGIBLE * diagonal[0]:
        for axis in range(VECTOR_SIZE):
            krylov[taken, axis] *= np.float32(1 / norm)
        for member in range(count):
            along[taken, member] = inner(centred, member, krylov, taken)
        for member in range(count):
            _add_scaled(krylov, taken + 1, centred, member, along[taken, member])
        diagonal[taken] = inner(krylov, taken + 1, krylov, taken)
        for earlier in range(taken, -1, -1):
            _add_scaled(krylov, taken + 1, krylov, earlier, -inner(krylov, taken + 1, krylov, earlier))
        beside[taken] = norm = math.sqrt(inner(krylov, taken + 1, krylov, taken + 1))
        taken += 1
    if taken == 0:
        return 0

    eigenvectors = _tridiagonal_eigen(diagonal[:taken], beside[:taken])
    scores = np.empty(count, np.float32)
    for dimension in range(min(most, taken)):
        component = np.argmax(diagonal[:taken])
        diagonal[component] = -np.inf
        scores[:] = 0
        for step in range(taken):
            for member in range(count):
                scores[member] += np.float32(eigenvectors[component, step]) * along[step, member]
        if scores.max() - scores.min() <= cell_size_m:
            return dimension
    return min(most, taken)
