"""Joint angles as an anatomist would name them, and the range of each.

A joint's rotation is a twist about its bone followed by a swing. The swing's rotation vector gives the first two angles
and the twist the third. Unlike Euler angles these have no gimbal lock within a person's reach. A pose and its mirror
image have the same angles on opposite sides.
"""

import math
from functools import cache

import numpy as np

from poselab_core.body.collision import JOINT_KINDS
from poselab_core.jit import kernel
from poselab_core.presets import preset_table
from poselab_core.skeleton.algebra import (
    Quaternion,
    Vector,
    add,
    dot,
    from_rotation_vector,
    inverse,
    multiply,
    quaternion_at,
    scale,
    store,
    to_rotation_vector,
    vector_at,
)
from poselab_core.skeleton.joints import JOINT_COUNT, JOINT_NAMES

_X, _Y, _Z = np.eye(3)
_UPRIGHT = {"bend": _X, "side": _Y, "twist": _Z}
_ARM = {"forward": -_Z, "raise": -_Y, "twist": -_X}
_LEFT_AXES = {
    **dict.fromkeys(("pelvis", "lower_back", "spine", "chest", "neck", "head"), _UPRIGHT),
    "collar": _ARM,
    "shoulder": _ARM,
    "elbow": {"bend": -_Z, "side": -_Y, "twist": -_X},
    "wrist": {"raise": -_Y, "side": -_Z, "twist": -_X},
    "hip": {"forward": -_X, "out": -_Y, "twist": _Z},
    "knee": {"bend": _X, "side": -_Y, "twist": _Z},
    "ankle": {"point": _X, "side": -_Y, "twist": _Z},
}

ANGLE_NAMES = tuple(tuple(_LEFT_AXES[kind]) for kind in JOINT_KINDS)
"""The names of each joint's three angles."""

ANGLE_AXES = np.array(
    [
        [axis * ((1, -1, -1) if name.startswith("right_") else 1) for axis in _LEFT_AXES[kind].values()]
        for name, kind in zip(JOINT_NAMES, JOINT_KINDS, strict=True)
    ]
)
"""(20, 3, 3) the axis of each angle, in the T-pose."""


@cache
def joint_limits() -> np.ndarray:
    """(20, 3, 2) lowest and highest radians of each angle; the pelvis is free. Shared, so do not change it."""
    table = preset_table("limits.toml")
    limited = [[table[JOINT_KINDS[joint]][name] for name in ANGLE_NAMES[joint]] for joint in range(1, JOINT_COUNT)]
    return np.radians([[[-180, 180]] * 3, *limited])


@kernel
def joint_angles(rotation: Quaternion, joint: int) -> Vector:
    """The joint's three angles, in radians."""
    axes = ANGLE_AXES[joint]
    bone = vector_at(axes, 2)
    along = dot((rotation[1], rotation[2], rotation[3]), bone)
    twist = 2.0 * math.atan2(along if rotation[0] >= 0 else -along, abs(rotation[0]))
    swing = to_rotation_vector(multiply(rotation, inverse(from_rotation_vector(scale(bone, twist)))))
    return dot(swing, vector_at(axes, 0)), dot(swing, vector_at(axes, 1)), twist


@kernel
def joint_rotation(angles: Vector, joint: int) -> Quaternion:
    """The inverse of `joint_angles`."""
    axes = ANGLE_AXES[joint]
    swing = add(scale(vector_at(axes, 0), angles[0]), scale(vector_at(axes, 1), angles[1]))
    return multiply(from_rotation_vector(swing), from_rotation_vector(scale(vector_at(axes, 2), angles[2])))


@kernel
def clamp_joint(rotations: np.ndarray, joint: int, limits: np.ndarray) -> float:
    """Bring one joint of a pose (20, 4) within `limits`, in place. Returns the radians by which it was outside."""
    angles = joint_angles(quaternion_at(rotations, joint), joint)
    inside = (
        min(max(angles[0], limits[joint, 0, 0]), limits[joint, 0, 1]),
        min(max(angles[1], limits[joint, 1, 0]), limits[joint, 1, 1]),
        min(max(angles[2], limits[joint, 2, 0]), limits[joint, 2, 1]),
    )
    excess = max(abs(angles[0] - inside[0]), abs(angles[1] - inside[1]), abs(angles[2] - inside[2]))
    if excess > 0:
        store(rotations, joint, joint_rotation(inside, joint))
    return excess


@kernel
def pose_angles(rotations: np.ndarray) -> np.ndarray:
    """Angles (N, 20, 3) of poses (N, 20, 4), in radians."""
    angles = np.empty((len(rotations), JOINT_COUNT, 3))
    for pose in range(len(rotations)):
        for joint in range(JOINT_COUNT):
            store(angles[pose], joint, joint_angles(quaternion_at(rotations[pose], joint), joint))
    return angles


@kernel
def poses_from_angles(angles: np.ndarray) -> np.ndarray:
    """The inverse of `pose_angles`, as float32."""
    rotations = np.empty((len(angles), JOINT_COUNT, 4), np.float32)
    for pose in range(len(angles)):
        for joint in range(JOINT_COUNT):
            store(rotations[pose], joint, joint_rotation(vector_at(angles[pose], joint), joint))
    return rotations
