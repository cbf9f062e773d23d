"""An armature with its meshes as a core `Character`.

The core sees it in its "rig space": the armature's own axes, scaled to metres.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import bpy
import numpy as np
from mathutils import Matrix
from scipy.spatial import KDTree

from poselab_core.body.collision import CollisionShapes, collision_shapes
from poselab_core.body.foreign import (
    Character,
    dressed,
    fit_character,
    native_character,
    part_labels,
    standing_place,
    transformed,
)
from poselab_core.body.settings import BodyShape, PartScheme
from poselab_core.body.shapes import build_body
from poselab_core.body.skinning import Body
from poselab_core.body.stand_in import Skin
from poselab_core.errors import PoseLabError
from poselab_core.skeleton.joints import JOINT_COUNT, Joint

from .labels import NOT_REPAINTED, clear_labels, paint_labels, repainted_labels
from .meshes import read_triangles, read_vertices
from .rigs import (
    BINDING,
    BONE_MAP,
    SHAPE,
    bone_joints,
    mapped_bones,
    parent_bone,
    restore_constraints,
    skin_objects,
)

_UNCHANGED_M = 1e-4


def armature_to_rig_space(rig: bpy.types.Object) -> np.ndarray:
    return np.diag([*rig.matrix_world.to_scale(), 1.0])


def world_to_rig_space(rig: bpy.types.Object) -> np.ndarray:
    return armature_to_rig_space(rig) @ np.array(rig.matrix_world.inverted_safe())


@contextmanager
def at_rest(rig: bpy.types.Object) -> Iterator[bpy.types.Depsgraph]:
    """The scene evaluated with the armature in its rest position."""
    position, rig.data.pose_position = rig.data.pose_position, "REST"
    try:
        yield bpy.context.evaluated_depsgraph_get()
    finally:
        rig.data.pose_position = position


def rig_space_vertices(rig: bpy.types.Object, item: bpy.types.Object) -> np.ndarray:
    """The vertices of an original or an evaluated object."""
    return transformed(world_to_rig_space(rig) @ np.array(item.matrix_world), read_vertices(item.data))


def _joint_weights(rig: bpy.types.Object, item: bpy.types.Object, joints: dict[str, int]) -> np.ndarray:
    weights = np.zeros((len(item.data.vertices), JOINT_COUNT), np.float32)
    columns = {
        group.index: max(joints[group.name], Joint.PELVIS)
        for group in item.vertex_groups
        if group.name in joints and rig.data.bones[group.name].use_deform
    }
    if not columns and (bone := parent_bone(item.original, rig)) in joints:
        weights[:, max(joints[bone], Joint.PELVIS)] = 1
    # Blender has no bulk access to vertex groups.
    for row, vertex in zip(weights, item.data.vertices, strict=True):
        for member in vertex.groups:
            if member.group in columns:
                row[columns[member.group]] += member.weight
    return weights


def read_skin(rig: bpy.types.Object) -> Skin:
    """All the character's meshes at rest, after their modifiers, in the order of `skin_objects`."""
    objects, joints = skin_objects(rig), bone_joints(rig)
    if not objects:
        raise PoseLabError(f"'{rig.name}' deforms no visible mesh")
    parts: list[Skin] = []
    with at_rest(rig) as depsgraph:
        for item in (original.evaluated_get(depsgraph) for original in objects):
            triangles = read_triangles(item.data) + sum(len(part.vertices) for part in parts)
            parts.append(Skin(rig_space_vertices(rig, item), triangles, _joint_weights(rig, item, joints)))
    return Skin(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def read_character(rig: bpy.types.Object, skin: Skin) -> Character:
    """The character as it is now. One of PoseLab's bodies keeps its exact template until its bones are moved."""
    joints = np.full((JOINT_COUNT, 3), np.nan)
    for joint, bone in mapped_bones(rig).items():
        joints[joint] = transformed(armature_to_rig_space(rig), np.array(bone.head_local))
    if SHAPE in rig:
        ours = native_character(build_body(BodyShape.model_validate_json(rig[SHAPE])))
        if np.allclose(transformed(ours.upright, joints), ours.body.bind_points[:JOINT_COUNT], atol=_UNCHANGED_M):
            return dressed(ours, skin)
    try:
        return fit_character(skin, joints)
    except PoseLabError as error:
        raise PoseLabError(f"'{rig.name}': {error}") from error


def height_of(character: Character) -> float:
    """In metres, at rest."""
    return float(np.ptp(character.body.vertices[:, 2]))


def scale_character(rig: bpy.types.Object, height_m: float) -> None:
    """Scale the armature about its origin, together with those of its meshes that do not hang from it."""
    origin = Matrix.Translation(rig.matrix_world.translation)
    scaling = origin @ Matrix.Scale(height_m / height_of(read_character(rig, read_skin(rig))), 4) @ origin.inverted()
    items = {rig, *skin_objects(rig)}
    carried = {child for item in items for child in item.children_recursive}
    for item in items - carried:
        item.matrix_world = scaling @ item.matrix_world
    bpy.context.view_layer.update()


def _painted_vertices(rig: bpy.types.Object, character: Character) -> dict[bpy.types.Mesh, np.ndarray]:
    """Where the vertices that carry paint, those before any modifier, lie on `character.body`."""
    with at_rest(rig):
        objects = [item for item in skin_objects(rig) if item.data.is_editable or item.data.color_attributes]
        return {item.data: transformed(character.upright, rig_space_vertices(rig, item)) for item in objects}


def vertex_labels(rig: bpy.types.Object, character: Character, scheme: PartScheme) -> np.ndarray:
    """(V,) labels of `character.body`: computed from its weights, except where the artist has repainted."""
    labels = part_labels(character, scheme)
    meshes = _painted_vertices(rig, character)
    repainted = np.concatenate([np.zeros(0, int), *(repainted_labels(mesh, scheme) for mesh in meshes)])
    if (repainted == NOT_REPAINTED).all():
        return labels
    nearest = repainted[KDTree(np.concatenate(list(meshes.values()))).query(character.body.vertices)[1]]
    return np.where(nearest == NOT_REPAINTED, labels, nearest).astype(np.uint8)


def bind_character(rig: bpy.types.Object, scheme: PartScheme) -> Character:
    """Measure the character by its bone map, so that it can take poses, and colour its meshes by part."""
    character = read_character(rig, read_skin(rig))
    labels, tree = part_labels(character, scheme), KDTree(character.body.vertices)
    for mesh, vertices in _painted_vertices(rig, character).items():
        if mesh.is_editable:
            paint_labels(mesh, labels[tree.query(vertices)[1]], scheme)
    store_character(rig, character)
    return character


def release_character(rig: bpy.types.Object) -> None:
    """Take away everything that PoseLab put on the armature and its meshes."""
    restore_constraints(rig)
    for item in skin_objects(rig):
        if item.data.is_editable:
            clear_labels(item.data)
    for key in (BINDING, BONE_MAP):
        rig.pop(key, None)


def store_character(rig: bpy.types.Object, character: Character) -> None:
    """Keep the measurements with the object: posing happens in handlers, which must not evaluate the scene."""
    packed = io.BytesIO()
    np.savez(packed, *character.body, *character.stand_in, character.upright, character.has_joint)
    rig.pop(BINDING, None)
    rig[BINDING] = {"arrays": packed.getvalue()}


@lru_cache(maxsize=4)
def _unpacked(packed: bytes) -> Character:
    arrays, count = list(np.load(io.BytesIO(packed)).values()), len(Body._fields)
    return Character(Body(*arrays[:count]), Body(*arrays[count : 2 * count]), *arrays[2 * count :])


def stored_character(rig: bpy.types.Object) -> Character:
    return _unpacked(rig[BINDING]["arrays"])


@lru_cache(maxsize=4)
def _shapes(packed: bytes) -> CollisionShapes:
    return collision_shapes(_unpacked(packed).stand_in)


def stored_shapes(rig: bpy.types.Object) -> CollisionShapes:
    return _shapes(rig[BINDING]["arrays"])


def pose_to_world(rig: bpy.types.Object) -> Matrix:
    """From the space of poses (ground at z = 0, facing -Y) to where a bound character stands in the scene."""
    return Matrix(np.linalg.inv(world_to_rig_space(rig)) @ standing_place(stored_character(rig)))
