"""Yang et al.'s three types of pose: upright (I), acrobatic (II), and sitting or on the ground (III)."""

from functools import cache
from typing import NamedTuple

import numpy as np

from poselab_core.body.collision import (
    CollisionShapes,
    empty_contacts,
    empty_posed_shapes,
    find_contacts,
    pose_shapes,
    reference_shapes,
)
from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import Body, pose_body, skinning_matrices
from poselab_core.body.underside import Patches, bone_bottoms, skin_patches
from poselab_core.jit import kernel
from poselab_core.skeleton.joints import JOINT_COUNT, JOINT_KINDS, Joint, both_sides
from poselab_core.skeleton.rotations import IDENTITY

TOUCH_M = 0.01
"""Body parts this near each other are in contact."""
GROUND_TOUCH_M = 0.03
"""Skin this near the ground is in contact with it."""

_LEAN_COSINE = np.cos(np.radians(45))
_KNEES_AND_ANKLES = both_sides("knee", "ankle")
_IS_FOOT = np.isin(JOINT_KINDS, "ankle")
_IS_LEG = np.isin(JOINT_KINDS, ("hip", "knee", "ankle"))
_IS_UPPER_BODY = ~_IS_LEG & ~np.isin(JOINT_KINDS, "pelvis")


class _Judge(NamedTuple):
    """The reference body, prepared for the questions that the types ask."""

    body: Body
    patches: Patches
    shapes: CollisionShapes
    """Only pairs of a leg and the upper body."""
    knee_height_m: float


@cache
def _judge() -> _Judge:
    body, shapes = reference_body(), reference_shapes()
    bones = shapes.bones[shapes.pairs]
    asked = _IS_LEG[bones].any(axis=1) & _IS_UPPER_BODY[bones].any(axis=1)
    shapes = shapes._replace(pairs=shapes.pairs[asked], slack_m=shapes.slack_m[asked])
    standing = pose_body(body, np.tile(IDENTITY.astype(np.float32), (JOINT_COUNT, 1)), 0.0)
    return _Judge(body, skin_patches(body), shapes, standing.points[Joint.LEFT_KNEE, 2])


def leg_rise_m(joints: np.ndarray) -> np.ndarray:
    """For joints (..., 20, 3): how far the highest knee or ankle is above the pelvis."""
    return joints[..., _KNEES_AND_ANKLES, 2].max(axis=-1) - joints[..., Joint.PELVIS, 2]


def leans_or_raises_leg(joints: np.ndarray) -> np.ndarray:
    """For joints (..., 20, 3): whether the trunk leans over 45 degrees, or a knee or ankle is above the pelvis."""
    trunk = joints[..., Joint.NECK, :] - joints[..., Joint.PELVIS, :]
    return (trunk[..., 2] < _LEAN_COSINE * np.linalg.norm(trunk, axis=-1)) | (leg_rise_m(joints) > 0)


@kernel
def _ground_poses(
    judge: _Judge, rotations: np.ndarray, clearance: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Joints, whether more than the feet is on the ground, and whether the upper body touches a leg."""
    body, patches, shapes, _ = judge
    joints = np.empty((len(rotations), JOINT_COUNT, 3), np.float32)
    on_ground, touching = np.zeros(len(rotations), np.bool_), np.empty(len(rotations), np.bool_)
    posed, contacts, bottoms = empty_posed_shapes(shapes), empty_contacts(), np.empty(JOINT_COUNT, np.float32)
    for pose in range(len(rotations)):
        pose_shapes(shapes, rotations[pose], posed)
        touching[pose] = find_contacts(shapes, posed, -TOUCH_M, contacts) > 0
        bone_bottoms(body, patches, skinning_matrices(body, posed.world, posed.points), GROUND_TOUCH_M, bottoms)
        lift = np.float32(clearance[pose] - bottoms.min())
        for joint in range(JOINT_COUNT):
            for axis in range(3):
                joints[pose, joint, axis] = posed.points[joint, axis]
            joints[pose, joint, 2] += lift
            on_ground[pose] |= not _IS_FOOT[joint] and bottoms[joint] + lift < GROUND_TOUCH_M
    return joints, on_ground, touching


def classify_poses(rotations: np.ndarray, clearance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Types (N,) and grounded joints (N, 20, 3) of float32 poses (N, 20, 4). Type III takes precedence over II."""
    joints, on_ground, touching = _ground_poses(_judge(), rotations, clearance.astype(float))
    low = joints[:, Joint.PELVIS, 2] < _judge().knee_height_m
    types = np.select([low | on_ground, touching | leans_or_raises_leg(joints)], [3, 2], default=1)
    return types.astype(np.uint8), joints
