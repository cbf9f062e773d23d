"""Blender's armatures and importers as sources of motion, and as the oracle for our own BVH reader and writer."""

import subprocess
import sys

import numpy as np
import pytest
from mocap.performers import bvh_text, exercise, rotation_errors_deg

from poselab_core.errors import FileError
from poselab_core.mocap.bvh_writer import write_bvh
from poselab_core.mocap.files import read_motions
from poselab_core.mocap.importing import find_motion_files, import_motion, import_takes
from poselab_core.mocap.recognition import recognise_rig
from poselab_core.mocap.settings import ImportSettings
from poselab_core.skeleton.joints import JOINT_NAMES

bpy = pytest.importorskip("bpy", exc_type=ImportError)

from poselab_blender.adapters.motion import read_armature, read_scene

EVERY_FRAME = ImportSettings(fps=1000)
CHECKED_BONES = [0, 3, 5, 7, 10, 11, 12, 14, 17, 18, 19]


@pytest.fixture
def empty_scene():
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.context.scene.render.fps = 30
    return bpy.context.scene


@pytest.fixture
def performer(empty_scene, tmp_path):
    """An armature that Blender's own importer made, doing the exercise."""
    (tmp_path / "exercise.bvh").write_text(bvh_text(exercise()))
    bpy.ops.import_anim.bvh(filepath=str(tmp_path / "exercise.bvh"), global_scale=0.01)
    return bpy.context.object


def in_another_blender(script):
    """A bpy that has exported a file or generated a rig may hang on shutting down, so this one is cut short."""
    subprocess.run([sys.executable, "-c", f"import bpy, os{script}os._exit(0)"], check=True, timeout=300)


def heads(armature, names, frame):
    bpy.context.scene.frame_set(frame)
    return np.array([armature.matrix_world @ armature.pose.bones[name].head for name in names])


def state():
    scene = bpy.context.scene
    names = {
        kind: getattr(bpy.data, kind).keys()
        for kind in ("scenes", "objects", "actions", "armatures", "meshes", "collections", "materials", "images")
    }
    selected = [thing.name for thing in bpy.context.selected_objects]
    return names, scene.name, scene.frame_current, scene.render.fps, selected, bpy.context.object, bpy.context.mode


def test_an_armatures_action_is_read_and_the_scene_left_alone(performer):
    bpy.context.scene.frame_set(7)
    performer.data.pose_position = "REST"
    performer.hide_viewport = True
    before = state()
    library = import_takes([read_armature(performer)], performer.name, EVERY_FRAME)
    assert state() == before and performer.data.pose_position == "REST"
    assert len(library) == 31
    assert rotation_errors_deg(library.rotations, exercise(), library.source_frame)[:, CHECKED_BONES].max() < 0.5


@pytest.mark.parametrize("suffix", ["fbx", "glb"])
def test_every_take_of_a_file_is_read_and_the_scene_left_alone(performer, tmp_path, suffix):
    path = tmp_path / f"takes.{suffix}"
    options = "bake_anim_use_nla_strips=False, bake_anim_simplify_factor=0" if suffix == "fbx" else ""
    in_another_blender(f"""
bpy.ops.wm.read_factory_settings(use_empty=True)
bpy.context.scene.render.fps = 30
bpy.ops.import_anim.bvh(filepath={str(tmp_path / "exercise.bvh")!r}, global_scale=0.01)
animation = bpy.context.object.animation_data
second = animation.action.copy()
second.name = "encore"
animation.nla_tracks.new().strips.new("encore", 1, second)
bpy.ops.export_scene.{"fbx" if suffix == "fbx" else "gltf"}(filepath={str(path)!r}, {options})
""")
    bpy.context.scene.render.fps = 25
    bpy.ops.object.mode_set(mode="POSE")
    before = state()
    library = import_motion(path, EVERY_FRAME, read_scene=read_scene)
    assert state() == before
    assert len(library) == 62
    assert sorted(name.partition("#")[2].removeprefix("exercise|") for name in library.source_files) == [
        "encore",
        "exercise",
    ]
    assert rotation_errors_deg(library.rotations, exercise(), library.source_frame)[:, CHECKED_BONES].max() < 0.5


@pytest.mark.parametrize("name", ["a.fbx", "a.glb", "a.gltf", "a.vrm"])
def test_a_damaged_file_is_refused_and_leaves_nothing(performer, tmp_path, name):
    (tmp_path / name).write_bytes(b"glTF\x02\0\0\0 and then nonsense")
    before = state()
    with pytest.raises(FileError, match=rf"{name}: is cut off"):
        read_scene(tmp_path / name)
    assert state() == before


def test_blender_reads_our_bvh_back_to_the_same_joints(empty_scene, poses, tmp_path):
    write_bvh(tmp_path / "poses.bvh", poses.rotations, poses.joints[:, 0], 30)
    bpy.ops.import_anim.bvh(filepath=str(tmp_path / "poses.bvh"), global_scale=0.01)
    found = [heads(bpy.context.object, JOINT_NAMES, frame + 1) for frame in range(len(poses))]
    np.testing.assert_allclose(found, poses.joints, atol=1e-4)


def test_a_generated_rigify_rig_is_mapped_by_its_deforming_bones(tmp_path):
    in_another_blender(f"""
bpy.ops.preferences.addon_enable(module="rigify")
bpy.ops.object.armature_basic_human_metarig_add()
bpy.ops.pose.rigify_generate()
bpy.ops.wm.save_as_mainfile(filepath={str(tmp_path / "rigify.blend")!r})
""")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "rigify.blend"), use_scripts=False)
    skeleton = read_armature(bpy.data.objects["rig"]).skeleton
    found = recognise_rig(skeleton.names, skeleton.parents, skeleton.rest).bone_names()
    expected = {"pelvis": "spine", "chest": "spine.003", "neck": "spine.004", "head": "spine.006"}
    expected |= {"left_collar": "shoulder.L", "left_shoulder": "upper_arm.L", "left_elbow": "forearm.L"}
    expected |= {"left_wrist": "hand.L", "right_hip": "thigh.R", "right_knee": "shin.R", "right_ankle": "foot.R"}
    assert {joint: found[joint] for joint in expected} == {joint: f"DEF-{bone}" for joint, bone in expected.items()}


@pytest.mark.parametrize("folder", ["accad", "bandai_namco", "iclone_cc", "mixamo_bvh", "pybvh"])
def test_real_bvh_joints_are_where_blenders_importer_puts_them(empty_scene, data, folder):
    for path in find_motion_files(data / "rigs" / folder):
        motion = read_motions(path)[0]
        bpy.ops.import_anim.bvh(filepath=str(path), axis_forward="Y", axis_up="Z")
        joints = list(
            recognise_rig(motion.skeleton.names, motion.skeleton.parents, motion.skeleton.rest).joints.values()
        )
        frame = motion.frame_count // 2
        ours = motion.read(np.array([frame])).positions[0, joints]
        theirs = heads(bpy.context.object, [motion.skeleton.names[joint] for joint in joints], frame + 1)
        np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.ptp(ours, axis=0).max(), err_msg=str(path))


@pytest.mark.parametrize("folder", ["khronos", "mixamo_glb", "proanimationbank_fbx", "quaternius_unreal_names", "vrm"])
def test_real_characters_import_upright(empty_scene, data, folder):
    library = import_motion(data / "rigs" / folder, read_scene=read_scene)
    assert not library.made_by["summary"]["skipped"]
    assert library.joints[:, 5, 2].min() > 1.2
    assert (library.joints[:, 7, 0] > library.joints[:, 14, 0]).all()
