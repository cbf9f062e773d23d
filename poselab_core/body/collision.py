"""Collision shapes: spheres that ride on the bones, and the search for those that touch.

Spheres are grouped into segments (a bone, or a stretch of a long one). Each segment has a bounding sphere, and only
listed pairs of segments are compared.
"""

import math
from bisect import bisect_left
from functools import cache, lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import Body
from poselab_core.body.spheres import fit_spheres
from poselab_core.jit import inlined, kernel
from poselab_core.skeleton.algebra import Vector, quaternion_at, rotated_axes
from poselab_core.skeleton.joints import BONE_TIPS, JOINT_COUNT, JOINT_KINDS, PARENTS, POINT_COUNT
from poselab_core.skeleton.kinematics import pose_skeleton
from poselab_core.skeleton.rotations import apply, invert

_CUTS = {"shoulder": (0.5,), "elbow": (0.5,), "hip": (0.4, 0.7), "knee": (0.35, 0.7), "ankle": (0.5,)}
"""The fractions of a bone's length at which one segment gives way to the next."""

_TRUNK = {"pelvis", "lower_back", "spine", "chest", "collar", "neck", "head"}
"""Joint limits keep these apart."""

_CREASES = {"shoulder": {"spine", "chest", "collar", "neck"}, "hip": {"pelvis", "lower_back", "spine"}}
"""What a limb's first segment folds into at the armpit and the groin, where flesh gives way."""

_PRESSED_SLACK_M = 0.004
"""For an upper arm or thigh against the trunk, and for the thighs together: a push here moves a hand or foot far."""


class CollisionShapes(NamedTuple):
    """M spheres in S segments, fitted to one body. Floats are float32, indices int32."""

    offsets: np.ndarray
    """(25, 3) the body's skeleton."""
    spheres: np.ndarray
    """(M, 4) centre, relative to the bone's joint in the T-pose, and radius."""
    starts: np.ndarray
    """(S + 1,) segment s holds spheres `starts[s]` up to `starts[s + 1]`."""
    bones: np.ndarray
    """(S,) the joint that carries each segment."""
    bounds: np.ndarray
    """(S, 4) a sphere around each segment."""
    pairs: np.ndarray
    """(P, 2) the segments that may collide, the lower bone first, sorted by their two bones."""
    slack_m: np.ndarray
    """(P,) the overlap that does not count for each pair."""


class PosedShapes(NamedTuple):
    """The shapes in one pose, with the pelvis at the origin."""

    world: np.ndarray
    """(20, 4)"""
    points: np.ndarray
    """(25, 3)"""
    spheres: np.ndarray
    """(M, 4)"""
    bounds: np.ndarray
    """(S, 4)"""


class Contacts(NamedTuple):
    """Room for the deepest contact between each two bones."""

    bones: np.ndarray
    """(C, 2)"""
    spheres: np.ndarray
    """(C, 2)"""
    depth_m: np.ndarray
    """(C,) beyond the pair's slack; negative for a gap."""


_MOST_CONTACTS = JOINT_COUNT * (JOINT_COUNT - 1) // 2


Segment = tuple[int, int]
"""A bone, and a place along it counted from the bone's joint."""


def _may_collide(first: Segment, second: Segment) -> bool:
    """`first` has the lower bone."""
    if first[0] in (second[0], PARENTS[second[0]]) or {JOINT_KINDS[first[0]], JOINT_KINDS[second[0]]} <= _TRUNK:
        return False
    return not any(
        place == 0 and JOINT_KINDS[other] in _CREASES.get(JOINT_KINDS[bone], ())
        for (bone, place), (other, _) in ((first, second), (second, first))
    )


def _slack_m(first: Segment, second: Segment) -> float:
    kinds = {JOINT_KINDS[first[0]], JOINT_KINDS[second[0]]}
    pressed = kinds == {"hip"} or (kinds & _CREASES.keys() and kinds & _TRUNK)
    return _PRESSED_SLACK_M if pressed else 0.0


