"""Kernels for the small geometry of calibration, where NumPy's overhead per call would outweigh the work."""

import math

import numpy as np

from poselab_core.jit import kernel
from poselab_core.skeleton.algebra import (
    Quaternion,
    Vector,
    add,
    cross,
    dot,
    from_rotation_vector,
    inverse,
    length,
    multiply,
    quaternion_at,
    rotate,
    scale,
    vector_at,
)


@kernel
def normalised(q: Quaternion) -> Quaternion:
    """Of length one, with w not negative."""
    factor = math.copysign(1 / math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3]), q[0])
    return q[0] * factor, q[1] * factor, q[2] * factor, q[3] * factor


@kernel
def arc(start: Vector, end: Vector) -> Quaternion:
    """The least rotation from one unit vector to another."""
    if dot(start, end) < -1 + 1e-12:
        axis = cross(start, (0.0, 1.0, 0.0) if abs(start[1]) < 0.9 else (1.0, 0.0, 0.0))
        return normalised((0.0, axis[0], axis[1], axis[2]))
    axis = cross(start, end)
    return normalised((1 + dot(start, end), axis[0], axis[1], axis[2]))


@kernel
def angle_about(axis: Vector, start: Vector, end: Vector) -> float:
    """From `start` round to `end`, as seen along a unit axis."""
    return math.atan2(dot(cross(start, end), axis), dot(start, end) - dot(start, axis) * dot(end, axis))


@kernel
def _unit_of(vector: np.ndarray) -> Vector:
    components = (vector[0], vector[1], vector[2])
    return scale(components, 1 / max(length(components), 1e-300))


@kernel
def frame_between(ours: np.ndarray, ours_second: np.ndarray, theirs: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The rotation that turns `ours` into `theirs`, and `ours_second` as near to `second` as it can.

    NaN if `theirs` and `second` are parallel.
    """
    aim, beside = _unit_of(theirs), _unit_of(second)
    if not length(cross(aim, beside)) > 1e-6:
        return np.full(4, np.nan)
    aimed = arc(_unit_of(ours), aim)
    roll = angle_about(aim, rotate(aimed, _unit_of(ours_second)), beside)
    return np.array(multiply(from_rotation_vector(scale(aim, roll)), aimed))


@kernel
def snapped(direction: np.ndarray, within_deg: float) -> np.ndarray:
    """The nearest coordinate axis if it is that near, since riggers work along axes; else the unit direction."""
    result = np.array(_unit_of(direction))
    for axis in range(3):
        if abs(result[axis]) > math.cos(math.radians(within_deg)):
            sign = math.copysign(1.0, result[axis])
            result[:] = 0
            result[axis] = sign
    return result


@kernel
def seen_from(turns: np.ndarray, joint: int, vectors: np.ndarray) -> np.ndarray:
    """The mean direction of world vectors (F, 3) in the rest orientation of a bone, given all `turns` (F, J, 4)."""
    total = (0.0, 0.0, 0.0)
    for frame in range(len(turns)):
        total = add(total, rotate(inverse(quaternion_at(turns[frame], joint)), vector_at(vectors, frame)))
    return np.array(scale(total, 1 / max(length(total), 1e-300)))


@kernel
def carried(turns: np.ndarray, joint: int, vector: np.ndarray) -> np.ndarray:
    """(F, 3) where a direction that is fixed to a bone at rest points in each frame."""
    vectors = np.empty((len(turns), 3))
    for frame in range(len(turns)):
        vectors[frame, 0], vectors[frame, 1], vectors[frame, 2] = rotate(
            quaternion_at(turns[frame], joint), _unit_of(vector)
        )
    return vectors


@kernel
def cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(F,) between vectors (F, 3); zero where one has no length."""
    result = np.empty(len(first))
    for frame in range(len(first)):
        result[frame] = dot(_unit_of(first[frame]), _unit_of(second[frame]))
    return result
