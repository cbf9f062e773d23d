"""Laying hands on the floor that they would otherwise reach through.

Many captures hold the wrists stiff. Grounded as it is, a body that crawls or leans on its arms would then hover on its
fingertips.
"""

import math

import numpy as np

from poselab_core.jit import kernel
from poselab_core.skeleton.algebra import Quaternion, dot, from_rotation_vector, multiply, quaternion_at, rotate, store
from poselab_core.skeleton.joints import JOINT_COUNT, POINT_COUNT, POINT_KINDS, Joint
from poselab_core.skeleton.kinematics import pose_skeleton

_FLESH_BY_NAME_M = {
    "pelvis": 0.11,
    "lower_back": 0.08,
    "spine": 0.09,
    "chest": 0.08,
    "head_center": 0.09,
    "shoulder": 0.05,
    "elbow": 0.04,
    "wrist": 0.03,
    "hip": 0.09,
    "knee": 0.05,
    "ankle": 0.06,
    "foot": 0.015,
}
_FLESH_M = np.array([_FLESH_BY_NAME_M.get(kind, -np.inf) for kind in POINT_KINDS])
"""From each point down to the skin when it bears weight."""
_WRISTS = np.array([Joint.LEFT_WRIST, Joint.RIGHT_WRIST])
_HAND_LENGTH_M = 0.2
_FINGER_FLESH_M = 0.02
_STEP_RAD = math.radians(3)
_MAX_EXTENSION_RAD, _MAX_FLEXION_RAD = math.radians(85), math.radians(60)


@kernel
def _least_bend(forearm: Quaternion, hand: Quaternion, side: float, lowest_slope: float) -> float:
    """The extension (or, negative, flexion) that lifts the fingers far enough; failing that, furthest."""
    fingers, back = rotate(hand, (side, 0.0, 0.0)), rotate(hand, (0.0, 0.0, 1.0))
    arm = rotate(forearm, (side, 0.0, 0.0))
    extended = -math.atan2(dot(arm, back), dot(arm, fingers))
    best, best_slope = 0.0, fingers[2]
    # People lean on their palms, so the back of the hand goes down only if it nearly faces the floor already.
    sign = 1.0 if back[2] > -0.6 else -1.0
    bend = 0.0
    while best_slope < lowest_slope and -_MAX_FLEXION_RAD <= extended + bend + sign * _STEP_RAD <= _MAX_EXTENSION_RAD:
        bend += sign * _STEP_RAD
        slope = math.cos(bend) * fingers[2] + math.sin(bend) * back[2]
        if slope > best_slope:
            best, best_slope = bend, slope
    return best


@kernel
def lay_hands(rotations: np.ndarray, offsets: np.ndarray, clearance: np.ndarray) -> None:
    """Bend the wrists of poses (N, 20, 4), in place, until no finger is below the floor that the body rests on."""
    world, points = np.empty((JOINT_COUNT, 4), np.float32), np.empty((POINT_COUNT, 3), np.float32)
    for pose in range(len(rotations)):
        local = rotations[pose]
        pose_skeleton(local, offsets, world, points)
        floor = np.inf
        for point in range(POINT_COUNT):
            floor = min(floor, points[point, 2] - _FLESH_M[point] - clearance[pose])
        for index, wrist in enumerate(_WRISTS):
            lowest_slope = (floor + _FINGER_FLESH_M - points[wrist, 2]) / _HAND_LENGTH_M
            if lowest_slope > -1:
                side = 1.0 - 2 * index
                bend = _least_bend(quaternion_at(world, wrist - 1), quaternion_at(world, wrist), side, lowest_slope)
                store(
                    local, wrist, multiply(quaternion_at(local, wrist), from_rotation_vector((0.0, -side * bend, 0.0)))
                )
