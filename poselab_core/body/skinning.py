"""A skinned body, and linear blend skinning."""

from typing import NamedTuple

import numpy as np

from poselab_core.jit import inlined, kernel
from poselab_core.skeleton.algebra import inverse, multiply, quaternion_at, rotate, rotated_axes, subtract, vector_at
from poselab_core.skeleton.joints import JOINT_COUNT, POINT_COUNT
from poselab_core.skeleton.kinematics import pose_skeleton

INFLUENCES = 4


class Body(NamedTuple):
    """A closed mesh bound to the skeleton, with the pelvis at the origin. Floats are float32.

    The mesh stays in the A-pose that it was modelled in (the bind pose), which spares the shoulders a second
    deformation. Poses are still relative to the T-pose.
    """

    vertices: np.ndarray
    """(V, 3) in the bind pose."""
    triangles: np.ndarray
    """(T, 3) uint32, counter-clockwise from outside."""
    skin_joints: np.ndarray
    """(V, 4) uint8, strongest first."""
    skin_weights: np.ndarray
    """(V, 4), summing to one."""
    offsets: np.ndarray
    """(25, 3) each point relative to its parent, in the T-pose."""
    bind_points: np.ndarray
    """(25, 3) joints and landmarks in the bind pose."""
    bind_world: np.ndarray
    """(20, 4) world rotations of the bind pose."""


class PosedBody(NamedTuple):
    """A body in one pose."""

    vertices: np.ndarray
    """(V, 3)"""
    points: np.ndarray
    """(25, 3)"""
    world: np.ndarray
    """(20, 4) world rotations of the joints."""


def strongest_weights(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`Body.skin_joints` and `Body.skin_weights` from a dense (V, 20) table."""
    joints = np.argsort(-weights, axis=1, kind="stable")[:, :INFLUENCES]
    kept = np.take_along_axis(weights, joints, axis=1)
    return joints.astype(np.uint8), (kept / kept.sum(axis=1, keepdims=True)).astype(np.float32)


def dense_weights(body: Body) -> np.ndarray:
    """(V, 20) skin weights."""
    weights = np.zeros((len(body.vertices), JOINT_COUNT), np.float32)
    np.put_along_axis(weights, body.skin_joints, body.skin_weights, axis=1)
    return weights


@kernel
def skinning_matrices(body: Body, world: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(20, 3, 4) affine maps from the bind pose to the posed bones."""
    matrices = np.empty((JOINT_COUNT, 3, 4), np.float32)
    for joint in range(JOINT_COUNT):
        turn = multiply(quaternion_at(world, joint), inverse(quaternion_at(body.bind_world, joint)))
        shift = subtract(vector_at(points, joint), rotate(turn, vector_at(body.bind_points, joint)))
        columns = (*rotated_axes(turn), shift)
        for column in range(4):
            for row in range(3):
                matrices[joint, row, column] = columns[column][row]
    return matrices


@inlined
def skin_vertex(body: Body, matrices: np.ndarray, vertex: int) -> tuple[np.float32, np.float32, np.float32]:
    """Where one vertex is under `skinning_matrices`."""
    x, y, z = body.vertices[vertex, 0], body.vertices[vertex, 1], body.vertices[vertex, 2]
    sum_x = sum_y = sum_z = np.float32(0)
    for slot in range(INFLUENCES):
        weight = body.skin_weights[vertex, slot]
        if weight == 0:
            break
        bone = matrices[body.skin_joints[vertex, slot]]
        sum_x += weight * (bone[0, 0] * x + bone[0, 1] * y + bone[0, 2] * z + bone[0, 3])
        sum_y += weight * (bone[1, 0] * x + bone[1, 1] * y + bone[1, 2] * z + bone[1, 3])
        sum_z += weight * (bone[2, 0] * x + bone[2, 1] * y + bone[2, 2] * z + bone[2, 3])
    return sum_x, sum_y, sum_z


@kernel
def pose_body(body: Body, rotations: np.ndarray, clearance_m: float) -> PosedBody:
    """The body in a float32 pose (20, 4): pelvis above the origin, lowest skin `clearance_m` above the ground."""
    world = np.empty((JOINT_COUNT, 4), np.float32)
    points = np.empty((POINT_COUNT, 3), np.float32)
    vertices = np.empty_like(body.vertices)
    pose_skeleton(rotations, body.offsets, world, points)
    matrices = skinning_matrices(body, world, points)
    lowest = np.float32(np.inf)
    for vertex in range(len(vertices)):
        vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2] = skin_vertex(body, matrices, vertex)
        lowest = min(lowest, vertices[vertex, 2])
    lift = np.float32(clearance_m - lowest)
    for vertex in range(len(vertices)):
        vertices[vertex, 2] += lift
    for point in range(POINT_COUNT):
        points[point, 2] += lift
    return PosedBody(vertices, points, world)
