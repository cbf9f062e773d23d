"""Leaving poses out, mending and adding them, and saving the result."""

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

from ..adapters.libraries import Stored, append, curated, exclude, excluded_in, shown_block, stored_in
from ..adapters.picking import clear_views
from ..adapters.selection import current_pose, selection
from ..adapters.timeline import frame_timelines, go_to_row, refresh
from .base import KernelOperator, Operator, body, browsed_pose, counted, library, object_or_pose_mode, passing_poses
from .motion import absolute


def _not_rejected(context: bpy.types.Context) -> str | None:
    return "Rejected poses are not in the library" if context.scene.poselab.origin == "REJECTED" else None


class POSELAB_OT_exclude(Operator):
    bl_idname, bl_label = "poselab.exclude", "Exclude Poses"
    bl_description = "Leave poses out of resampling, saving, baking and rendering"
    needs = (browsed_pose, _not_rejected)

    scope: EnumProperty(
        name="Scope",
        items=[
            ("POSE", "Pose", "the current pose"),
            ("CLUSTER", "Cluster", "every pose of the current pose's cluster"),
            ("SHOWN", "Filtered", "every pose that passes the filters"),
        ],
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
        if self.scope == "CLUSTER":
            if selected.poses.cluster[row] < 0:
                raise PoseLabError("This pose is in no cluster")
            rows = np.flatnonzero(selected.poses.cluster == selected.poses.cluster[row])
        exclude(shown_block(context.scene), rows, not self.restore)
        refresh(context.scene)
        self.report({"INFO"}, f"{'Restored' if self.restore else 'Excluded'} {counted(len(rows), 'pose')}")


class POSELAB_OT_compare_repair(KernelOperator):
    """Show the current pose before and after repair on this body, with the penetrating parts red"""

    bl_idname, bl_label = "poselab.compare_repair", "Compare Repair"
    needs = (body, browsed_pose, object_or_pose_mode)

    def run(self, context: bpy.types.Context) -> None:
        from ..adapters.checking import compare

        current: Any = current_pose(context.scene)
        selected, row = current
        rotations, clearance_m = selected.poses.rotations[row], float(selected.poses.clearance[row])
        before = None if selected.is_rejected else selected.stored.before_repair.get(row)
        if before is not None:
            compare(context, before, rotations, clearance_m, float(selected.poses.repair_depth[row]))
        elif compare(context, rotations, None, clearance_m).is_sound and selected.poses.repair_depth[row] > 0:
            self.report({"INFO"}, "Its unrepaired form was not kept; the Repaired filter starts with those that were")


def _pose_by_hand(context: bpy.types.Context) -> np.ndarray:
    from ..adapters.characters import stored_character
    from ..adapters.posing import read_pose

    rig = context.scene.poselab.rig
    return read_pose(rig, stored_character(rig))


class POSELAB_OT_check_pose(KernelOperator):
    """Check the body as it is posed now against joint limits and for penetration, and show what repair would do"""

    bl_idname, bl_label = "poselab.check_pose", "Check"
    needs = (body, object_or_pose_mode)

    def run(self, context: bpy.types.Context) -> None:
        from ..adapters.checking import compare, examine

        rotations = _pose_by_hand(context)
        if examine(context.scene.poselab.rig, rotations, 0.0).is_sound:
            clear_views(context.scene)
            self.report({"INFO"}, "The pose is valid")
        else:
            self.report({"WARNING"}, f"Needs repair: {'; '.join(compare(context, rotations, None, 0.0).faults())}")


class POSELAB_OT_repair_pose(KernelOperator):
    """Bring the body's pose within joint limits, move its limbs out of its flesh, and stand it on the ground"""

    bl_idname, bl_label = "poselab.repair_pose", "Repair"
    needs = (body, object_or_pose_mode)

    def run(self, context: bpy.types.Context) -> None:
        from ..adapters.checking import examine
        from ..adapters.posing import show_pose

        rig = context.scene.poselab.rig
        finding = examine(rig, _pose_by_hand(context), 0.0)
        show_pose(rig, finding.repaired, 0.0, fit=False)
        clear_views(context.scene)
        if remaining := examine(rig, finding.repaired, 0.0).faults():
            self.report({"WARNING"}, f"Repaired only in part: still {'; '.join(remaining)}")
        else:
            self.report(
                {"INFO"}, "The pose is valid" if finding.is_sound else f"Repaired: {'; '.join(finding.faults())}"
            )


class POSELAB_OT_add_pose(KernelOperator):
    """Add the body's pose to the library, standing on the ground. It stays when you resample again"""

    bl_idname, bl_label = "poselab.add_pose", "Add to Library"
    needs = (body, object_or_pose_mode)

    def run(self, context: bpy.types.Context) -> None:
        from poselab_core.poses.building import build_library

        from ..adapters.checking import examine

        scene, rotations = context.scene, _pose_by_hand(context)
        source = {"source_files": ["Posed in Blender"], "source_index": np.zeros(1), "source_frame": np.zeros(1)}
        pose = Stored(build_library(rotations[None], 0.0, workers=1, **source))  # type: ignore[arg-type]
        for slot in ("loaded", "resampled") if scene.poselab.resampled else ("loaded",):
            append(scene, slot, pose)
        refresh(scene)
        if scene.poselab.browsing:
            go_to_row(scene, len(excluded_in(shown_block(scene))) - 1)
        if faults := examine(scene.poselab.rig, rotations, 0.0).faults():
            self.report({"WARNING"}, f"Added as it is, though it needs repair: {'; '.join(faults)}")
        else:
            self.report({"INFO"}, f"Added a pose of Type {'I' * int(pose.poses.pose_type[0])}")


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
        baked = rows[np.unique(np.linspace(0, len(rows) - 1, self.limit).round().astype(int))]
        state.browsing = False
        action = bake_poses(state.rig, selected.poses.select(baked), fit=state.fit_to_body and not selected.is_rejected)
        scene.frame_set(scene.frame_current)
        frame_timelines()
        self.report({"INFO"}, f"Baked {len(baked):,} of {counted(len(rows), 'pose')} to '{action.name}'")


CLASSES = (
    POSELAB_OT_exclude,
    POSELAB_OT_compare_repair,
    POSELAB_OT_check_pose,
    POSELAB_OT_repair_pose,
    POSELAB_OT_add_pose,
    POSELAB_OT_save_library,
    POSELAB_OT_bake,
)
