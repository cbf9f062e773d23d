"""Starts that owe nothing to the forest, for poses that it has never seen: find a trunk, then hang limbs on it.

Trunks of training poses, turned every way, are laid against the thick parts of the silhouette and rated as a few
spheres. Each of the best then gets the four limb poses that together explain most of the remaining pixels.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial.transform import Rotation

from poselab_core.estimation.fit_descent import Problem
from poselab_core.estimation.fit_jumps import UNEXPLAINED
from poselab_core.estimation.fit_limbs import (
    LIMB_ROOTS,
    LimbRating,
    cells_at,
    gather_places,
    net_costs,
    place_limbs,
    places_at,
    rate_limbs,
    set_limb,
)
from poselab_core.estimation.fit_model import ANGLES, LOG_SCALE, empty_posture, pose_bones
from poselab_core.estimation.fit_observation import FAR_M, Observation
from poselab_core.estimation.fit_starts import distinct, example_states, typical_log_scale
from poselab_core.jit import inlined, kernel
from poselab_core.simd import LANES, Lanes, convert, gather, load, save, where
from poselab_core.skeleton.joints import POINT_COUNT, Joint

_SPHERES = (
    *(({f"{side}_HIP": 0.75, "PELVIS": 0.25}, 0.095) for side in ("LEFT", "RIGHT")),
    *(({f"{side}_HIP": 0.45, "SPINE": 0.4, "NECK": 0.15}, 0.1) for side in ("LEFT", "RIGHT")),
    *(({f"{side}_SHOULDER": 0.48, "SPINE": 0.25, "NECK": 0.1, "PELVIS": 0.17}, 0.1) for side in ("LEFT", "RIGHT")),
    ({"HEAD_CENTER": 1.0}, 0.09),
)
"""A trunk and head, each sphere as a blend of points and a radius in metres."""
_BLENDS = np.array(
    [[blend.get(Joint(point).name, 0) for point in range(POINT_COUNT)] for blend, _ in _SPHERES], np.float32
)
_RADII_M = np.array([radius_m for _, radius_m in _SPHERES])
_SPHERE_COUNT = len(_SPHERES)
_MIDDLE = _BLENDS[:-1].mean(axis=0)


class Assembly(NamedTuple):
    trunks: float
    unturned: float
    centres: float
    thick_m: float
    overhang: float
    most_overhang_m: float
    sink_m: float
    reach_m: float
    trunk_pixels: float
    apart_m: float
    kept: float
    limb_poses: float
    pixels: float
    trunk_share: float


@cache
def _turns(count: int, unturned: int) -> tuple[Rotation, np.ndarray]:
    turns = Rotation.concatenate(
        [Rotation.identity(unturned), Rotation.random(count - unturned, np.random.default_rng(0))]
    )
    return turns, np.ascontiguousarray(turns.as_matrix().transpose(1, 2, 0), np.float32)


@inlined
def _sphere_gap_m(x: Lanes, y: Lanes, z: Lanes, radius_m: float) -> Lanes:
    """Near the surface, the signed distance from a sphere's; further out it grows faster."""
    return (x * x + y * y + z * z) * (0.5 / radius_m) - 0.5 * radius_m


