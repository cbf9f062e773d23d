"""Line 1 of Algorithm 1: agglomerative clustering under limits on gap and dimension.

The pair of clusters with the least max-distance is examined first. It merges if its min-distance is under the merge
distance and the union stays within the dimension limit; if not, the next pair is examined. Three things make that fast:

- Only clusters linked in a nearest-neighbour graph are paired. Small inputs get the complete graph, and so exactly
  the literal algorithm's result.
- In larger inputs one pose stands for the crowd within half a cell of it, which bounds the work in dense regions,
  and a refused pair is not examined again when it grows: more poses hardly ever have fewer dimensions.
- A merge never lessens a max-distance, so a pair's old distance is a lower bound for its place in the queue. The true
  one is worked out only if the pair reaches the front with both clusters still unmerged.
"""

import heapq
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from poselab_core.jit import inlined, kernel
from poselab_core.sampling.dimension import intrinsic_dimension
from poselab_core.sampling.neighbours import Neighbours, nearest_neighbours
from poselab_core.sampling.vectors import VECTOR_SIZE, squared_distance

LITERAL_UP_TO = 500
_LINKS = 8
_SPARE_STEPS = 5
"""Lanczos steps beyond the components that are asked for."""
_CROWD_RADIUS = 0.5
"""Of a cell, so that a crowd is no wider than one. It is also kept well under the merge distance."""
_WIDER_CROWDS_FROM = 100_000
"""Poses. Cells shrink as a library grows; beyond this size crowds widen, up to twice, to keep the time near linear."""

_BOUNDED, _MEASURED, _REFUSED, _BARRED = 0, 1, 2, 3
"""The states of a pair. One that is barred is refused along with every pair that grows from it."""


def link_count(pose_count: int) -> int:
    """How many neighbours of each pose `cluster_poses` should be given."""
    return pose_count if pose_count <= LITERAL_UP_TO else _LINKS


class Limits(NamedTuple):
    cell_size_m: float
    max_dimension: int
    literal: bool


class Pairs(NamedTuple):
    """The clusters linked to one cluster, as they were when it formed."""

    others: np.ndarray
    bounds: np.ndarray
    """Squared max-distances, or less where only `_BOUNDED`."""
    states: np.ndarray


@kernel
def _too_many_dimensions(vectors: np.ndarray, members: np.ndarray, limits: Limits) -> bool:
    refused = limits.max_dimension + 1
    if len(members) <= refused:
        return False
    steps = VECTOR_SIZE if limits.literal else refused + _SPARE_STEPS
    return intrinsic_dimension(vectors, members, limits.cell_size_m, refused, steps) == refused


@inlined
def _max_distance(vectors: np.ndarray, these: np.ndarray, those: np.ndarray) -> np.float32:
    """Squared."""
    farthest = np.float32(0)
    for this in these:
        for that in those:
            farthest = max(farthest, squared_distance(vectors, this, vectors, that))
    return farthest


@inlined
def _root(merged_into: np.ndarray, cluster: int) -> int:
    while merged_into[cluster] != cluster:
        merged_into[cluster] = merged_into[merged_into[cluster]]
        cluster = merged_into[cluster]
    return cluster


@kernel
def _inherit(first: Pairs, second: Pairs, merged_into: np.ndarray, union: int, slot_of: np.ndarray) -> Pairs:
    """The pairs of a union, from those of its halves. `slot_of` is scratch, all -1 before and after."""
    room = len(first.others) + len(second.others)
    others, bounds, known = np.empty(room, np.int32), np.zeros(room, np.float32), np.zeros(room, np.uint8)
    barred, count = np.zeros(room, np.bool_), 0
    for half in (first, second):
        for pair in range(len(half.others)):
            other = _root(merged_into, half.others[pair])
            if other == union:
                continue
            if slot_of[other] < 0:
                slot_of[other], others[count] = count, other
                count += 1
            bounds[slot_of[other]] = max(bounds[slot_of[other]], half.bounds[pair])
            known[slot_of[other]] += other == half.others[pair] and half.states[pair] != _BOUNDED
            barred[slot_of[other]] |= half.states[pair] == _BARRED
    for pair in range(count):
        slot_of[others[pair]] = -1
        known[pair] = _BARRED if barred[pair] else _MEASURED if known[pair] == 2 else _BOUNDED
    return Pairs(others[:count], bounds[:count], known[:count])


@inlined
def _first_pair(pairs: Pairs, cluster: int, merged_into: np.ndarray) -> int:
    """The least distant of the pairs that this cluster, as the younger of the two, is to examine; or -1."""
    first = -1
    for pair in range(len(pairs.others)):
        other = pairs.others[pair]
        waiting = other < cluster and merged_into[other] == other and pairs.states[pair] < _REFUSED
        if waiting and (first < 0 or pairs.bounds[pair] < pairs.bounds[first]):
            first = pair
    return first


@inlined
def _bar(pairs: Pairs, cluster: int, merged_into: np.ndarray) -> None:
    for pair in range(len(pairs.others)):
        if _root(merged_into, pairs.others[pair]) == cluster:
            pairs.states[pair] = _BARRED


