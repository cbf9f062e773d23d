"""Adding a body, or taking on the artist's own character."""

# Blender declares properties as annotations that are calls.
# mypy: disable-error-code="valid-type"

from functools import cache
from typing import Any

import bpy
import numpy as np
from bpy.props import EnumProperty

from poselab_core.body.settings import BodyShape
from poselab_core.errors import PoseLabError
from poselab_core.presets import preset_table

from ..adapters.rigs import SHAPE, bone_map, restore_constraints, set_bone_map, skin_objects
from ..adapters.timeline import refresh
from ..adapters.viewport import frame_objects, show_colors
from ..fields import title
from .base import Operator, armature, body, counted, object_or_pose_mode

_HUMAN_HEIGHTS_M = (0.9, 2.4)


class POSELAB_OT_add_body(Operator):
    """Add a rigged body of this build at the 3D cursor, coloured by part"""

    bl_idname, bl_label = "poselab.add_body", "Add Body"
    needs = (object_or_pose_mode,)

    def run(self, context: bpy.types.Context) -> None:
        from ..adapters.bodies import add_body

        state = context.scene.poselab
        shape = state.shape.read()
        preset = BodyShape.parse(preset_table("bodies/bodies.toml")["body"][state.body_preset])
        if context.mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
        name = title(state.body_preset) if shape.model_dump() == preset.model_dump() else "Body"
        rig = add_body(context, name, shape, state.rendering.parts)
        rig.location = context.scene.cursor.location
        state.rig = rig
        show_colors(context)
        frame_objects(context, skin_objects(rig))


def _chosen_armature(context: bpy.types.Context) -> bpy.types.Object | None:
    item = context.active_object
    return item if item is None or item.type == "ARMATURE" else item.find_armature()


def _bind(operator: Operator, context: bpy.types.Context) -> None:
    from ..adapters.characters import bind_character

    state = context.scene.poselab
    height_m = float(np.ptp(bind_character(state.rig, state.rendering.parts).body.vertices[:, 2]))
    show_colors(context)
    refresh(context.scene)
    if _HUMAN_HEIGHTS_M[0] < height_m < _HUMAN_HEIGHTS_M[1]:
        operator.report(
            {"INFO"}, f"'{state.rig.name}' is {height_m:.2f} m tall; {len(bone_map(state.rig))} joints mapped"
        )
    else:
        operator.report({"WARNING"}, f"'{state.rig.name}' is {height_m:.2f} m tall; scale it, then Update Character")


class POSELAB_OT_use_character(Operator):
    """Show poses on the active rigged character: map its bones, and label its meshes from their weights"""

    bl_idname, bl_label = "poselab.use_character", "Use Active Character"
    needs = (
        object_or_pose_mode,
        lambda context: None if _chosen_armature(context) else "Select an armature, or a mesh that one deforms",
    )

    def run(self, context: bpy.types.Context) -> None:
        from ..adapters.recognition import guess_bone_map

        rig: Any = _chosen_armature(context)
        if not rig.is_editable:
            raise PoseLabError(f"'{rig.name}' is linked from another file; make a library override of it first")
        context.scene.poselab.rig = rig
        if not bone_map(rig):
            set_bone_map(rig, {})
            try:
                set_bone_map(rig, guess_bone_map(rig))
            except PoseLabError as error:
                self.report({"WARNING"}, f"Fill in the Bone Map, then Update Character: {error}")
                return
        _bind(self, context)
        frame_objects(context, skin_objects(rig))


class POSELAB_OT_update_character(Operator):
    """Measure and label the character again, after a change to its bone map, meshes or scale. Your paint is kept"""

    bl_idname, bl_label = "poselab.update_character", "Update Character"
    needs = (armature, object_or_pose_mode)

    def run(self, context: bpy.types.Context) -> None:
        _bind(self, context)


