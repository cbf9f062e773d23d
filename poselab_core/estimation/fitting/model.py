"""The body that is fitted: evenly spread spots on an average skin, posed by one vector of parameters.

A state holds the pelvis's position, the pelvis's rotation vector, the 57 angles of the other joints (see
`poses.limits`), the logarithm of the body's scale, and its girth in metres. The skeleton only ever scales as a whole.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from poselab_core.body.collision import CollisionShapes, collision_shapes
from poselab_core.body.mesh import vertex_normals
from poselab_core.body.settings import BodyShape
from poselab_core.body.shapes import build_body, named_body, reference_body
from poselab_core.body.skinning import Body, dense_weights
from poselab_core.farthest import farthest_points
from poselab_core.jit import loose_kernel
from poselab_core.poses.limits import ANGLE_AXES, joint_limits, joint_rotation
from poselab_core.skeleton.algebra import (
    Vector,
    add,
    cross,
    from_rotation_vector,
    length,
    quaternion_at,
    rotated_axes,
    scale,
    store,
    vector_at,
)
from poselab_core.skeleton.joints import JOINT_COUNT, JOINT_KINDS, PARENTS, POINT_COUNT
from poselab_core.skeleton.kinematics import pose_skeleton
from poselab_core.skeleton.rotations import apply, invert

ANGLES = 3
"""Joint j's three numbers start at `ANGLES + 3 * j`."""
LOG_SCALE = ANGLES + 3 * JOINT_COUNT
GIRTH = LOG_SCALE + 1
PARAMETER_COUNT = GIRTH + 1

SPOT_COUNT = 480
"""About 6 cm apart. Distances are measured to a spot's tangent plane, which is then within the sensor's noise."""
ANCHOR_COUNT = POINT_COUNT + SPOT_COUNT

_AVERAGE_PEOPLE = (
    BodyShape(sex="female", height_cm=165, weight_kg=65),
    BodyShape(sex="male", height_cm=176, weight_kg=74),
)
_NORMAL_LEVER_M = 0.04
"""Spots whose normals differ count as further apart, so that thin limbs get enough of them."""
_GIRTH_SHARES = {"head": 0.2, "neck": 0.5, "shoulder": 0.6, "elbow": 0.4, "wrist": 0.1, "knee": 0.6, "ankle": 0.3}
"""How much weight and clothes thicken each part, relative to the trunk and thighs."""


class FitModel(NamedTuple):
    """A anchors, which evidence can pull on: the 25 points, then the spots. Each rides on two bones."""

    bones: np.ndarray
    """(A, 2) uint8, the stronger first."""
    second_share: np.ndarray
    """(A,) the skin weight of the weaker bone."""
    places: np.ndarray
    """(A, 2, 3) in each bone's frame."""
    normals: np.ndarray
    """(A, 2, 3) in each bone's frame; zero for the points."""
    girth_share: np.ndarray
    """(A,) how far the anchor moves along its normal for each metre of girth."""
    vertex_anchors: np.ndarray
    """(V,) uint16, the spot that stands for each template vertex."""
    limits: np.ndarray
    """(P, 2) the least and greatest value of each parameter."""
    shapes: CollisionShapes


class Posture(NamedTuple):
    """The model in one state, along the camera's axes and relative to the pelvis."""

    rotations: np.ndarray
    """(20, 4) float32"""
    world: np.ndarray
    """(20, 4)"""
    frames: np.ndarray
    """(20, 3, 3) each bone's x, y and z axes."""
    axes: np.ndarray
    """(20, 3, 3) the angular velocity that each angle gives its bone."""
    places: np.ndarray
    """(A, 3)"""
    normals: np.ndarray
    """(A, 3)"""
    second_places: np.ndarray
    """(A, 3) where the weaker bone alone would put each anchor."""


def average_body() -> Body:
    """The reference skeleton in a skin halfway between a woman's and a man's."""
    reference = reference_body()
    weights, skins = dense_weights(reference), []
    for shape in _AVERAGE_PEOPLE:
        body, size = build_body(shape), named_body("reference").height_cm / shape.height_cm
        skins.append(size * body.vertices + weights @ (reference.bind_points - size * body.bind_points)[:JOINT_COUNT])
    return reference._replace(vertices=np.mean(skins, axis=0, dtype=np.float32))


@cache
def fit_model() -> FitModel:
    """Shared, so do not change it."""
    body = average_body()
    normals = vertex_normals(body.vertices, body.triangles)
    oriented = np.hstack([body.vertices, _NORMAL_LEVER_M * normals])
    spots = farthest_points(np.ascontiguousarray(oriented.T, np.float32), SPOT_COUNT)
    spots = spots[np.argsort(body.skin_joints[spots, 0], kind="stable")]

    carriers = np.repeat(np.maximum(PARENTS, 0)[:, None], 2, axis=1)
    bones = np.concatenate([carriers, body.skin_joints[spots, :2]]).astype(np.uint8)
    unbind = invert(body.bind_world[bones]).astype(np.float64)
    places = np.concatenate([body.bind_points, body.vertices[spots]])[:, None] - body.bind_points[bones]
    weights = body.skin_weights[spots]
    girth = dense_weights(body)[spots] @ [_GIRTH_SHARES.get(kind, 1.0) for kind in JOINT_KINDS]
    nothing = np.zeros(POINT_COUNT)
    limits = np.tile([-np.inf, np.inf], (PARAMETER_COUNT, 1))
    limits[ANGLES + 3 : LOG_SCALE] = joint_limits()[1:].reshape(-1, 2)
    return FitModel(
        bones=bones,
        second_share=np.concatenate([nothing, weights[:, 1] / weights[:, :2].sum(axis=1)]),
        places=apply(unbind, places),
        normals=apply(unbind, np.concatenate([np.zeros((POINT_COUNT, 3)), normals[spots]])[:, None]),
        girth_share=np.concatenate([nothing, girth]),
        vertex_anchors=(POINT_COUNT + KDTree(oriented[spots]).query(oriented)[1]).astype(np.uint16),
        limits=limits,
        shapes=collision_shapes(body),
    )


