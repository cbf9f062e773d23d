"""Leaving poses out, and saving or baking the rest."""

# Blender declares properties as annotations that are calls.
# mypy: disable-error-code="valid-type"

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import bpy
import numpy as np
from bpy.props import BoolProperty, EnumProperty, IntProperty, StringProperty
from bpy_extras.io_utils import ExportHelper

from poselab_core.errors import PoseLabError
from poselab_core.poses.library import save_library
from poselab_core.sampling.inspection import inspection_path, save_inspection

from ..adapters.libraries import curated, exclude, excluded_in, shown_block, stored_in
from ..adapters.picking import laid_out, mark_excluded
from ..adapters.selection import current_pose, evenly_spaced, selection
from ..adapters.timeline import frame_timelines, refresh
from ..summaries import counted
from .base import KernelOperator, Operator
from .needs import body, browsed_pose, library, object_or_pose_mode, passing_poses
from .paths import absolute

SCOPES = [
    ("POSE", "Pose", "the current pose"),
    ("SELECTED", "Selected", "the poses that are selected in the gallery or cluster"),
    ("CLUSTER", "Cluster", "every pose of the current pose's cluster"),
    ("SHOWN", "Filtered", "every pose that passes the filters"),
]


def _not_rejected(context: bpy.types.Context) -> str | None:
    return "Rejected poses are not in the library" if context.scene.poselab.origin == "REJECTED" else None


class POSELAB_OT_exclude(Operator):
    bl_idname, bl_label = "poselab.exclude", "Exclude Poses"
    bl_description = "Leave poses out of resampling, saving, baking and rendering"
    needs = (browsed_pose, _not_rejected)

    scope: EnumProperty(
        name="Scope",
        description="The poses to leave out or take back in",
        items=SCOPES,
    )
    restore: BoolProperty(name="Restore", description="Take the poses back in", options={"SKIP_SAVE"})

    @classmethod
    def description(cls, _context: bpy.types.Context, properties: Any) -> str:
        poses = properties.bl_rna.properties["scope"].enum_items[properties.scope].description
        return f"Take {poses} back in" if properties.restore else f"Leave {poses} out of what is saved and rendered"

    def run(self, context: bpy.types.Context) -> None:
        current: Any = current_pose(context.scene)
        selected, row = current
        rows = selected.rows if self.scope == "SHOWN" else [row]
        if self.scope == "SELECTED":
            rows = [row for item, row in laid_out(context.scene).items() if item.select_get()]
            if not rows:
                raise PoseLabError("Select poses in a gallery or cluster first")
        elif self.scope == "CLUSTER":
            if selected.poses.cluster[row] < 0:
                raise PoseLabError("This pose is in no cluster")
            rows = np.flatnonzero(selected.poses.cluster == selected.poses.cluster[row])
        exclude(shown_block(context.scene), rows, not self.restore)
        mark_excluded(context.scene)
        refresh(context.scene)
        self.report({"INFO"}, f"{'Restored' if self.restore else 'Excluded'} {counted(len(rows), 'pose')}")


class POSELAB_OT_save_library(Operator, ExportHelper):
    """Save the poses that are not excluded as a library file, for the poselab command or another .blend"""

    bl_idname, bl_label = "poselab.save_library", "Save Library"
    bl_options: ClassVar[set[str]] = set()
    needs = (library,)

    filename_ext = ".npz"
    filter_glob: StringProperty(default="*.npz", options={"HIDDEN"})

    def run(self, context: bpy.types.Context) -> None:
        block, path = shown_block(context.scene), Path(absolute(self.filepath))
        poses, inspection = curated(block), stored_in(block).inspection
        save_library(poses, path)
        if inspection:
            kept = ~excluded_in(block)
            new_rows, clusters = np.cumsum(kept) - 1, {}
            for number, view in inspection.clusters.items():
                stays = kept[view.sample_rows]
                clusters[number] = view._replace(
                    samples=view.samples[stays], sample_rows=new_rows[view.sample_rows[stays]]
                )
            inspection = replace(inspection, clusters=clusters, library_fingerprint=poses.fingerprint())
            save_inspection(inspection, inspection_path(path))
        self.report({"INFO"}, f"Saved {counted(len(poses), 'pose')} to {path}")


class POSELAB_OT_bake(KernelOperator):
    """Key the poses that pass the filters and are not excluded on the body, one to a frame, in a new action"""

    bl_idname, bl_label = "poselab.bake", "Bake to Action"
    needs = (body, passing_poses, object_or_pose_mode)

    limit: IntProperty(
        name="At Most",
        description="With more poses than this, take them evenly spaced",
        default=2000,
        min=1,
        max=100_000,
    )

    def run(self, context: bpy.types.Context) -> None:
        from ..adapters.posing import bake_poses

        scene, state = context.scene, context.scene.poselab
        selected: Any = selection(scene)
        rows = selected.rows
        if not selected.is_rejected:
            rows = rows[~excluded_in(shown_block(scene))[rows]]
        if not len(rows):
            raise PoseLabError("Every pose that passes the filters is excluded")
        baked = evenly_spaced(rows, self.limit)
        state.browsing = False
        action = bake_poses(state.rig, selected.poses.select(baked), fit=state.fit_to_body and not selected.is_rejected)
        scene.frame_set(scene.frame_current)
        frame_timelines()
        self.report({"INFO"}, f"Baked {len(baked):,} of {counted(len(rows), 'pose')} to '{action.name}'")


CLASSES = (POSELAB_OT_exclude, POSELAB_OT_save_library, POSELAB_OT_bake)
