"""Jumps that descent cannot make: another pose for one limb, or two limbs trading places.

With the rest of the body held still, every limb pose of the prior is scored as three capsules. It gains by the pixels
that it explains better than the rest does and by the votes, and loses by crossing empty space and by being rare.
"""

import math
from typing import NamedTuple

import numpy as np

from poselab_core.estimation.fit_descent import Problem, Stage
from poselab_core.estimation.fit_evidence_terms import (
    clearance_m,
    facing_spots,
    geman_mcclure,
    nearest_spots,
    surface_gap_m2,
)
from poselab_core.estimation.fit_model import (
    ANGLES,
    LOG_SCALE,
    Posture,
    empty_posture,
    pose_bones,
    pose_spots,
    row_at,
    triple_at,
)
from poselab_core.estimation.fit_observation import FAR_M, LANES, Observation
from poselab_core.jit import kernel
from poselab_core.skeleton.algebra import Vector, add, dot, scale, store, subtract, vector_at
from poselab_core.skeleton.joints import PARENTS, Joint

LIMB_ROOTS = np.array([Joint.LEFT_SHOULDER, Joint.RIGHT_SHOULDER, Joint.LEFT_HIP, Joint.RIGHT_HIP])
"""Limb l is of kind `l // 2` in the prior, and its twin is limb `l ^ 1`."""

_RADII_M = np.array([[0.045, 0.035, 0.02], [0.075, 0.05, 0.035]])
"""Of the three bones of an arm and of a leg."""


class LimbSearch(NamedTuple):
    reach_m: float
    """Wider than the cost's, since the prior's limb poses lie a few centimetres apart."""
    free_space: float
    rarity: float
    apart_m: float
    shortlist: float
    votes: float