@kernel
def _lay_trunks(
    seen: Observation, inset_m: np.ndarray, plan: Assembly, size: float, spheres: np.ndarray, centres: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Slide each trunk (K, 3, C) along the ray through each centre until it is just behind what the camera saw.

    Returns those that stay inside the silhouette: which trunk (S,), its middle (1, 3, S), and its overhang's cost (S,).
    """
    front_m, camera, bounds = seen.front_m, seen.camera, seen.bounds
    room = spheres.shape[2] * len(centres) + LANES
    trunks, middles, costs = np.zeros(room, np.int32), np.empty((1, 3, room), np.float32), np.empty(room, np.float32)
    lanes, count = np.empty((2, LANES), np.float32), 0
    for centre in range(len(centres)):
        x, y, z = centres[centre, 0], centres[centre, 1], centres[centre, 2]
        for first in range(0, spheres.shape[2], LANES):
            depth_m, overhang_m = convert(z, np.float32), convert(0, np.float32)
            for sphere in range(_SPHERE_COUNT):
                offset, radius_m = places_at(spheres, sphere, first), size * _RADII_M[sphere]
                cells, in_view = cells_at(camera, bounds, (offset[0] + x, offset[1] + y, offset[2] + z))
                front = gather(front_m, 0, cells)
                depth_m = max(depth_m, where(front < FAR_M, front - offset[2] + (radius_m - plan.sink_m), 0.0))
                overhang_m += where(in_view, max(radius_m - gather(inset_m, 0, cells), 0.0), 0.0)
            save(lanes, 0, depth_m)
            save(lanes, LANES, overhang_m)
            for lane in range(LANES):
                if lanes[1, lane] < plan.most_overhang_m:
                    depth = lanes[0, lane]
                    trunks[count], costs[count] = first + lane, plan.overhang * lanes[1, lane]
                    middles[0, 0, count], middles[0, 1, count], middles[0, 2, count] = (
                        x * depth / z,
                        y * depth / z,
                        depth,
                    )
                    count += 1
    for axis in range(3):
        save(middles, axis * room + count, FAR_M)
    save(costs, count, 0.0)
    return trunks, middles, costs[:count]


@kernel
def _cover(
    pixels: np.ndarray,
    plan: Assembly,
    size: float,
    spheres: np.ndarray,
    chosen: np.ndarray,
    middles: np.ndarray,
    first: int,
    misses: np.ndarray,
) -> None:
    """Fill `misses` (N, 32) with each pixel's cost on each of 32 laid trunks."""
    middle, trunks = places_at(middles, 0, first), load(chosen, first)
    for sphere in range(_SPHERE_COUNT):
        offset, radius_m = gather_places(spheres, sphere, trunks), size * _RADII_M[sphere]
        x, y, z = middle[0] + offset[0], middle[1] + offset[1], middle[2] + offset[2]
        for pixel in range(len(misses)):
            gap_m = _sphere_gap_m(x - pixels[pixel, 0], y - pixels[pixel, 1], z - pixels[pixel, 2], radius_m)
            save(misses, pixel * LANES, min(gap_m, load(misses, pixel * LANES)) if sphere else gap_m)
    for pixel in range(len(misses)):
        gap_m = load(misses, pixel * LANES)
        save(misses, pixel * LANES, gap_m * gap_m / (gap_m * gap_m + plan.reach_m**2))


@kernel
def _rate_trunks(
    pixels: np.ndarray,
    plan: Assembly,
    size: float,
    spheres: np.ndarray,
    chosen: np.ndarray,
    middles: np.ndarray,
    count: int,
) -> np.ndarray:
    """(count,) the pixels' mean cost on each laid trunk."""
    costs, misses = np.empty(count + LANES, np.float32), np.empty((len(pixels), LANES), np.float32)
    for first in range(0, count, LANES):
        _cover(pixels, plan, size, spheres, chosen, middles, first, misses)
        total = convert(0, np.float32)
        for pixel in range(len(pixels)):
            total += load(misses, pixel * LANES)
        save(costs, first, total * (1 / len(pixels)))
    return costs[:count]


@kernel
def _hang_limbs(
    problem: Problem, rating: LimbRating, pose_count: int, pixels: np.ndarray, state: np.ndarray, posture
) -> float:
    """Give a state the four limbs that best explain `pixels` (N, 4) together, and return their cost less their gains."""
    model, prior, seen = problem
    pose_bones(model.shapes.offsets, state, posture)
    limb_count = len(LIMB_ROOTS)
    options = [
        rate_limbs(seen, prior, rating, limb, place_limbs(prior, pose_count, limb, state, posture), pixels)
        for limb in range(limb_count)
    ]
    least, taken, picks = np.inf, np.empty(len(pixels), np.float32), np.empty(limb_count, np.int64)
    # Each limb in turn takes its best pose given the others'. Whichever goes first has the advantage, so orders vary.
    for order in ((2, 3, 0, 1), (3, 2, 1, 0), (0, 1, 3, 2)):
        gains = np.zeros((limb_count, len(pixels)), np.float32)
        for turn in range(2 * limb_count - 1):
            limb = order[turn % limb_count]
            for pixel in range(len(pixels)):
                taken[pixel] = max(gains[limb ^ 1, pixel], gains[limb ^ 2, pixel], gains[limb ^ 3, pixel])
            pick = picks[limb] = np.argmin(net_costs(options[limb], taken))
            table = options[limb].gains
            for pixel in range(len(pixels)):
                gains[limb, pixel] = table[pick // LANES, pixel, pick % LANES]
        cost = 0.0
        for limb in range(limb_count):
            cost += options[limb].costs[picks[limb]]
        for pixel in range(len(pixels)):
            cost -= max(gains[0, pixel], gains[1, pixel], gains[2, pixel], gains[3, pixel])
        if cost < least:
            least = cost
            for limb in range(limb_count):
                set_limb(state, limb, prior, options[limb].poses[picks[limb]])
    return least


@kernel
def _complete(
    problem: Problem,
    plan: Assembly,
    rating: LimbRating,
    pixels: np.ndarray,
    spheres: np.ndarray,
    chosen: np.ndarray,
    middles: np.ndarray,
    states: np.ndarray,
) -> np.ndarray:
    """Hang limbs on each trunk, in place. Returns each body's cost, in pixels."""
    posture, pose_count = empty_posture(), min(int(plan.limb_poses), problem.prior.limb_penalties.shape[1])
    costs, misses = np.zeros(len(states)), np.empty((len(pixels), LANES), np.float32)
    left = np.empty((len(pixels), 4), np.float32)
    for index in range(len(states)):
        if index % LANES == 0:
            _cover(pixels, plan, math.exp(states[0, LOG_SCALE]), spheres, chosen, middles, index, misses)
        count = 0
        for pixel in range(len(pixels)):
            miss = left[count, 3] = misses[pixel, index % LANES]
            left[count, 0], left[count, 1], left[count, 2] = pixels[pixel, 0], pixels[pixel, 1], pixels[pixel, 2]
            count += miss > UNEXPLAINED
            costs[index] += miss * (1 + plan.trunk_share)
        costs[index] += _hang_limbs(problem, rating, pose_count, left[:count], states[index], posture)
    return costs


def assembled_starts(problem: Problem, plan: Assembly, rating: LimbRating) -> np.ndarray:
    """States (H, P), the most promising first."""
    _, prior, seen = problem
    pixels, size = seen.pixels.astype(np.float32), math.exp(typical_log_scale(prior))
    cell_m = pixels[:, 2].mean() / seen.camera.fx
    inset_m = (distance_transform_edt(seen.front_m < FAR_M) * cell_m).astype(np.float32)
    columns, rows = np.rint(pixels[:, :2] / pixels[:, 2:] * seen.camera.fx + seen.camera[4:]).astype(int).T
    insets_m = inset_m[rows, columns]
    centres = pixels[insets_m >= min(plan.thick_m, 0.7 * insets_m.max())][: int(plan.centres)]

    turns, matrices = _turns(int(plan.trunks), int(plan.unturned))
    examples = np.arange(len(turns)) % len(prior.example_angles)
    local = np.tensordot(np.vstack([_BLENDS - _MIDDLE, -_MIDDLE]), prior.example_points[:, :, : len(turns)], 1)[
        :, :, examples
    ]
    spheres = np.ascontiguousarray(np.einsum("ijc,kjc->kic", matrices, local * np.float32(size)))
    chosen, middles, overhangs = _lay_trunks(seen, inset_m, plan, size, spheres, centres)
    costs = overhangs + _rate_trunks(
        pixels[: int(plan.trunk_pixels)], plan, size, spheres, chosen, middles, len(overhangs)
    )
    if not len(costs):
        return example_states(prior, examples[:0], np.zeros((0, 3)))
    ranked = np.argpartition(costs, min(2000, len(costs) - 1))[:2000]
    ranked = ranked[np.argsort(costs[ranked], kind="stable")]
    corners = spheres[:_SPHERE_COUNT, :, chosen[ranked]] + middles[:, :, ranked]
    best = ranked[distinct(np.ascontiguousarray(corners.reshape(-1, len(ranked)).T), int(plan.kept), plan.apart_m)]

    trunks = chosen[best]
    states = example_states(prior, examples[trunks], (middles[0][:, best] + spheres[-1][:, trunks]).T)
    states[:, ANGLES : ANGLES + 3] = (turns[trunks] * Rotation.from_rotvec(states[:, ANGLES : ANGLES + 3])).as_rotvec()
    padded = np.resize(best, len(best) + LANES)
    costs = _complete(
        problem,
        plan,
        rating,
        pixels[: int(plan.pixels)],
        spheres,
        chosen[padded],
        np.ascontiguousarray(middles[:, :, padded]),
        states,
    )
    return states[np.argsort(costs + plan.pixels * overhangs[best], kind="stable")]
