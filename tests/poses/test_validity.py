import runpy
from pathlib import Path

import numpy as np
import pytest

from poselab_core.body.collision import collision_shapes, reference_shapes
from poselab_core.body.shapes import build_body, named_body, reference_body
from poselab_core.body.skinning import pose_body
from poselab_core.errors import PoseLabError
from poselab_core.poses.limits import joint_limits, pose_angles, poses_from_angles
from poselab_core.poses.repair import GIVE_M, repair_pose
from poselab_core.poses.starter import key_poses
from poselab_core.poses.validity import Verdict, check_poses
from poselab_core.skeleton.joints import Joint


@pytest.fixture(scope="module")
def mesh_depth():
    """The deepest penetration on the mesh itself, by the benchmark's winding numbers."""
    oracle = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "validity.py"))
    depths, parts = oracle["vertex_depths"], oracle["mesh_parts"]
    return lambda body, pose: depths(pose_body(body, pose, 0.0).vertices, parts(body)).max()


@pytest.fixture(scope="module")
def variants():
    """Key poses with a few degrees of noise, and their seeds."""
    seeds = np.tile(key_poses().rotations, (15, 1, 1))
    angles = pose_angles(seeds)
    return poses_from_angles(angles + np.random.default_rng(0).normal(0, 0.07, angles.shape)), seeds


def height(rotations, bone):
    body = reference_body()
    return pose_body(body, rotations, 0.0).vertices[body.skin_joints[:, 0] == bone, 2].min()


def test_a_clean_pose_is_untouched(pose):
    checks = check_poses(pose("wave")[None], 0.0)
    assert checks.verdict[0] == Verdict.VALID
    assert not checks.bones.any()
    np.testing.assert_array_equal(checks.rotations[0], pose("wave"))
    np.testing.assert_array_equal(repair_pose(reference_shapes(), joint_limits(), pose("wave"), 0.0), pose("wave"))


def test_a_hand_in_the_thigh_is_repaired_if_shallow_and_rejected_if_deep(pose, mesh_depth):
    poses = np.array([pose(left_shoulder=("y", 87)), pose(left_shoulder=("y", 95))])
    checks = check_poses(poses, 0.0)
    assert checks.verdict.tolist() == [Verdict.REPAIRED, Verdict.SELF_PENETRATION]
    assert checks.bones[0, [Joint.LEFT_WRIST, Joint.LEFT_HIP]].all()
    assert not checks.bones[:, Joint.RIGHT_COLLAR :].any()
    assert checks.depth_m[0] == pytest.approx(mesh_depth(reference_body(), poses[0]), abs=0.015)
    assert mesh_depth(reference_body(), checks.rotations[0]) < 0.012
    np.testing.assert_array_equal(checks.rotations[1], poses[1])

    before, after = (
        pose_body(reference_body(), rotations, 0.0).points for rotations in (poses[0], checks.rotations[0])
    )
    moved_m = np.linalg.norm(after - before, axis=1)
    # The upper arm leaves the ribs too, and the hand is four times as far from the shoulder.
    assert moved_m.max() < 4 * (checks.depth_m[0] + GIVE_M)
    assert np.median(moved_m) < 0.003
    assert check_poses(poses, 0.0, max_depth_m=0.2).accepted.all()
    assert check_poses(poses, 0.0, captured=True).accepted.all()


def test_a_variant_is_not_blamed_for_its_seed(pose, mesh_depth):
    deep = pose(left_shoulder=("y", 95))
    checks = check_poses(np.array([deep, deep]), 0.0, seeds=np.array([deep, pose()]))
    assert checks.verdict.tolist() == [Verdict.REPAIRED, Verdict.SELF_PENETRATION]
    assert mesh_depth(reference_body(), checks.rotations[0]) < 0.012


def test_backward_knees_and_elbows_are_straightened_or_rejected(pose):
    poses = np.array([pose(left_knee=("x", -8)), pose(left_knee=("x", -30)), pose(right_elbow=("z", -30))])
    checks = check_poses(poses, 0.0)
    assert checks.verdict.tolist() == [Verdict.REPAIRED, Verdict.JOINT_LIMITS, Verdict.JOINT_LIMITS]
    assert pose_angles(checks.rotations)[0, Joint.LEFT_KNEE, 0] > -1e-4


