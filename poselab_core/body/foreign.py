"""An artist's own character, seen as one of our bodies.

The template is stretched, bone by bone, onto the character's skeleton. That stand-in serves repair and framing, and its
nearest vertex is the surface point of each vertex of the character. Labels follow from the character's skin weights.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from poselab_core.body.parts import label_vertices, template_labels
from poselab_core.body.settings import PartScheme
from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import Body, dense_weights, pose_body, skinning_matrices, strongest_weights
from poselab_core.errors import PoseLabError
from poselab_core.skeleton.joints import BONE_TIPS, JOINT_COUNT, JOINT_NAMES, PARENTS, POINT_COUNT, Joint
from poselab_core.skeleton.kinematics import forward_kinematics, local_rotations
from poselab_core.skeleton.rotations import IDENTITY, apply, compose, invert, shortest_arc, unit


def _both(*names: str) -> list[Joint]:
    return [Joint[f"{side}_{name}"] for side in ("LEFT", "RIGHT") for name in names]


_LONG_BONES = _both("SHOULDER", "ELBOW", "HIP", "KNEE")
_WRISTS = _both("WRIST")
_TRUNK = [Joint.PELVIS, Joint.LOWER_BACK, Joint.SPINE, Joint.CHEST, *_both("COLLAR")]
REQUIRED_JOINTS = [Joint.PELVIS, Joint.HEAD, *_LONG_BONES, *_WRISTS, *_both("ANKLE")]

_SEGMENT_OF = np.array([Joint.PELVIS if joint in _TRUNK else joint for joint in range(JOINT_COUNT)])
"""Rigs disagree on where the spine's joints lie, so the trunk is matched as one piece."""

_SNAP_COSINE = np.cos(np.radians(20))
"""A character this close to an axis of its armature was modelled along it, and only stoops or stands askew."""

_SHARED_WEIGHT = 0.1
"""A template vertex with this much weight on a bone may stand for the character's skin on that bone."""


class Skin(NamedTuple):
    """A character's meshes at rest, joined."""

    vertices: np.ndarray
    """(V, 3) metres."""
    triangles: np.ndarray
    """(T, 3)"""
    weights: np.ndarray
    """(V, 20), with each bone's weights given to the joint that carries it; zero for a vertex that has none."""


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


def _snapped(direction: np.ndarray) -> np.ndarray:
    direction = unit(direction)
    return np.sign(direction) * (np.abs(direction) > _SNAP_COSINE) if max(abs(direction)) > _SNAP_COSINE else direction


def _upright(joints: np.ndarray) -> np.ndarray:
    up = _snapped(joints[Joint.HEAD] - joints[_both("ANKLE")].mean(axis=0))
    left_hip, left_shoulder, right_hip, right_shoulder = joints[_both("HIP", "SHOULDER")]
    back = unit(np.cross(up, _snapped(left_hip + left_shoulder - right_hip - right_shoulder)))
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


def _segment_weights(weights: np.ndarray) -> np.ndarray:
    return weights @ np.eye(JOINT_COUNT, dtype=np.float32)[_SEGMENT_OF]


def _segment_areas(skin: Skin) -> np.ndarray:
    """(V, 20) square metres that each vertex adds to each segment, so that dense detail counts for no more."""
    first, second, third = skin.vertices[skin.triangles.T]
    areas = np.linalg.norm(np.cross(second - first, third - first), axis=1) / 6
    around = np.bincount(skin.triangles.ravel(), np.repeat(areas, 3), len(skin.vertices))
    return around[:, None] * _segment_weights(skin.weights)


