"""A take as an action on the body, and a recording's point clouds beside it."""

import bpy
import numpy as np

from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import Body

from .characters import pose_to_world, stored_character
from .meshes import new_mesh, node_material
from .posing import bake_action

_FRAME = "frame"
_TIE_BREAK = 0.013
"""Keeps a time midway between two recorded frames from showing both."""
_POINT_RADIUS_M = 0.006
_CLOUD_COLOR = (0.25, 0.6, 1.0, 1.0)


def _pelvis_height_m(body: Body) -> float:
    return -float(body.vertices[:, 2].min())


def play_take(
    rig: bpy.types.Object, name: str, frames: np.ndarray, rotations: np.ndarray, pelvis: np.ndarray, *, resize: bool
) -> bpy.types.Action:
    """Key a take at these scene frames. With `resize`, its travel grows with the body's legs, so feet do not slide."""
    character = stored_character(rig)
    if resize:
        pelvis = pelvis * (_pelvis_height_m(character.body) / _pelvis_height_m(reference_body()))
    return bake_action(rig, character, name, frames=frames, rotations=rotations, pelvis=pelvis, interpolation="LINEAR")


def _current_frame_only(first_frame: float, step: float) -> bpy.types.NodeTree:
    """Geometry nodes that show the points whose `frame` is the recording's at this time."""
    tree = bpy.data.node_groups.new("Points of This Frame", "GeometryNodeTree")
    for direction in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")
    kinds = ["GeometryNodeInputSceneTime", "ShaderNodeMath", "GeometryNodeInputNamedAttribute", "ShaderNodeMath"]
    kinds += ["NodeGroupInput", "GeometryNodeMeshToPoints", "GeometryNodeSetMaterial", "NodeGroupOutput"]
    time, recorded, attribute, matches, source, points, colored, result = nodes = [
        tree.nodes.new(kind) for kind in kinds
    ]
    for index, node in enumerate(nodes):
        node.location.x = 200 * index
    recorded.operation, matches.operation = "MULTIPLY_ADD", "COMPARE"
    recorded.inputs[1].default_value, recorded.inputs[2].default_value = 1 / step, _TIE_BREAK - first_frame / step
    attribute.inputs["Name"].default_value = _FRAME
    matches.inputs[2].default_value = 0.5
    points.inputs["Radius"].default_value = _POINT_RADIUS_M
    material = colored.inputs["Material"].default_value = node_material("Point Cloud")
    material.diffuse_color = _CLOUD_COLOR
    for output, target in (
        (time.outputs["Frame"], recorded.inputs[0]),
        (recorded.outputs[0], matches.inputs[0]),
        (attribute.outputs["Attribute"], matches.inputs[1]),
        (matches.outputs[0], points.inputs["Selection"]),
        (source.outputs[0], points.inputs["Mesh"]),
        (points.outputs[0], colored.inputs["Geometry"]),
        (colored.outputs[0], result.inputs[0]),
    ):
        tree.links.new(output, target)
    return tree


def add_point_clouds(
    context: bpy.types.Context, name: str, points: np.ndarray, frames: np.ndarray, step: float, beside_m: float
) -> bpy.types.Object:
    """One object with every frame's points, `step` scene frames apart. It plays without the add-on or the files."""
    mesh = new_mesh(name, points, np.zeros((0, 3), np.int32))
    mesh.attributes.new(_FRAME, "INT", "POINT").data.foreach_set("value", frames.astype(np.int32))
    cloud = bpy.data.objects.new(name, mesh)
    cloud.modifiers.new("Points of This Frame", "NODES").node_group = _current_frame_only(
        context.scene.frame_start, step
    )
    cloud.matrix_world, cloud.color, cloud.hide_render = pose_to_world(context.scene.poselab.rig), _CLOUD_COLOR, True
    cloud.location += cloud.matrix_world.col[0].xyz * beside_m
    context.collection.objects.link(cloud)
    return cloud
