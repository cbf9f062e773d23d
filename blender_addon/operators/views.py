"""Looking at poses: on the timeline, as a gallery, or in a cluster."""

# Blender declares properties as annotations that are calls.
# mypy: disable-error-code="valid-type"

from typing import Any

import bpy
import numpy as np
from bpy.props import EnumProperty, IntProperty

from poselab_core.errors import PoseLabError

from ..adapters.libraries import shown_block, stored_in
from ..adapters.picking import clear_views, laid_out
from ..adapters.rigs import is_bound, skin_objects
from ..adapters.selection import current_pose, evenly_spaced, selection
from ..adapters.timeline import go_to_row, refresh
from ..adapters.viewport import frame_objects
from ..fields import lasting_items
from ..summaries import counted
from .base import KernelOperator, Operator
from .needs import body, object_or_pose_mode, passing_poses


class POSELAB_OT_gallery(KernelOperator):
    """Lay out poses that pass the filters beside the body. Click one to go to it"""

    bl_idname, bl_label = "poselab.gallery", "Gallery"
    needs = (body, passing_poses, object_or_pose_mode)

    count: IntProperty(name="Poses", description="How many bodies to show", default=18, min=1, max=400)
    columns: IntProperty(name="Columns", description="Bodies in each row", default=6, min=1, max=40)
    order: EnumProperty(
        name="Choose",
        description="Which of the poses that pass the filters to lay out",
        items=[
            ("SPREAD", "From All Over", "Poses evenly spaced through those that pass the filters"),
            ("HERE", "From This Frame", "The current pose and those after it"),
            ("NEXT", "Next Page", "The poses after those that are laid out"),
        ],
    )

    @classmethod
    def description(cls, _context: bpy.types.Context, properties: Any) -> str:
        poses = properties.bl_rna.properties["order"].enum_items[properties.order].description
        return f"{poses}, laid out beside the body. Click one to go to it"

    def run(self, context: bpy.types.Context) -> None:
        from ..adapters.views import show_gallery

        scene = context.scene
        selected: Any = selection(scene)
        first = selected.place_of(scene.frame_current)
        if self.order == "NEXT":
            seen = np.flatnonzero(np.isin(selected.rows, list(laid_out(scene, selected.is_rejected).values())))
            first = seen[-1] + 1 if len(seen) else first
            if first == len(selected.rows):
                raise PoseLabError("The last pose is laid out already")
            go_to_row(scene, int(selected.rows[first]), selected.is_rejected)
        rows = evenly_spaced(selected.rows, self.count) if self.order == "SPREAD" else selected.rows[first:]
        show_gallery(context, selected.poses, rows[: self.count], self.columns, selected.is_rejected)


def _cluster_views(scene: bpy.types.Scene) -> dict[int, Any]:
    block = shown_block(scene)
    inspection = stored_in(block).inspection if block else None
    return inspection.clusters if inspection else {}


@lasting_items
def _list_clusters(scene: bpy.types.Scene) -> list[tuple[str, str]]:
    views = sorted(_cluster_views(scene).items(), key=lambda pair: -len(pair[1].samples))
    return [
        (str(number), f"Cluster {number}: {view.dimension}-D, {counted(len(view.samples), 'pose')}")
        for number, view in views
    ]


class POSELAB_OT_show_cluster(KernelOperator):
    """Show a cluster's cells and samples in PCA space, captured grey and synthesized yellow. Click to go to one"""

    bl_idname, bl_label = "poselab.show_cluster", "Show Cluster"
    bl_property = "cluster"
    needs = (
        body,
        object_or_pose_mode,
        lambda context: None if _cluster_views(context.scene) else "Resample first: that is what makes clusters",
    )

    cluster: EnumProperty(
        name="Cluster", description="The cluster to lay out", items=_list_clusters, options={"SKIP_SAVE"}
    )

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


class POSELAB_OT_compile(KernelOperator):
    """Compile PoseLab's kernels for this computer. It is needed once after installing"""

    bl_idname, bl_label = "poselab.compile", "Prepare for Browsing"

    def run(self, context: bpy.types.Context) -> None:
        refresh(context.scene)


CLASSES = (POSELAB_OT_compile, POSELAB_OT_gallery, POSELAB_OT_show_cluster, POSELAB_OT_clear_view)
