"""Thinning a closed mesh to a subset of its vertices, so that shape targets and skin weights carry over unchanged."""

import heapq

import numpy as np

from poselab_core.body.mesh import face_normals
from poselab_core.skeleton.rotations import unit

SHORTEST_EDGE_M = 0.024
"""Longer edges stay: vertices double as surface points, which should lie evenly."""
LONGEST_EDGE_M = 0.045


def _normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    return unit(face_normals(vertices, faces))


def decimate(vertices: np.ndarray, triangles: np.ndarray, tolerance_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the vertices kept, and triangles over them.

    Shortest edges collapse first. A vertex merges into a neighbour only if that lies within the vertex's tolerance of
    every original face that it stands for.
    """
    faces = triangles.copy()
    normals = _normals(vertices, faces)
    heights = np.sum(normals * vertices[faces[:, 0]], axis=1)
    around: list[set[int]] = [set() for _ in vertices]
    for face, corners in enumerate(faces):
        for corner in corners:
            around[corner].add(face)
    stands_for = [set(each) for each in around]

    def ring(vertex: int) -> set[int]:
        return set(faces[list(around[vertex])].ravel().tolist()) - {vertex}

    def span(start: int, end: int) -> float:
        return float(np.linalg.norm(vertices[start] - vertices[end]))

    def may_merge(gone: int, kept: int) -> bool:
        neighbours = ring(gone)
        if kept not in neighbours or len(neighbours & ring(kept)) != 2:
            return False
        planes = list(stands_for[gone])
        if np.abs(normals[planes] @ vertices[kept] - heights[planes]).max() > tolerance_m[gone]:
            return False
        before = faces[list(around[gone] - around[kept])]
        turn = np.sum(_normals(vertices, before) * _normals(vertices, np.where(before == gone, kept, before)), axis=1)
        longest = max(LONGEST_EDGE_M, *(span(gone, other) for other in neighbours))
        return bool(turn.min() > 0.4) and all(span(kept, other) <= longest for other in neighbours)

    queue = [(span(vertex, other), vertex, other) for vertex in range(len(vertices)) for other in ring(vertex)]
    heapq.heapify(queue)
    while queue and queue[0][0] < SHORTEST_EDGE_M:
        _, gone, kept = heapq.heappop(queue)
        if not may_merge(gone, kept):
            continue
        for face in around[gone] & around[kept]:
            for corner in faces[face]:
                around[corner].discard(face)
        for face in around[gone]:
            faces[face][faces[face] == gone] = kept
        around[kept] |= around[gone]
        around[gone] = set()
        stands_for[kept] |= stands_for[gone]
        for other in ring(kept):
            heapq.heappush(queue, (span(kept, other), kept, other))
            heapq.heappush(queue, (span(kept, other), other, kept))

    survivors, renumbered = np.unique(faces[sorted(set().union(*around))], return_inverse=True)
    return survivors, renumbered.reshape(-1, 3)
