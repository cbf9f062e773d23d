"""Adding a body, or taking on the artist's own character."""

from typing import Any

import bpy

from poselab_core.body.settings import BodyShape
from poselab_core.errors import PoseLabError
from poselab_core.presets import preset_table

from ..adapters.rigs import bone_map, restore_constraints, set_bone_map, skin_objects
from ..adapters.timeline import refresh
from ..adapters.viewport import frame_objects, show_colors
from ..fields import title
from .base import Operator
from .needs import armature, body, object_or_pose_mode, own_character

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
    if item is None or item.type == "ARMATURE":
        return item
    # Importers often leave active an empty above the armature, and hang others from its bones.
    relatives = [item.find_armature(), item.parent, *item.children_recursive]
    return next((each for each in relatives if each and each.type == "ARMATURE"), None)


def bind(operator: Operator, context: bpy.types.Context) -> None:
    """Measure and label the scene's body, and report what it turned out to be."""
    from ..adapters.characters import bind_character, height_of

    state = context.scene.poselab
    height_m = height_of(bind_character(state.rig, state.rendering.parts))
    show_colors(context)
    refresh(context.scene)
    if _HUMAN_HEIGHTS_M[0] < height_m < _HUMAN_HEIGHTS_M[1]:
        operator.report(
            {"INFO"}, f"'{state.rig.name}' is {height_m:.2f} m tall; {len(bone_map(state.rig))} joints mapped"
        )
    else:
        operator.report(
            {"WARNING"}, f"'{state.rig.name}' is {height_m:.2f} m tall; give it a Height, then Scale to Height"
        )


class POSELAB_OT_use_character(Operator):
    """Show poses on the active rigged character and render it: map its bones, and label it from its weights"""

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
        context.scene.poselab.rig, context.scene.poselab.subject = rig, "SCENE"
        if not bone_map(rig):
            set_bone_map(rig, {})
            try:
                set_bone_map(rig, guess_bone_map(rig))
            except PoseLabError as error:
                self.report({"WARNING"}, f"Fill in the Bone Map, then Update Character: {error}")
                return
        bind(self, context)
        frame_objects(context, skin_objects(rig))


class POSELAB_OT_update_character(Operator):
    """Measure and label the character again, after a change to its bone map, meshes or scale. Your paint is kept"""

    bl_idname, bl_label = "poselab.update_character", "Update Character"
    needs = (armature, object_or_pose_mode)

    def run(self, context: bpy.types.Context) -> None:
        bind(self, context)


class POSELAB_OT_scale_character(Operator):
    """Scale your character to the Height above. A depth camera sees true size, so it must be a person's"""

    bl_idname, bl_label = "poselab.scale_character", "Scale to Height"
    needs = (body, own_character, object_or_pose_mode)

    def run(self, context: bpy.types.Context) -> None:
        from ..adapters.characters import scale_character

        scale_character(context.scene.poselab.rig, context.scene.poselab.shape.height_cm / 100)
        bind(self, context)
        frame_objects(context, skin_objects(context.scene.poselab.rig))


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
    needs = (own_character, object_or_pose_mode)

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


CLASSES = (
    POSELAB_OT_add_body,
    POSELAB_OT_use_character,
    POSELAB_OT_update_character,
    POSELAB_OT_scale_character,
    POSELAB_OT_guess_bones,
    POSELAB_OT_release_character,
    POSELAB_OT_restore_constraints,
)
