"""Joint angles as an anatomist would name them, and the range of each.

A joint's rotation is a twist about its bone followed by a swing. The swing's rotation vector gives the first two angles
and the twist the third. Unlike Euler angles these have no gimbal lock within a person's reach. A pose and its mirror
image have the same angles on opposite sides.
"""

from functools import cache

import numpy as np

from poselab_core.jit import inlined, kernel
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
    twist_about,
    vector_at,
)
from poselab_core.skeleton.joints import JOINT_COUNT, JOINT_KINDS, JOINT_NAMES
from poselab_core.skeleton.rotations import X, Y, Z

_UPRIGHT = {"bend": X, "side": Y, "twist": Z}
_ARM = {"forward": -Z, "raise": -Y, "twist": -X}
_LEFT_AXES = {
    **dict.fromkeys(("pelvis", "lower_back", "spine", "chest", "neck", "head"), _UPRIGHT),
    "collar": _ARM,
    "shoulder": _ARM,
    "elbow": {"bend": -Z, "side": -Y, "twist": -X},
    "wrist": {"raise": -Y, "side": -Z, "twist": -X},
    "hip": {"forward": -X, "out": -Y, "twist": Z},
    "knee": {"bend": X, "side": -Y, "twist": Z},
    "ankle": {"point": X, "side": -Y, "twist": Z},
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
    twist = twist_about(rotation, bone)
    swing = to_rotation_vector(multiply(rotation, inverse(from_rotation_vector(scale(bone, twist)))))
    return dot(swing, vector_at(axes, 0)), dot(swing, vector_at(axes, 1)), twist


@kernel
def joint_rotation(angles: Vector, joint: int) -> Quaternion:
    """The inverse of `joint_angles`."""
    axes = ANGLE_AXES[joint]
    swing = add(scale(vector_at(axes, 0), angles[0]), scale(vector_at(axes, 1), angles[1]))
    return multiply(from_rotation_vector(swing), from_rotation_vector(scale(vector_at(axes, 2), angles[2])))


@inlined
def nearest_allowed(rotation: Quaternion, joint: int, limits: np.ndarray) -> tuple[Vector, float]:
    """The joint's angles stopped at `limits`, and the radians by which the worst one is outside."""
    angles = joint_angles(rotation, joint)
    inside = (
        min(max(angles[0], limits[joint, 0, 0]), limits[joint, 0, 1]),
        min(max(angles[1], limits[joint, 1, 0]), limits[joint, 1, 1]),
        min(max(angles[2], limits[joint, 2, 0]), limits[joint, 2, 1]),
    )
    return inside, max(abs(angles[0] - inside[0]), abs(angles[1] - inside[1]), abs(angles[2] - inside[2]))


@kernel
def clamp_joint(rotations: np.ndarray, joint: int, limits: np.ndarray) -> float:
    """Bring one joint of a pose (20, 4) within `limits`, in place. Returns the radians by which it was outside."""
    inside, excess = nearest_allowed(quaternion_at(rotations, joint), joint, limits)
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
