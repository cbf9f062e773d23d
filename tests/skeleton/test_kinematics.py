import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from poselab_core.body.shapes import reference_body
from poselab_core.skeleton import algebra
from poselab_core.skeleton.joints import MIRRORED, PARENTS
from poselab_core.skeleton.kinematics import forward_kinematics, local_rotations
from poselab_core.skeleton.rotations import apply, compose, mirror_poses, shortest_arc, unit

seeds = st.integers(0, 2**31)


def random_pose(seed):
    return unit(np.random.default_rng(seed).normal(size=(20, 4)))


def scipy_rotation(quaternions):
    return Rotation.from_quat(quaternions, scalar_first=True)


@given(seeds)
def test_points_match_a_chain_of_scipy_rotations(seed):
    pose, offsets = random_pose(seed), reference_body().offsets
    world, points = [scipy_rotation(pose[0])], [np.zeros(3)]
    for point in range(1, 25):
        points.append(points[PARENTS[point]] + world[PARENTS[point]].apply(offsets[point]))
        if point < 20:
            world.append(world[PARENTS[point]] * scipy_rotation(pose[point]))
    found_world, found_points = forward_kinematics(pose, offsets)
    np.testing.assert_allclose(found_points, points, atol=1e-5)
    np.testing.assert_allclose(local_rotations(found_world), pose, atol=1e-5)


@given(seeds)
def test_a_mirrored_pose_is_the_mirror_image(seed):
    pose, offsets = random_pose(seed), reference_body().offsets
    points, mirrored = forward_kinematics(pose, offsets)[1], forward_kinematics(mirror_poses(pose), offsets)[1]
    np.testing.assert_allclose(mirrored, points[MIRRORED] * [-1, 1, 1], atol=2e-3)


@given(seeds)
def test_quaternion_algebra_matches_scipy(seed):
    first, second, vector, other = random_pose(seed)[:4]
    vector, other = vector[:3], other[:3]
    expected = (scipy_rotation(first) * scipy_rotation(second)).apply(vector)
    np.testing.assert_allclose(apply(compose(first, second), vector), expected, atol=1e-12)
    np.testing.assert_allclose(algebra.rotate(algebra.multiply(tuple(first), tuple(second)), tuple(vector)), expected)
    np.testing.assert_allclose(algebra.to_rotation_vector(tuple(first)), scipy_rotation(first).as_rotvec())
    assert scipy_rotation(algebra.from_rotation_vector(tuple(vector))).approx_equal(Rotation.from_rotvec(vector))
    np.testing.assert_allclose(apply(shortest_arc(vector, other), unit(vector)), unit(other), atol=1e-9)
