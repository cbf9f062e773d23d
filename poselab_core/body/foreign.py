"""An artist's own character, seen as one of our bodies.

Its stand-in (see `body.stand_in`) serves repair and framing, and the stand-in's nearest vertex is the surface point of
each vertex of the character. Labels follow from the character's skin weights.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from poselab_core.body.parts import label_vertices, template_labels
from poselab_core.body.settings import PartScheme
from poselab_core.body.skinning import Body, dense_weights, pose_body, skinning_matrices, strongest_weights
from poselab_core.body.stand_in import LONG_BONES, TRUNK, Skin, segment_weights, stretched_template
from poselab_core.errors import PoseLabError
from poselab_core.skeleton.algebra import snapped
from poselab_core.skeleton.joints import JOINT_COUNT, JOINT_NAMES, PARENTS, Joint, both_sides
from poselab_core.skeleton.kinematics import forward_kinematics, local_rotations
from poselab_core.skeleton.rotations import unit

REQUIRED_JOINTS = [Joint.PELVIS, Joint.HEAD, *LONG_BONES, *both_sides("wrist"), *both_sides("ankle")]

_SNAP_DEG = 20.0
"""A character this close to an axis of its armature was modelled along it, and only stoops or stands askew."""

_SHARED_WEIGHT = 0.1
"""A template vertex with this much weight on a bone may stand for the character's skin on that bone."""


class Character(NamedTuple):
    """A rigged mesh that takes our poses."""

    body: Body
    """The character's own mesh, upright and facing -Y."""
    stand_in: Body
    """The template's mesh on the same skeleton."""
    upright: np.ndarray
    """(4, 4) from the space in which the character was given to that of `body`."""
    has_joint: np.ndarray
    """(20,) bool; a joint that the rig lacks moves with its parent."""


def native_character(body: Body) -> Character:
    """One of our own bodies, given standing on the ground."""
    upright = np.eye(4)
    upright[2, 3] = body.vertices[:, 2].min()
    return Character(body, body, upright, np.ones(JOINT_COUNT, np.bool_))


