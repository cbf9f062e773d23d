"""Nearest neighbours among pose vectors.

Search trees are no help in 60 dimensions, and comparing all pairs is quadratic. Poses that share a leaf of a few random
projection trees are compared, and then the neighbours of neighbours (Dong et al.'s NN-descent).
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from poselab_core.jit import inlined, kernel
from poselab_core.sampling.vectors import VECTOR_SIZE, inner, squared_distance
from poselab_core.workers import chunks, thread_map

EXACT_UP_TO = 2000
"""Comparing all pairs of this many poses takes a few hundredths of a second."""

_TREES = 4
_LEAF_SIZE = 64


class Neighbours(NamedTuple):
    """Each pose's nearest others, nearest first."""

    rows: np.ndarray
    """(N, k) int32"""
    squared_m2: np.ndarray
    """(N, k) float32"""


@inlined
def _offer(found: Neighbours, pose: int, other: int, squared_m2: np.float32) -> None:
    """Insert `other`, which is nearer than the last of the pose's neighbours, unless it is among them."""
    rows, distances = found
    slot = rows.shape[1] - 1
    for known in range(slot + 1):
        if rows[pose, known] == other:
            return
    while slot > 0 and distances[pose, slot - 1] > squared_m2:
        rows[pose, slot], distances[pose, slot] = rows[pose, slot - 1], distances[pose, slot - 1]
        slot -= 1
    rows[pose, slot], distances[pose, slot] = other, squared_m2


@kernel
def _projection_order(vectors: np.ndarray, leaf_count: int, random: np.random.Generator) -> np.ndarray:
    """Rows in the order of a balanced tree that halves each node across the line between two of its poses."""
    order = np.arange(len(vectors))
    normal = np.empty((1, VECTOR_SIZE), np.float32)
    nodes = [(0, leaf_count)]
    while nodes:
        first_leaf, end_leaf = nodes.pop()
        if end_leaf - first_leaf == 1:
            continue
        middle_leaf = (first_leaf + end_leaf) // 2
        start = first_leaf * len(order) // leaf_count
        node = order[start : end_leaf * len(order) // leaf_count]
        one = int(random.random() * len(node))
        other = (one + 1 + int(random.random() * (len(node) - 1))) % len(node)
        normal[0] = vectors[node[one]] - vectors[node[other]]
        heights = np.empty(len(node), np.float32)
        for index in range(len(node)):
            heights[index] = inner(vectors, node[index], normal, 0)
        _split(heights, node, middle_leaf * len(order) // leaf_count - start)
        nodes.extend([(first_leaf, middle_leaf), (middle_leaf, end_leaf)])
    return order


@kernel
def _split(heights: np.ndarray, rows: np.ndarray, count: int) -> None:
    """Move the `count` lowest rows to the front (Hoare's selection; `argpartition` is quadratic on equal poses)."""
    low, high = 0, len(rows) - 1
    while low < high:
        pivot, left, right = heights[count], low, high
        while left <= right:
            while heights[left] < pivot:
                left += 1
            while heights[right] > pivot:
                right -= 1
            if left <= right:
                heights[left], heights[right] = heights[right], heights[left]
                rows[left], rows[right] = rows[right], rows[left]
                left, right = left + 1, right - 1
        if right < count:
            low = left
        if left > count:
            high = right


@kernel
def _compare_leaves(vectors: np.ndarray, order: np.ndarray, found: Neighbours, bounds: np.ndarray) -> None:
    for leaf in range(len(bounds) - 1):
        for first in range(bounds[leaf], bounds[leaf + 1]):
            for second in range(first + 1, bounds[leaf + 1]):
                pose, other = order[first], order[second]
                squared_m2 = squared_distance(vectors, pose, vectors, other)
                if squared_m2 < found.squared_m2[pose, -1]:
                    _offer(found, pose, other, squared_m2)
                if squared_m2 < found.squared_m2[other, -1]:
                    _offer(found, other, pose, squared_m2)


@kernel
def _descend(vectors: np.ndarray, known: np.ndarray, found: Neighbours, poses: np.ndarray) -> None:
    for pose in poses:
        for near in range(known.shape[1]):
            for far in range(known.shape[1]):
                other = known[known[pose, near], far]
                squared_m2 = squared_distance(vectors, pose, vectors, other)
                if other != pose and squared_m2 < found.squared_m2[pose, -1]:
                    _offer(found, pose, other, squared_m2)


def nearest_neighbours(vectors: np.ndarray, count: int, workers: int | None = None) -> Neighbours:
    """The `count` nearest others of each vector, or all others if there are fewer. Exact up to `EXACT_UP_TO` vectors.

    The trees' seeds are fixed: neighbours are a property of the poses, not a random choice.
    """
    shape = (len(vectors), max(0, min(count, len(vectors) - 1)))
    found = Neighbours(np.full(shape, -1, np.int32), np.full(shape, np.inf, np.float32))
    if len(vectors) <= EXACT_UP_TO:
        _compare_leaves(vectors, np.arange(len(vectors)), found, np.array([0, len(vectors)]))
        return found
    leaf_count = len(vectors) // max(_LEAF_SIZE, 2 * count)
    bounds = np.arange(leaf_count + 1) * len(vectors) // leaf_count
    runs = [bounds[leaves.start : leaves.stop + 1] for leaves in chunks(leaf_count, 64)]
    randoms = np.random.default_rng(0).spawn(_TREES)
    for order in list(thread_map(partial(_projection_order, vectors, leaf_count), randoms, workers)):
        list(thread_map(partial(_compare_leaves, vectors, order, found), runs, workers))
    # In a tree's order, consecutive poses share neighbours, which are then in the cache.
    batches = [order[rows] for rows in chunks(len(order), 4096)]
    list(thread_map(partial(_descend, vectors, found.rows.copy(), found), batches, workers))
    return found


@kernel
def _nearest_distances(library: np.ndarray, queries: np.ndarray) -> np.ndarray:
    least = np.full(len(queries), np.inf, np.float32)
    for pose in range(len(library)):
        for query in range(len(queries)):
            least[query] = min(least[query], squared_distance(library, pose, queries, query))
    return np.sqrt(least)


def distances_to(library: np.ndarray, queries: np.ndarray, workers: int | None = None) -> np.ndarray:
    """(Q,) exact metres from each query vector to the nearest vector of `library`."""
    batches = [queries[rows] for rows in chunks(len(queries), 128)]
    return np.concatenate(
        [np.empty(0, np.float32), *thread_map(partial(_nearest_distances, library), batches, workers)]
    )
