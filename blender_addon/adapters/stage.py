"""An artist's scene as arrays: its characters, props and cameras."""

from typing import NamedTuple

import bpy
import numpy as np

from poselab_core.body.collision import collision_shapes
from poselab_core.body.foreign import dressed, standing_place, surface_points, transformed, wears_template
from poselab_core.body.settings import PartScheme
from poselab_core.body.stand_in import Skin
from poselab_core.body.subdivision import split_long_edges
from poselab_core.errors import PoseLabError
from poselab_core.imaging.camera import Intrinsics
from poselab_core.imaging.rasteriser import make_tags

from .cameras import read_lens, read_view
from .characters import height_of, read_character, read_skin, rig_space_vertices, vertex_labels, world_to_rig_space
from .meshes import read_triangles, read_vertices
from .recognition import guess_bone_map
from .rigs import is_rendered, scene_cameras, scene_characters, set_bone_map, skin_objects

_LONGEST_EDGE = 0.02
"""Of the character's height: about as fine as the template, whose vertices are the surface points."""

_SURFACE_TYPES = {"MESH", "CURVE", "SURFACE", "FONT", "META"}


class Props(NamedTuple):
    """Whatever is seen and is no character, in the world."""

    vertices: np.ndarray
    triangles: np.ndarray


NO_PROPS = Props(np.zeros((0, 3)), np.zeros((0, 3), np.uint32))


class Actor:
    """A character, ready to be drawn. Its "pose space" has the ground under its feet at z = 0, and it faces -Y."""

    def __init__(self, rig: bpy.types.Object, scheme: PartScheme) -> None:
        self.rig, self.objects = rig, skin_objects(rig)
        self.skin = skin = read_skin(rig)
        self.character = read_character(rig, skin)
        self.shapes = collision_shapes(self.character.stand_in)
        self._rig_to_pose = np.linalg.inv(standing_place(self.character))
        self.world_to_pose = self._rig_to_pose @ world_to_rig_space(rig)

        longest_m = np.inf if wears_template(self.character) else _LONGEST_EDGE * height_of(self.character)
        self._blend, self.triangles = split_long_edges(skin.vertices, skin.triangles, longest_m)
        fine = dressed(self.character, Skin(self._blend @ skin.vertices, self.triangles, self._blend @ skin.weights))
        self.tags = make_tags(vertex_labels(rig, fine, scheme), surface_points(fine))

    def vertices(self) -> np.ndarray:
        """(V, 3) in pose space, as Blender deforms the meshes now."""
        depsgraph = bpy.context.evaluated_depsgraph_get()
        coarse = np.concatenate([rig_space_vertices(self.rig, item.evaluated_get(depsgraph)) for item in self.objects])
        if len(coarse) != len(self.skin.vertices):
            raise PoseLabError(f"a modifier rebuilds the mesh of '{self.rig.name}' for each pose; apply it first")
        return (self._blend @ transformed(self._rig_to_pose, coarse)).astype(np.float32)

    def view_through(self, camera: bpy.types.Object) -> np.ndarray:
        """(3, 4) from pose space to the camera's."""
        return (read_view(camera) @ np.linalg.inv(self.world_to_pose)).astype(np.float32)


def find_characters(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    """The armatures that were set up with PoseLab or, if none was, all skinned humanoids."""
    rigs, refusals = scene_characters(scene), []
    if rigs:
        return rigs
    for rig in sorted((item for item in scene.objects if item.type == "ARMATURE"), key=lambda item: item.name):
        if skin_objects(rig):
            try:
                set_bone_map(rig, guess_bone_map(rig))
                rigs.append(rig)
            except PoseLabError as error:
                refusals.append(str(error))
    if not rigs:
        raise PoseLabError("; ".join(refusals) or "the scene has no armature with a visible mesh")
    return rigs


def read_props(rigs: list[bpy.types.Object]) -> Props:
    worn = {item for rig in rigs for item in skin_objects(rig)}
    vertices, triangles, count = [NO_PROPS.vertices], [NO_PROPS.triangles], 0
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        item, owner = instance.object, (instance.parent or instance.object).original
        if item.type in _SURFACE_TYPES and instance.show_self and owner not in worn and is_rendered(owner):
            if mesh := item.to_mesh():
                vertices.append(transformed(np.array(instance.matrix_world), read_vertices(mesh)))
                triangles.append(read_triangles(mesh) + count)
                count += len(mesh.vertices)
            item.to_mesh_clear()
    return Props(np.concatenate(vertices), np.concatenate(triangles).astype(np.uint32))


def scene_intrinsics(scene: bpy.types.Scene, sensor: Intrinsics) -> Intrinsics:
    """The sensor's pixels behind the lens of the scene's cameras; the sensor's own lens if it has none."""
    lenses = {read_lens(camera, sensor): camera.name for camera in scene_cameras(scene)}
    if len(lenses) > 1:
        first, second, *_ = lenses.values()
        raise PoseLabError(
            f"the cameras '{first}' and '{second}' differ in lens, and a dataset has one; match them or hide one"
        )
    return next(iter(lenses), sensor)
