"""Meshes to and from arrays, in bulk."""

import bpy
import numpy as np


def read_array(collection: bpy.types.bpy_prop_collection, name: str, width: int, dtype: type) -> np.ndarray:
    """(N, width): one property of every item."""
    values: np.ndarray = np.empty(len(collection) * width, dtype)
    collection.foreach_get(name, values)
    return values.reshape(-1, width)


def read_vertices(mesh: bpy.types.Mesh) -> np.ndarray:
    return read_array(mesh.vertices, "co", 3, np.float32)


def read_triangles(mesh: bpy.types.Mesh) -> np.ndarray:
    return read_array(mesh.loop_triangles, "vertices", 3, np.int32)


def new_mesh(name: str, vertices: np.ndarray, triangles: np.ndarray) -> bpy.types.Mesh:
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(len(vertices))
    mesh.loops.add(triangles.size)
    mesh.polygons.add(len(triangles))
    mesh.vertices.foreach_set("co", np.asarray(vertices, np.float32).ravel())
    mesh.loops.foreach_set("vertex_index", np.asarray(triangles, np.int32).ravel())
    mesh.polygons.foreach_set("loop_start", np.arange(0, triangles.size, 3, dtype=np.int32))
    mesh.update(calc_edges=True)
    return mesh


def write_colors(mesh: bpy.types.Mesh, name: str, colors: np.ndarray) -> None:
    """Give each vertex a uint8 sRGB colour, in an attribute that the viewport shows and brushes paint."""
    if name not in mesh.color_attributes:
        mesh.color_attributes.new(name, "BYTE_COLOR", "POINT")
    opaque = np.ones((len(mesh.vertices), 4), np.float32)
    opaque[:, :3] = np.asarray(colors) / 255
    mesh.color_attributes[name].data.foreach_set("color_srgb", opaque.ravel())
    mesh.color_attributes.active_color_name = name
    mesh.update()


def node_material(name: str) -> bpy.types.Material:
    """A new material with the default node tree."""
    material = bpy.data.materials.new(name)
    if material.node_tree is None:
        material.use_nodes = True
    return material


def attribute_material(attribute: str) -> bpy.types.Material:
    """A matt material, shared by name, that shows a colour attribute."""
    if attribute in bpy.data.materials:
        return bpy.data.materials[attribute]
    material = node_material(attribute)
    nodes = material.node_tree.nodes
    colors = nodes.new("ShaderNodeVertexColor")
    colors.layer_name, colors.location = attribute, (-300, 300)
    shader = next(node for node in nodes if node.type == "BSDF_PRINCIPLED")
    material.node_tree.links.new(colors.outputs["Color"], shader.inputs["Base Color"])
    return material