class POSELAB_OT_guess_bones(Operator):
    """Fill in the empty places of the bone map, around the bones that it has"""

    bl_idname, bl_label = "poselab.guess_bones", "Guess the Rest"
    needs = (armature, object_or_pose_mode)

    def run(self, context: bpy.types.Context) -> None:
        from ..adapters.recognition import guess_bone_map

        rig = context.scene.poselab.rig
        set_bone_map(rig, guess_bone_map(rig))


class POSELAB_OT_release_character(Operator):
    """Take PoseLab's bone map and labels off this character, and turn its constraints back on"""

    bl_idname, bl_label = "poselab.release_character", "Release Character"
    needs = (
        armature,
        object_or_pose_mode,
        lambda context: "This is one of PoseLab's own bodies" if SHAPE in context.scene.poselab.rig else None,
    )

    def run(self, context: bpy.types.Context) -> None:
        from ..adapters.characters import release_character

        release_character(context.scene.poselab.rig)
        context.scene.poselab.rig = None


class POSELAB_OT_restore_constraints(Operator):
    """Stop browsing and turn the rig's constraints back on, to pose it with its own controls"""

    bl_idname, bl_label = "poselab.restore_constraints", "Restore Constraints"
    needs = (armature,)

    def run(self, context: bpy.types.Context) -> None:
        context.scene.poselab.browsing = False
        restore_constraints(context.scene.poselab.rig)


@cache
def _part_items(scheme: Any) -> list[tuple[str, str, str]]:
    """Cached, since Blender keeps no reference to a menu's strings."""
    from poselab_core.body.parts import part_names

    return [(str(label), title(name), "") for label, name in enumerate(part_names(scheme))]


def _labelled_mesh(context: bpy.types.Context) -> bpy.types.Object | None:
    meshes = [item for item in skin_objects(context.scene.poselab.rig) if item.data.is_editable]
    if context.active_object in meshes:
        return context.active_object
    return max(meshes, key=lambda item: len(item.data.vertices), default=None)


class POSELAB_OT_paint_part(Operator):
    """Repaint labels: in Edit Mode give the selected vertices a part, otherwise start painting with its colour"""

    bl_idname, bl_label = "poselab.paint_part", "Paint Part"
    bl_property = "part"
    needs = (body, lambda context: None if _labelled_mesh(context) else "The body has no visible mesh to paint")

    part: EnumProperty(name="Part", items=lambda _, context: _part_items(context.scene.poselab.rendering.parts))

    def run(self, context: bpy.types.Context) -> None:
        from ..adapters.labels import PARTS, label_selected, painted_with, start_painting

        item: Any = _labelled_mesh(context)
        if painted_with(item.data) != context.scene.poselab.rendering.parts or PARTS not in item.data.color_attributes:
            raise PoseLabError(f"'{item.name}' does not show the parts that are rendered; use Reset Labels first")
        if item.mode == "EDIT":
            bpy.ops.object.mode_set(mode="OBJECT")
            count = label_selected(item.data, int(self.part))
            bpy.ops.object.mode_set(mode="EDIT")
            self.report({"INFO"}, f"Repainted {counted(count, 'point')}")
        else:
            start_painting(context, item, int(self.part))
        show_colors(context)


class POSELAB_OT_reset_labels(Operator):
    """Drop the repainting, and label the body from its weights again"""

    bl_idname, bl_label = "poselab.reset_labels", "Reset Labels"
    needs = (body, object_or_pose_mode)

    def run(self, context: bpy.types.Context) -> None:
        from ..adapters.labels import clear_labels

        for item in skin_objects(context.scene.poselab.rig):
            if item.data.is_editable:
                clear_labels(item.data)
        _bind(self, context)


CLASSES = (
    POSELAB_OT_add_body,
    POSELAB_OT_use_character,
    POSELAB_OT_update_character,
    POSELAB_OT_guess_bones,
    POSELAB_OT_release_character,
    POSELAB_OT_restore_constraints,
    POSELAB_OT_paint_part,
    POSELAB_OT_reset_labels,
)
