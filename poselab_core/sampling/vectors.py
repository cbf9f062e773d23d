"""The pose vector: 60 numbers between which distance means how far the body moves."""

import numpy as np

from poselab_core.body.shapes import reference_body
from poselab_core.jit import inlined
from poselab_core.poses.library import PoseLibrary
from poselab_core.simd import LANE_NUMBERS, LANES, Lanes, load, sum_of_lanes, where
from poselab_core.skeleton.joints import Joint, both_sides
from poselab_core.skeleton.kinematics import forward_kinematics
from poselab_core.workers import chunks

_LIMB_POINTS = both_sides("shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle", "foot")
POINTS = np.array([Joint.PELVIS, Joint.SPINE, Joint.NECK, Joint.HEAD_CENTER, *_LIMB_POINTS])
VECTOR_SIZE = 3 * len(POINTS)


def vectors_of(rotations: np.ndarray, pelvis_height_m: np.ndarray) -> np.ndarray:
    """(N, 60) float32 places of `POINTS`, scaled so that distance is their root-mean-square displacement in metres."""
    vectors = np.empty((len(rotations), len(POINTS), 3), np.float32)
    for rows in chunks(len(rotations), 4096):
        vectors[rows] = forward_kinematics(rotations[rows], reference_body().offsets)[1][:, POINTS]
    vectors[..., 2] += pelvis_height_m[:, None]
    vectors /= np.sqrt(len(POINTS))
    return vectors.reshape(-1, VECTOR_SIZE)


def pose_vectors(library: PoseLibrary) -> np.ndarray:
    """(N, 60) the pose vectors of a library."""
    return vectors_of(library.rotations, library.joints[:, Joint.PELVIS, 2])


@inlined
def _halves(vectors: np.ndarray, row: int) -> tuple[Lanes, Lanes]:
    """A row as two sets of lanes. The second overlaps the first, and is zero there."""
    start, overlap = row * vectors.shape[1], 2 * LANES - VECTOR_SIZE
    return load(vectors, start), where(load(LANE_NUMBERS, 0) < overlap, 0, load(vectors, start + LANES - overlap))


@inlined
def squared_distance(these: np.ndarray, this: int, those: np.ndarray, that: int) -> np.float32:
    first, second = _halves(these, this), _halves(those, that)
    low, high = first[0] - second[0], first[1] - second[1]
    return sum_of_lanes(low * low + high * high)


@inlined
def inner(these: np.ndarray, this: int, those: np.ndarray, that: int) -> np.float32:
    first, second = _halves(these, this), _halves(those, that)
    return sum_of_lanes(first[0] * second[0] + first[1] * second[1])
