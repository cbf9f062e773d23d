import numpy as np

from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import pose_body
from poselab_core.imaging.settings import RenderSettings
from poselab_core.imaging.shots import ShotPlanner
from poselab_core.poses.starter import starter_library
from poselab_core.skeleton.joints import JOINT_NAMES


def test_a_mirrored_shot_shows_its_poses_reflection():
    library = starter_library(30)
    shots = ShotPlanner(library, RenderSettings(), 1).plan(slice(0, 60))
    other_side = {"left": "right", "right": "left"}
    twins = [
        JOINT_NAMES.index("_".join(other_side.get(word, word) for word in name.split("_"))) for name in JOINT_NAMES
    ]
    assert 15 < shots.mirrored.sum() < 45
    for pose, mirrored, rotations in zip(shots.pose, shots.mirrored, shots.rotations, strict=True):
        expected = library.joints[pose, twins] * [-1, 1, 1] if mirrored else library.joints[pose]
        shown = pose_body(reference_body(), rotations, 0.0).points[:20]
        np.testing.assert_allclose(shown - shown[0], expected - expected[0], atol=0.002)
