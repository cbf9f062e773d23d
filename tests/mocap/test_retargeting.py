"""Whatever a file's conventions, the performer's own pose comes out."""

from dataclasses import replace

import numpy as np
import pytest
from mocap.performers import (
    MIXAMO,
    STANDING_M,
    Y_UP,
    acclaim_texts,
    bvh_text,
    exercise,
    rest_pose,
    rig_names,
    rotation_errors_deg,
    standing,
    turn,
)
from scipy.spatial.transform import Rotation

from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import pose_body
from poselab_core.errors import FileError
from poselab_core.mocap.bvh import parse_bvh
from poselab_core.mocap.bvh_writer import write_bvh
from poselab_core.mocap.clips import retarget_clip
from poselab_core.mocap.files import read_motions
from poselab_core.mocap.importing import describe_motion
from poselab_core.mocap.mending import mend_poses
from poselab_core.poses.limits import joint_limits, poses_from_angles
from poselab_core.skeleton.joints import Joint

Z_UP = Rotation.identity()
LIMB_BONES = [7, 8, 10, 11, 14, 15, 17, 18]
BACK = [Joint.LOWER_BACK, Joint.SPINE]

CONVENTIONS = {
    "plain": {},
    "Z up, metres": {"axes": Z_UP, "unit": 1},
    "inches": {"unit": 39.37},
    "Y up at rest, Z up in motion": {"axes": Z_UP, "rest_axes": Y_UP},
    "Z up at rest, Y up in motion": {"axes": Y_UP, "rest_axes": Z_UP},
    "facing backwards at rest": {"rest_axes": Y_UP * turn(z=180)},
    "A-pose": {"rest": rest_pose(arms_deg=50)},
    "arms down": {"rest": rest_pose(arms_deg=90)},
    "splayed legs": {"rest": rest_pose(legs_deg=20)},
    "rotation order by joint": {"orders": ("XYZ", "ZYX", "YXZ", "XZY", "YZX", "ZXY")},
    "three and six channels": {"six_channels": (2, 7, 11, 18)},
    "six channels everywhere": {"six_channels": range(20)},
    "six channels holding only the change": {"six_channels": range(20), "relative": True},
    "extra root": {"reference": np.zeros((31, 3))},
    "moving reference node": {"reference": np.linspace((0, 0, 0), (200, 40, -90), 31)},
    "spaces": {
        "names": rig_names(
            "Bip01 Pelvis,Bip01 Spine,Bip01 Spine1,Bip01 Spine2,Bip01 Neck,Bip01 Head",
            "Clavicle,UpperArm,Forearm,Hand,Thigh,Calf,Foot",
            "Bip01 L {}",
            "Bip01 R {}",
        )
    },
    "colons": {"names": [f"Left:Actor:{name}" for name in MIXAMO]},
    "a real joint named Head_End": {"names": [name.replace("Head", "Head_End") for name in MIXAMO]},
    "no names": {"names": [f"joint{number * 7 % 20}" for number in range(20)]},
}


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_every_bone_turns_as_the_performers(imported, convention):
    library = imported(bvh_text(exercise(), **CONVENTIONS[convention]))
    assert library.source_frame.tolist() == list(range(31))
    assert np.delete(rotation_errors_deg(library.rotations, exercise(), library.source_frame), BACK, 1).max() < 0.5
    assert not library.clearance.any()


def test_the_sign_of_a_sources_quaternion_does_not_matter():
    motion = parse_bvh(bvh_text(exercise()).encode())

    def read(frames):
        poses = motion.read(frames)
        return poses._replace(turns=poses.turns * np.random.default_rng(0).choice([-1, 1], (*poses.turns.shape[:2], 1)))

    flipped = retarget_clip(replace(motion, read=read))
    np.testing.assert_allclose(flipped.rotations, retarget_clip(motion).rotations, atol=1e-5)


def test_amc_gives_the_performers_pose(imported, tmp_path):
    asf, amc = acclaim_texts(exercise())
    (tmp_path / "07.asf").write_text(asf)
    library = imported(amc, "07_01.amc", source_fps=30)
    assert len(library) == 31
    assert (
        rotation_errors_deg(library.rotations, exercise(), library.source_frame)[:, [0, 3, 5, 9, 12, *LIMB_BONES]].max()
        < 1
    )


def test_a_rest_pose_that_is_a_heap_is_not_trusted(imported, tmp_path):
    heap = Rotation.create_group("O")[np.random.default_rng(0).integers(24, size=25)]
    library = imported(bvh_text(exercise(), rest=heap))
    assert describe_motion(tmp_path / "take.bvh")["rest_pose"] == "not used"
    errors = rotation_errors_deg(library.rotations, exercise(), library.source_frame)
    assert errors[:, [0, 7, 10, 11, 12, 14, 17, 18, 19]].max() < 4
    assert errors.max() < 25


def test_an_animal_whose_rest_pose_is_a_heap_is_refused(imported):
    animal = standing()
    animal.local = {"lower_back": turn(x=90), "left_shoulder": turn(z=-90), "right_shoulder": turn(z=90)}
    text = bvh_text(animal, rest=Rotation.random(25, 0))
    with pytest.raises(FileError, match="four legs"):
        imported(text.replace("JOINT Spine", "JOINT Tail1\n{ OFFSET 0 0 -9 }\nJOINT Spine", 1))


def test_a_neutral_stance_is_our_neutral_stance(imported):
    rotations = imported(bvh_text(standing(), rest=rest_pose(45, 20))).rotations
    np.testing.assert_allclose(np.delete(rotations, [7, 14], axis=1)[..., 0], 1, atol=1e-5)


