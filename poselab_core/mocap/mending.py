"""Poses that no body can take, which solvers and converters leave in real captures for seconds on end.

A head, hand or foot on backwards, or a straight limb rolled half round, says nothing about the rest of the pose, so it
alone is put right. An elbow bent the wrong way misplaces the whole arm, and the pose is dropped.
"""

import math

import numpy as np

from poselab_core.jit import inlined, kernel
from poselab_core.mocap.retargeting import TWIST_SHARE
from poselab_core.poses.limits import clamp_joint, joint_angles, joint_rotation, nearest_allowed
from poselab_core.skeleton.algebra import inverse, length, multiply, quaternion_at, store
from poselab_core.skeleton.joints import JOINT_COUNT, LIMB_ROOTS, Joint

_HEAD = int(Joint.HEAD)
_MARGIN_RAD = math.radians(25)
"""Beyond the joint limits, which already hold what flexible performers do."""
_FLIPPED_RAD = math.radians(55)
"""An end this far outside its limits is not exaggerated but lost, so the nearest limit is no better than any angle."""


@inlined
def _excess_rad(pose: np.ndarray, joint: int, limits: np.ndarray) -> float:
    return nearest_allowed(quaternion_at(pose, joint), joint, limits)[1]


@inlined
def _is_far_outside(pose: np.ndarray, joint: int, limits: np.ndarray) -> bool:
    # No angle exceeds the whole turn, which is under twice the tangent of its half. That clears most joints cheaply.
    w, x, y, z = quaternion_at(pose, joint)
    room_rad = math.pi
    for axis in range(3):
        room_rad = min(room_rad, -limits[joint, axis, 0], limits[joint, axis, 1])
    if 2 * length((x, y, z)) < (room_rad + _MARGIN_RAD) * abs(w):
        return False
    return _excess_rad(pose, joint, limits) > _MARGIN_RAD


@inlined
def _unroll_limb(pose: np.ndarray, root: int, limits: np.ndarray) -> bool:
    """Roll a limb half round if that makes its twist or its bend possible. No joint moves, nor does the end turn."""
    twist = joint_angles(quaternion_at(pose, root), root)[2]
    bend = joint_angles(quaternion_at(pose, root + 1), root + 1)[0]
    overtwisted = not limits[root, 2, 0] - _MARGIN_RAD <= twist <= limits[root, 2, 1] + _MARGIN_RAD
    if not ((overtwisted and bend < _MARGIN_RAD) or (bend < -_MARGIN_RAD and abs(twist) > math.pi / 2)):
        return False
    end = multiply(quaternion_at(pose, root), multiply(quaternion_at(pose, root + 1), quaternion_at(pose, root + 2)))
    upper = multiply(quaternion_at(pose, root), joint_rotation((0.0, 0.0, math.pi), root))
    untwisted = multiply(upper, joint_rotation((-bend, 0.0, 0.0), root + 1))
    share = TWIST_SHARE * joint_angles(multiply(inverse(untwisted), end), root + 2)[2]
    lower = joint_rotation((-bend, 0.0, share), root + 1)
    store(pose, root, upper)
    store(pose, root + 1, lower)
    store(pose, root + 2, multiply(inverse(multiply(upper, lower)), end))
    return True


@inlined
def _mend_end(pose: np.ndarray, end: int, limits: np.ndarray) -> bool:
    """Straighten a head, hand or foot that is flipped, and clamp one that is merely far outside its limits."""
    if not _is_far_outside(pose, end, limits):
        return False
    if _excess_rad(pose, end, limits) + _excess_rad(pose, end - 1, limits) > _FLIPPED_RAD:
        store(pose, end, (1.0, 0.0, 0.0, 0.0))
    else:
        clamp_joint(pose, end, limits)
    if end != _HEAD:  # the forearm or shin holds a share of the twist
        bend = joint_angles(quaternion_at(pose, end - 1), end - 1)[0]
        twist = joint_angles(quaternion_at(pose, end), end)[2] * TWIST_SHARE / (1 - TWIST_SHARE)
        store(pose, end - 1, joint_rotation((bend, 0.0, twist), end - 1))
    return True


@kernel
def mend_poses(rotations: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mend poses (N, 20, 4) in place. Returns (N,) which were mended, and (N,) which are past mending."""
    mended, impossible = np.zeros(len(rotations), np.bool_), np.zeros(len(rotations), np.bool_)
    for index, pose in enumerate(rotations):
        mended[index] = _mend_end(pose, _HEAD, limits)
        for root in LIMB_ROOTS:
            mended[index] |= _unroll_limb(pose, root, limits)
            mended[index] |= _mend_end(pose, root + 2, limits)
        for joint in range(1, JOINT_COUNT):
            impossible[index] |= _is_far_outside(pose, joint, limits)
    return mended, impossible
