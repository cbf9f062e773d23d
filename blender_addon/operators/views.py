"""Looking at many poses at once: a gallery, or a cluster."""

# Blender declares properties as annotations that are calls.
# mypy: disable-error-code="valid-type"

from typing import Any

import bpy
import numpy as np
from bpy.props import EnumProperty, IntProperty

from poselab_core.errors import PoseLabError

from ..adapters.libraries import shown_block, stored_in
from ..adapters.picking import clear_views
from ..adapters.rigs import is_bound, skin_objects
from ..adapters.selection import current_pose, selection
from ..adapters.timeline import go_to_row
from ..adapters.viewport import frame_objects
from .base import KernelOperator, Operator, body, counted, object_or_pose_mode, passing_poses


class POSELAB_OT_gallery(KernelOperator):
    """Lay out poses that pass the filters beside the body. Click one to go to it"""

    bl_idname, bl_label = "poselab.gallery", "Gallery"
    needs = (body, passing_poses, object_or_pose_mode)

    count: IntProperty(name="Poses", description="How many bodies to show", default=18, min=1, max=400)
    columns: IntProperty(name="Columns", description="Bodies in each row", default=6, min=1, max=40)
    order: EnumProperty(
        name="Take",
        items=[
            ("SPREAD", "From All Over", "Evenly spaced through the poses that pass the filters"),
            ("NEXT", "From This Frame", "The current pose and those after it"),
        ],
    )

    def run(self, context: bpy.types.Context) -> None:
        from ..adapters.views import show_gallery

        selected: Any = selection(context.scene)
        rows = selected.rows
        if self.order == "SPREAD":
            rows = rows[np.unique(np.linspace(0, len(rows) - 1, self.count).astype(int))]
        else:
            rows = rows[np.clip(context.scene.frame_current, 1, len(rows)) - 1 :][: self.count]
        show_gallery(context, selected.poses, rows, self.columns, selected.is_rejected)


def _cluster_views(scene: bpy.types.Scene) -> dict[int, Any]:
    block = shown_block(scene)
    inspection = stored_in(block).inspection if block else None
    return inspection.clusters if inspection else {}


_cluster_items: list[tuple[str, str, str]] = []


def _list_clusters(_: Any, context: bpy.types.Context) -> list[tuple[str, str, str]]:
    # Blender keeps no reference to a menu's strings.
    views = sorted(_cluster_views(context.scene).items(), key=lambda pair: -len(pair[1].samples))
    _cluster_items[:] = [
        (str(number), f"Cluster {number}: {view.dimension}-D, {counted(len(view.samples), 'pose')}", "")
        for number, view in views
    ]
    return _cluster_items


class POSELAB_OT_show_cluster(KernelOperator):
    """Show a cluster's cells and samples in PCA space, captured grey and synthesized yellow. Click to go to one"""

    bl_idname, bl_label = "poselab.show_cluster", "Show Cluster"
    bl_property = "cluster"
    needs = (
        body,
        object_or_pose_mode,
        lambda context: None if _cluster_views(context.scene) else "Resample first: that is what makes clusters",
    )

    cluster: EnumProperty(name="Cluster", items=_list_clusters, options={"SKIP_SAVE"})

    def invoke(self, context: bpy.types.Context, _event: bpy.types.Event) -> set[str]:
        if self.properties.is_property_set("cluster"):
            return self.execute(context)
        context.window_manager.invoke_search_popup(self)
        return {"INTERFACE"}

    def run(self, context: bpy.types.Context) -> None:
        from ..adapters.views import show_cluster

        scene, number = context.scene, int(self.cluster)
        view = _cluster_views(scene)[number]
        if not len(view.samples):
            raise PoseLabError(f"No pose of cluster {number} was kept")
        shown = show_cluster(context, number, view, stored_in(shown_block(scene)).poses.synthesized)
        current = current_pose(scene)
        if current is None or current[0].poses.cluster[current[1]] != number:
            go_to_row(scene, int(view.sample_rows[0]))
        if shown < len(view.samples):
            self.report({"INFO"}, f"Showing {shown:,} of the cluster's {len(view.samples):,} samples")


class POSELAB_OT_clear_view(Operator):
    """Remove the gallery, cluster or comparison from the scene"""

    bl_idname, bl_label = "poselab.clear_view", "Clear View"
    needs = (object_or_pose_mode, lambda context: None if context.scene.poselab.views else "Nothing is laid out")

    def run(self, context: bpy.types.Context) -> None:
        clear_views(context.scene)
        rig = context.scene.poselab.rig
        if is_bound(rig) and skin_objects(rig):
            frame_objects(context, skin_objects(rig))


CLASSES = (POSELAB_OT_gallery, POSELAB_OT_show_cluster, POSELAB_OT_clear_view)
