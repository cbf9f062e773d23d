"""Kernels for the small geometry of calibration, where NumPy's overhead per call would outweigh the work."""

import numpy as np

from poselab_core.jit import kernel
from poselab_core.skeleton.algebra import (
    Vector,
    add,
    angle_about,
    arc,
    cross,
    direction,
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
def _unit_of(vector: np.ndarray) -> Vector:
    return direction((vector[0], vector[1], vector[2]))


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
def seen_from(turns: np.ndarray, joint: int, vectors: np.ndarray) -> np.ndarray:
    """The mean direction of world vectors (F, 3) in the rest orientation of a bone, given all `turns` (F, J, 4)."""
    total = (0.0, 0.0, 0.0)
    for frame in range(len(turns)):
        total = add(total, rotate(inverse(quaternion_at(turns[frame], joint)), vector_at(vectors, frame)))
    return np.array(direction(total))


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
