"""From a source's poses to rotations of our joints.

Limbs point exactly where the source's do, with elbows and knees as hinges. The trunk, head and feet turn as far from
neutral as the source's do, so that our body keeps its own curves.
"""

import math

import numpy as np

from poselab_core.jit import inlined, kernel
from poselab_core.mocap.layout import CARRIER, COLLAR, END, FIRST, LIMB_HINGES, MIDDLE, TIP, Calibration
from poselab_core.mocap.source import SourcePoses
from poselab_core.skeleton.algebra import (
    Vector,
    angle_about,
    arc,
    cross,
    dot,
    from_rotation_vector,
    inverse,
    length,
    multiply,
    normalised,
    quaternion_at,
    rotate,
    scale,
    store,
    subtract,
    twist_about,
    vector_at,
)
from poselab_core.skeleton.joints import JOINT_COUNT, LIMB_DIRECTIONS, LIMB_ROOTS, PARENTS, Joint

_CHEST = int(Joint.CHEST)

_STRAIGHT_RAD, _BENT_RAD = math.radians(8), math.radians(30)
"""The plane of a limb is noise while it is straight, and gives its twist exactly once it is bent."""
_BACKWARDS_RAD = math.radians(135)
"""A limb that bends this far round from its hinge's plane is bent backwards, and is not rolled to hide that."""
TWIST_SHARE = 0.5
"""Of a hand's or foot's twist, the forearm's or shin's share: skin pinches least when both joints take half."""


@inlined
def _bone_direction(positions: np.ndarray, start: int, end: int) -> Vector:
    """NaN for a bone that has collapsed to a point, so that its frame is dropped."""
    span = subtract(vector_at(positions, end), vector_at(positions, start))
    return scale(span, 1 / length(span))


@inlined
def _pose_trunk(calibration: Calibration, turns: np.ndarray, world: np.ndarray) -> None:
    for bone in range(len(calibration.trunk_weights)):
        w = x = y = z = 0.0
        for index, joint in enumerate(calibration.trunk_joints):
            weight = calibration.trunk_weights[bone, index]
            if weight > 0:
                q = multiply(quaternion_at(turns, joint), quaternion_at(calibration.trunk_neutrals, index))
                if w * q[0] + x * q[1] + y * q[2] + z * q[3] < 0:
                    weight = -weight
                w, x, y, z = w + weight * q[0], x + weight * q[1], y + weight * q[2], z + weight * q[3]
        store(world, bone, normalised((w, x, y, z)))


@inlined
def _pose_limb(
    calibration: Calibration, limb: int, turns: np.ndarray, positions: np.ndarray, world: np.ndarray
) -> None:
    joints, root = calibration.limbs[limb], LIMB_ROOTS[limb]
    along, hinge = vector_at(LIMB_DIRECTIONS, limb), vector_at(LIMB_HINGES, limb)
    upper = _bone_direction(positions, joints[FIRST], joints[MIDDLE])
    lower = _bone_direction(positions, joints[MIDDLE], joints[END])

    # Aim the upper bone, roll it to the source's hinge, then on towards the plane that the limb really lies in.
    aimed = arc(along, upper)
    source_hinge = rotate(quaternion_at(turns, joints[CARRIER]), vector_at(calibration.hinges, limb))
    roll = angle_about(upper, rotate(aimed, hinge), source_hinge)
    rolled = multiply(aimed, from_rotation_vector(scale(along, roll)))
    seen = rotate(inverse(rolled), lower)
    forward = cross(hinge, along)
    off_plane = angle_about(along, forward, seen)
    bend = math.acos(min(max(dot(seen, along), -1.0), 1.0))
    if abs(off_plane) > (_BACKWARDS_RAD if bend > _BENT_RAD else math.pi / 2):
        off_plane -= math.copysign(math.pi, off_plane)
    trust = min(max((bend - _STRAIGHT_RAD) / (_BENT_RAD - _STRAIGHT_RAD), 0.0), 1.0)
    first = multiply(rolled, from_rotation_vector(scale(along, trust * off_plane)))
    bent = multiply(first, from_rotation_vector(scale(hinge, angle_about(hinge, along, rotate(inverse(first), lower)))))

    end = multiply(quaternion_at(turns, joints[END]), quaternion_at(calibration.end_neutrals, limb))
    is_arm = limb < 2
    if is_arm and joints[TIP] >= 0:
        end = multiply(arc(rotate(end, along), _bone_direction(positions, joints[END], joints[TIP])), end)
    twist = twist_about(normalised(multiply(inverse(bent), end)), along)
    store(world, root, first)
    store(world, root + 1, multiply(bent, from_rotation_vector(scale(along, TWIST_SHARE * twist))))
    store(world, root + 2, end)

    if is_arm:
        collar = quaternion_at(world, _CHEST)
        if joints[COLLAR] >= 0:
            direction = rotate(inverse(collar), _bone_direction(positions, joints[COLLAR], joints[FIRST]))
            collar = multiply(collar, arc(vector_at(calibration.collars, limb), direction))
        store(world, root - 1, collar)


@kernel
def retarget(calibration: Calibration, poses: SourcePoses, upright: np.ndarray) -> np.ndarray:
    """Local rotations (F, 20, 4). `upright` (4,) turns the source's world into ours."""
    rotations = np.empty((len(poses.turns), JOINT_COUNT, 4), np.float32)
    world = np.empty((JOINT_COUNT, 4))
    for frame in range(len(rotations)):
        turns, positions, local = poses.turns[frame], poses.positions[frame], rotations[frame]
        _pose_trunk(calibration, turns, world)
        for limb in range(len(LIMB_ROOTS)):
            _pose_limb(calibration, limb, turns, positions, world)
        for joint in range(JOINT_COUNT):
            above = (
                inverse(quaternion_at(world, PARENTS[joint]))
                if joint
                else (upright[0], upright[1], upright[2], upright[3])
            )
            store(local, joint, normalised(multiply(above, quaternion_at(world, joint))))
    return rotations