def test_a_capture_survives_a_flipped_foot_but_not_a_flipped_hip(pose):
    poses = np.array([pose("stand", left_ankle=("x", 160)), pose("stand", left_hip=("z", 170))])
    assert check_poses(poses, 0.0, captured=True).verdict.tolist() == [Verdict.REPAIRED, Verdict.JOINT_LIMITS]


def test_a_fingertip_does_not_lift_a_kneeling_body(pose):
    seed = pose("all_fours")
    shallow, deep = pose("all_fours", left_wrist=("y", 18)), pose("all_fours", left_wrist=("y", 70))
    assert height(shallow, Joint.LEFT_KNEE) > 0.035
    checks = check_poses(np.array([shallow, deep]), 0.0, seeds=np.array([seed, seed]))
    assert checks.verdict.tolist() == [Verdict.REPAIRED, Verdict.GROUND]
    assert checks.bones[:, Joint.LEFT_WRIST].all()
    for bone in (Joint.LEFT_KNEE, Joint.RIGHT_KNEE, Joint.RIGHT_WRIST):
        assert height(checks.rotations[0], bone) < 0.025


def test_a_variant_may_lift_a_foot_but_not_lose_its_support(pose):
    seeds = np.array([pose("stand"), pose("plank"), pose("plank")])
    floating = pose("plank", left_shoulder=("y", -80), right_shoulder=("y", 80), pelvis=("x", -20))
    poses = np.array([pose("stand", left_knee=("x", 80)), floating, floating])
    checks = check_poses(poses, np.array([0, 0, 0.5]), seeds=seeds)
    assert checks.accepted.tolist() == [True, False, True]
    assert checks.verdict[1] == Verdict.GROUND


@pytest.mark.parametrize("name", ["heavy_man", "small_woman"])
def test_accepted_poses_are_clear_on_other_meshes(name, variants, mesh_depth):
    poses, seeds = (array[:156] for array in variants)
    checks = check_poses(poses, 0.0, seeds=seeds)
    body = build_body(named_body(name))
    shapes = collision_shapes(body)
    repaired = np.array([repair_pose(shapes, joint_limits(), pose, 0.0) for pose in checks.rotations[checks.accepted]])
    assert len(repaired) > 90
    assert sum(mesh_depth(body, pose) > 0.02 for pose in poses[checks.accepted]) > 5
    assert sum(mesh_depth(body, pose) > 0.02 for pose in repaired) <= 1
    angles = pose_angles(repaired)
    assert ((angles > joint_limits()[..., 0] - 1e-3) & (angles < joint_limits()[..., 1] + 1e-3)).all()


def test_repair_turns_knees_and_elbows_about_their_hinges_alone(variants):
    hinges = [Joint.LEFT_ELBOW, Joint.RIGHT_ELBOW, Joint.LEFT_KNEE, Joint.RIGHT_KNEE]
    before = pose_angles(variants[0][:156])
    before[:, hinges, 1] = 0
    shapes = collision_shapes(build_body(named_body("heavy_man")))
    after = pose_angles(
        np.array([repair_pose(shapes, joint_limits(), pose, 0.0) for pose in poses_from_angles(before)])
    )
    bend, side, twist = np.abs(after - before)[:, hinges].max(axis=(0, 1))
    assert bend > 0.1
    assert max(side, twist) < 1e-3


def test_repaired_poses_are_valid_and_workers_change_nothing(variants):
    poses, seeds = variants
    alone, shared = (check_poses(poses, 0.0, seeds=seeds, workers=workers) for workers in (1, 3))
    for one, other in zip(alone, shared, strict=True):
        np.testing.assert_array_equal(one, other)
    again = check_poses(alone.rotations[alone.verdict == Verdict.REPAIRED], 0.0)
    assert len(again.verdict) > 300
    assert (again.verdict == Verdict.VALID).all()


def test_mismatched_arrays_are_refused(pose):
    assert len(check_poses(np.empty((0, 20, 4)), 0.0).verdict) == 0
    with pytest.raises(PoseLabError, match="shape"):
        check_poses(pose(), 0.0)
    with pytest.raises(PoseLabError, match="clearances"):
        check_poses(pose()[None], np.zeros(2))
    with pytest.raises(PoseLabError, match="seeds"):
        check_poses(pose()[None], 0.0, seeds=np.array([pose(), pose()]))
