"""Checking and repairing one pose, and adding the artist's own to the library."""

from typing import Any

import bpy
import numpy as np

from ..adapters.libraries import Stored, append, excluded_in, shown_block
from ..adapters.picking import clear_views
from ..adapters.selection import current_pose
from ..adapters.timeline import go_to_row, refresh
from ..summaries import type_name
from .base import KernelOperator
from .needs import body, browsed_pose, object_or_pose_mode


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


def _shown_pose(context: bpy.types.Context) -> np.ndarray:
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

        rotations = _shown_pose(context)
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
        finding = examine(rig, _shown_pose(context), 0.0)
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

        scene, rotations = context.scene, _shown_pose(context)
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
            self.report({"INFO"}, f"Added a pose: {type_name(int(pose.poses.pose_type[0]))}")


CLASSES = (POSELAB_OT_compare_repair, POSELAB_OT_check_pose, POSELAB_OT_repair_pose, POSELAB_OT_add_pose)
