"""PoseLab's own bodies as rigged meshes."""

import bpy
import numpy as np

from poselab_core.body.foreign import native_character
from poselab_core.body.parts import template_labels
from poselab_core.body.settings import BodyShape, PartScheme
from poselab_core.body.shapes import build_body
from poselab_core.skeleton.joints import BONE_TIPS, JOINT_NAMES, PARENTS
from poselab_core.skeleton.rotations import apply

from .characters import store_character
from .labels import PARTS, paint_labels
from .meshes import attribute_material, new_mesh
from .rigs import SHAPE, set_bone_map

_HEAD_BONE_STRETCH = 3.0
"""The head's centre is so near its joint that a bone ending there could hardly be clicked."""


def bone_name(joint_name: str) -> str:
    """`knee.L` for `left_knee`, which Blender's mirror tools understand."""
    side, _, rest = joint_name.partition("_")
    return {"left": f"{rest}.L", "right": f"{rest}.R"}.get(side, joint_name)


def add_body(context: bpy.types.Context, name: str, shape: BodyShape, scheme: PartScheme) -> bpy.types.Object:
    """Add an armature with a part-coloured mesh, standing at the origin, and leave it active."""
    body = build_body(shape)
    character = native_character(body)
    lift = -character.upright[:3, 3]
    names = [bone_name(joint) for joint in JOINT_NAMES]

    rig = bpy.data.objects.new(name, bpy.data.armatures.new(name))
    rig.data.display_type, rig.show_in_front = "STICK", True
    context.collection.objects.link(rig)
    for other in context.selected_objects:
        other.select_set(False)
    rig.select_set(True)
    context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    for joint, bone in enumerate([rig.data.edit_bones.new(bone) for bone in names]):
        bone.head, bone.tail = body.bind_points[[joint, BONE_TIPS[joint]]] + lift
        bone.length *= _HEAD_BONE_STRETCH if bone.name == "head" else 1
        bone.align_roll(apply(body.bind_world[joint], np.array([0.0, -1.0, 0.0])))
        if PARENTS[joint] >= 0:
            bone.parent = rig.data.edit_bones[names[PARENTS[joint]]]
    bpy.ops.object.mode_set(mode="OBJECT")
    for bone in rig.pose.bones:
        bone.lock_scale, bone.lock_location = [True] * 3, [bone.parent is not None] * 3

    skin = bpy.data.objects.new(f"{name} Skin", new_mesh(f"{name} Skin", body.vertices + lift, body.triangles))
    skin.parent = rig
    skin.modifiers.new("Armature", "ARMATURE").object = rig
    skin.data.materials.append(attribute_material(PARTS))
    groups = [skin.vertex_groups.new(name=bone) for bone in names]
    for vertex, slot in np.argwhere(body.skin_weights > 0).tolist():
        groups[body.skin_joints[vertex, slot]].add([vertex], float(body.skin_weights[vertex, slot]), "REPLACE")
    context.collection.objects.link(skin)

    rig[SHAPE] = shape.model_dump_json()
    set_bone_map(rig, dict(zip(JOINT_NAMES, names, strict=True)))
    store_character(rig, character)
    paint_labels(skin.data, template_labels(scheme), scheme)
    context.view_layer.update()
    return rig
