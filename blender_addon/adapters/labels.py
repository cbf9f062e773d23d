"""Part labels as a colour attribute that artists can repaint."""

from pathlib import Path

import bpy
import numpy as np
from mathutils import Color
from scipy.spatial import KDTree

from poselab_core.body.parts import part_colors
from poselab_core.body.settings import PartScheme
from poselab_core.errors import PoseLabError

from .meshes import read_array, write_colors

PARTS = "PoseLab Parts"
_COMPUTED = ".poselab_computed_part"
"""The labels as first painted. Where the colours have come to differ, the artist has repainted."""
_SCHEME = "poselab_parts"

_COLOR_TOLERANCE = 12
"""In 8-bit steps. The soft rim of a brush stroke is further than this from every part's colour, and changes nothing."""

NOT_REPAINTED = -1


def repainted_labels(mesh: bpy.types.Mesh, scheme: PartScheme) -> np.ndarray:
    """(V,) the label that the artist gave each vertex, or `NOT_REPAINTED`."""
    if PARTS not in mesh.color_attributes or _COMPUTED not in mesh.attributes:
        return np.full(len(mesh.vertices), NOT_REPAINTED)
    if mesh.color_attributes[PARTS].domain != "POINT":
        raise PoseLabError(f"convert the colour attribute '{PARTS}' of '{mesh.name}' back to the Vertex domain")
    colors = 255 * read_array(mesh.color_attributes[PARTS].data, "color_srgb", 4, np.float32)[:, :3]
    distances, labels = KDTree(part_colors(mesh[_SCHEME])).query(colors)
    computed = read_array(mesh.attributes[_COMPUTED].data, "value", 1, np.int32)[:, 0]
    changed = (distances < _COLOR_TOLERANCE) & (labels != computed)
    if changed.any() and mesh[_SCHEME] != scheme:
        raise PoseLabError(
            f"'{mesh.name}' was repainted with the parts {mesh[_SCHEME]}, not {scheme}; use those, or reset its labels"
        )
    return np.where(changed, labels, NOT_REPAINTED)


def paint_labels(mesh: bpy.types.Mesh, computed: np.ndarray, scheme: PartScheme) -> None:
    """Colour the mesh by part, keeping whatever the artist has repainted."""
    repainted = repainted_labels(mesh, scheme)
    if _COMPUTED not in mesh.attributes:
        mesh.attributes.new(_COMPUTED, "INT", "POINT")
    mesh.attributes[_COMPUTED].data.foreach_set("value", computed.astype(np.int32))
    mesh[_SCHEME] = scheme
    write_colors(mesh, PARTS, part_colors(scheme)[np.where(repainted == NOT_REPAINTED, computed, repainted)])


def label_selected(mesh: bpy.types.Mesh, label: int) -> int:
    """Repaint the selected vertices, and say how many they are."""
    selected = read_array(mesh.vertices, "select", 1, np.bool_)[:, 0]
    colors = 255 * read_array(mesh.color_attributes[PARTS].data, "color_srgb", 4, np.float32)[:, :3]
    colors[selected] = part_colors(mesh[_SCHEME])[label]
    write_colors(mesh, PARTS, colors)
    return int(selected.sum())


def clear_labels(mesh: bpy.types.Mesh) -> None:
    for name in (PARTS, _COMPUTED):
        if name in mesh.attributes:
            mesh.attributes.remove(mesh.attributes[name])
    mesh.pop(_SCHEME, None)


def painted_with(mesh: bpy.types.Mesh) -> PartScheme | None:
    return mesh.get(_SCHEME)


def _take_label_brush() -> bpy.types.Brush:
    """A brush without falloff, since a blend of two parts' colours is no label. Debian's Blender comes with none."""
    brush = bpy.data.brushes.get((PARTS, None))
    if brush is None:
        brush = bpy.data.brushes.new(PARTS, mode="VERTEX_PAINT")
        brush.strength, brush.use_pressure_strength = 1, False
        setattr(brush, "curve_distance_falloff_preset" if bpy.app.version >= (5, 0) else "curve_preset", "CONSTANT")
        brush.asset_mark()
    bpy.ops.brush.asset_activate(asset_library_type="LOCAL", relative_asset_identifier=str(Path("Brush", PARTS)))
    return brush


def start_painting(context: bpy.types.Context, item: bpy.types.Object, label: int) -> None:
    """Enter Vertex Paint on the labels, with a part's colour on the brush."""
    if item.mode != "VERTEX_PAINT":
        if context.mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
        context.view_layer.objects.active = item
        bpy.ops.object.mode_set(mode="VERTEX_PAINT")
    item.data.color_attributes.active_color_name = PARTS
    color, tools = Color(part_colors(item.data[_SCHEME])[label] / 255), context.tool_settings
    # From Blender 5 a brush's colour is linear, and each paint mode has its own shared colour.
    if bpy.app.version >= (5, 0):
        color, shared = color.from_srgb_to_scene_linear(), tools.vertex_paint.unified_paint_settings
    else:
        shared = tools.unified_paint_settings
    for holder in (shared, _take_label_brush()):
        holder.color = color