def test_a_clip_spent_lying_is_not_stood_up(imported):
    lying = standing(rise_m=0.1 - STANDING_M)
    lying.path[:, 1] = -STANDING_M  # which puts the feet where a floor would be if Z were up
    lying.local["pelvis"] = turn(x=90)
    library = imported(bvh_text(lying))
    assert library.joints[..., 2].max() < 0.4
    assert imported(bvh_text(lying), up_axis="z").joints[..., 2].max() > 1.5


def test_knees_and_elbows_are_hinges_even_if_the_sources_are_not(imported):
    performance = exercise()
    performance.local["left_knee"] = turn(y=12) * performance.local["left_knee"]
    library = imported(bvh_text(performance))
    shins = Rotation.from_quat(library.rotations[:, Joint.LEFT_KNEE], scalar_first=True).apply([0, 0, -1])
    np.testing.assert_allclose(shins[:, 0], 0, atol=1e-5)
    truth = np.diff(performance.world()[1][:, [11, 12]], axis=1)[:, 0] / 0.436
    ours = np.diff(library.joints[:, [11, 12]], axis=1)[:, 0] / 0.447
    assert np.median(np.linalg.norm(ours - truth, axis=1)) < np.radians(1)


def test_stiff_hands_are_laid_on_the_floor(imported):
    crawl = standing(rise_m=0.5 - STANDING_M)
    crawl.local = {"pelvis": turn(x=80)}
    for side, sign in (("left", 1), ("right", -1)):
        crawl.local |= {f"{side}_hip": turn(x=-80), f"{side}_knee": turn(x=90), f"{side}_ankle": turn(x=55)}
        crawl.local[f"{side}_shoulder"] = turn(z=-90 * sign, x=10)
    joints = imported(bvh_text(crawl)).joints[0]
    assert joints[[Joint.LEFT_WRIST, Joint.RIGHT_WRIST, Joint.LEFT_KNEE], 2].max() < 0.12


def test_a_flipped_foot_and_a_rolled_straight_arm_are_mended(imported):
    faulty = standing()
    faulty.local["left_ankle"] = turn(z=170)
    faulty.local["right_shoulder"] *= turn(x=180)
    faulty.local["right_wrist"] = turn(x=180)
    library = imported(bvh_text(faulty))
    assert library.made_by["summary"]["mended"] == 30
    assert rotation_errors_deg(library.rotations, standing(), library.source_frame).max() < 0.5


def test_a_back_is_impossible_from_25_degrees_beyond_its_limits():
    angles = np.zeros((500, 20, 3))
    angles[:, Joint.CHEST] = np.radians(np.random.default_rng(0).normal(0, 35, (500, 3)).clip(-100, 100))
    low, high = joint_limits()[Joint.CHEST].T + np.radians([[-25], [25]])
    expected = ((angles[:, Joint.CHEST] < low) | (angles[:, Joint.CHEST] > high)).any(axis=1)
    assert 50 < expected.sum() < 450
    np.testing.assert_array_equal(mend_poses(poses_from_angles(angles), joint_limits())[1], expected)


def test_an_elbow_bent_backwards_is_dropped_unless_asked_for(imported):
    faulty = exercise()
    faulty.local["right_elbow"] = turn(z=np.where(np.arange(31) < 20, 40, -100))
    library = imported(bvh_text(faulty))
    assert library.source_frame.tolist() == list(range(20))
    assert library.made_by["summary"]["dropped_frames"]["impossible_pose"] == 11
    assert len(imported(bvh_text(faulty), keep_impossible=True)) == 31


def test_swapped_sides_are_refused_until_a_bone_map_swaps_them_back(imported, tmp_path):
    swapped = MIXAMO[:6] + MIXAMO[13:] + MIXAMO[6:13]
    text = bvh_text(exercise(), names=swapped)
    with pytest.raises(FileError, match="named left are on its right"):
        imported(text)
    (tmp_path / "map.toml").write_text("".join(f'{Joint(j).name.lower()} = "{swapped[j]}"\n' for j in range(6, 20)))
    library = imported(text, bone_map=str(tmp_path / "map.toml"))
    assert rotation_errors_deg(library.rotations, exercise(), library.source_frame)[:, LIMB_BONES].max() < 0.5


def test_a_clip_keeps_heading_and_travel_and_survives_our_own_bvh(tmp_path):
    walk = exercise()
    walk.local["pelvis"] = turn(z=np.linspace(0, 200, 31))
    walk.path += np.linspace((0, 0, 0.3), (2, 1, 0.3), 31)
    (tmp_path / "walk.bvh").write_text(bvh_text(walk))
    clip = retarget_clip(read_motions(tmp_path / "walk.bvh")[0])
    assert clip.fps == 30
    assert rotation_errors_deg(clip.rotations, walk, np.arange(31))[:, [0, *LIMB_BONES]].max() < 0.5
    np.testing.assert_allclose(clip.root_positions[:, :2], walk.path[:, :2], atol=0.02)
    assert clip.root_positions[0, 2] == pytest.approx(
        pose_body(reference_body(), clip.rotations[0], 0).points[0, 2], abs=0.02
    )

    write_bvh(tmp_path / "ours.bvh", *clip)
    again = retarget_clip(read_motions(tmp_path / "ours.bvh")[0])
    assert np.abs(np.sum(again.rotations * clip.rotations, axis=-1)).min() > np.cos(np.radians(0.5))
    np.testing.assert_allclose(again.root_positions, clip.root_positions, atol=0.002)
