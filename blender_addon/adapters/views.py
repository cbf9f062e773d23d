"""Things to look at, laid out beside the body: a gallery, a cluster, or a pose before and after repair.

They live in a collection of their own, are never rendered, and each view replaces the last.
"""

import math
from itertools import product

import bmesh
import bpy
import numpy as np

from poselab_core.body.foreign import Character, part_labels, playable
from poselab_core.body.parts import part_colors
from poselab_core.body.skinning import dense_weights, pose_body
from poselab_core.poses.library import PoseLibrary
from poselab_core.sampling.inspection import ClusterView

from .characters import height_of, stored_character
from .meshes import attribute_material, new_mesh, read_vertices, write_colors
from .picking import MADE_HERE, clear_views, make_pickable, mark_excluded
from .posing import fitted_rotations
from .selection import evenly_spaced
from .viewport import frame_objects, show_colors

_COLORS = "PoseLab View"
_GREY, _YELLOW, _RED = np.array([(175, 175, 175), (255, 210, 20), (235, 30, 25)])
_CUBE_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
_CUBE_EDGES = np.array([(corner, corner | bit) for corner in range(8) for bit in (1, 2, 4) if not corner & bit])
_BESIDE = 0.9
"""From the body to a view, in body heights: clear of outstretched arms."""
_TURN_RAD = math.radians(30)
"""Seen straight from the front, a lying or kneeling body hides much of itself."""
_MOST_SAMPLES = 1500
"""Each is an object, so that it can be clicked, and Blender slows down with many thousands."""


class Exhibit:
    """A view under construction. Its origin is on the ground beside the body, and `size` is the body's height."""

    def __init__(self, context: bpy.types.Context) -> None:
        state = context.scene.poselab
        clear_views(context.scene)
        state.views = self._collection = bpy.data.collections.new("PoseLab View")
        context.scene.collection.children.link(self._collection)
        self._context, self.character = context, stored_character(state.rig)
        self.size = height_of(self.character)
        self._origin = np.add(state.rig.matrix_world.translation, (_BESIDE * self.size, 0, 0))

    def add(self, name: str, data: bpy.types.ID, place: np.ndarray | tuple, *, selectable: bool) -> bpy.types.Object:
        item = bpy.data.objects.new(name, data)
        item.location, item.hide_render, item.hide_select = self._origin + place, True, not selectable
        item[MADE_HERE] = True
        self._collection.objects.link(item)
        return item

    def caption(self, text: str, place: tuple) -> None:
        curve = bpy.data.curves.new("Caption", "FONT")
        curve.body, curve.size, curve.align_x, curve.align_y = text, 0.07 * self.size, "CENTER", "BOTTOM"
        curve.offset = 0.012 * curve.size
        self.add("Caption", curve, place, selectable=False).rotation_euler.x = math.pi / 2

    def finish(self) -> None:
        show_colors(self._context)
        frame_objects(self._context, list(self._collection.objects), self._origin - (1.4 * self.size, 0, 0))


def _colored(mesh: bpy.types.Mesh, colors: np.ndarray) -> bpy.types.Mesh:
    write_colors(mesh, _COLORS, colors)
    mesh.materials.append(attribute_material(_COLORS))
    return mesh


def _figure(character: Character, rotations: np.ndarray, clearance_m: float, colors: np.ndarray) -> bpy.types.Mesh:
    posed = pose_body(character.body, playable(character, rotations), float(clearance_m))
    return _colored(new_mesh("Pose", posed.vertices, character.body.triangles), colors)


def show_gallery(
    context: bpy.types.Context, poses: PoseLibrary, rows: np.ndarray, columns: int, rejected: bool
) -> None:
    """A wall of bodies, read like a page."""
    exhibit, state, shown = Exhibit(context), context.scene.poselab, poses.select(rows)
    colors = part_colors(state.rendering.parts)[part_labels(exhibit.character, state.rendering.parts)]
    rotations = fitted_rotations(state.rig, shown) if state.fit_to_body and not rejected else shown.rotations
    lines = math.ceil(len(rows) / columns)
    for index, row in enumerate(rows.tolist()):
        line, column = divmod(index, columns)
        place = exhibit.size * np.array([0.85 * column, 0, 1.2 * (lines - 1 - line)])
        mesh = _figure(exhibit.character, rotations[index], shown.clearance[index], colors)
        figure = exhibit.add(f"Pose {row + 1}", mesh, place, selectable=True)
        figure.rotation_euler.z = _TURN_RAD
        make_pickable(context.scene, figure, row, rejected)
    mark_excluded(context.scene)
    exhibit.finish()


