"""From joint rotations to positions, and from world rotations back to local ones."""

import numpy as np

from poselab_core.jit import kernel
from poselab_core.skeleton.algebra import add, multiply, quaternion_at, rotate, store, vector_at
from poselab_core.skeleton.joints import JOINT_COUNT, PARENTS, POINT_COUNT
from poselab_core.skeleton.rotations import apply, compose, invert


@kernel
def pose_skeleton(rotations: np.ndarray, offsets: np.ndarray, world: np.ndarray, points: np.ndarray) -> None:
    """Fill `world` rotations (20, 4) and `points` (25, 3) for one pose (20, 4), with the pelvis at the origin."""
    store(world, 0, quaternion_at(rotations, 0))
    store(points, 0, (0.0, 0.0, 0.0))
    for point in range(1, POINT_COUNT):
        parent = PARENTS[point]
        carrier = quaternion_at(world, parent)
        store(points, point, add(vector_at(points, parent), rotate(carrier, vector_at(offsets, point))))
        if point < JOINT_COUNT:
            store(world, point, multiply(carrier, quaternion_at(rotations, point)))


@kernel
def _pose_skeletons(rotations: np.ndarray, offsets: np.ndarray, world: np.ndarray, points: np.ndarray) -> None:
    for pose in range(len(rotations)):
        pose_skeleton(rotations[pose], offsets, world[pose], points[pose])


def forward_kinematics(rotations: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """World rotations (..., 20, 4) and points (..., 25, 3) of poses (..., 20, 4), with the pelvis at the origin.

    `offsets` (25, 3) holds each point's place relative to its parent in the T-pose.
    """
    poses = np.ascontiguousarray(rotations, np.float32).reshape(-1, JOINT_COUNT, 4)
    world = np.empty_like(poses)
    points = np.empty((len(poses), POINT_COUNT, 3), np.float32)
    _pose_skeletons(poses, np.ascontiguousarray(offsets, np.float32), world, points)
    return world.reshape(rotations.shape), points.reshape(*rotations.shape[:-2], POINT_COUNT, 3)


def local_rotations(world: np.ndarray) -> np.ndarray:
    """The poses (..., 20, 4) whose joints have these world rotations."""
    local = world.copy()
    local[..., 1:, :] = compose(invert(world[..., PARENTS[1:JOINT_COUNT], :]), world[..., 1:, :])
    return local


def rest_offsets(points: np.ndarray, world: np.ndarray) -> np.ndarray:
    """The offsets (25, 3) of the skeleton whose `points` (25, 3) lie there under the `world` rotations (20, 4)."""
    offsets = np.zeros_like(points)
    offsets[1:] = apply(invert(world[PARENTS[1:]]), points[1:] - points[PARENTS[1:]])
    return offsets
