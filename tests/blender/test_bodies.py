import subprocess
import sys

import numpy as np
import pytest

bpy = pytest.importorskip("bpy", exc_type=ImportError)

from poselab_blender.adapters.characters import pose_to_world, stored_character
from poselab_blender.adapters.posing import read_points, read_pose, show_pose
from poselab_blender.adapters.rigs import BINDING, SHAPE, bone_map, skin_objects
from poselab_blender.adapters.stage import Actor
from poselab_core.body.geodesics import geodesic_distance
from poselab_core.body.parts import part_colors, part_names, template_labels
from poselab_core.body.shapes import build_body, named_body
from poselab_core.body.skinning import pose_body
from poselab_core.skeleton.joints import Joint
from poselab_core.skeleton.kinematics import forward_kinematics
from poselab_core.skeleton.rotations import unit

LIMBS = [Joint[f"{side}_{name}"] for side in ("LEFT", "RIGHT") for name in ("SHOULDER", "ELBOW", "HIP", "KNEE")]


def as_foreign(scene, preset):
    """One of our bodies as a stranger's: other bone names, lying Y-up in centimetres inside its object."""
    from mathutils import Euler, Matrix

    scene.poselab.body_preset = preset
    bpy.ops.poselab.add_body()
    rig = scene.poselab.rig
    for key in list(rig.keys()):
        del rig[key]
    names = {"pelvis": "Hips", "lower_back": "Spine", "spine": "Spine1", "chest": "Spine2", "neck": "Neck"}
    names |= {"head": "Head", "collar": "Shoulder", "shoulder": "Arm", "elbow": "ForeArm", "wrist": "Hand"}
    names |= {"hip": "UpLeg", "knee": "Leg", "ankle": "Foot"}
    for bone in list(rig.data.bones):
        stem, _, side = bone.name.partition(".")
        bone.name = "mixamorig:" + {"L": "Left", "R": "Right", "": ""}[side] + names[stem]
    inside = Matrix.LocRotScale(None, Euler((-np.pi / 2, 0, 0)), (100,) * 3)
    rig.data.transform(inside)
    rig.children[0].data.transform(inside)
    rig.matrix_world = inside.inverted()
    bpy.context.view_layer.update()
    bpy.ops.poselab.use_character()
    return rig


def limb_directions(points):
    return unit(points[np.add(LIMBS, 1)] - points[LIMBS])


@pytest.mark.parametrize("preset", ["reference", "heavy_man", "small_woman"])
def test_the_rig_matches_the_cores_skinning_within_a_millimetre(scene, poses, deformed, preset):
    scene.poselab.body_preset = preset
    bpy.ops.poselab.add_body()
    rig, body = scene.poselab.rig, build_body(named_body(preset))
    for rotations in poses.rotations[::6]:
        show_pose(rig, rotations, 0.2, fit=False)
        expected = pose_body(body, rotations, 0.2)
        assert np.linalg.norm(deformed(rig) - expected.vertices, axis=1).max() < 1e-4
        assert np.abs(read_points(rig, stored_character(rig)) - expected.points).max() < 1e-4
        assert np.abs(np.sum(read_pose(rig, stored_character(rig)) * rotations, axis=1)).min() > 1 - 1e-5


def test_a_body_has_the_height_asked_for_and_an_impossible_one_is_explained(scene, deformed):
    scene.poselab.shape.height_cm = 165
    bpy.ops.poselab.add_body()
    assert np.ptp(deformed(scene.poselab.rig)[:, 2]) == pytest.approx(1.65, abs=1e-3)
    scene.poselab.shape.weight_kg, scene.poselab.shape.height_cm = 30, 210
    with pytest.raises(RuntimeError, match="cannot weigh 30 kg"):
        bpy.ops.poselab.add_body()