def show_repair(
    context: bpy.types.Context, poses: np.ndarray, clearance_m: float, at_fault: np.ndarray, captions: list[str]
) -> None:
    """Poses (N, 20, 4) side by side, red on the bones (N, 20) that are at fault."""
    exhibit = Exhibit(context)
    weights = dense_weights(exhibit.character.body)
    across = None
    for rotations, bones, caption in zip(poses, at_fault, captions, strict=True):
        redness = (weights @ bones)[:, None]
        mesh = _figure(exhibit.character, rotations, clearance_m, _GREY + redness * (_RED - _GREY))
        width, _, height = np.ptp(read_vertices(mesh), axis=0)
        step = max(width + 0.1 * exhibit.size, 0.75 * exhibit.size)
        across = step - _BESIDE * exhibit.size if across is None else across + step
        exhibit.add(caption.partition("\n")[0], mesh, (across, 0, 0), selectable=False).rotation_euler.z = _TURN_RAD
        exhibit.caption(caption, (across, 0, clearance_m + height + 0.08 * exhibit.size))
    exhibit.finish()


def _ball(radius: float, color: np.ndarray) -> bpy.types.Mesh:
    sphere, mesh = bmesh.new(), bpy.data.meshes.new("Sample")
    bmesh.ops.create_icosphere(sphere, subdivisions=2, radius=radius)
    sphere.to_mesh(mesh)
    sphere.free()
    mesh.shade_smooth()
    return _colored(mesh, color)


def _outer_edges(view: ClusterView) -> np.ndarray:
    """(E, 2, 3) the cells' edges. Those inside a solid block would only hide the samples."""
    if not len(view.cells):
        return np.zeros((0, 2, 3))
    solid = np.ptp(view.cells[:, 2]) > view.cell_size_m / 2
    steps = np.round((view.cells - view.cells[0]) / view.cell_size_m)
    ends = (steps[:, None, None] + (_CUBE_CORNERS * (1, 1, solid))[_CUBE_EDGES]).reshape(-1, 2, 3)
    ends, sharers = np.unique(ends, axis=0, return_counts=True)
    return view.cells[0] + view.cell_size_m * (ends[sharers < 4] if solid else ends)


def show_cluster(context: bpy.types.Context, number: int, view: ClusterView, synthesized: np.ndarray) -> int:
    """Cells and samples in PCA space, with the first axis across and the second up. Returns how many samples show."""
    exhibit = Exhibit(context)
    points = np.concatenate([view.cells, view.captured, view.samples])
    middle, extent = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0) + view.cell_size_m
    zoom = 1.6 * exhibit.size / extent.max()
    centre = np.array([zoom * extent[0] / 2 - 0.2 * exhibit.size, 0, max(zoom * extent[1], exhibit.size) / 2])

    def placed(coordinates: np.ndarray) -> np.ndarray:
        return centre + zoom * (coordinates - middle)[..., [0, 2, 1]]

    ends = _outer_edges(view)
    cells = bpy.data.meshes.new("Cells")
    cells.from_pydata(placed(ends).reshape(-1, 3).tolist(), np.arange(2 * len(ends)).reshape(-1, 2).tolist(), [])
    exhibit.add("Cells", cells, (0, 0, 0), selectable=False)

    radius = min(0.24 * zoom * view.cell_size_m, 0.025 * exhibit.size)
    inputs = exhibit.add("Input Poses", bpy.data.meshes.new("Input Poses"), (0, 0, 0), selectable=False)
    inputs.data.from_pydata(placed(view.captured).tolist(), [], [])
    inputs.instance_type = "VERTS"
    speck = exhibit.add("Input Pose", _ball(0.4 * radius, _GREY), (0, 0, 0), selectable=False)
    speck.parent, speck.location = inputs, (0, 0, 0)

    shown = evenly_spaced(np.arange(len(view.samples)), _MOST_SAMPLES)
    balls = {
        bool(kind): _ball(radius, _YELLOW if kind else _GREY) for kind in set(synthesized[view.sample_rows[shown]])
    }
    for row, place in zip(view.sample_rows[shown].tolist(), placed(view.samples[shown]), strict=True):
        sample = exhibit.add(f"Pose {row + 1}", balls[bool(synthesized[row])], place, selectable=True)
        sample.show_in_front = True
        make_pickable(context.scene, sample, row, False)
    mark_excluded(context.scene)
    caption = f"Cluster {number}: {view.dimension}-D, cells of {100 * view.cell_size_m:.1f} cm"
    exhibit.caption(caption, (centre[0], 0, centre[2] + zoom * extent[1] / 2 + 0.1 * exhibit.size))
    exhibit.finish()
    return len(shown)