def transformed(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points (..., 3) under an affine (4, 4) matrix."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def _upright(joints: np.ndarray) -> np.ndarray:
    up = snapped(joints[Joint.HEAD] - joints[both_sides("ankle")].mean(axis=0), _SNAP_DEG)
    left_hip, left_shoulder, right_hip, right_shoulder = joints[both_sides("hip", "shoulder")]
    back = unit(np.cross(up, snapped(left_hip + left_shoulder - right_hip - right_shoulder, _SNAP_DEG)))
    if not back.any():
        raise PoseLabError("the bone map gives the body no left and right, or no height; correct it")
    upright = np.eye(4)
    upright[:3, :3] = [np.cross(back, up), back, up]
    upright[:3, 3] = -upright[:3, :3] @ joints[Joint.PELVIS]
    return upright


def _filled_weights(skin: Skin) -> np.ndarray:
    """Weights that sum to one. Skin without any, such as cloth that follows a surface, takes its neighbour's."""
    totals = skin.weights.sum(axis=1)
    weighted = np.flatnonzero(totals > 0)
    if not len(weighted):
        raise PoseLabError("no mesh is skinned to the mapped bones; parent one to the armature with weights")
    source = np.arange(len(totals))
    source[totals <= 0] = weighted[KDTree(skin.vertices[weighted]).query(skin.vertices[totals <= 0])[1]]
    return skin.weights[source] / totals[source, None]


def dressed(character: Character, skin: Skin) -> Character:
    """The same skeleton under other meshes, which are given in the same space as the first."""
    skin_joints, skin_weights = strongest_weights(_filled_weights(skin))
    body = character.stand_in._replace(
        vertices=transformed(character.upright, skin.vertices).astype(np.float32),
        triangles=np.ascontiguousarray(skin.triangles, np.uint32),
        skin_joints=skin_joints,
        skin_weights=skin_weights,
    )
    return character._replace(body=body)


def fit_character(skin: Skin, joints: np.ndarray) -> Character:
    """A character from its meshes and its `joints` (20, 3) at rest, which are NaN where the rig has no such bone.

    It may face any way with any axis up, in a T-pose, an A-pose or anything between.
    """
    has_joint = ~np.isnan(joints[:, 0])
    if missing := [JOINT_NAMES[joint] for joint in REQUIRED_JOINTS if not has_joint[joint]]:
        raise PoseLabError(f"the bone map has no bone for {', '.join(missing)}")
    upright = _upright(joints)
    standing = Skin(transformed(upright, skin.vertices), skin.triangles, _filled_weights(skin))
    stand_in = stretched_template(standing, transformed(upright, joints))
    return dressed(Character(stand_in, stand_in, upright, has_joint), skin)


def wears_template(character: Character) -> bool:
    """Whether the mesh is one of our own bodies, unchanged, whose labels and surface points need no estimating."""
    own, template = character.body.vertices, character.stand_in.vertices
    return own.shape == template.shape and np.allclose(own, template, atol=1e-4)


def surface_points(character: Character) -> np.ndarray:
    """(V,) uint16: for each vertex, the nearest template vertex on the same segment of the stand-in."""
    segments = segment_weights(dense_weights(character.body)).argmax(axis=1)
    template_shares = segment_weights(dense_weights(character.stand_in))
    nearest = np.zeros(len(segments), np.uint16)
    for segment in np.unique(segments):
        candidates = np.flatnonzero(template_shares[:, segment] > _SHARED_WEIGHT)
        tree = KDTree(character.stand_in.vertices[candidates])
        nearest[segments == segment] = candidates[tree.query(character.body.vertices[segments == segment])[1]]
    return nearest


def part_labels(character: Character, scheme: PartScheme) -> np.ndarray:
    """(V,) uint8 label of each vertex. The template draws the borders of parts whose bone the rig lacks."""
    if wears_template(character):
        return template_labels(scheme)
    weights = dense_weights(character.body)
    if not character.has_joint.all():
        borrowed = dense_weights(character.stand_in)[surface_points(character)]
        sharing = [*TRUNK, *([] if character.has_joint[Joint.NECK] else [Joint.NECK])]
        shares = borrowed[:, sharing] + 1e-6
        weights[:, sharing] = shares * (weights[:, sharing].sum(axis=1) / shares.sum(axis=1))[:, None]
    return label_vertices(scheme, character.body.vertices, weights, character.body.bind_points)


def playable(character: Character, rotations: np.ndarray) -> np.ndarray:
    """Poses (..., 20, 4) in which each joint that the rig lacks has handed its rotation on to its children."""
    if character.has_joint.all():
        return np.ascontiguousarray(rotations, np.float32)
    world, _ = forward_kinematics(rotations, character.body.offsets)
    for joint in np.flatnonzero(~character.has_joint):
        world[..., joint, :] = world[..., PARENTS[joint], :]
    return local_rotations(world)


def grounded_pelvis(character: Character, rotations: np.ndarray, clearance_m: np.ndarray) -> np.ndarray:
    """(N, 3) places of the pelvis that put the lowest skin of each pose (N, 20, 4) at its clearance."""
    poses = zip(playable(character, rotations), clearance_m.tolist(), strict=True)
    return np.array([pose_body(character.body, *pose).points[Joint.PELVIS] for pose in poses]).reshape(-1, 3)


def standing_place(character: Character) -> np.ndarray:
    """(4, 4) from the space of poses (ground at z = 0, facing -Y) to where the character was given standing."""
    lowered = np.eye(4)
    lowered[2, 3] = character.body.vertices[:, 2].min()
    return np.linalg.inv(character.upright) @ lowered


def joint_motions(character: Character, rotations: np.ndarray, pelvis: np.ndarray) -> np.ndarray:
    """(N, 20, 4, 4) how each joint's bones move from rest, in the space in which the character was given."""
    world, points = forward_kinematics(playable(character, rotations), character.body.offsets)
    points += pelvis[:, None]
    motions = np.tile(np.eye(4), (len(world), JOINT_COUNT, 1, 1))
    for pose in range(len(world)):
        motions[pose, :, :3] = skinning_matrices(character.body, world[pose], points[pose])
    return standing_place(character) @ motions @ character.upright
