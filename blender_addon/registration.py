"""Everything that enabling adds to Blender, and disabling takes away."""

import atexit
import os
import sys
from functools import partial
from typing import Any

import bpy
from bpy.app.handlers import persistent

from . import panels, properties
from .adapters.jobs import Job
from .adapters.libraries import forget_libraries
from .adapters.picking import pick
from .adapters.selection import forget_selection
from .adapters.timeline import show_current_pose
from .operators import base, body, curate, labels, motion, render, repair, resample, takes, views

_MODULES = (properties, base, body, labels, motion, takes, resample, views, curate, repair, render, panels)
_CLASSES = [each for module in _MODULES for each in module.CLASSES]
_NUMBA_CACHE = "NUMBA_CACHE_DIR"

_undo: list[Any] = []
"""What `disable` calls, last first. It also owns the message bus's subscription."""


@persistent
def _pose_on_frame_change(scene: bpy.types.Scene, _depsgraph: bpy.types.Depsgraph) -> None:
    # After the frame's animation, so that the pose wins over an action. Renders call this from another thread.
    if scene.poselab.browsing and not bpy.app.is_job_running("RENDER"):
        show_current_pose(scene)


def _pick_active_object() -> None:
    pick(bpy.context.scene, bpy.context.view_layer.objects.active)


@persistent
def _watch_clicks(*_: Any) -> None:
    """Loading a file ends every subscription."""
    bpy.msgbus.clear_by_owner(_undo)
    bpy.msgbus.subscribe_rna(key=(bpy.types.LayerObjects, "active"), owner=_undo, args=(), notify=_pick_active_object)


def _run_command(arguments: list[str]) -> int:
    from .background import run_command

    return run_command(arguments)


def _add_to_menu(menu: bpy.types.Menu, _context: bpy.types.Context) -> None:
    menu.layout.operator("poselab.add_body", text="PoseLab Body", icon="OUTLINER_OB_ARMATURE")


def _stop_and_forget() -> None:
    if Job.running:
        Job.running.close()
    forget_selection()
    forget_libraries()
    bpy.msgbus.clear_by_owner(_undo)


def enable() -> None:
    if __package__.startswith("bl_ext.") and _NUMBA_CACHE not in os.environ:
        # An extension may write only to its own folder. numba reads this variable at every compilation.
        folder = f"numba-{sys.implementation.cache_tag}"
        os.environ[_NUMBA_CACHE] = bpy.utils.extension_path_user(__package__, path=folder, create=True)
        _undo.append(lambda: os.environ.pop(_NUMBA_CACHE, None))

    register_classes, unregister_classes = bpy.utils.register_classes_factory(_CLASSES)
    register_classes()
    _undo.append(unregister_classes)
    bpy.types.Scene.poselab = bpy.props.PointerProperty(type=properties.PoseLabScene)
    _undo.append(lambda: delattr(bpy.types.Scene, "poselab"))
    bpy.types.Object.poselab_bone_map = bpy.props.PointerProperty(type=properties.PoseLabBoneMap)
    _undo.append(lambda: delattr(bpy.types.Object, "poselab_bone_map"))

    handlers = bpy.app.handlers
    hooks = (
        (handlers.frame_change_post, _pose_on_frame_change),
        (handlers.load_post, _watch_clicks),
        (bpy.types.VIEW3D_MT_armature_add, _add_to_menu),
    )
    for hooked, function in hooks:
        hooked.append(function)
        _undo.append(partial(hooked.remove, function))
    bpy.types.STATUSBAR_HT_header.prepend(panels.draw_status_bar)
    _undo.append(partial(bpy.types.STATUSBAR_HT_header.remove, panels.draw_status_bar))
    _undo.append(partial(bpy.utils.unregister_cli_command, bpy.utils.register_cli_command("poselab", _run_command)))
    _watch_clicks()
    _undo.append(_stop_and_forget)
    if not bpy.app.binary_path:
        # The bpy module cannot shut down while Blender holds classes that refer back to it.
        atexit.register(disable)


def disable() -> None:
    while _undo:
        _undo.pop()()
