"""Rigs are recognised by words and shape, and what is no humanoid is refused."""

import numpy as np
import pytest
from mocap.performers import MIXAMO, OFFSETS, rig_names, standing, turn

from poselab_core.errors import FileError
from poselab_core.mocap.recognition import load_bone_map, recognise_rig
from poselab_core.mocap.source import MotionError
from poselab_core.skeleton.joints import JOINT_NAMES, PARENTS

TRUNK = "hips,spine,spine1,spine2,neck,head"
NAMINGS = {
    "Mixamo": MIXAMO,
    "Unreal": rig_names(TRUNK, "clavicle,upperarm,lowerarm,hand,thigh,calf,foot", "{}_l", "{}_r"),
    "VRoid": rig_names(TRUNK, "Shoulder,UpperArm,LowerArm,Hand,UpperLeg,LowerLeg,Foot", "J_Bip_L_{}", "J_Bip_R_{}"),
    "Xsens": rig_names(TRUNK, "Collar,Shoulder,Elbow,Wrist,Hip,Knee,Ankle"),
    "Axis Neuron": rig_names(TRUNK, "SHOULDER,ARM,FOREARM,HAND,UPLEG,LEG,FOOT", "LEFT{}", "RIGHT{}"),
    "Genesis": rig_names(TRUNK, "Collar,ShldrBend,ForearmBend,Hand,ThighBend,Shin,Foot", "l{}", "r{}"),
    "Valve": rig_names(TRUNK, "Clavicle,UpperArm,Forearm,Hand,Thigh,Calf,Foot", "Valve.Bip01_L_{}", "Valve.Bip01_R_{}"),
    "numbered": rig_names(
        "torso1,torso2,torso3,torso4,neck1,neck2", "clav,arm1,arm2,arm3,leg1,leg2,leg3", "{}.L", "{}.R"
    ),
    "MMD": rig_names("下半身,上半身,上半身2,上半身3,首,頭", "肩,腕,ひじ,手首,足,ひざ,足首", "左{}", "右{}"),
    "German": rig_names(
        "Becken,W1,W2,Brust,Hals,Kopf", "Schulter,Oberarm,Unterarm,Hand,Schenkel,Wade,Fuss", "{}_L", "{}_R"
    ),
}


def skeleton(names=MIXAMO, **local):
    """Lists of names, parents and rest positions that a test may add to."""
    pose = standing(1)
    pose.local = local
    return [*names, *[""] * 5], PARENTS.tolist(), list(pose.world()[1][0])


def reordered(names, parents, rest):
    """The same skeleton with parents first."""
    order = [joint for joint, parent in enumerate(parents) if parent < 0]
    for joint in order:
        order += [child for child, parent in enumerate(parents) if parent == joint]
    new_parents = [order.index(parents[joint]) if parents[joint] >= 0 else -1 for joint in order]
    return [names[joint] for joint in order], new_parents, np.array(rest)[order]


@pytest.mark.parametrize("naming", NAMINGS)
def test_names_of_many_tools(naming):
    assert recognise_rig(*skeleton(NAMINGS[naming])).bone_names() == dict(
        zip(JOINT_NAMES, NAMINGS[naming], strict=True)
    )


def test_split_twist_and_control_bones_are_passed_over():
    names, parents, rest = skeleton(NAMINGS["Unreal"])
    for joint in (7, 8, 10, 11, 14, 15, 17, 18):
        parents.append(joint)
        rest.append(rest[joint] + OFFSETS[joint + 1] / 2)
        names.append(f"{names[joint]}_twist" if joint < 13 else f"{names[joint]}.001")
        parents[joint + 1] = len(names) - 1
    for name, joint in (("ik_hand_l", 9), ("ik_foot_r", 19), ("head_target", 5)):
        names, parents, rest = [*names, name], [*parents, 3], [*rest, rest[joint]]
    assert list(recognise_rig(*reordered(names, parents, rest)).bone_names().values()) == NAMINGS["Unreal"]


def test_a_biped_hangs_thighs_from_the_spine_and_collars_from_the_neck():
    biped = [name.replace("hips", "Pelvis") for name in NAMINGS["Valve"]]
    names, parents, rest = skeleton(biped)
    parents[10] = parents[17] = 1
    parents[6] = parents[13] = 4
    assert list(recognise_rig(names, parents, rest).bone_names().values()) == biped


def test_a_bone_map_overrides_one_joint_and_the_rest_follow():
    names, parents, rest = skeleton()
    names[11], names[5] = "Scharnier", "top"
    rig = recognise_rig(names, parents, rest, {"left_knee": "Scharnier", "head": "top"})
    assert list(rig.bone_names().values()) == names[:20]
    with pytest.raises(MotionError, match=r"no bone 'scharnir'.*did you mean 'Scharnier'"):
        recognise_rig(names, parents, rest, {"left_knee": "scharnir"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [('left_kne = "a"', "did you mean 'left_knee'"), ("head = 3", "in quotes"), ("head: a", "not a bone map")],
)
def test_mistakes_in_a_bone_map(tmp_path, text, cause):
    (tmp_path / "map.toml").write_text(text)
    with pytest.raises(FileError, match=cause):
        load_bone_map(tmp_path / "map.toml")


def test_missing_joints_are_listed():
    names, parents, rest = (part[:14] for part in skeleton())
    with pytest.raises(
        MotionError, match="no right_shoulder, right_elbow, right_wrist, right_hip, right_knee, right_ankle;"
    ):
        recognise_rig(names, parents, rest)


@pytest.mark.parametrize("names", [MIXAMO, [f"bone{number}" for number in range(20)]], ids=["named", "numbered"])
def test_a_quadruped_is_refused(names):
    names, parents, rest = skeleton(names, lower_back=turn(x=100), left_shoulder=turn(z=-90), right_shoulder=turn(z=90))
    with pytest.raises(MotionError, match="not a humanoid"):
        recognise_rig(names, parents, rest)


def test_a_numbered_rig_without_toes_has_no_left_to_be_sure_of():
    names, parents, rest = (part[:20] for part in skeleton([f"bone{number}" for number in range(20)]))
    with pytest.raises(MotionError, match="bone map"):
        recognise_rig(names, parents, rest)
