import numpy as np
import pytest
from scipy.spatial.distance import cdist

from poselab_core.errors import PoseLabError
from poselab_core.poses.building import build_library
from poselab_core.poses.starter import key_poses, related_pairs, starter_library
from poselab_core.poses.validity import check_poses
from poselab_core.presets import preset_table
from poselab_core.skeleton.joints import JOINT_KINDS, JOINT_NAMES


@pytest.mark.parametrize("kind, file", [(1, "upright"), (2, "acrobatic"), (3, "ground")])
def test_each_file_holds_possible_poses_of_its_type(kind, file):
    tables, keys = preset_table(f"poses/{file}.toml"), key_poses()
    assert len(tables) >= 20
    assert {key for table in tables.values() for key in table} <= {"families", *JOINT_NAMES, *JOINT_KINDS}
    rotations = keys.rotations[[keys.names.index(name) for name in tables]]
    assert (build_library(rotations, 0.0).pose_type == kind).all()
    checks = check_poses(rotations, 0.0)
    assert checks.accepted.all()
    assert checks.depth_m.max() < 0.01


def test_every_key_pose_is_blended():
    assert len(np.unique(related_pairs())) == len(key_poses().names)


@pytest.mark.parametrize("count, types", [(1, [1, 0, 0]), (302, [101, 101, 100])])
def test_the_count_is_exact_and_even_over_the_types(count, types):
    library = starter_library(count)
    assert library.type_counts() == types
    assert check_poses(library.rotations, library.clearance).depth_m.max() < 1e-4


def test_the_seed_alone_decides():
    first, again, other = (
        starter_library(150, seed=seed, workers=workers) for seed, workers in ((1, 1), (1, 2), (2, 1))
    )
    assert first.fingerprint() == again.fingerprint() != other.fingerprint()


def test_test_poses_are_not_among_the_training_poses():
    assert not set(map(tuple, related_pairs("train", 3))) & set(map(tuple, related_pairs("test", 3)))
    train, test = (starter_library(count, part=part, seed=3) for count, part in ((3000, "train"), (300, "test")))
    nearest_m = cdist(test.joints.reshape(300, -1), train.joints.reshape(3000, -1)).min(axis=1) / np.sqrt(20)
    assert nearest_m.min() > 0.003
    assert np.median(nearest_m) > 0.03


def test_impossible_requests_are_refused():
    with pytest.raises(PoseLabError, match="at least 1"):
        starter_library(0)
    with pytest.raises(PoseLabError, match="unknown part"):
        starter_library(part="validation")
