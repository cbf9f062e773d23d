"""Other people's files."""

import numpy as np
import pytest

from poselab_core.body.shapes import reference_body
from poselab_core.errors import FileError
from poselab_core.mocap.clips import frames_by_time, sample_take, survey_take
from poselab_core.mocap.files import read_motions
from poselab_core.mocap.importing import find_motion_files, import_motion
from poselab_core.mocap.placement import upright_rotation
from poselab_core.mocap.settings import ImportSettings
from poselab_core.skeleton.joints import JOINT_NAMES
from poselab_core.skeleton.kinematics import forward_kinematics
from poselab_core.skeleton.rotations import apply, unit

LIMB_BONES = np.array([7, 8, 10, 11, 14, 15, 17, 18])


def limb_errors_deg(motion):
    """(N, 8) angles between our limb bones and the source's."""
    take = survey_take(motion, ImportSettings(), ())
    samples = sample_take(take, frames_by_time(take, 3))
    ours = forward_kinematics(samples.rotations, reference_body().offsets)[1].astype(np.float64)
    joints = [take.rig.joints.get(name, 0) for name in JOINT_NAMES]
    theirs = apply(upright_rotation(take.up_axis), motion.read(samples.frames).positions[:, joints])
    cosines = np.sum(unit(np.diff(ours, axis=1)[:, LIMB_BONES]) * unit(np.diff(theirs, axis=1)[:, LIMB_BONES]), axis=-1)
    return np.degrees(np.arccos(cosines.clip(-1, 1)))


def test_limbs_follow_every_humanoid_bvh_and_amc(data):
    paths = [path for path in find_motion_files(data / "rigs") if path.suffix.lower() in (".bvh", ".amc")]
    paths = [path for path in paths if path.parent.name != "truebones"] + find_motion_files(data / "mocap/train")[::100]
    assert len(paths) > 40
    for path in paths:
        errors = limb_errors_deg(read_motions(path)[0])
        assert np.median(errors) < 3 and errors.max() < 20, path


def test_the_elephant_is_refused(data):
    with pytest.raises(FileError, match="not a humanoid"):
        import_motion(data / "rigs/truebones")


# The BVH of 02_01 is no plain conversion: its own leg joints are centimetres from those of the AMC.
@pytest.mark.parametrize(("take", "limit_deg"), [("02_01", 5), ("02_09", 0.1)])
def test_amc_and_bvh_of_one_take_agree(data, take, limit_deg):
    amc, bvh = (import_motion(data / "rigs" / name) for name in (f"cmu_asf_amc/{take}.amc", f"cmu_bvh/{take}.bvh"))
    assert len(amc) == len(bvh)
    limbs = [unit(np.diff(library.joints, axis=1)[:, LIMB_BONES]) for library in (amc, bvh)]
    assert np.median(np.linalg.norm(limbs[0] - limbs[1], axis=-1)) < np.radians(limit_deg)
    bodies = [library.joints - library.joints[:, :1] for library in (amc, bvh)]
    assert np.linalg.norm(bodies[0] - bodies[1], axis=-1).mean() < 0.03


def test_a_cartwheel_is_upside_down_and_a_walk_is_not(data):
    for name, inverted in (("90_02", True), ("02_01", False)):
        joints = import_motion(data / f"rigs/cmu_bvh/{name}.bvh").joints
        assert (joints[:, 5, 2] < joints[:, 0, 2]).any() == inverted
