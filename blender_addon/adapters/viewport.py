"""Showing a result in the editors. Without a window, these do nothing."""

import bpy
import numpy as np
from mathutils import Euler


def _viewport(context: bpy.types.Context) -> bpy.types.Area | None:
    areas = [context.area, *context.screen.areas] if context.screen and not bpy.app.background else []
    return next((area for area in areas if area and area.type == "VIEW_3D"), None)


def show_colors(context: bpy.types.Context) -> None:
    """Make solid shading show colour attributes."""
    if area := _viewport(context):
        area.spaces.active.shading.color_type = "VERTEX"


def frame_objects(
    context: bpy.types.Context, objects: list[bpy.types.Object], also: np.ndarray | None = None, tilt_deg: float = 83
) -> None:
    """Look from the front at objects and a point, centred in the part of the viewport that the sidebar leaves free."""
    area = _viewport(context)
    if area is None or not objects:
        return
    context.view_layer.update()
    boxes = [
        np.array(item.bound_box) @ np.array(item.matrix_world)[:3, :3].T + item.matrix_world.translation
        for item in objects
    ]
    corners = np.vstack([*boxes, *([] if also is None else [also])])
    width, depth, height = np.ptp(corners, axis=0)
    widths = {region.type: region.width for region in area.regions}
    covered = widths["UI"] - widths["TOOLS"]
    # The viewport's lens is for a 72 mm sensor along the longer side.
    focal_px = area.spaces.active.lens / 72 * max(area.width, area.height)
    metres_per_px = 1.15 * max(width / max(area.width - widths["UI"] - widths["TOOLS"], 100), height / area.height)
    view = area.spaces.active.region_3d
    view.view_perspective = "PERSP"
    view.view_rotation = Euler(np.radians([tilt_deg, 0, 0])).to_quaternion()
    view.view_distance = metres_per_px * focal_px + depth / 2
    view.view_location = (corners.min(axis=0) + corners.max(axis=0)) / 2 + (metres_per_px * covered / 2, 0, 0)


def show_image(context: bpy.types.Context, image: bpy.types.Image) -> None:
    """Show an image in the image editor, splitting one off the viewport if the screen has none."""
    viewport = _viewport(context)
    if viewport is None:
        return
    editor = next((area for area in context.screen.areas if area.ui_type == "IMAGE_EDITOR"), None)
    if editor is None:
        with context.temp_override(area=viewport):
            bpy.ops.screen.area_split(direction="VERTICAL", factor=0.3)
        editor = context.screen.areas[-1]
        editor.ui_type = "IMAGE_EDITOR"
    editor.spaces.active.image = image
    editor.tag_redraw()


def redraw_progress() -> None:
    # The status bar is not among a screen's areas; setting its text is what redraws it.
    bpy.context.workspace.status_text_set_internal(None)
    for window in bpy.context.window_manager.windows:
        for area in (area for area in window.screen.areas if area.type == "VIEW_3D"):
            for region in (region for region in area.regions if region.type == "UI"):
                region.tag_redraw()
