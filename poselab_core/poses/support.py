"""What a pose rests on, and how a variant of it should rest.

Ground contacts are kept as ceilings (S,): the greatest height above the ground that each segment of the collision
shapes may have, infinite for a segment that is free to rise.
"""

import math

import numpy as np

from poselab_core.body.collision import CollisionShapes, PosedShapes
from poselab_core.jit import kernel
from poselab_core.poses.types import GROUND_TOUCH_M

_PLAY_M = 0.005
"""How far a contact may rise and still be the same contact."""

_DIRECTIONS = np.array([(math.cos(angle), math.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 16, endpoint=False)])


@kernel
def lowest_spheres(shapes: CollisionShapes, posed: PosedShapes, which: np.ndarray, bottoms: np.ndarray) -> None:
    """Fill in each segment's lowest sphere, and the height of its underside relative to the pelvis."""
    starts, spheres = shapes.starts, posed.spheres
    for segment in range(len(bottoms)):
        lowest, bottom = 0, np.inf
        for sphere in range(starts[segment], starts[segment + 1]):
            if spheres[sphere, 2] - spheres[sphere, 3] < bottom:
                lowest, bottom = sphere, spheres[sphere, 2] - spheres[sphere, 3]
        which[segment], bottoms[segment] = lowest, bottom


@kernel
def segment_bottoms(shapes: CollisionShapes, posed: PosedShapes) -> np.ndarray:
    """(S,) the height of each segment's underside relative to the pelvis."""
    bottoms = np.empty(len(shapes.bones))
    lowest_spheres(shapes, posed, np.empty(len(bottoms), np.int32), bottoms)
    return bottoms


@kernel
def ground_contacts(bottoms: np.ndarray, clearance_m: float) -> np.ndarray:
    """The ceilings that keep a pose's own contacts. An airborne pose has none."""
    ceilings = bottoms - bottoms.min()
    for segment, height in enumerate(ceilings):
        ceilings[segment] = height + _PLAY_M if height + clearance_m < GROUND_TOUCH_M else np.inf
    return ceilings


@kernel
def hover_m(bottoms: np.ndarray, ceilings: np.ndarray) -> float:
    """With the lowest point on the ground, how far the worst contact is above its ceiling."""
    lowest, worst = bottoms.min(), 0.0
    for segment in range(len(bottoms)):
        worst = max(worst, bottoms[segment] - lowest - ceilings[segment])
    return worst


@kernel
def inherit_contacts(bottoms: np.ndarray, ceilings: np.ndarray, reach_m: float) -> float:
    """Fit a seed's `ceilings` to its variant, in place, and return how far the variant is then underground.

    The ground goes where most of the seed's contacts put it, not under the lowest point: a stray fingertip has sunk
    into the floor, it has not lifted a kneeling body. Contacts more than `reach_m` above it have left the ground.
    """
    levels = np.sort((bottoms - ceilings)[np.isfinite(ceilings)])
    if len(levels) == 0:
        return 0.0
    ground = levels[(len(levels) - 1) // 2]
    for segment in range(len(bottoms)):
        if bottoms[segment] - ceilings[segment] - ground > reach_m:
            ceilings[segment] = np.inf
    return max(ground - bottoms.min(), 0.0)


@kernel
def overhang_m(shapes: CollisionShapes, posed: PosedShapes, ceilings: np.ndarray) -> float:
    """How far the centre of mass is outside the area that the contacts span, seen from above."""
    starts, spheres = shapes.starts, posed.spheres
    mass = center_x = center_y = 0.0
    for sphere in range(len(spheres)):
        # Spheres line up along limbs, so each stands for a slice of its own cross-section.
        share = spheres[sphere, 3] ** 2
        mass += share
        center_x += share * spheres[sphere, 0]
        center_y += share * spheres[sphere, 1]
    outside = np.full(len(_DIRECTIONS), np.inf)
    for segment in np.flatnonzero(np.isfinite(ceilings)):
        for sphere in range(starts[segment], starts[segment + 1]):
            x, y = center_x / mass - spheres[sphere, 0], center_y / mass - spheres[sphere, 1]
            for direction in range(len(_DIRECTIONS)):
                beyond = x * _DIRECTIONS[direction, 0] + y * _DIRECTIONS[direction, 1]
                outside[direction] = min(outside[direction], beyond)
    return max(outside.max(), 0.0)
