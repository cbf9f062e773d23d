"""Arms that reach about the face and chest, or hang against the sides: common in front of a camera, rare in mocap."""

import numpy as np
from scipy.spatial.transform import Rotation

from poselab_core.body.shapes import reference_body
from poselab_core.poses.library import PoseLibrary, join_libraries
from poselab_core.poses.limits import poses_from_angles
from poselab_core.progress import Progress
from poselab_core.sampling.screening import Screen
from poselab_core.skeleton.joints import Joint, both_sides
from poselab_core.skeleton.kinematics import forward_kinematics
from poselab_core.skeleton.rotations import X, Y, Z, about, apply, compose, invert, mirror_poses, unit

_REACH_M = np.array([[-0.22, -0.55, -0.35], [0.5, -0.08, 0.35]])
"""Corners of the box that the left wrist is sent to, from the neck in the chest's axes: from beyond the midline to
outside the shoulder, from arm's length to the skin, and from the waist to above the head."""

_SWIVEL_RAD = np.radians([0, 25, 95])
"""The elbow's least, commonest and greatest swing outwards from hanging down."""

_BOTH_ARMS, _SYMMETRIC = 0.5, 0.25
"""Shares of all gestures; clapping, carrying and lifting are symmetric."""

_RESTING_DEG = np.array(
    [
        [[-6, 6], [-10, 2], [0, 0]],
        [[-8, 10], [-88, -76], [-25, 15]],
        [[2, 22], [0, 0], [-25, 25]],
        [[-15, 5], [-5, 5], [0, 0]],
    ]
)
"""Ranges of the angles of a hanging arm's collar, shoulder, elbow and wrist. Performers keep their arms off their
sides, so as not to hide the markers."""

_BOTH_RESTING = 0.45
"""Share of all poses with new arms. Real recordings gain three points by it, and rendered ones lose nothing."""

_ARMS = np.reshape(both_sides("collar", "shoulder", "elbow", "wrist"), (2, -1))
_BATCH = 8192


def _reach_left(rotations: np.ndarray, draws: np.ndarray, swivel_rad: np.ndarray) -> np.ndarray:
    """The poses with the left arm set by two-bone inverse kinematics. `draws` (N, 5) are uniform in 0 to 1."""
    offsets = reference_body().offsets
    rotations = rotations.copy()
    upper_m, fore_m = np.linalg.norm(offsets[[Joint.LEFT_ELBOW, Joint.LEFT_WRIST]], axis=1)
    target = _REACH_M[0] + draws[:, :3] * np.diff(_REACH_M, axis=0)
    # The shoulder girdle rises with the hand, and comes forward as the hand crosses the body.
    lift, forward = 0.8 * np.maximum(target[:, 2] + 0.05, 0), 0.6 * np.maximum(0.2 - target[:, 0], 0)
    rotations[:, Joint.LEFT_COLLAR] = compose(about(-Z, forward), about(-Y, lift))
    world, points = forward_kinematics(rotations, offsets)
    chest = world[:, Joint.CHEST]

    line = points[:, Joint.NECK] + apply(chest, target) - points[:, Joint.LEFT_SHOULDER]
    span_m = np.clip(np.linalg.norm(line, axis=1), 0.35 * (upper_m + fore_m), 0.99 * (upper_m + fore_m))
    line = unit(line)
    bend_rad = np.arccos((span_m**2 - upper_m**2 - fore_m**2) / (2 * upper_m * fore_m))
    lead_rad = np.arcsin(fore_m * np.sin(bend_rad) / span_m)[:, None]
    sideways = apply(chest, X)
    hanging = unit(np.cross(sideways, line) + 0.3 * apply(chest, -Z))
    elbow_side = apply(about(line, swivel_rad), unit(hanging - line * np.sum(hanging * line, axis=1, keepdims=True)))
    along = np.cos(lead_rad) * line + np.sin(lead_rad) * elbow_side
    hinge = unit(np.cross(line, elbow_side))
    upper_arm = Rotation.from_matrix(np.stack([along, np.cross(hinge, along), hinge], axis=2)).as_quat(
        scalar_first=True
    )

    rotations[:, Joint.LEFT_SHOULDER] = compose(invert(world[:, Joint.LEFT_COLLAR]), upper_arm)
    rotations[:, Joint.LEFT_ELBOW] = about(-Z, bend_rad)
    rotations[:, Joint.LEFT_WRIST] = compose(about(X, 0.5 - 2 * draws[:, 3]), about(Y, draws[:, 4] - 0.5))
    return rotations


def reach(rotations: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Poses (N, 20, 4) with one arm or both sent to random places in front of the face and chest."""
    count, (least, commonest, most) = len(rotations), _SWIVEL_RAD
    kind, right_only = random.random(count), random.random(count) < 0.5
    draws, swivels = random.random((2, count, 5)), random.triangular(least, commonest, most, (2, count))
    symmetric = kind < _SYMMETRIC
    # Hands that mirror each other stay on their own sides of the midline.
    draws[0, symmetric, 0] = 0.35 + 0.65 * draws[0, symmetric, 0]
    draws[1, symmetric], swivels[1, symmetric] = draws[0, symmetric], swivels[0, symmetric]
    for side, moves in enumerate((~right_only, right_only)):
        moves = moves | (kind < _BOTH_ARMS)
        rotations = np.where(moves[:, None, None], _reach_left(rotations, draws[side], swivels[side]), rotations)
        rotations = mirror_poses(rotations)
    return rotations


def rest(rotations: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Poses (N, 20, 4) with both arms hanging against the sides."""
    angles, rested = np.zeros((*rotations.shape[:2], 3)), rotations.copy()
    for arm in _ARMS:
        angles[:, arm] = np.radians(random.uniform(_RESTING_DEG[..., 0], _RESTING_DEG[..., 1], angles[:, arm].shape))
        rested[:, arm] = poses_from_angles(angles)[:, arm]
    return rested


def _new_arms(rotations: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Resting arms, or a gesture whose idle arm rests half of the time."""
    kind, rested = random.random((len(rotations), 1, 1)), rest(rotations, random)
    gestures = reach(np.where(kind < (1 + _BOTH_RESTING) / 2, rested, rotations), random)
    return np.where(kind < _BOTH_RESTING, rested, gestures)


def gesture_poses(
    seeds: PoseLibrary, count: int, keep_type: bool, screen: Screen, random: np.random.Generator, progress: Progress
) -> PoseLibrary:
    """`count` valid upright poses: the `seeds` with new arms. Fewer only if the seeds allow next to none.

    A hand that touches the thigh makes a pose Type II; with `keep_type` those are passed over.
    """
    parts, made = [seeds.select(slice(0))], 0
    while made < count:
        progress("Adding gestures", made, count)
        bases = seeds.select(random.integers(len(seeds), size=min(_BATCH, count - made + 100)))
        poses = screen.check(_new_arms(bases.rotations, random), bases, np.full(len(bases), -1)).poses
        parts.append(poses.select(np.flatnonzero(poses.pose_type <= (1 if keep_type else 2))[: count - made]))
        made += len(parts[-1])
        if not len(parts[-1]):
            break
    progress("Adding gestures", count, count)
    return join_libraries(*parts)
