"""Repainting a body's part labels."""

# Blender declares properties as annotations that are calls.
# mypy: disable-error-code="valid-type"

from typing import Any

import bpy
from bpy.props import EnumProperty

from poselab_core.errors import PoseLabError

from ..adapters.rigs import skin_objects
from ..adapters.viewport import show_colors
from ..fields import lasting_items, title
from ..summaries import counted
from .base import Operator
from .body import bind
from .needs import body, object_or_pose_mode


@lasting_items
def _list_parts(scene: bpy.types.Scene) -> list[tuple[str, str]]:
    from poselab_core.body.parts import part_names

    return [(str(label), title(name)) for label, name in enumerate(part_names(scene.poselab.rendering.parts))]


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

    part: EnumProperty(name="Part", description="The label to give", items=_list_parts)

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
        bind(self, context)


CLASSES = (POSELAB_OT_paint_part, POSELAB_OT_reset_labels)
