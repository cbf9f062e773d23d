"""What training poses look like to the camera: a mixture of Gaussians, and examples to start a fit from.

The mixture's features are the camera's down and forward axes in the pelvis's frame, the 57 angles of the other
joints, and the logarithm of the body's size. It therefore knows that straight legs go with standing, and from which
sides training saw people.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from poselab_core.body.shapes import reference_body
from poselab_core.farthest import farthest_points
from poselab_core.poses.limits import pose_angles
from poselab_core.simd import LANES
from poselab_core.skeleton.joints import BONE_TIPS, JOINT_COUNT, MIRRORED, POINT_COUNT, Joint
from poselab_core.skeleton.kinematics import forward_kinematics
from poselab_core.skeleton.rotations import apply, compose, mirror_poses

VIEW_FEATURES = 6
_ANGLE_FEATURES = 3 * (JOINT_COUNT - 1)
FEATURE_COUNT = VIEW_FEATURES + _ANGLE_FEATURES + 1

_MOST_EXAMPLES = 8192
_MOST_COMPONENTS = 48
_POSES_PER_COMPONENT = 200
_CLUSTERING_ROUNDS = 8
_BORROWED_POSES = 30
"""Each covariance is blended with this many poses' worth of the pooled one, since clusters can be tiny."""
_LEAST_SPREAD = np.array([0.15] * VIEW_FEATURES + [0.08] * _ANGLE_FEATURES + [0.03])
"""Added to every component, in radians: new people and cameras never repeat the training set exactly."""
_LEVERAGE = np.append(np.repeat([1.5, 1.5, 1, 1, 1, 0.4, 0.3, *[0.5, 0.8, 0.5, 0.1, 1.2, 0.9, 0.2] * 2], 3), 0)
"""Roughly how much of the body each feature moves, for clustering."""
_LIMB_CELLS_M = (0.14, 0.06)
"""Limb poses are counted in the larger cells of their middle and end joints, and are duplicates within the smaller."""
_MOST_LIMB_POSES = 4096
_LARGEST_VALUE = 1e4
"""The least spreads keep precisions far below this."""


class PosePrior(NamedTuple):
    """K Gaussians over F features, and E example poses. All float32."""

    means: np.ndarray
    """(K, F)"""
    precisions: np.ndarray
    """(K, F, F)"""
    penalties: np.ndarray
    """(K,) minus the log density at each mean, less the smallest of these."""
    example_angles: np.ndarray
    """(E, 20, 3) the pelvis's rotation vector in camera space, then `limits.joint_angles` of the other joints."""
    example_points: np.ndarray
    """(25, 3, E) the examples on the reference body, along the camera's axes and relative to the pelvis."""
    limb_angles: np.ndarray
    """(2, L, 3, 3) distinct poses of an arm and of a leg, as angles of their three joints; they suit either side.
    Every prefix is spread over all that the limb can do. L is a multiple of `simd.LANES`."""
    limb_points: np.ndarray
    """(2, 3, 3, L) the left limb's middle joint, end joint and tip, relative to its root and in its parent's frame."""
    limb_penalties: np.ndarray
    """(2, L) minus the log frequency of each."""


def check_prior(prior: PosePrior) -> None:
    """Raise `ValueError` unless kernels, which check no bounds, may read these arrays."""
    components, examples, limbs = (
        prior.penalties.size,
        prior.example_angles.size // (3 * JOINT_COUNT),
        prior.limb_penalties.size // 2,
    )
    shapes = (
        (components, FEATURE_COUNT),
        (components, FEATURE_COUNT, FEATURE_COUNT),
        (components,),
        (examples, JOINT_COUNT, 3),
        (POINT_COUNT, 3, examples),
        (2, limbs, 3, 3),
        (2, 3, 3, limbs),
        (2, limbs),
    )
    for name, array, shape in zip(prior._fields, prior, shapes, strict=True):
        if (
            array.shape != shape
            or not array.size
            or array.dtype != np.float32
            or not array.flags.c_contiguous
            or limbs % LANES
        ):
            raise ValueError(f"the prior's {name} have the wrong type or shape")
        if not np.abs(array).max() < _LARGEST_VALUE:
            raise ValueError(f"the prior's {name} hold impossible values")


def _with_mirror_images(features: np.ndarray) -> np.ndarray:
    view = features[:, :VIEW_FEATURES] * np.array([-1, 1, 1, -1, 1, 1])
    angles = features[:, VIEW_FEATURES:-1].reshape(len(features), -1, 3)[:, MIRRORED[1:JOINT_COUNT] - 1]
    # Limbs' angles are defined in mirror image; on the midline, leaning and twisting change sign.
    angles[:, MIRRORED[1:JOINT_COUNT] == np.arange(1, JOINT_COUNT), 1:] *= -1
    return np.concatenate([features, np.hstack([view, angles.reshape(len(features), -1), features[:, -1:]])])