@kernel
def _agglomerate(vectors: np.ndarray, starts: np.ndarray, linked: np.ndarray, limits: Limits) -> np.ndarray:
    count = len(vectors)
    merged_into, slot_of = np.arange(2 * count), np.full(2 * count, -1)
    distances, states = np.empty(len(linked), np.float32), np.full(len(linked), _MEASURED, np.uint8)
    # No comprehensions here: after inlining one, numba drops the writes to `own`'s arrays as dead code.
    members, pairs, queue = [], [], []
    for pose in range(count):
        start, end = starts[pose], starts[pose + 1]
        for link in range(start, end):
            distances[link] = squared_distance(vectors, pose, vectors, linked[link])
        pairs.append(Pairs(linked[start:end], distances[start:end], states[start:end]))
        members.append(np.full(1, pose, np.int32))
        queue.append((np.float32(0), pose))
    no_members, no_pairs = linked[:0], Pairs(linked[:0], distances[:0], states[:0])

    while queue:
        _, cluster = heapq.heappop(queue)
        while merged_into[cluster] == cluster:
            own = pairs[cluster]
            pair = _first_pair(own, cluster, merged_into)
            if pair < 0:
                break
            if queue and own.bounds[pair] > queue[0][0]:
                heapq.heappush(queue, (own.bounds[pair], cluster))
                break
            other = own.others[pair]
            if own.states[pair] == _BOUNDED:
                own.bounds[pair] = _max_distance(vectors, members[cluster], members[other])
                own.states[pair] = _MEASURED
                continue
            together = np.concatenate((members[cluster], members[other]))
            if _too_many_dimensions(vectors, together, limits):
                own.states[pair] = _REFUSED if limits.literal else _BARRED
                if not limits.literal:
                    _bar(pairs[other], cluster, merged_into)
                continue
            union = len(members)
            merged_into[cluster] = merged_into[other] = union
            members.append(together)
            pairs.append(_inherit(own, pairs[other], merged_into, union, slot_of))
            members[cluster] = members[other] = no_members
            pairs[cluster] = pairs[other] = no_pairs
            cluster = union
    for pose in range(count):
        merged_into[pose] = _root(merged_into, pose)
    return merged_into[:count]


@kernel
def _follow_leaders(vectors: np.ndarray, starts: np.ndarray, linked: np.ndarray, radius_m: float) -> np.ndarray:
    """Each pose's leader. A pose without one leads all the others that links connect it to within `radius_m`."""
    leaders, frontier = np.full(len(vectors), -1, np.int32), np.empty(len(vectors), np.int32)
    for leader in range(len(vectors)):
        if leaders[leader] >= 0:
            continue
        leaders[leader] = frontier[0] = leader
        waiting = 1
        while waiting:
            waiting -= 1
            pose = frontier[waiting]
            for link in range(starts[pose], starts[pose + 1]):
                other = linked[link]
                if leaders[other] < 0 and squared_distance(vectors, leader, vectors, other) < radius_m**2:
                    leaders[other], frontier[waiting] = leader, other
                    waiting += 1
    return leaders


def _graph(links: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Links both ways, each once: where each node's run starts, and the nodes linked."""
    one_way = csr_array((np.ones(links.shape[1], bool), tuple(links)), (count, count))
    both_ways = one_way + one_way.T
    return both_ways.indptr.astype(np.int64), both_ways.indices.astype(np.int32)


def _links(neighbours: Neighbours, merge_distance_m: float) -> np.ndarray:
    """(2, L) the pairs of neighbours that are close enough for their clusters to merge."""
    poses, ranks = np.nonzero(neighbours.squared_m2 < merge_distance_m**2)
    return np.array([poses, neighbours.rows[poses, ranks]], np.int32)


def cluster_poses(
    vectors: np.ndarray,
    neighbours: Neighbours,
    cell_size_m: float,
    merge_distance_m: float,
    max_dimension: int,
    workers: int | None = None,
) -> np.ndarray:
    """(N,) each pose's cluster, numbered from 0. `neighbours` holds `link_count` neighbours of each pose."""
    links = _links(neighbours, merge_distance_m)
    crowds, limits = np.arange(len(vectors)), Limits(float(cell_size_m), max_dimension, len(vectors) <= LITERAL_UP_TO)
    if not limits.literal:
        widening = np.clip(np.cbrt(len(vectors) / _WIDER_CROWDS_FROM), 1, 2)
        radius_m = widening * min(_CROWD_RADIUS * cell_size_m, merge_distance_m / 4)
        leaders = _follow_leaders(vectors, *_graph(links, len(vectors)), radius_m)
        leaders, crowds = np.unique(leaders, return_inverse=True)
        vectors = vectors[leaders]
        # In a held pose every neighbour is another frame of it, so the leaders need neighbours of their own.
        links = _links(nearest_neighbours(vectors, _LINKS, workers), merge_distance_m)
    roots = _agglomerate(vectors, *_graph(links, len(vectors)), limits)
    return np.unique(roots, return_inverse=True)[1].astype(np.int32)[crowds]
