"""Whole arrays of quaternions (..., 4), ordered w, x, y, z. Arguments broadcast against each other."""

import numpy as np

from poselab_core.skeleton.joints import JOINT_COUNT, MIRRORED

IDENTITY = np.array([1.0, 0.0, 0.0, 0.0])
X, Y, Z = np.eye(3)


def compose(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """The rotations that apply `inner`, then `outer`."""
    outer_w, outer_axis, inner_w, inner_axis = outer[..., :1], outer[..., 1:], inner[..., :1], inner[..., 1:]
    w = outer_w * inner_w - np.sum(outer_axis * inner_axis, axis=-1, keepdims=True)
    return np.concatenate([w, outer_w * inner_axis + inner_w * outer_axis + np.cross(outer_axis, inner_axis)], axis=-1)


def invert(rotations: np.ndarray) -> np.ndarray:
    return rotations * np.array([1, -1, -1, -1], rotations.dtype)


def apply(rotations: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Rotate vectors (..., 3)."""
    twice = 2 * np.cross(rotations[..., 1:], vectors)
    return vectors + rotations[..., :1] * twice + np.cross(rotations[..., 1:], twice)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors or quaternions scaled to length one; zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def about(axis: np.ndarray, angle_rad: np.ndarray | float) -> np.ndarray:
    """Rotations about unit axes (..., 3) by angles (...)."""
    half = 0.5 * np.asarray(angle_rad)[..., None]
    vector = np.sin(half) * axis
    return np.concatenate([np.broadcast_to(np.cos(half), (*vector.shape[:-1], 1)), vector], axis=-1)


def shortest_arc(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The least rotations that turn directions `start` into `end`, which must not be exactly opposite."""
    start, end = unit(start), unit(end)
    return unit(np.concatenate([1 + np.sum(start * end, axis=-1, keepdims=True), np.cross(start, end)], axis=-1))


def mirror_poses(rotations: np.ndarray) -> np.ndarray:
    """Poses (..., 20, 4) as seen in a mirror: left and right trade places."""
    return rotations[..., MIRRORED[:JOINT_COUNT], :] * np.array([1, 1, -1, -1], rotations.dtype)
