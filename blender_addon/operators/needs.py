"""What operators need of the scene. Each function gives the reason that a disabled button shows."""

from collections.abc import Callable, Iterable

import bpy

from poselab_core.errors import PoseLabError

from ..adapters.jobs import Job
from ..adapters.libraries import excluded_in, shown_block
from ..adapters.rigs import SHAPE, is_bound, scene_characters
from ..adapters.selection import current_pose, selection

Need = Callable[[bpy.types.Context], str | None]
"""Says why an operator cannot run now, or None if it can."""


def unmet(context: bpy.types.Context, needs: Iterable[Need]) -> str | None:
    return next(filter(None, (need(context) for need in needs)), None)


def require(context: bpy.types.Context, needs: Iterable[Need]) -> None:
    """Check again what `poll` did: the scene can change while a job runs."""
    if reason := unmet(context, needs):
        raise PoseLabError(reason)


def body(context: bpy.types.Context) -> str | None:
    rig = context.scene.poselab.rig
    return None if is_bound(rig) and rig.name in context.view_layer.objects else "Add a body, or use your own character"


def armature(context: bpy.types.Context) -> str | None:
    return None if context.scene.poselab.rig else "Choose an armature as the body"


def object_or_pose_mode(context: bpy.types.Context) -> str | None:
    return None if context.mode in ("OBJECT", "POSE") else "Switch to Object Mode or Pose Mode"


def _poses_in(block: bpy.types.Text | None) -> str | None:
    if block is None:
        return "Load some motion first"
    return "Every pose is excluded" if excluded_in(block).all() else None


def library(context: bpy.types.Context) -> str | None:
    return _poses_in(shown_block(context.scene))


def loaded_library(context: bpy.types.Context) -> str | None:
    return _poses_in(context.scene.poselab.loaded)


def passing_poses(context: bpy.types.Context) -> str | None:
    selected = selection(context.scene)
    if selected is None:
        return "Load some motion first"
    return None if len(selected.rows) else "No pose passes the filters"


def browsed_pose(context: bpy.types.Context) -> str | None:
    return passing_poses(context) or (None if current_pose(context.scene) else "Turn on Browse on Timeline")


def no_job(_context: bpy.types.Context) -> str | None:
    return "PoseLab is still working; Esc stops it" if Job.running else None


def own_character(context: bpy.types.Context) -> str | None:
    return armature(context) or ("This is one of PoseLab's own bodies" if SHAPE in context.scene.poselab.rig else None)


def subject(context: bpy.types.Context) -> str | None:
    lacks_character = context.scene.poselab.subject == "SCENE" and not scene_characters(context.scene)
    return "This scene has no visible character" if lacks_character else None


def output(context: bpy.types.Context) -> str | None:
    folder = context.scene.poselab.output
    if folder.startswith("//") and not bpy.data.filepath:
        return "Save the .blend first"
    return None if folder else "Choose an output folder"
