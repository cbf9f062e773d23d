"""Each cluster's PCA space, and the way back from it to joint rotations.

A principal direction is a weighted sum of poses' vectors. The same sum of their quaternions moves the joints along that
direction. It keeps bone lengths, hinges and the twists that go with a movement, and has no angle to wrap.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from poselab_core.jit import kernel
from poselab_core.sampling.neighbours import nearest_neighbours
from poselab_core.sampling.vectors import VECTOR_SIZE
from poselab_core.skeleton.joints import JOINT_COUNT
from poselab_core.workers import chunks, thread_map

_ADJACENT = 12
"""Clusters that lend their directions to a cluster, and whose cells its samples may stray into."""

_NARROWEST_LOAN = 0.25
"""Of a cell. Stretching a narrower direction to a whole neighbourhood would mostly magnify noise."""


class Members(NamedTuple):
    """Cluster c holds the poses `poses[starts[c] : starts[c + 1]]`."""

    poses: np.ndarray
    starts: np.ndarray


def group_members(clusters: np.ndarray) -> Members:
    """From each pose's cluster to each cluster's poses."""
    return Members(np.argsort(clusters, kind="stable"), np.append(0, np.cumsum(np.bincount(clusters))))


class Spaces(NamedTuple):
    """C clusters; D is the dimension limit, and rows beyond a cluster's own directions are zero."""

    centres: np.ndarray
    """(C, 60)"""
    axes: np.ndarray
    """(C, D, 60) orthonormal."""
    turns: np.ndarray
    """(C, D, 80) change of the quaternions per metre along each axis."""
    medoids: np.ndarray
    """(C,) the pose nearest each centre; `turns` are for quaternions on its side of the sphere."""
    intrinsic: np.ndarray
    """(C,) intrinsic dimensions."""
    dimensions: np.ndarray
    """(C,) with borrowed directions."""
    adjacent: np.ndarray
    """(C, k) the nearest other clusters."""


@kernel
def _add_directions(
    spaces: Spaces, cluster: int, offsets: np.ndarray, changes: np.ndarray, least_extent_m: float
) -> None:
    """Append to a cluster's space the leading principal directions of `offsets` (M, 60) that are wide enough."""
    gram_is_smaller = len(offsets) < VECTOR_SIZE
    _, components = np.linalg.eigh(offsets @ offsets.T if gram_is_smaller else offsets.T @ offsets)
    for rank in range(min(len(components), spaces.axes.shape[1] - spaces.dimensions[cluster])):
        component = components[:, -1 - rank].copy()
        axis = component @ offsets if gram_is_smaller else component
        axis = axis / max(np.linalg.norm(axis), 1e-12)
        scores = offsets @ axis
        if max(scores.max(), 0) - min(scores.min(), 0) <= least_extent_m:
            return
        spaces.axes[cluster, spaces.dimensions[cluster]] = axis
        spaces.turns[cluster, spaces.dimensions[cluster]] = scores @ changes / (scores @ scores)
        spaces.dimensions[cluster] += 1


@kernel
def _changes(rotations: np.ndarray, poses: np.ndarray, base: int) -> np.ndarray:
    """(M, 80) quaternions of `poses` minus those of `base`, each the short way round."""
    changes = np.empty((len(poses), 4 * JOINT_COUNT))
    for row, pose in enumerate(poses):
        for joint in range(JOINT_COUNT):
            agreement = 0.0
            for part in range(4):
                agreement += rotations[pose, joint, part] * rotations[base, joint, part]
            for part in range(4):
                aligned = rotations[pose, joint, part] if agreement >= 0 else -rotations[pose, joint, part]
                changes[row, 4 * joint + part] = aligned - rotations[base, joint, part]
    return changes


@kernel
def _fit(
    spaces: Spaces,
    vectors: np.ndarray,
    rotations: np.ndarray,
    grouped: Members,
    cell_size_m: float,
    clusters: slice,
) -> None:
    for cluster in range(clusters.start, clusters.stop):
        members = grouped.poses[grouped.starts[cluster] : grouped.starts[cluster + 1]]
        offsets = vectors[members].astype(np.float64)
        centre = offsets.sum(axis=0) / len(members)
        offsets -= centre
        spaces.centres[cluster] = centre
        spaces.medoids[cluster] = members[np.argmin((offsets * offsets).sum(axis=1))]
        _add_directions(spaces, cluster, offsets, _changes(rotations, members, spaces.medoids[cluster]), cell_size_m)
        spaces.intrinsic[cluster] = spaces.dimensions[cluster]


@kernel
def _borrow(spaces: Spaces, vectors: np.ndarray, rotations: np.ndarray, cell_size_m: float, clusters: slice) -> None:
    for cluster in range(clusters.start, clusters.stop):
        own = spaces.dimensions[cluster]
        if own == spaces.axes.shape[1]:
            continue
        lenders, base = spaces.medoids[spaces.adjacent[cluster]], spaces.medoids[cluster]
        offsets = (vectors[lenders] - vectors[base]).astype(np.float64)
        changes = _changes(rotations, lenders, base)
        for direction in range(own):
            scores = offsets @ spaces.axes[cluster, direction].astype(np.float64)
            offsets -= np.outer(scores, spaces.axes[cluster, direction])
            changes -= np.outer(scores, spaces.turns[cluster, direction])
        _add_directions(spaces, cluster, offsets, changes, _NARROWEST_LOAN * cell_size_m)


def fit_spaces(
    vectors: np.ndarray,
    rotations: np.ndarray,
    clusters: np.ndarray,
    cell_size_m: float,
    max_dimension: int,
    borrow_directions: bool,
    workers: int | None = None,
) -> Spaces:
    """The PCA space of every cluster, filled up to `max_dimension` from adjacent clusters if asked."""
    members = group_members(clusters)
    count = len(members.starts) - 1
    spaces = Spaces(
        centres=np.empty((count, VECTOR_SIZE), np.float32),
        axes=np.zeros((count, max_dimension, VECTOR_SIZE), np.float32),
        turns=np.zeros((count, max_dimension, 4 * JOINT_COUNT), np.float32),
        medoids=np.empty(count, np.int64),
        intrinsic=np.zeros(count, np.int64),
        dimensions=np.zeros(count, np.int64),
        adjacent=np.empty((count, 0), np.int32),
    )
    list(thread_map(partial(_fit, spaces, vectors, rotations, members, cell_size_m), chunks(count, 256), workers))
    spaces = spaces._replace(adjacent=nearest_neighbours(spaces.centres, _ADJACENT, workers).rows)
    if borrow_directions and count > 1:
        list(thread_map(partial(_borrow, spaces, vectors, rotations, cell_size_m), chunks(count, 256), workers))
    return spaces


def project(spaces: Spaces, clusters: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """(N, D) coordinates of each vector in the space of the cluster given for it."""
    places = np.empty((len(vectors), spaces.axes.shape[1]), np.float32)
    for rows in chunks(len(vectors), 8192):
        owners = clusters[rows]
        places[rows] = np.einsum("pdv,pv->pd", spaces.axes[owners], vectors[rows] - spaces.centres[owners])
    return places
