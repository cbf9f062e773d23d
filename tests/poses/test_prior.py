import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from poselab_core.body.shapes import reference_body
from poselab_core.poses.limits import joint_limits, poses_from_angles
from poselab_core.poses.prior import check_prior, learn_prior
from poselab_core.skeleton.joints import PARENTS, Joint
from poselab_core.skeleton.kinematics import forward_kinematics
from poselab_core.skeleton.rotations import apply, invert, mirror_poses

CAMERA = np.array([[1, 0, 0, 0], [0, 0, -1, 1], [0, 1, 0, 3]], np.float32)
OFFSETS = reference_body().offsets


def learn(angles, size=1.0, seed=0):
    rotations = poses_from_angles(angles)
    joints = size * forward_kinematics(rotations, OFFSETS)[1] @ CAMERA[:, :3].T + CAMERA[:, 3]
    return learn_prior(rotations, joints, np.tile(CAMERA, (len(angles), 1, 1)), seed), rotations, joints


def random_angles(count):
    limits = joint_limits()
    return 0.5 * np.random.default_rng(0).uniform(limits[..., 0], limits[..., 1], (count, 20, 3))


def knee_surprise(prior, left_rad, right_rad):
    """Minus the log density of an upright body facing the camera with these knees."""
    features = np.zeros(prior.means.shape[1])
    features[:6] = CAMERA[1:, :3].ravel()
    features[[3 + 3 * Joint.LEFT_KNEE, 3 + 3 * Joint.RIGHT_KNEE]] = left_rad, right_rad
    errors = features - prior.means
    return np.min(prior.penalties + 0.5 * np.einsum("ki,kij,kj->k", errors, prior.precisions, errors))


def test_learns_separate_modes_and_their_mirror_images():
    angles = np.random.default_rng(1).normal(0, 0.05, (1000, 20, 3))
    angles[:500, Joint.LEFT_KNEE, 0] += 2
    prior = learn(angles)[0]
    seen = [knee_surprise(prior, *knees) for knees in ((0, 0), (2, 0), (0, 2))]
    unseen = [knee_surprise(prior, *knees) for knees in ((1, 0), (2, 2))]
    assert max(seen) + 10 < min(unseen)


def test_a_pose_and_its_mirror_image_teach_the_same_gaussian():
    prior, rotations, joints = learn(random_angles(50))
    mirrored = learn_prior(mirror_poses(rotations), joints, np.tile(CAMERA, (50, 1, 1)), 0)
    assert np.allclose(prior.means[:, :-1], mirrored.means[:, :-1], atol=1e-4)
    assert np.allclose(prior.precisions[:, :-1, :-1], mirrored.precisions[:, :-1, :-1], atol=1)


@pytest.mark.parametrize("count", [1, 20])
def test_few_poses_give_a_proper_density_and_are_all_examples(count):
    prior, _, joints = learn(random_angles(count), size=0.9)
    assert np.linalg.eigvalsh(prior.precisions).min() > 0
    assert np.allclose(np.exp(prior.means[:, -1]), 0.9)
    rotations = poses_from_angles(prior.example_angles.astype(float))
    rotations[:, 0] = Rotation.from_rotvec(prior.example_angles[:, 0]).as_quat(scalar_first=True)
    points = forward_kinematics(rotations, OFFSETS)[1]
    assert np.allclose(points, prior.example_points.transpose(2, 0, 1), atol=1e-4)
    gaps = np.abs(0.9 * points[:, None] - (joints - joints[:, :1])).max(axis=(2, 3))
    assert gaps.min(axis=0).max() < 1e-4


@pytest.mark.parametrize(("kind", "root"), [(0, Joint.LEFT_SHOULDER), (1, Joint.LEFT_HIP)])
def test_limb_points_are_where_the_limb_angles_put_them(kind, root):
    prior = learn(random_angles(60))[0]
    angles = np.zeros((prior.limb_angles.shape[1], 20, 3))
    angles[:, root : root + 3] = prior.limb_angles[kind]
    world, points = forward_kinematics(poses_from_angles(angles), OFFSETS)
    local = apply(invert(world[:, PARENTS[root], None]), points[:, root + 1 : root + 3] - points[:, root, None])
    assert np.allclose(local, prior.limb_points[kind, :2].transpose(2, 0, 1), atol=1e-3)


def test_damaged_priors_are_refused():
    prior = learn(random_angles(20))[0]
    check_prior(prior)
    for name, array in prior._asdict().items():
        for damaged in (array[..., :-1].copy(), array.astype(float), np.full_like(array, np.nan)):
            with pytest.raises(ValueError, match="the prior's"):
                check_prior(prior._replace(**{name: damaged}))


def test_the_seed_decides_everything():
    first, again, other = (learn(random_angles(500), seed=seed)[0] for seed in (3, 3, 4))
    assert all(np.array_equal(one, two) for one, two in zip(first, again, strict=True))
    assert not np.array_equal(first.means, other.means)