def _cluster(vectors: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """k-means labels; some may go unused."""
    centers = vectors[random.choice(len(vectors), count, replace=False)]
    for _ in range(_CLUSTERING_ROUNDS):
        labels = np.argmax(vectors @ centers.T - 0.5 * np.sum(centers**2, axis=1), axis=1)
        members = np.eye(count, dtype=np.float32)[labels]
        centers = members.T @ vectors / np.maximum(members.sum(axis=0), 1)[:, None]
    return labels


def _fit_mixture(features: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count = int(np.clip(len(features) // _POSES_PER_COMPONENT, 1, _MOST_COMPONENTS))
    labels = _cluster((features * _LEVERAGE).astype(np.float32), count, random)
    groups = [features[labels == label] for label in np.unique(labels)]
    sizes = np.array([len(group) for group in groups])
    means = np.array([group.mean(axis=0) for group in groups])
    scatters = np.array([(group - mean).T @ (group - mean) for group, mean in zip(groups, means, strict=True)])
    pooled = scatters.sum(axis=0) / len(features)
    covariances = (scatters + _BORROWED_POSES * pooled) / (sizes + _BORROWED_POSES)[:, None, None]
    covariances += np.diag(_LEAST_SPREAD**2)
    penalties = 0.5 * np.linalg.slogdet(covariances)[1] - np.log(sizes)
    return means, np.linalg.inv(covariances), penalties - penalties.min()


def _limb_poses(rotations: np.ndarray, angles: np.ndarray, root: Joint) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Evenly spread poses of the left limb that starts at `root`, the right one's mirror images included."""
    chain, twin = slice(root, root + 3), slice(MIRRORED[root], MIRRORED[root] + 3)
    turns = np.concatenate([rotations[:, chain], mirror_poses(rotations)[:, chain]])
    bones = reference_body().offsets[BONE_TIPS[chain]]
    for link in (1, 2):
        turns[:, link] = compose(turns[:, link - 1], turns[:, link])
    points = np.cumsum(apply(turns, bones), axis=1)
    joints = points[:, :2].reshape(-1, 6)
    coarse, fine = (np.floor(joints / cell_m).astype(np.int64) @ 64 ** np.arange(6) for cell_m in _LIMB_CELLS_M)
    _, cell_of, counts = np.unique(coarse, return_inverse=True, return_counts=True)
    firsts = np.unique(fine, return_index=True)[1]
    spread = firsts[farthest_points(np.ascontiguousarray(joints[firsts].T, np.float32), _MOST_LIMB_POSES)]
    kept = np.resize(spread, min(-(-len(turns) // LANES) * LANES, _MOST_LIMB_POSES))
    both_sides = np.concatenate([angles[:, chain], angles[:, twin]])
    return both_sides[kept], points[kept].transpose(1, 2, 0), np.log(counts.max() / counts[cell_of[kept]])


def learn_prior(rotations: np.ndarray, joints: np.ndarray, world_to_camera: np.ndarray, seed: int) -> PosePrior:
    """Learn from N images' poses (N, 20, 4), camera-space points (N, 25, 3) and cameras (N, 3, 4)."""
    random = np.random.default_rng(seed)
    pelvis = Rotation.from_matrix(world_to_camera[:, :, :3]) * Rotation.from_quat(rotations[:, 0], scalar_first=True)
    seen = rotations.astype(np.float32)
    seen[:, 0] = pelvis.as_quat(scalar_first=True)
    angles = pose_angles(seen)
    angles[:, 0] = pelvis.as_rotvec()
    points = forward_kinematics(seen, reference_body().offsets)[1]
    sizes = np.linalg.norm(joints - joints[:, :1], axis=(1, 2)) / np.linalg.norm(points, axis=(1, 2))
    view = pelvis.as_matrix()[:, 1:].reshape(len(seen), -1)
    features = np.column_stack([view, angles[:, 1:].reshape(len(seen), -1), np.log(sizes)])

    order = random.permutation(len(seen))
    examples = order[:_MOST_EXAMPLES]
    limbs = [_limb_poses(seen[order], angles[order], root) for root in (Joint.LEFT_SHOULDER, Joint.LEFT_HIP)]
    fields = (
        *_fit_mixture(_with_mirror_images(features), random),
        angles[examples],
        points[examples].transpose(1, 2, 0),
        *zip(*limbs, strict=True),
    )
    return PosePrior(*(np.ascontiguousarray(field, np.float32) for field in fields))
