import numpy as np
import pytest

from poselab_core.body.shapes import reference_body
from poselab_core.poses.limits import ANGLE_NAMES, joint_limits, pose_angles, poses_from_angles
from poselab_core.skeleton.joints import MIRRORED, Joint
from poselab_core.skeleton.kinematics import forward_kinematics
from poselab_core.skeleton.rotations import mirror_poses

FORWARD, LEFT, UP = np.array([(0, -1, 0), (1, 0, 0), (0, 0, 1)])


@pytest.fixture
def angles():
    low, high = np.moveaxis(joint_limits(), -1, 0)
    return np.random.default_rng(0).uniform(low, high, (200, 20, 3)) * 0.7


def test_angles_come_back_from_either_sign_of_quaternion(angles):
    for sign in (1, -1):
        np.testing.assert_allclose(pose_angles(sign * poses_from_angles(angles)), angles, atol=1e-4)


def test_a_mirrored_limb_has_the_same_angles(angles):
    mirrored = pose_angles(mirror_poses(poses_from_angles(angles)))
    np.testing.assert_allclose(mirrored[:, MIRRORED[6:20]], angles[:, 6:], atol=1e-4)


@pytest.mark.parametrize(
    "joint, angle, point, direction",
    [
        (Joint.SPINE, "bend", Joint.HEAD, FORWARD),
        (Joint.SPINE, "side", Joint.HEAD, LEFT),
        (Joint.RIGHT_SHOULDER, "forward", Joint.RIGHT_HAND, FORWARD),
        (Joint.RIGHT_SHOULDER, "raise", Joint.RIGHT_HAND, UP),
        (Joint.LEFT_ELBOW, "bend", Joint.LEFT_HAND, FORWARD),
        (Joint.LEFT_HIP, "forward", Joint.LEFT_KNEE, FORWARD),
        (Joint.RIGHT_HIP, "out", Joint.RIGHT_KNEE, -LEFT),
        (Joint.LEFT_HIP, "twist", Joint.LEFT_FOOT, LEFT),
        (Joint.LEFT_KNEE, "bend", Joint.LEFT_ANKLE, -FORWARD),
        (Joint.LEFT_ANKLE, "point", Joint.LEFT_FOOT, -UP),
    ],
)
def test_angles_do_what_their_names_say(joint, angle, point, direction):
    angles = np.zeros((2, 20, 3))
    angles[1, joint, ANGLE_NAMES[joint].index(angle)] = 0.3
    rest, turned = forward_kinematics(poses_from_angles(angles), reference_body().offsets)[1][:, point]
    assert (turned - rest) @ direction > 0.7 * np.linalg.norm(turned - rest) > 0