@kernel
def _place_limbs(limb_points: np.ndarray, limb: int, state: np.ndarray, posture: Posture) -> np.ndarray:
    """(3, 3, L) float32 camera-space middle joint, end joint and tip of each of the prior's poses for this limb."""
    root, local = LIMB_ROOTS[limb], limb_points[limb // 2]
    origin, size = add(triple_at(state, 0), vector_at(posture.places, root)), math.exp(state[LOG_SCALE])
    frame, side = posture.frames[PARENTS[root]], -1.0 if limb % 2 else 1.0
    placed = np.empty_like(local)
    for link in range(3):
        x, y, z = local[link, 0], local[link, 1], local[link, 2]
        for axis in range(3):
            start, by_x = np.float32(origin[axis]), np.float32(side * size * frame[0, axis])
            by_y, by_z = np.float32(size * frame[1, axis]), np.float32(size * frame[2, axis])
            line = placed[link, axis]
            for pose in range(len(line)):
                line[pose] = start + by_x * x[pose] + by_y * y[pose] + by_z * z[pose]
    return placed


@kernel
def _link_at(placed: np.ndarray, link: int, pose: int) -> Vector:
    return np.float64(placed[link, 0, pose]), np.float64(placed[link, 1, pose]), np.float64(placed[link, 2, pose])


@kernel
def _distances_m2(placed: np.ndarray, middle: Vector, end: Vector) -> np.ndarray:
    """(L,) summed squared distances of each pose's middle and end joints from these."""
    squared = np.zeros(placed.shape[2], np.float32)
    for link, target in enumerate((middle, end)):
        for axis in range(3):
            line, origin = placed[link, axis], np.float32(target[axis])
            for pose in range(len(line)):
                squared[pose] += (line[pose] - origin) * (line[pose] - origin)
    return squared


@kernel
def _copies(state: np.ndarray, count: int) -> np.ndarray:
    states = np.empty((count, len(state)))
    for row in range(count):
        store(states, row, state)
    return states


@kernel
def _set_limb(state: np.ndarray, limb: int, limb_angles: np.ndarray, pose: int) -> None:
    for link in range(3):
        for index in range(3):
            state[ANGLES + 3 * (LIMB_ROOTS[limb] + link) + index] = limb_angles[limb // 2, pose, link, index]


@kernel
def swap_limbs(problem: Problem, state: np.ndarray) -> np.ndarray:
    """Two states (2, P): the arms, then the legs, each as near as the prior has to where its twin is."""
    posture, swapped = empty_posture(), _copies(state, 2)
    pose_bones(problem.model.shapes.offsets, state, posture)
    for limb in range(len(LIMB_ROOTS)):
        twin, pelvis = LIMB_ROOTS[limb ^ 1], triple_at(state, 0)
        middle, end = add(pelvis, vector_at(posture.places, twin + 1)), add(pelvis, vector_at(posture.places, twin + 2))
        placed = _place_limbs(problem.prior.limb_points, limb, state, posture)
        _set_limb(swapped[limb // 2], limb, problem.prior.limb_angles, np.argmin(_distances_m2(placed, middle, end)))
    return swapped


@kernel
def _unexplained(
    problem: Problem, stage: Stage, reach_m: float, limb: int, state: np.ndarray, posture: Posture
) -> np.ndarray:
    """(4, padded) float32 place and cost of the pixels that the body fails to explain without this limb."""
    pixels, pelvis, root = problem.seen.pixels, triple_at(state, 0), LIMB_ROOTS[limb]
    bones, places, normals = problem.model.bones, posture.places, posture.normals
    spots, packed = facing_spots(pelvis, posture)
    for index in range(len(spots)):
        if root <= bones[spots[index], 0] < root + 3:
            packed[0, index] = FAR_M
    nearest = nearest_spots(pixels, spots, packed)
    found, count = np.zeros((4, len(pixels) + LANES), np.float32), 0
    for pixel in range(len(pixels)):
        place = vector_at(pixels, pixel)
        error = subtract(add(pelvis, vector_at(places, nearest[pixel])), place)
        miss = geman_mcclure(
            surface_gap_m2(error, vector_at(normals, nearest[pixel]), stage.sliding), stage.surface_reach_m
        )[0]
        if miss > 0.35:
            found[0, count], found[1, count], found[2, count] = place
            found[3, count] = miss
            count += 1
    return found[:, : (count + LANES - 1) // LANES * LANES].copy()


@kernel
def _explained(
    pixels: np.ndarray, joints: tuple[Vector, Vector, Vector, Vector], radii_m: Vector, reach_m: float, gaps: np.ndarray
) -> float:
    """By how much three capsules lower the cost of `_unexplained` pixels; `gaps` is scratch."""
    zero, one, reach_m2 = np.float32(0), np.float32(1), np.float32(reach_m**2)
    for pixel in range(len(gaps)):
        gaps[pixel] = FAR_M
    for link in range(3):
        start, bone = joints[link], subtract(joints[link + 1], joints[link])
        # A pixel lies on the near side of a limb, so the axis is brought forward to meet it.
        start_x, start_y, start_z = (
            np.float32(start[0]),
            np.float32(start[1]),
            np.float32(start[2] - 0.5 * radii_m[link]),
        )
        bone_x, bone_y, bone_z = np.float32(bone[0]), np.float32(bone[1]), np.float32(bone[2])
        per_length, thickness_m2 = np.float32(1 / dot(bone, bone)), np.float32(radii_m[link] ** 2)
        for pixel in range(len(gaps)):
            x, y, z = pixels[0, pixel] - start_x, pixels[1, pixel] - start_y, pixels[2, pixel] - start_z
            along = min(max((x * bone_x + y * bone_y + z * bone_z) * per_length, zero), one)
            x, y, z = x - along * bone_x, y - along * bone_y, z - along * bone_z
            gaps[pixel] = min(gaps[pixel], max(x * x + y * y + z * z - thickness_m2, zero))
    gain = zero
    for pixel in range(len(gaps)):
        gain += max(pixels[3, pixel] - gaps[pixel] / (gaps[pixel] + reach_m2), zero)
    return gain


@kernel
def _vote_densities(seen: Observation, stage: Stage, root: int, placed: np.ndarray) -> np.ndarray:
    """(L,) the product of the middle and end joints' densities, as in `vote_cost`."""
    product, sharpness = np.ones(placed.shape[2], np.float32), np.float32(1 / stage.vote_reach_m**2)
    for link in range(2):
        point, density = root + 1 + link, np.full(placed.shape[2], stage.vote_doubt, np.float32)
        for mode in range(seen.modes.shape[1]):
            target, weight = row_at(seen.modes, point, mode), np.float32(seen.mode_weights[point, mode])
            x, y, z = np.float32(target[0]), np.float32(target[1]), np.float32(target[2])
            for pose in range(len(density)):
                dx, dy, dz = placed[link, 0, pose] - x, placed[link, 1, pose] - y, placed[link, 2, pose] - z
                spread = np.float32(1) + sharpness * (dx * dx + dy * dy + dz * dz)
                density[pose] += weight / (spread * spread)
        for pose in range(len(density)):
            product[pose] *= density[pose]
    return product


@kernel
def _score_limbs(
    problem: Problem,
    stage: Stage,
    search: LimbSearch,
    limb: int,
    state: np.ndarray,
    posture: Posture,
    placed: np.ndarray,
) -> np.ndarray:
    """(L,) rough costs of the placed poses; infinite for those that are plainly in empty space."""
    seen, root = problem.seen, LIMB_ROOTS[limb]
    front_m, camera, bounds, penalties = seen.front_m, seen.camera, seen.bounds, problem.prior.limb_penalties[limb // 2]
    origin, radii_m = add(triple_at(state, 0), vector_at(posture.places, root)), vector_at(_RADII_M, limb // 2)
    pixels = _unexplained(problem, stage, search.reach_m, limb, state, posture)
    densities, gaps = _vote_densities(seen, stage, root, placed), np.empty(pixels.shape[1], np.float32)
    costs = np.full(placed.shape[2], np.inf, np.float32)
    for pose in range(len(costs)):
        middle, end, tip = _link_at(placed, 0, pose), _link_at(placed, 1, pose), _link_at(placed, 2, pose)
        exposed = 0
        for probe in (scale(add(middle, end), 0.5), middle, end, scale(add(origin, middle), 0.5), tip):
            exposed += clearance_m(front_m, camera, bounds, probe) > 0.02
            if exposed > search.shortlist:
                break
        else:
            gain = _explained(pixels, (origin, middle, end, tip), radii_m, search.reach_m, gaps)
            costs[pose] = (
                search.free_space * exposed
                + search.rarity * penalties[pose]
                - search.votes * math.log(densities[pose])
                - stage.surface * gain / len(seen.pixels)
            )
    return costs


@kernel
def other_limbs(
    problem: Problem, stage: Stage, search: LimbSearch, state: np.ndarray, limb: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` states (H, P) with this limb somewhere new, and how much worse than its present place each looks."""
    posture, root, pelvis = empty_posture(), LIMB_ROOTS[limb], triple_at(state, 0)
    pose_bones(problem.model.shapes.offsets, state, posture)
    pose_spots(problem.model, state, posture)
    placed = _place_limbs(problem.prior.limb_points, limb, state, posture)
    costs = _score_limbs(problem, stage, search, limb, state, posture, placed)
    states, handicaps = _copies(state, count), np.empty(count)
    middle, end = add(pelvis, vector_at(posture.places, root + 1)), add(pelvis, vector_at(posture.places, root + 2))
    present = FAR_M
    for found in range(count):
        squared = _distances_m2(placed, middle, end)
        for pose in range(len(costs)):
            if squared[pose] < search.apart_m**2:
                if not found:
                    present = min(present, costs[pose])
                costs[pose] = np.inf
        best = np.argmin(costs)
        if costs[best] == np.inf:
            return states[:found], handicaps[:found]
        handicaps[found] = costs[best] - present
        _set_limb(states[found], limb, problem.prior.limb_angles, best)
        middle, end = _link_at(placed, 0, best), _link_at(placed, 1, best)
    return states, handicaps
