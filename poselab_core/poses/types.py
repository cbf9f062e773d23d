"""Yang et al.'s three types of pose: upright (I), acrobatic (II), and sitting or on the ground (III)."""

import numpy as np

from poselab_core.body.collision import CollisionShapes, empty_contacts, empty_posed_shapes, find_contacts, pose_shapes
from poselab_core.body.skinning import Body, pose_body
from poselab_core.jit import kernel
from poselab_core.skeleton.joints import JOINT_COUNT, Joint
from poselab_core.skeleton.rotations import IDENTITY

TOUCH_M = 0.01
"""Body parts this near each other are in contact."""
GROUND_TOUCH_M = 0.03
"""Skin this near the ground is in contact with it."""

_LEAN_COSINE = np.cos(np.radians(45))
_KNEES_AND_ANKLES = [Joint.LEFT_KNEE, Joint.LEFT_ANKLE, Joint.RIGHT_KNEE, Joint.RIGHT_ANKLE]
_IS_LEG = np.isin(np.arange(JOINT_COUNT), [Joint.LEFT_HIP, Joint.RIGHT_HIP, *_KNEES_AND_ANKLES])
_IS_FOOT = np.isin(np.arange(JOINT_COUNT), [Joint.LEFT_ANKLE, Joint.RIGHT_ANKLE])
_IS_UPPER_BODY = ~_IS_LEG & (np.arange(JOINT_COUNT) != Joint.PELVIS)


def leans_or_raises_leg(joints: np.ndarray) -> np.ndarray:
    """For joints (..., 20, 3): whether the trunk leans over 45 degrees, or a knee or ankle is above the pelvis."""
    pelvis = joints[..., Joint.PELVIS, :]
    trunk = joints[..., Joint.NECK, :] - pelvis
    leans = trunk[..., 2] < _LEAN_COSINE * np.linalg.norm(trunk, axis=-1)
    return leans | (joints[..., _KNEES_AND_ANKLES, 2].max(axis=-1) > pelvis[..., 2])


@kernel
def _ground_poses(
    body: Body, shapes: CollisionShapes, rotations: np.ndarray, clearance: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Joints, whether more than the feet is on the ground, and whether the upper body touches a leg."""
    joints = np.empty((len(rotations), JOINT_COUNT, 3), np.float32)
    on_ground = np.zeros(len(rotations), np.bool_)
    touching = np.zeros(len(rotations), np.bool_)
    above_feet = np.flatnonzero(~_IS_FOOT[body.skin_joints[:, 0]])
    posed, contacts = empty_posed_shapes(shapes), empty_contacts()
    for pose in range(len(rotations)):
        vertices, points, _ = pose_body(body, rotations[pose], clearance[pose])
        for joint in range(JOINT_COUNT):
            for axis in range(3):
                joints[pose, joint, axis] = points[joint, axis]
        for vertex in above_feet:
            if vertices[vertex, 2] < GROUND_TOUCH_M:
                on_ground[pose] = True
                break
        pose_shapes(shapes, rotations[pose], posed)
        for contact in range(find_contacts(shapes, posed, -TOUCH_M, contacts)):
            first, second = contacts.bones[contact, 0], contacts.bones[contact, 1]
            touching[pose] |= (_IS_LEG[first] and _IS_UPPER_BODY[second]) or (_IS_LEG[second] and _IS_UPPER_BODY[first])
    return joints, on_ground, touching


def classify_poses(
    body: Body, shapes: CollisionShapes, rotations: np.ndarray, clearance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Types (N,) and grounded joints (N, 20, 3) of float32 poses (N, 20, 4). Type III takes precedence over II."""
    joints, on_ground, touching = _ground_poses(body, shapes, rotations, clearance.astype(float))
    upright = pose_body(body, np.tile(IDENTITY.astype(np.float32), (JOINT_COUNT, 1)), 0.0)
    low = joints[:, Joint.PELVIS, 2] < upright.points[Joint.LEFT_KNEE, 2]
    types = np.select([low | on_ground, touching | leans_or_raises_leg(joints)], [3, 2], default=1)
    return types.astype(np.uint8), joints
