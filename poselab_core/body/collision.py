"""Collision shapes: spheres that ride on the bones, and the search for those that touch.

Spheres are grouped into segments (a bone, or a stretch of a long one). Each segment has a bounding sphere, and only
listed pairs of segments are compared.
"""

import math
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import Body
from poselab_core.body.spheres import fit_spheres
from poselab_core.jit import kernel
from poselab_core.skeleton.algebra import quaternion_at, rotate
from poselab_core.skeleton.joints import BONE_TIPS, JOINT_COUNT, JOINT_NAMES, PARENTS, POINT_COUNT
from poselab_core.skeleton.kinematics import pose_skeleton
from poselab_core.skeleton.rotations import apply, invert

JOINT_KINDS = tuple(name.removeprefix("left_").removeprefix("right_") for name in JOINT_NAMES)
"""Joint names without their side."""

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


def _may_collide(first: tuple[int, int], second: tuple[int, int]) -> bool:
    """For two segments given as (bone, place along the bone), the lower bone first."""
    if first[0] in (second[0], PARENTS[second[0]]) or {JOINT_KINDS[first[0]], JOINT_KINDS[second[0]]} <= _TRUNK:
        return False
    return not any(
        place == 0 and JOINT_KINDS[other] in _CREASES.get(JOINT_KINDS[bone], ())
        for (bone, place), (other, _) in ((first, second), (second, first))
    )


def _slack_m(first: tuple[int, int], second: tuple[int, int]) -> float:
    kinds = {JOINT_KINDS[first[0]], JOINT_KINDS[second[0]]}
    pressed = kinds == {"hip"} or (kinds & _CREASES.keys() and kinds & _TRUNK)
    return _PRESSED_SLACK_M if pressed else 0.0


def collision_shapes(body: Body) -> CollisionShapes:
    """Fit shapes to any body, in a few milliseconds."""
    centers, radii, bones = fit_spheres(body)
    local = apply(invert(body.bind_world[bones]), centers - body.bind_points[bones])
    axes = body.offsets[BONE_TIPS[bones]]
    along = np.sum(local * axes, axis=1) / np.maximum(np.sum(axes * axes, axis=1), 1e-12)
    keys = [
        (int(bone), sum(int(at > cut) for cut in _CUTS.get(JOINT_KINDS[bone], ())))
        for bone, at in zip(bones, along, strict=True)
    ]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    centers, radii, local = centers[order], radii[order], local[order]
    segments = sorted(set(keys))
    sizes = [keys.count(segment) for segment in segments]
    starts = np.cumsum([0, *sizes])
    firsts = starts[:-1]

    middles = 0.5 * (
        np.minimum.reduceat(local - radii[:, None], firsts) + np.maximum.reduceat(local + radii[:, None], firsts)
    )
    reaches = np.maximum.reduceat(np.linalg.norm(local - np.repeat(middles, sizes, axis=0), axis=1) + radii, firsts)

    overlaps = radii[:, None] + radii - np.linalg.norm(centers[:, None] - centers, axis=2)
    built_in = np.maximum.reduceat(np.maximum.reduceat(overlaps, firsts), firsts, axis=1)
    pairs = [
        (first, second)
        for first, second in combinations(range(len(segments)), 2)
        if _may_collide(segments[first], segments[second])
    ]
    pairs.sort(key=lambda pair: (segments[pair[0]][0], segments[pair[1]][0]))
    # Parts that overlap in the bind pose were modelled so.
    slack_m = [max(built_in[first, second], _slack_m(segments[first], segments[second])) for first, second in pairs]
    return CollisionShapes(
        offsets=body.offsets,
        spheres=np.column_stack([local, radii]).astype(np.float32),
        starts=starts.astype(np.int32),
        bones=np.array([bone for bone, _ in segments], np.int32),
        bounds=np.column_stack([middles, reaches]).astype(np.float32),
        pairs=np.array(pairs, np.int32).reshape(-1, 2),
        slack_m=np.array(slack_m, np.float32),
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


@kernel
def pose_shapes(shapes: CollisionShapes, rotations: np.ndarray, posed: PosedShapes) -> None:
    """Fill `posed` for one float32 pose (20, 4)."""
    offsets, rest_spheres, starts, bones, rest_bounds, _, _ = shapes
    world, points, spheres, bounds = posed
    pose_skeleton(rotations, offsets, world, points)
    for segment in range(len(bones)):
        bone = bones[segment]
        turn = quaternion_at(world, bone)
        x_axis, y_axis, z_axis = (
            rotate(turn, (1.0, 0.0, 0.0)),
            rotate(turn, (0.0, 1.0, 0.0)),
            rotate(turn, (0.0, 0.0, 1.0)),
        )
        x, y, z, bounds[segment, 3] = (
            rest_bounds[segment, 0],
            rest_bounds[segment, 1],
            rest_bounds[segment, 2],
            rest_bounds[segment, 3],
        )
        for axis in range(3):
            bounds[segment, axis] = points[bone, axis] + x * x_axis[axis] + y * y_axis[axis] + z * z_axis[axis]
        for sphere in range(np.uint32(starts[segment]), np.uint32(starts[segment + 1])):
            x, y, z = rest_spheres[sphere, 0], rest_spheres[sphere, 1], rest_spheres[sphere, 2]
            for axis in range(3):
                spheres[sphere, axis] = points[bone, axis] + x * x_axis[axis] + y * y_axis[axis] + z * z_axis[axis]
            spheres[sphere, 3] = rest_spheres[sphere, 3]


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
