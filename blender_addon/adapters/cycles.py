"""Depth, labels and surface points as Cycles sees them.

Everything happens in a scene of its own. One ray leaves each pixel's centre, and a shader emits the depth and the tag
that it met as a colour. That needs no compositor, whose nodes differ between Blender's versions.
"""

from pathlib import Path

import bpy
import numpy as np

from poselab_core.imaging.camera import Intrinsics
from poselab_core.imaging.rasteriser import NEAR_M, Canvas

from .cameras import camera_matrix, set_lens
from .meshes import new_mesh, node_material

_TAGS, _SHARES = "corner_tags", "corner_shares"
_FAR_M = 1000.0
_THINNEST_FILTER_PX = 0.01


def depth_scene(threads: int | None) -> bpy.types.Scene:
    """An empty scene with a camera, in which Cycles does the least work that gives exact depth."""
    scene = bpy.data.scenes.new("PoseLab Passes")
    scene.camera = bpy.data.objects.new("PoseLab Passes", bpy.data.cameras.new("PoseLab Passes"))
    scene.collection.objects.link(scene.camera)
    scene.camera.data.clip_start, scene.camera.data.clip_end = NEAR_M, _FAR_M

    render, cycles = scene.render, scene.cycles
    render.engine = "CYCLES"
    render.use_persistent_data = True
    render.use_compositing = render.use_sequencer = False
    render.threads_mode, render.threads = ("FIXED", threads) if threads else ("AUTO", 1)
    render.image_settings.file_format = "OPEN_EXR"
    render.image_settings.color_depth, render.image_settings.exr_codec = "32", "NONE"
    cycles.device, cycles.samples, cycles.max_bounces = "CPU", 1, 0
    cycles.use_adaptive_sampling = cycles.use_denoising = cycles.use_light_tree = False
    cycles.filter_width = _THINNEST_FILTER_PX
    cycles.sample_clamp_direct = 0
    return scene


def set_sensor(scene: bpy.types.Scene, intrinsics: Intrinsics) -> None:
    render, aspect = scene.render, intrinsics.fx / intrinsics.fy
    render.resolution_x, render.resolution_y, render.resolution_percentage = intrinsics.width, intrinsics.height, 100
    render.pixel_aspect_x, render.pixel_aspect_y = max(1 / aspect, 1), max(aspect, 1)
    set_lens(scene.camera.data, intrinsics)


def _pass_material() -> bpy.types.Material:
    """Emits depth as red and, as green, the tag of the triangle's nearest corner. Float32 holds a tag exactly."""
    material = node_material("PoseLab Passes")
    material.cycles.emission_sampling = "NONE"
    tree = material.node_tree
    tree.nodes.clear()

    def node(kind: str, *inputs: bpy.types.NodeSocket, **options: str) -> bpy.types.bpy_prop_collection:
        made = tree.nodes.new(f"ShaderNode{kind}")
        for name, value in options.items():
            setattr(made, name, value)
        for source, target in zip(inputs, made.inputs, strict=False):
            tree.links.new(source, target)
        return made.outputs

    def math(operation: str, *inputs: bpy.types.NodeSocket) -> bpy.types.NodeSocket:
        return node("Math", *inputs, operation=operation)[0]

    tags = node("SeparateXYZ", node("Attribute", attribute_name=_TAGS)["Vector"])
    shares = node("SeparateXYZ", node("Attribute", attribute_name=_SHARES)["Vector"])
    tag, largest = tags[2], shares[2]
    for corner in (1, 0):
        nearer = math("GREATER_THAN", shares[corner], largest)
        tag = math("MULTIPLY_ADD", nearer, math("SUBTRACT", tags[corner], tag), tag)
        largest = math("MAXIMUM", shares[corner], largest)
    passes = node("CombineXYZ", node("CameraData")["View Z Depth"], tag)
    node("OutputMaterial", node("Emission", passes[0])[0])
    return material


class CyclesCamera:
    """Cycles as an `engines.Camera`. It makes data-blocks freely, so it is for headless Blender."""

    def __init__(self, scratch: Path, threads: int | None) -> None:
        self._scene = depth_scene(threads)
        self._scene.render.filepath = str(scratch / "passes.exr")
        self._material = _pass_material()
        self._objects: dict[str, bpy.types.Object] = {}
        self._intrinsics: Intrinsics | None = None

    def show(self, role: str, vertices: np.ndarray, triangles: np.ndarray, tags: np.ndarray) -> None:
        """Put a mesh in the scene, in the place of the one that had this `role`."""
        mesh = new_mesh(role, vertices, triangles)
        mesh.materials.append(self._material)
        corner_tags = tags[triangles].astype(np.float32)
        corner_shares = np.tile(np.eye(3, dtype=np.float32).ravel(), len(triangles))
        mesh.attributes.new(_TAGS, "FLOAT_VECTOR", "FACE").data.foreach_set("vector", corner_tags.ravel())
        mesh.attributes.new(_SHARES, "FLOAT_VECTOR", "CORNER").data.foreach_set("vector", corner_shares)
        if role in self._objects:
            replaced, self._objects[role].data = self._objects[role].data, mesh
            bpy.data.meshes.remove(replaced)
        else:
            self._objects[role] = bpy.data.objects.new(role, mesh)
            self._scene.collection.objects.link(self._objects[role])

    def move(self, role: str, vertices: np.ndarray) -> None:
        mesh = self._objects[role].data
        mesh.vertices.foreach_set("co", np.asarray(vertices, np.float32).ravel())
        mesh.update()

    def draw(self, canvas: Canvas, intrinsics: Intrinsics, world_to_camera: np.ndarray) -> None:
        if intrinsics != self._intrinsics:
            set_sensor(self._scene, intrinsics)
            self._intrinsics = intrinsics
        self._scene.camera.matrix_world = camera_matrix(world_to_camera)
        # Python cannot read the render result, but it can read a file.
        bpy.ops.render.render(scene=self._scene.name, write_still=True)
        image = bpy.data.images.load(self._scene.render.filepath)
        image.colorspace_settings.is_data = True
        pixels = np.empty(len(image.pixels), np.float32)
        image.pixels.foreach_get(pixels)
        bpy.data.images.remove(image)

        height, width = canvas.nearness.shape
        depth_m, tags = pixels.reshape(height, width, -1)[::-1, :, :2].transpose(2, 0, 1)
        canvas.nearness[:] = np.divide(1, depth_m, out=np.zeros_like(depth_m), where=depth_m > 0)
        canvas.tags[:] = np.rint(tags)
        canvas.box[:] = 0, 0, width, height
        rows, columns = np.nonzero(depth_m)
        if len(rows):
            canvas.box[:] = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
