import numpy as np
import pytest

from poselab_core.poses.starter import key_poses
from poselab_core.skeleton.joints import JOINT_NAMES
from poselab_core.skeleton.rotations import IDENTITY, about, compose


@pytest.fixture
def pose():
    """A key pose (by default the T-pose) with joints turned further: `pose("stand", left_knee=("x", 30))`."""

    def make(name=None, **turns):
        keys = key_poses()
        rotations = keys.rotations[keys.names.index(name)].copy() if name else np.tile(IDENTITY, (20, 1))
        for joint, (axis, degrees) in turns.items():
            turn = about(np.eye(3)["xyz".index(axis)], np.radians(degrees))
            rotations[JOINT_NAMES.index(joint)] = compose(turn, rotations[JOINT_NAMES.index(joint)])
        return rotations.astype(np.float32)

    return make
