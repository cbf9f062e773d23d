"""The template mesh stretched, bone by bone, onto another character's skeleton."""

from typing import NamedTuple

import numpy as np

from poselab_core.body.mesh import face_normals, sum_at_corners
from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import Body, dense_weights
from poselab_core.errors import PoseLabError
from poselab_core.skeleton.joints import BONE_TIPS, JOINT_COUNT, JOINT_NAMES, PARENTS, POINT_COUNT, Joint, both_sides
from poselab_core.skeleton.kinematics import rest_offsets
from poselab_core.skeleton.rotations import IDENTITY, apply, compose, invert, shortest_arc

LONG_BONES = both_sides("shoulder", "elbow", "hip", "knee")
TRUNK = [Joint.PELVIS, Joint.LOWER_BACK, Joint.SPINE, Joint.CHEST, *both_sides("collar")]
_WRISTS = both_sides("wrist")

_SEGMENT_OF = np.array([Joint.PELVIS if joint in TRUNK else joint for joint in range(JOINT_COUNT)])
"""Rigs disagree on where the spine's joints lie, so the trunk is matched as one piece."""


class Skin(NamedTuple):
    """A character's meshes at rest, joined."""

    vertices: np.ndarray
    """(V, 3) metres."""
    triangles: np.ndarray
    """(T, 3)"""
    weights: np.ndarray
    """(V, 20), with each bone's weights given to the joint that carries it; zero for a vertex that has none."""


def segment_weights(weights: np.ndarray) -> np.ndarray:
    """Skin weights (V, 20) with all of the trunk's given to the pelvis."""
    return weights @ np.eye(JOINT_COUNT, dtype=np.float32)[_SEGMENT_OF]


def _segment_areas(skin: Skin) -> np.ndarray:
    """(V, 20) square metres that each vertex adds to each segment, so that dense detail counts for no more."""
    thirds = np.linalg.norm(face_normals(skin.vertices, skin.triangles), axis=1) / 6
    around = sum_at_corners(skin.triangles, thirds, len(skin.vertices))
    return around[:, None] * segment_weights(skin.weights)


def _moments(points: np.ndarray, areas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle of some skin, and its spread along each axis."""
    mean = np.average(points, axis=0, weights=areas)
    return mean, np.sqrt(np.average((points - mean) ** 2, axis=0, weights=areas))


def stretched_template(skin: Skin, joints: np.ndarray) -> Body:
    """The template with each segment as long and as thick as the character's. `joints` are NaN where it has none."""
    template = reference_body()
    weights = dense_weights(template)
    their_areas = _segment_areas(skin)
    our_areas = _segment_areas(Skin(template.vertices, template.triangles, weights))
    size = np.ptp(skin.vertices[:, 2]) / np.ptp(template.vertices[:, 2])

    # Rows are the 25 points, then the vertices. A joint goes with its own segment, a landmark with its parent's.
    rows = np.concatenate([template.bind_points, template.vertices])
    carriers = np.concatenate([np.arange(JOINT_COUNT), PARENTS[JOINT_COUNT:]])
    shares = segment_weights(np.concatenate([np.eye(JOINT_COUNT)[carriers], weights]))
    stretched = np.zeros(rows.shape)
    world = np.tile(IDENTITY, (JOINT_COUNT, 1))
    for joint in np.unique(_SEGMENT_OF):
        origin = stretched[Joint.CHEST] if np.isnan(joints[joint, 0]) else joints[joint]
        ours = apply(invert(template.bind_world[joint]), rows - template.bind_points[joint])
        our_middle, our_spread = _moments(ours[POINT_COUNT:], our_areas[:, joint])
        has_skin = their_areas[:, joint].sum() > 0

        if joint in LONG_BONES:
            our_bone, their_bone = template.offsets[BONE_TIPS[joint]], joints[BONE_TIPS[joint]] - origin
            if np.linalg.norm(their_bone) < 1e-3 * size:
                raise PoseLabError(f"the bones for {JOINT_NAMES[joint]} and the next joint start at the same place")
        elif joint in _WRISTS and has_skin:
            our_bone, their_bone = our_middle, _moments(skin.vertices, their_areas[:, joint])[0] - origin
        elif joint in _WRISTS:
            our_bone, their_bone = our_middle, apply(world[PARENTS[joint]], our_middle)
        if joint in LONG_BONES or joint in _WRISTS:
            parent = world[PARENTS[joint]]
            world[joint] = compose(shortest_arc(apply(parent, our_bone), their_bone), parent)

        scale, shift = np.full(3, size), np.zeros(3)
        if has_skin:
            middle, spread = _moments(apply(invert(world[joint]), skin.vertices - origin), their_areas[:, joint])
            scale = spread / our_spread
            shift = middle - scale * our_middle
        elif np.isnan(joints[joint, 0]):
            shift = joints[Joint.HEAD] - size * template.offsets[Joint.HEAD] - origin
        if joint in LONG_BONES:
            along = np.abs(our_bone).argmax()
            scale[along], shift[along] = np.linalg.norm(their_bone) / np.linalg.norm(our_bone), 0
        stretched += shares[:, joint, None] * (origin + apply(world[joint], ours * scale + shift))

    points = stretched[:POINT_COUNT]
    points[:JOINT_COUNT] = np.where(np.isnan(joints), points[:JOINT_COUNT], joints)
    return template._replace(
        vertices=stretched[POINT_COUNT:].astype(np.float32),
        offsets=rest_offsets(points, world).astype(np.float32),
        bind_points=points.astype(np.float32),
        bind_world=world.astype(np.float32),
    )