@pytest.mark.parametrize("scheme", ["shotton31", "yang20"])
@pytest.mark.parametrize("preset", ["heavy_man", "small_woman"])
def test_a_preset_passed_as_foreign_gets_its_labels_and_surface_points_back(scene, preset, scheme):
    scene.poselab.rendering.parts = scheme
    rig = as_foreign(scene, preset)
    assert SHAPE not in rig
    labels = template_labels(scheme)
    tags = Actor(rig, scheme).tags[: len(labels)]
    assert np.mean(tags >> 16 == labels) > 0.9
    assert np.mean(geodesic_distance(tags & 0xFFFF, np.arange(len(labels))) < 0.05) > 0.9


def test_a_foreign_character_takes_the_pose_and_stands_on_the_ground(scene, poses, deformed):
    rig = as_foreign(scene, "small_woman")
    rig.poselab_bone_map.spine = ""
    bpy.ops.poselab.update_character()
    body = build_body(named_body("small_woman"))
    for rotations in poses.rotations[::10]:
        show_pose(rig, rotations, 0.0, fit=False)
        assert deformed(rig)[:, 2].min() == pytest.approx(0, abs=1e-3)
        heads = {joint: rig.matrix_world @ rig.pose.bones[bone].head for joint, bone in bone_map(rig).items()}
        points = np.array([heads.get(joint.name.lower(), (0, 0, 0)) for joint in Joint])
        assert (
            np.abs(limb_directions(points) - limb_directions(forward_kinematics(rotations, body.offsets)[1])).max()
            < 1e-3
        )


