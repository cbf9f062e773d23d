"""What PoseLab keeps on an armature, and which of its bones and meshes belong to which joint.

These are plain custom properties, so a .blend renders without the add-on enabled.
"""

import bpy
from mathutils import Vector

from poselab_core.errors import PoseLabError
from poselab_core.skeleton.joints import JOINT_NAMES

SHAPE = "poselab_shape"
"""JSON of the `BodyShape`, on a body that PoseLab made."""
BONE_MAP = "poselab_bones"
BINDING = "poselab_binding"
MUTED = "poselab_muted"
SENSOR = "poselab_sensor"
"""Marks the lens of a camera rig."""

NO_JOINT = -1

_STARTUP_CAMERA = Vector((7.3589, -6.9258, 4.9583))


def bone_map(rig: bpy.types.Object) -> dict[str, str]:
    """The bone of each joint that has one."""
    return {joint: bone for joint, bone in rig.get(BONE_MAP, {}).items() if bone}


def set_bone_map(rig: bpy.types.Object, bones: dict[str, str]) -> None:
    rig[BONE_MAP] = {joint: bones.get(joint, "") for joint in JOINT_NAMES}


def is_bound(rig: bpy.types.Object | None) -> bool:
    return rig is not None and BINDING in rig


def mapped_bones(rig: bpy.types.Object) -> dict[int, bpy.types.Bone]:
    """The bones by joint index, checked."""
    names = bone_map(rig)
    for joint, name in names.items():
        if name not in rig.data.bones:
            raise PoseLabError(f"'{rig.name}' has no bone '{name}', which its bone map gives for {joint}")
        if list(names.values()).count(name) > 1:
            raise PoseLabError(f"the bone map of '{rig.name}' uses '{name}' for two joints")
    return {JOINT_NAMES.index(joint): rig.data.bones[name] for joint, name in names.items()}


def bone_joints(rig: bpy.types.Object) -> dict[str, int]:
    """The joint that carries each bone: that of its nearest mapped ancestor, or `NO_JOINT`."""
    mapped = {bone.name: joint for joint, bone in mapped_bones(rig).items()}

    def carrier(bone: bpy.types.Bone) -> int:
        # Rigify hangs deforming bones from the ORG- twins of other deforming bones.
        names = (each.name.replace("ORG-", "DEF-", 1) for each in (bone, *bone.parent_recursive))
        return next((mapped[name] for name in names if name in mapped), NO_JOINT)

    return {bone.name: mapped.get(bone.name, carrier(bone)) for bone in rig.data.bones}


def _is_startup_leftover(item: bpy.types.Object) -> bool:
    """The cube and camera of a new file, where they began. One would swallow the body, the other is 11 m from it."""
    if item.type == "CAMERA":
        return (item.matrix_world.translation - _STARTUP_CAMERA).length < 1e-3
    is_plain = item.type == "MESH" and item.matrix_world.is_identity and not item.modifiers and not item.parent
    return is_plain and len(item.data.vertices) == 8 and {abs(x) for each in item.data.vertices for x in each.co} == {1}


def is_rendered(item: bpy.types.Object) -> bool:
    """Shown in the viewport and in renders. Custom bone shapes and helper meshes are hidden from one or the other."""
    is_hidden = item.hide_render or all(each.hide_render for each in item.users_collection)
    return item.visible_get() and not is_hidden and not _is_startup_leftover(item)


def parent_bone(item: bpy.types.Object, rig: bpy.types.Object) -> str:
    """The bone from which an object hangs, directly or through other objects; empty if none."""
    while item.parent is not None and item.parent != rig:
        item = item.parent
    return item.parent_bone if item.parent == rig and item.parent_type == "BONE" else ""


def skin_objects(rig: bpy.types.Object) -> list[bpy.types.Object]:
    """The visible meshes that move with the armature: skin, clothes, hair and whatever hangs from a bone."""

    def follows(item: bpy.types.Object) -> bool:
        for modifier in item.modifiers:
            if modifier.type == "ARMATURE" and modifier.object == rig:
                return True
            if modifier.type == "SURFACE_DEFORM" and modifier.target and modifier.target.find_armature() == rig:
                return True
        return item.find_armature() == rig or bool(parent_bone(item, rig))

    meshes = [item for item in bpy.context.view_layer.objects if item and item.type == "MESH"]
    return sorted((item for item in meshes if is_rendered(item) and follows(item)), key=lambda item: item.name)


def scene_characters(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    """The armatures that were set up with PoseLab and have a visible mesh."""
    return sorted((item for item in scene.objects if is_bound(item) and skin_objects(item)), key=lambda rig: rig.name)


def shows_other_bodies(scene: bpy.types.Scene) -> bool:
    """Whether the artist works with their own character, and a dataset would be rendered without it."""
    return scene.poselab.subject == "PRESETS" and is_bound(scene.poselab.rig) and SHAPE not in scene.poselab.rig


def scene_cameras(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    """Those of PoseLab's camera rigs or, without any, all that are visible."""
    cameras = [item for item in scene.objects if item.type == "CAMERA" and is_rendered(item)]
    return sorted([camera for camera in cameras if SENSOR in camera.data] or cameras, key=lambda camera: camera.name)


def mute_constraints(rig: bpy.types.Object) -> None:
    """Silence the constraints that would override a pose, and remember which they are."""
    joints = bone_joints(rig)
    for bone in rig.pose.bones:
        for constraint in bone.constraints:
            if joints[bone.name] != NO_JOINT and not constraint.mute:
                constraint.mute = True
                rig[MUTED] = [*rig.get(MUTED, []), constraint.path_from_id()]


def restore_constraints(rig: bpy.types.Object) -> None:
    muted = set(rig.get(MUTED, []))
    rig.pop(MUTED, None)
    for bone in rig.pose.bones:
        for constraint in bone.constraints:
            if constraint.path_from_id() in muted:
                constraint.mute = False
                bone.matrix_basis.identity()
