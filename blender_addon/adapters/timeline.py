"""Browsing a library on the timeline. Nothing is keyed: the body is posed whenever the frame changes."""

import bpy
import numpy as np

from poselab_core.pipeline.warm_up import is_compiled

from .rigs import is_bound
from .selection import current_pose, selection

_BORROWED = "timeline_before_browsing"
_TIMELINE = ("use_preview_range", "frame_preview_start", "frame_preview_end", "frame_current")


def show_current_pose(scene: bpy.types.Scene) -> None:
    current, rig = current_pose(scene), scene.poselab.rig
    if current is None or not is_bound(rig) or not is_compiled():
        return
    from .posing import show_pose

    selected, row = current
    fit = scene.poselab.fit_to_body and not selected.is_rejected
    show_pose(rig, selected.poses.rotations[row], float(selected.poses.clearance[row]), fit=fit)


def frame_timelines() -> None:
    """Zoom every timeline to the range that plays."""
    for window in bpy.context.window_manager.windows if not bpy.app.background else ():
        for area in (area for area in window.screen.areas if area.ui_type == "TIMELINE"):
            region = next(region for region in area.regions if region.type == "WINDOW")
            with bpy.context.temp_override(window=window, area=area, region=region):
                bpy.ops.anim.scene_range_frame()


def refresh(scene: bpy.types.Scene) -> None:
    """Follow a change of library, filter or body."""
    if not scene.poselab.browsing:
        return
    selected = selection(scene)
    if selected is None:
        scene.poselab.browsing = False
        return
    last = max(len(selected.rows), 1)
    if (scene.use_preview_range, scene.frame_preview_start, scene.frame_preview_end) != (True, 1, last):
        scene.use_preview_range, scene.frame_preview_start, scene.frame_preview_end = True, 1, last
        if last > 1:
            frame_timelines()
    if not 1 <= scene.frame_current <= last:
        scene.frame_current = 1
    show_current_pose(scene)


def toggle(scene: bpy.types.Scene) -> None:
    """Borrow the preview range, or give it back as it was."""
    state = scene.poselab
    if state.browsing:
        if _BORROWED not in state:
            state[_BORROWED] = [int(getattr(scene, name)) for name in _TIMELINE]
        refresh(scene)
    elif _BORROWED in state:
        for name, value in zip(_TIMELINE, state[_BORROWED], strict=True):
            setattr(scene, name, value)
        del state[_BORROWED]
        frame_timelines()


def go_to_row(scene: bpy.types.Scene, row: int, rejected: bool = False) -> None:
    """Browse to a pose of the library, lifting the filters if they hide it."""
    state, selected = scene.poselab, selection(scene)
    if selected is not None and (selected.is_rejected != rejected or row not in selected.rows):
        state.origin, state.types, state.use_cluster = "REJECTED" if rejected else "ALL", {"1", "2", "3"}, False
        selected = selection(scene)
    if selected is not None and row in selected.rows:
        if not state.browsing:
            state.browsing = True
        scene.frame_set(int(np.flatnonzero(selected.rows == row)[0]) + 1)
