"""Finer triangles on the same surface. Labels belong to vertices, so a coarse mesh would show coarse borders."""

import numpy as np
from scipy import sparse


def split_long_edges(
    vertices: np.ndarray, triangles: np.ndarray, longest_m: float
) -> tuple[sparse.csr_array, np.ndarray]:
    """A matrix that takes values at the vertices to a finer mesh's, and that mesh's triangles.

    The given vertices come first. Both triangles at an edge are cut at once, so no cracks open.
    """
    blend = sparse.eye_array(len(vertices), format="csr", dtype=np.float32)
    triangles = triangles.astype(np.int64)
    while True:
        count = len(vertices)
        following = np.roll(triangles, -1, axis=1)
        keys = np.minimum(triangles, following) * count + np.maximum(triangles, following)
        edges, edge_of = np.unique(keys.ravel(), return_inverse=True)
        edge_of = edge_of.reshape(-1, 3)
        first, second = np.divmod(edges, count)
        lengths = np.linalg.norm(vertices[first] - vertices[second], axis=1)

        # Only an edge that is the longest of every triangle around it is cut, so no triangle is cut twice in a round.
        ranks = lengths.argsort(kind="stable").argsort()[edge_of]
        cut = lengths > longest_m
        cut[edge_of[ranks < ranks.max(axis=1, keepdims=True)]] = False
        if not cut.any():
            return blend, triangles.astype(np.uint32)

        vertices = np.concatenate([vertices, (vertices[first[cut]] + vertices[second[cut]]) / 2])
        blend = sparse.vstack([blend, (blend[first[cut]] + blend[second[cut]]) * np.float32(0.5)], format="csr")
        rows, corners = np.nonzero(cut[edge_of])
        middles = (count + np.cumsum(cut) - 1)[edge_of[rows, corners]]
        halves = triangles[rows]
        halves[np.arange(len(rows)), corners] = middles
        triangles[rows, (corners + 1) % 3] = middles
        triangles = np.concatenate([triangles, halves])