@lru_cache(maxsize=16)  # nearly all bodies have the same segments
def _colliding_pairs(segments: tuple[Segment, ...]) -> tuple[np.ndarray, np.ndarray]:
    """`CollisionShapes.pairs`, and the slack that each has on any body."""
    every_pair = combinations(range(len(segments)), 2)
    pairs = [(first, second) for first, second in every_pair if _may_collide(segments[first], segments[second])]
    pairs.sort(key=lambda pair: (segments[pair[0]][0], segments[pair[1]][0]))
    slack_m = [_slack_m(segments[first], segments[second]) for first, second in pairs]
    return np.array(pairs, np.int32).reshape(-1, 2), np.array(slack_m, np.float32)


def _cut_into_segments(body: Body, local: np.ndarray, bones: np.ndarray) -> np.ndarray:
    """(M, 2) the `Segment` of each sphere, from its centre (M, 3) relative to its bone."""
    axes = body.offsets[BONE_TIPS[bones]]
    along = np.sum(local * axes, axis=1) / np.maximum(np.sum(axes * axes, axis=1), 1e-12)
    places = [bisect_left(_CUTS.get(JOINT_KINDS[bone], ()), at) for bone, at in zip(bones, along.tolist(), strict=True)]
    return np.column_stack([bones, places])


