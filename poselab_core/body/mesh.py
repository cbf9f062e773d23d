"""Measures of a triangle mesh: vertices (V, 3), and triangles (T, 3) that run counter-clockwise from outside."""

import numpy as np

from poselab_core.skeleton.rotations import unit


def face_normals(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """(T, 3) outward normals, each twice as long as its triangle's area."""
    first, second, third = vertices.take(triangles.T, axis=0)
    return np.cross(second - first, third - first)


def sum_at_corners(triangles: np.ndarray, values: np.ndarray, vertex_count: int) -> np.ndarray:
    """(V,) for each vertex, the sum of `values` (T,) over the triangles around it."""
    return np.bincount(triangles.ravel(), np.repeat(values, 3), vertex_count)


def vertex_normals(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """(V, 3) outward unit normals, weighted by area."""
    sums = [sum_at_corners(triangles, axis, len(vertices)) for axis in face_normals(vertices, triangles).T]
    return unit(np.stack(sums, axis=1)).astype(np.float32)


def mesh_volume(vertices: np.ndarray, triangles: np.ndarray) -> float:
    """Cubic metres inside a closed mesh."""
    first, second, third = vertices.take(triangles.T, axis=0)
    return float(np.sum(first * np.cross(second, third)) / 6)
