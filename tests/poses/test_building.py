import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from poselab_core.errors import FileError, PoseLabError
from poselab_core.poses.building import build_library, heading_rad
from poselab_core.poses.library import join_libraries, load_library, save_library
from poselab_core.poses.starter import key_poses
from poselab_core.poses.types import leans_or_raises_leg
from poselab_core.skeleton.joints import Joint


def test_any_heading_and_sign_give_the_same_pose():
    rotations = key_poses().rotations
    turned = -rotations
    turns = Rotation.from_rotvec(np.outer(np.linspace(-3, 3, len(turned)), [0, 0, 1]))
    turned[:, 0] = (turns * Rotation.from_quat(turned[:, 0], scalar_first=True)).as_quat(scalar_first=True)
    np.testing.assert_allclose(build_library(turned, 0.0).joints, build_library(rotations, 0.0).joints, atol=1e-4)


@pytest.mark.parametrize("axis, degrees", [("x", 0), ("x", 90), ("x", -90), ("x", 130), ("x", 180), ("y", 90)])
def test_heading_is_steady_when_lying_or_upside_down(axis, degrees):
    wobbles = Rotation.from_rotvec(np.random.default_rng(0).uniform(-0.02, 0.02, (200, 3)))
    pelvis = (wobbles * Rotation.from_euler(axis, degrees, degrees=True)).as_quat(scalar_first=True)
    assert np.abs(heading_rad(pelvis[:, None])).max() < 0.05


def test_types_follow_the_definitions(pose):
    cases = [
        (pose(), 1),
        (pose(lower_back=("x", 40)), 1),
        (pose(lower_back=("x", 65)), 2),
        (pose(left_hip=("x", -80)), 1),
        (pose(left_hip=("x", -100)), 2),
        (pose(left_shoulder=("y", 92)), 2),  # A hand on the thigh.
        (pose("deep_squat"), 3),
        (pose("downward_dog"), 3),
        (pose(pelvis=("x", 180)), 3),
    ]
    library = build_library(np.array([rotations for rotations, _ in cases]), 0.0)
    assert library.pose_type.tolist() == [kind for _, kind in cases]
    assert leans_or_raises_leg(library.joints[:6]).tolist() == [False, False, True, False, True, False]


def test_a_jump_stays_in_the_air(pose):
    library = build_library(np.array([pose(pelvis=("x", 180))] * 2), np.array([0.0, 0.4]))
    assert np.diff(library.joints[:, Joint.PELVIS, 2]) == pytest.approx(0.4, abs=1e-5)
    assert library.pose_type.tolist() == [3, 2]


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_a_broken_rotation_is_refused(pose, value):
    rotations = np.array([pose(), pose()])
    rotations[1, 4] = value
    with pytest.raises(PoseLabError, match="pose 1"):
        build_library(rotations, 0.0)


def test_sources_survive_joining_and_saving(pose, tmp_path):
    def captured(name):
        return build_library(pose()[None], 0.0, source_files=[name], source_index=[0], source_frame=[7])

    joined = join_libraries(captured("à.bvh"), build_library(pose()[None], 0.0), captured("b.bvh"))
    save_library(joined, tmp_path / "poses.npz")
    loaded = load_library(tmp_path / "poses.npz")
    assert loaded.source_files == ("à.bvh", "b.bvh")
    assert loaded.source_index.tolist() == [0, -1, 1]
    assert loaded.synthesized.tolist() == [False, True, False]
    assert loaded.fingerprint() == joined.fingerprint()


def test_a_library_with_impossible_values_is_refused(pose, tmp_path):
    library = build_library(pose()[None], 0.0)
    library.pose_type[0] = 4
    save_library(library, tmp_path / "poses.npz")
    with pytest.raises(FileError, match="pose_type"):
        load_library(tmp_path / "poses.npz")