def _bounding_spheres(centers: np.ndarray, radii: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(S, 4) a sphere around each run of spheres."""
    firsts = starts[:-1]
    low, high = (
        np.minimum.reduceat(centers - radii[:, None], firsts),
        np.maximum.reduceat(centers + radii[:, None], firsts),
    )
    middles = 0.5 * (low + high)
    reaches = np.linalg.norm(centers - np.repeat(middles, np.diff(starts), axis=0), axis=1) + radii
    return np.column_stack([middles, np.maximum.reduceat(reaches, firsts)])


def _deepest_overlaps(centers: np.ndarray, radii: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(S, S) between each two runs of spheres."""
    overlaps = radii[:, None] + radii - np.sqrt(sum((axis[:, None] - axis) ** 2 for axis in centers.T.copy()))
    return np.maximum.reduceat(np.maximum.reduceat(overlaps, starts[:-1]), starts[:-1], axis=1)


def collision_shapes(body: Body) -> CollisionShapes:
    """Fit shapes to any body, in a few milliseconds."""
    centers, radii, bones = fit_spheres(body)
    local = apply(invert(body.bind_world[bones]), centers - body.bind_points[bones])
    segment_of = _cut_into_segments(body, local, bones)
    order = np.lexsort(segment_of.T[::-1])
    centers, radii, local = centers[order], radii[order], local[order]
    segments, firsts = np.unique(segment_of[order], axis=0, return_index=True)
    starts = np.append(firsts, len(radii))
    pairs, slack_m = _colliding_pairs(tuple(map(tuple, segments.tolist())))
    # Parts that overlap in the bind pose were modelled so.
    built_in_m = _deepest_overlaps(centers, radii, starts)[pairs[:, 0], pairs[:, 1]]
    return CollisionShapes(
        offsets=body.offsets,
        spheres=np.column_stack([local, radii]).astype(np.float32),
        starts=starts.astype(np.int32),
        bones=segments[:, 0].astype(np.int32),
        bounds=_bounding_spheres(local, radii, starts).astype(np.float32),
        pairs=pairs,
        slack_m=np.maximum(built_in_m, slack_m).astype(np.float32),
    )


@cache
def reference_shapes() -> CollisionShapes:
    """The reference body's shapes. The arrays are shared, so do not change them."""
    return collision_shapes(reference_body())


@kernel
def empty_posed_shapes(shapes: CollisionShapes) -> PosedShapes:
    """Room for `pose_shapes` to fill."""
    world, points = np.empty((JOINT_COUNT, 4), np.float32), np.empty((POINT_COUNT, 3), np.float32)
    return PosedShapes(world, points, np.empty_like(shapes.spheres), np.empty_like(shapes.bounds))


@kernel
def empty_contacts() -> Contacts:
    """Room for `find_contacts` to fill."""
    bones, spheres = np.empty((_MOST_CONTACTS, 2), np.int32), np.empty((_MOST_CONTACTS, 2), np.int32)
    return Contacts(bones, spheres, np.empty(_MOST_CONTACTS, np.float32))


@inlined
def _carry(
    rest: np.ndarray, row: int, points: np.ndarray, bone: int, axes: tuple[Vector, ...], posed: np.ndarray
) -> None:
    """Put one sphere where its bone has gone."""
    x, y, z = rest[row, 0], rest[row, 1], rest[row, 2]
    for axis in range(3):
        posed[row, axis] = points[bone, axis] + x * axes[0][axis] + y * axes[1][axis] + z * axes[2][axis]
    posed[row, 3] = rest[row, 3]


@kernel
def pose_shapes(shapes: CollisionShapes, rotations: np.ndarray, posed: PosedShapes) -> None:
    """Fill `posed` for one float32 pose (20, 4)."""
    offsets, rest_spheres, starts, bones, rest_bounds, _, _ = shapes
    world, points, spheres, bounds = posed
    pose_skeleton(rotations, offsets, world, points)
    for segment in range(len(bones)):
        bone = bones[segment]
        axes = rotated_axes(quaternion_at(world, bone))
        _carry(rest_bounds, segment, points, bone, axes, bounds)
        for sphere in range(np.uint32(starts[segment]), np.uint32(starts[segment + 1])):
            _carry(rest_spheres, sphere, points, bone, axes, spheres)


Sphere = tuple[np.float32, np.float32, np.float32, np.float32]


@kernel
def _sphere_at(spheres: np.ndarray, row: int) -> Sphere:
    # An unsigned index spares the test for counting from the end.
    at = np.uint32(row)
    return spheres[at, 0], spheres[at, 1], spheres[at, 2], spheres[at, 3]


@kernel
def _squared_distance(first: Sphere, second: Sphere) -> np.float32:
    x, y, z = first[0] - second[0], first[1] - second[1], first[2] - second[2]
    return x * x + y * y + z * z


@kernel
def _deeper_than(first: Sphere, second: Sphere, depth_m: np.float32) -> np.bool_:
    reach = first[3] + second[3] - depth_m
    return _squared_distance(first, second) < reach * abs(reach)


@kernel
def find_contacts(shapes: CollisionShapes, posed: PosedShapes, least_depth_m: float, contacts: Contacts) -> int:
    """List the deepest contact of each two bones that overlap by more than `least_depth_m`, and return how many.

    A negative `least_depth_m` also finds bones that are that far apart.
    """
    starts, bones, pairs, spheres, bounds = shapes.starts, shapes.bones, shapes.pairs, posed.spheres, posed.bounds
    found_bones, found_spheres, found_depths = contacts
    least, slacks = np.float32(least_depth_m), shapes.slack_m
    count = 0
    for pair in range(len(pairs)):
        first, second = pairs[pair, 0], pairs[pair, 1]
        bound = _sphere_at(bounds, second)
        if not _deeper_than(_sphere_at(bounds, first), bound, least):
            continue
        known = count > 0 and found_bones[count - 1, 0] == bones[first] and found_bones[count - 1, 1] == bones[second]
        slot = count - 1 if known else count
        deepest = slacks[pair] + (found_depths[slot] if known else least)
        for one in range(starts[first], starts[first + 1]):
            sphere = _sphere_at(spheres, one)
            if not _deeper_than(sphere, bound, deepest):
                continue
            for other in range(starts[second], starts[second + 1]):
                against = _sphere_at(spheres, other)
                if _deeper_than(sphere, against, deepest):
                    deepest = np.float32(sphere[3] + against[3] - math.sqrt(_squared_distance(sphere, against)))
                    found_bones[slot, 0], found_bones[slot, 1] = bones[first], bones[second]
                    found_spheres[slot, 0], found_spheres[slot, 1] = one, other
                    found_depths[slot] = deepest - slacks[pair]
                    count = slot + 1
    return count