def _moments(points: np.ndarray, areas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = np.average(points, axis=0, weights=areas)
    return mean, np.sqrt(np.average((points - mean) ** 2, axis=0, weights=areas))


def _stretched_template(skin: Skin, joints: np.ndarray) -> Body:
    """The template with each segment as long and as thick as the character's."""
    template = reference_body()
    weights = dense_weights(template)
    their_areas = _segment_areas(skin)
    our_areas = _segment_areas(Skin(template.vertices, template.triangles, weights))
    size = np.ptp(skin.vertices[:, 2]) / np.ptp(template.vertices[:, 2])

    # Rows are the 25 points, then the vertices. A joint goes with its own segment, a landmark with its parent's.
    rows = np.concatenate([template.bind_points, template.vertices])
    carriers = np.concatenate([np.arange(JOINT_COUNT), PARENTS[JOINT_COUNT:]])
    shares = _segment_weights(np.concatenate([np.eye(JOINT_COUNT)[carriers], weights]))
    stretched = np.zeros(rows.shape)
    world = np.tile(IDENTITY, (JOINT_COUNT, 1))
    for joint in np.unique(_SEGMENT_OF):
        origin = stretched[Joint.CHEST] if np.isnan(joints[joint, 0]) else joints[joint]
        ours = apply(invert(template.bind_world[joint]), rows - template.bind_points[joint])
        our_middle, our_spread = _moments(ours[POINT_COUNT:], our_areas[:, joint])
        has_skin = their_areas[:, joint].sum() > 0

        if joint in _LONG_BONES:
            our_bone, their_bone = template.offsets[BONE_TIPS[joint]], joints[BONE_TIPS[joint]] - origin
            if np.linalg.norm(their_bone) < 1e-3 * size:
                raise PoseLabError(f"the bones for {JOINT_NAMES[joint]} and the next joint start at the same place")
        elif joint in _WRISTS and has_skin:
            our_bone, their_bone = our_middle, _moments(skin.vertices, their_areas[:, joint])[0] - origin
        elif joint in _WRISTS:
            our_bone, their_bone = our_middle, apply(world[PARENTS[joint]], our_middle)
        if joint in _LONG_BONES or joint in _WRISTS:
            parent = world[PARENTS[joint]]
            world[joint] = compose(shortest_arc(apply(parent, our_bone), their_bone), parent)

        scale, shift = np.full(3, size), np.zeros(3)
        if has_skin:
            middle, spread = _moments(apply(invert(world[joint]), skin.vertices - origin), their_areas[:, joint])
            scale = spread / our_spread
            shift = middle - scale * our_middle
        elif np.isnan(joints[joint, 0]):
            shift = joints[Joint.HEAD] - size * template.offsets[Joint.HEAD] - origin
        if joint in _LONG_BONES:
            along = np.abs(our_bone).argmax()
            scale[along], shift[along] = np.linalg.norm(their_bone) / np.linalg.norm(our_bone), 0
        stretched += shares[:, joint, None] * (origin + apply(world[joint], ours * scale + shift))

    points = stretched[:POINT_COUNT]
    points[:JOINT_COUNT] = np.where(np.isnan(joints), points[:JOINT_COUNT], joints)
    offsets = np.zeros_like(points)
    offsets[1:] = apply(invert(world[PARENTS[1:]]), points[1:] - points[PARENTS[1:]])
    return template._replace(
        vertices=stretched[POINT_COUNT:].astype(np.float32),
        offsets=offsets.astype(np.float32),
        bind_points=points.astype(np.float32),
        bind_world=world.astype(np.float32),
    )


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
    stand_in = _stretched_template(standing, transformed(upright, joints))
    return dressed(Character(stand_in, stand_in, upright, has_joint), skin)


def wears_template(character: Character) -> bool:
    """Whether the mesh is one of our own bodies, unchanged, whose labels and surface points need no estimating."""
    own, template = character.body.vertices, character.stand_in.vertices
    return own.shape == template.shape and np.allclose(own, template, atol=1e-4)


def surface_points(character: Character) -> np.ndarray:
    """(V,) uint16: for each vertex, the nearest template vertex on the same segment of the stand-in."""
    segments = _segment_weights(dense_weights(character.body)).argmax(axis=1)
    template_shares = _segment_weights(dense_weights(character.stand_in))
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
        sharing = [*_TRUNK, *([] if character.has_joint[Joint.NECK] else [Joint.NECK])]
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