@loose_kernel
def empty_posture() -> Posture:
    return Posture(
        np.empty((JOINT_COUNT, 4), np.float32),
        np.empty((JOINT_COUNT, 4)),
        np.empty((JOINT_COUNT, 3, 3)),
        np.empty((JOINT_COUNT, 3, 3)),
        np.zeros((ANCHOR_COUNT, 3)),
        np.zeros((ANCHOR_COUNT, 3)),
        np.zeros((ANCHOR_COUNT, 3)),
    )


@loose_kernel
def triple_at(state: np.ndarray, first: int) -> Vector:
    return state[first], state[first + 1], state[first + 2]


@loose_kernel
def row_at(table: np.ndarray, block: int, row: int) -> Vector:
    """A vector from an (N, M, 3) table, without making a view of it."""
    return table[block, row, 0], table[block, row, 1], table[block, row, 2]


@loose_kernel
def _store_row(table: np.ndarray, block: int, row: int, value: Vector) -> None:
    table[block, row, 0], table[block, row, 1], table[block, row, 2] = value


@loose_kernel
def from_frame(frames: np.ndarray, bone: int, local: Vector) -> Vector:
    """A vector given in a bone's frame, along the camera's axes."""
    across = add(scale(row_at(frames, bone, 0), local[0]), scale(row_at(frames, bone, 1), local[1]))
    return add(across, scale(row_at(frames, bone, 2), local[2]))


@loose_kernel
def pose_bones(offsets: np.ndarray, state: np.ndarray, posture: Posture) -> None:
    """Fill the posture's rotations, frames, axes and 25 points."""
    rotations, world, frames, axes, places, _, _ = posture
    store(rotations, 0, from_rotation_vector(triple_at(state, ANGLES)))
    for joint in range(1, JOINT_COUNT):
        store(rotations, joint, joint_rotation(triple_at(state, ANGLES + 3 * joint), joint))
    pose_skeleton(rotations, offsets, world, places)
    size = math.exp(state[LOG_SCALE])
    for point in range(POINT_COUNT):
        store(places, point, scale(vector_at(places, point), size))

    for joint in range(JOINT_COUNT):
        for index, axis in enumerate(rotated_axes(quaternion_at(world, joint))):
            _store_row(frames, joint, index, axis)
        swing = angles = triple_at(state, ANGLES + 3 * joint)
        if joint:
            swing = add(scale(row_at(ANGLE_AXES, joint, 0), angles[0]), scale(row_at(ANGLE_AXES, joint, 1), angles[1]))
        # The left Jacobian of the exponential map turns a change of the rotation vector into an angular velocity.
        angle = max(length(swing), 1e-4)
        once, twice = (1 - math.cos(angle)) / angle**2, (angle - math.sin(angle)) / angle**3
        for index in range(3):
            axis = row_at(ANGLE_AXES, joint, index)
            if joint and index == 2:
                velocity = from_frame(frames, joint, axis)
            else:
                bent = cross(swing, axis)
                velocity = add(axis, add(scale(bent, once), scale(cross(swing, bent), twice)))
                if joint:
                    velocity = from_frame(frames, PARENTS[joint], velocity)
            _store_row(axes, joint, index, velocity)


@loose_kernel
def pose_spots(model: FitModel, state: np.ndarray, posture: Posture) -> None:
    """Skin the spots, after `pose_bones`."""
    bones, second_share, local_places, local_normals, girth_share = model[:5]
    frames, places, normals, second_places = posture.frames, posture.places, posture.normals, posture.second_places
    size, girth = math.exp(state[LOG_SCALE]), state[GIRTH]
    for spot in range(POINT_COUNT, ANCHOR_COUNT):
        bone, share = bones[spot, 0], second_share[spot]
        normal = from_frame(frames, bone, row_at(local_normals, spot, 0))
        place = add(vector_at(places, bone), scale(from_frame(frames, bone, row_at(local_places, spot, 0)), size))
        swell = size * girth * girth_share[spot]
        if share > 0:
            bone = bones[spot, 1]
            other_normal = from_frame(frames, bone, row_at(local_normals, spot, 1))
            other = add(vector_at(places, bone), scale(from_frame(frames, bone, row_at(local_places, spot, 1)), size))
            store(second_places, spot, add(other, scale(other_normal, swell)))
            normal = add(scale(normal, 1 - share), scale(other_normal, share))
            place = add(scale(place, 1 - share), scale(other, share))
        store(places, spot, add(place, scale(normal, swell)))
        store(normals, spot, normal)
