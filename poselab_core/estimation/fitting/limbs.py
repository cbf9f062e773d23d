"""Rating every limb pose of the prior on a given trunk, 32 at a time.

A pose is three capsules. It gains by the pixels that it explains better than the rest of the body does, and loses by
crossing empty space and by being rare. Limb l, of `LIMB_ROOTS`, is of kind `l // 2` in the prior, and its twin is
limb `l ^ 1`.
"""

import math
from typing import NamedTuple

import numpy as np

from poselab_core.estimation.fitting.lanes import Places, cells_at, gather_places, places_at
from poselab_core.estimation.fitting.model import ANGLES, LOG_SCALE, Posture, row_at, triple_at
from poselab_core.estimation.fitting.observation import FAR_M, Observation
from poselab_core.jit import inlined, loose_kernel
from poselab_core.poses.prior import PosePrior
from poselab_core.simd import LANES, convert, gather, load, save
from poselab_core.skeleton.algebra import add, scale, vector_at
from poselab_core.skeleton.joints import LIMB_ROOTS, PARENTS

UNEXPLAINED = 0.35
"""A pixel that costs less is not worth a limb's while."""

_RADII_M = np.array([[0.045, 0.035, 0.02], [0.075, 0.05, 0.035]])
"""Of the three bones of an arm and of a leg."""
_PROBES = ((0, 1), (1, 1), (1, 2), (2, 2), (3, 3))
"""Each lies halfway between two of the root, middle joint, end joint and tip."""
_EXPOSED_M = 0.02


class LimbRating(NamedTuple):
    """Weights are in pixels explained."""

    reach_m: float
    """Wider than the cost's, since the prior's limb poses lie some centimetres apart."""
    exposure: float
    """For each of five probes along the limb that lies in empty space."""
    most_exposed: float
    rarity: float


class LimbOptions(NamedTuple):
    """The S poses, padded to whole vectors, that are not plainly in empty space."""

    poses: np.ndarray
    """(S,) int32, into the prior's."""
    costs: np.ndarray
    """(S,) float32, for exposure and rarity; `FAR_M` for padding."""
    gains: np.ndarray
    """(S / 32, N, 32) float32, by how much each lowers each pixel's cost."""


@loose_kernel
def place_limbs(prior: PosePrior, count: int, limb: int, state: np.ndarray, posture: Posture) -> np.ndarray:
    """(4, 3, count) float32 camera-space root, middle joint, end joint and tip of the prior's first poses of a limb."""
    root, local, frames = LIMB_ROOTS[limb], prior.limb_points[limb // 2], posture.frames
    origin, size = add(triple_at(state, 0), vector_at(posture.places, root)), math.exp(state[LOG_SCALE])
    by_x = scale(row_at(frames, PARENTS[root], 0), -size if limb % 2 else size)
    by_y, by_z = scale(row_at(frames, PARENTS[root], 1), size), scale(row_at(frames, PARENTS[root], 2), size)
    placed = np.empty((4, 3, count), np.float32)
    for first in range(0, count, LANES):
        for axis in range(3):
            save(placed, axis * count + first, origin[axis])
        for link in range(3):
            x, y, z = places_at(local, link, first)
            for axis in range(3):
                moved = x * by_x[axis] + y * by_y[axis] + z * by_z[axis] + origin[axis]
                save(placed, (3 * link + 3 + axis) * count + first, moved)
    return placed


@inlined
def _halfway(start: Places, end: Places) -> Places:
    return (start[0] + end[0]) * 0.5, (start[1] + end[1]) * 0.5, (start[2] + end[2]) * 0.5


@loose_kernel
def _exposure(seen: Observation, placed: np.ndarray) -> np.ndarray:
    """(L,) float32, how many of each pose's probes lie in empty space."""
    front_m, camera, bounds = seen.front_m, seen.camera, seen.bounds
    counts = np.empty(placed.shape[2], np.float32)
    for first in range(0, len(counts), LANES):
        count = convert(0, np.float32)
        for one, other in _PROBES:
            place = _halfway(places_at(placed, one, first), places_at(placed, other, first))
            cells, in_view = cells_at(camera, bounds, place)
            count += convert(in_view & (gather(front_m, 0, cells) > place[2] + _EXPOSED_M), np.float32)
        save(counts, first, count)
    return counts


@loose_kernel
def rate_limbs(
    seen: Observation, prior: PosePrior, rating: LimbRating, limb: int, placed: np.ndarray, pixels: np.ndarray
) -> LimbOptions:
    """Rate the placed poses against float32 `pixels` (N, 4): a place, and what it costs without the limb."""
    exposure, penalties = _exposure(seen, placed), prior.limb_penalties[limb // 2]
    poses, costs = np.zeros(len(exposure) + LANES, np.int32), np.empty(len(exposure) + LANES, np.float32)
    count = 0
    for pose in range(len(exposure)):
        kept = np.uint64(count)
        poses[kept], costs[kept] = pose, rating.exposure * exposure[pose] + rating.rarity * penalties[pose]
        count += exposure[pose] <= rating.most_exposed
    save(costs, count, FAR_M)
    blocks = max((count + LANES - 1) // LANES, 1)
    gains = np.empty((blocks, len(pixels), LANES), np.float32)
    for block in range(blocks):
        chosen, row = load(poses, block * LANES), block * len(pixels) * LANES
        end = gather_places(placed, 0, chosen)
        for link in range(3):
            start, end, radius_m = end, gather_places(placed, link + 1, chosen), _RADII_M[limb // 2, link]
            bone_x, bone_y, bone_z = end[0] - start[0], end[1] - start[1], end[2] - start[2]
            per_length = 1.0 / (bone_x * bone_x + bone_y * bone_y + bone_z * bone_z)
            # A pixel lies on the near side of a limb, so the axis is brought forward to meet it.
            near_z = start[2] - 0.5 * radius_m
            for pixel in range(len(pixels)):
                x, y, z = pixels[pixel, 0] - start[0], pixels[pixel, 1] - start[1], pixels[pixel, 2] - near_z
                along = min(max((x * bone_x + y * bone_y + z * bone_z) * per_length, 0.0), 1.0)
                x, y, z = x - along * bone_x, y - along * bone_y, z - along * bone_z
                gap_m2, slot = x * x + y * y + z * z - radius_m * radius_m, row + pixel * LANES
                if link:
                    gap_m2 = max(min(gap_m2, load(gains, slot)), 0.0)
                # The slot holds the least gap so far, and after the last link the gain.
                gain = max(pixels[pixel, 3] - gap_m2 / (gap_m2 + rating.reach_m**2), 0.0) if link == 2 else gap_m2
                save(gains, slot, gain)
    return LimbOptions(poses[: blocks * LANES], costs[: blocks * LANES], gains)


@loose_kernel
def net_costs(options: LimbOptions, taken: np.ndarray) -> np.ndarray:
    """(S,) each option's cost less its gains, where other limbs have `taken` (N,) of each pixel's already."""
    _, costs, gains = options
    net = np.empty_like(costs)
    for block in range(len(gains)):
        total = load(costs, block * LANES)
        for pixel in range(len(taken)):
            total = total - max(load(gains, (block * len(taken) + pixel) * LANES) - taken[pixel], 0.0)
        save(net, block * LANES, total)
    return net


@loose_kernel
def set_limb(state: np.ndarray, limb: int, prior: PosePrior, pose: int) -> None:
    for link in range(3):
        for index in range(3):
            state[ANGLES + 3 * (LIMB_ROOTS[limb] + link) + index] = prior.limb_angles[limb // 2, pose, link, index]