def test_a_generated_rigify_rig_is_posed_and_gets_its_constraints_back(scene, poses, tmp_path):
    # A bpy that has generated a Rigify rig hangs on shutting down, so another one does it and is cut short.
    script = (
        "import os, sys, bpy, addon_utils; addon_utils.enable('rigify', default_set=True);"
        "bpy.ops.object.armature_basic_human_metarig_add(); bpy.ops.pose.rigify_generate();"
        "bpy.ops.wm.save_as_mainfile(filepath=sys.argv[1]); sys.stdout.flush(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "rigify.blend"], check=True, timeout=300)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "rigify.blend"), use_scripts=False)
    scene, rig = bpy.context.scene, bpy.context.active_object
    bones = [bone for bone in rig.data.bones if bone.use_deform]
    corners = [bone.head_local.lerp(bone.tail_local, 0.5) for bone in bones]
    skin = bpy.data.objects.new("Skin", bpy.data.meshes.new("Skin"))
    vertices = (np.array(corners)[:, None] + 0.04 * np.eye(3)).reshape(-1, 3)
    skin.data.from_pydata(vertices.tolist(), [], np.arange(len(vertices)).reshape(-1, 3).tolist())
    for index, bone in enumerate(bones):
        skin.vertex_groups.new(name=bone.name).add(range(3 * index, 3 * index + 3), 1, "REPLACE")
    skin.modifiers.new("Armature", "ARMATURE").object = rig
    scene.collection.objects.link(skin)
    live = sum(not constraint.mute for bone in rig.pose.bones for constraint in bone.constraints)

    bpy.ops.poselab.use_character()
    assert bone_map(rig)["left_knee"] == "DEF-shin.L"
    character, to_pose = stored_character(rig), pose_to_world(rig).inverted()
    for rotations in poses.rotations[::20]:
        show_pose(rig, rotations, 0.0, fit=False)
        expected = pose_body(character.body, rotations, 0.0)
        assert np.abs(read_points(rig, character) - expected.points).max() < 1e-3
        shown = skin.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices
        # Rigify's bendy bones curve the skin between the joints.
        assert np.median(np.linalg.norm([to_pose @ vertex.co for vertex in shown] - expected.vertices, axis=1)) < 0.02

    bpy.ops.poselab.release_character()
    assert sum(not constraint.mute for bone in rig.pose.bones for constraint in bone.constraints) == live
    assert not [key for key in rig.keys() if key.startswith("poselab_") and key != "poselab_bone_map"]  # noqa: SIM118
    assert not skin.data.color_attributes


def test_an_unrecognised_rig_is_mapped_by_hand(scene):
    rig = as_foreign(scene, "reference")
    known = bone_map(rig)
    bpy.ops.poselab.release_character()
    renamed = {bone.name: f"Node {index}" for index, bone in enumerate(rig.data.bones)}
    for old, new in renamed.items():
        rig.data.bones[old].name = new
    bpy.ops.poselab.use_character()
    with pytest.raises(RuntimeError, match="no bone for pelvis"):
        bpy.ops.poselab.update_character()
    for joint in (name for name in known if name.startswith(("left", "right", "head"))):
        setattr(rig.poselab_bone_map, joint, renamed[known[joint]])
    bpy.ops.poselab.guess_bones()
    bpy.ops.poselab.update_character()
    assert BINDING in rig
    assert bone_map(rig)["pelvis"] == renamed[known["pelvis"]]


def test_repainted_labels_are_rendered_and_survive_an_update(rig):
    (skin,) = skin_objects(rig)
    labels, hand = template_labels("shotton31"), part_names("shotton31").index("left_hand")
    neck = labels == part_names("shotton31").index("neck")
    bpy.context.view_layer.objects.active = skin
    for elements in (skin.data.edges, skin.data.polygons):
        elements.foreach_set("select", [False] * len(elements))
    skin.data.vertices.foreach_set("select", neck)
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.poselab.paint_part(part=str(hand))
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.poselab.update_character()
    painted = Actor(rig, "shotton31").tags >> 16
    assert (painted[neck] == hand).all()
    assert (painted[~neck] == labels[~neck]).all()
    with pytest.raises(Exception, match="repainted with the parts shotton31"):
        Actor(rig, "yang20")
    bpy.ops.poselab.reset_labels()
    assert (Actor(rig, "shotton31").tags >> 16 == labels).all()


def test_painting_starts_with_the_parts_colour(scene, rig):
    bpy.ops.poselab.paint_part(part="5")
    assert bpy.context.mode == "PAINT_VERTEX"
    holder = scene.tool_settings.vertex_paint if bpy.app.version >= (5, 0) else scene.tool_settings
    color = holder.unified_paint_settings.color.copy()
    color = color.from_scene_linear_to_srgb() if bpy.app.version >= (5, 0) else color
    assert np.abs(255 * np.array(color) - part_colors("shotton31")[5]).max() < 1
    brush = scene.tool_settings.vertex_paint.brush
    falloff = brush.curve_distance_falloff_preset if bpy.app.version >= (5, 0) else brush.curve_preset
    assert (brush.library, brush.strength, falloff) == (None, 1, "CONSTANT")


def test_a_character_is_found_under_an_importers_empty_and_becomes_the_subject(scene):
    rig = as_foreign(scene, "reference")
    bpy.ops.poselab.release_character()
    scene.poselab.subject = "PRESETS"
    bpy.ops.object.empty_add()
    rig.parent = bpy.context.active_object
    bpy.ops.poselab.use_character()
    assert (scene.poselab.rig, scene.poselab.subject) == (rig, "SCENE")


@pytest.mark.parametrize("is_child", [True, False])
def test_a_giant_is_scaled_to_the_height_asked_for(scene, is_child):
    rig = as_foreign(scene, "reference")
    (skin,) = skin_objects(rig)
    rig.scale *= 3
    bpy.context.view_layer.update()
    if not is_child:
        skin.parent, skin.matrix_world = None, skin.matrix_world.copy()
    scene.poselab.shape.height_cm = 160
    bpy.ops.poselab.scale_character()
    assert np.ptp([(skin.matrix_world @ vertex.co).z for vertex in skin.data.vertices]) == pytest.approx(1.6, abs=1e-3)
    assert (rig.matrix_world @ rig.data.bones["mixamorig:Head"].head_local).z == pytest.approx(1.48, abs=0.06)
