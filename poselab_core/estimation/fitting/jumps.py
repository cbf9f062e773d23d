"""Jumps that descent cannot make: another pose for one limb, or two limbs trading places."""

import math

import numpy as np

from poselab_core.estimation.fitting.descent import Problem, Stage
from poselab_core.estimation.fitting.evidence_terms import (
    VOTE_DOUBT,
    facing_spots,
    geman_mcclure,
    nearest_spots,
    surface_gap_m2,
)
from poselab_core.estimation.fitting.lanes import places_at
from poselab_core.estimation.fitting.limbs import (
    UNEXPLAINED,
    LimbRating,
    net_costs,
    place_limbs,
    rate_limbs,
    set_limb,
)
from poselab_core.estimation.fitting.model import Posture, empty_posture, pose_bones, pose_spots, row_at, triple_at
from poselab_core.estimation.fitting.observation import FAR_M, Observation
from poselab_core.jit import loose_kernel
from poselab_core.simd import LANES, load, save
from poselab_core.skeleton.algebra import Vector, add, store, subtract, vector_at
from poselab_core.skeleton.joints import LIMB_ROOTS

_APART_M = 0.18
"""Descent finds limb poses that are nearer than this."""


@loose_kernel
def _distances_m2(placed: np.ndarray, link: int, target: Vector) -> np.ndarray:
    """(L,) squared distances of one joint of every placed limb from a target."""
    squared = np.empty(placed.shape[2], np.float32)
    for first in range(0, len(squared), LANES):
        x, y, z = places_at(placed, link, first)
        x, y, z = x - target[0], y - target[1], z - target[2]
        save(squared, first, x * x + y * y + z * z)
    return squared


@loose_kernel
def _limb_distances_m2(placed: np.ndarray, middle: Vector, end: Vector) -> np.ndarray:
    squared, ends = _distances_m2(placed, 1, middle), _distances_m2(placed, 2, end)
    for first in range(0, len(squared), LANES):
        save(squared, first, load(squared, first) + load(ends, first))
    return squared


@loose_kernel
def _copies(state: np.ndarray, count: int) -> np.ndarray:
    states = np.empty((count, len(state)))
    for row in range(count):
        for parameter in range(len(state)):
            states[row, parameter] = state[parameter]
    return states


@loose_kernel
def swap_limbs(problem: Problem, state: np.ndarray) -> np.ndarray:
    """Two states (2, P): the arms, then the legs, each as near as the prior has to where its twin is."""
    model, prior, _ = problem
    posture, swapped, pelvis = empty_posture(), _copies(state, 2), triple_at(state, 0)
    pose_bones(model.shapes.offsets, state, posture)
    for limb in range(len(LIMB_ROOTS)):
        twin = LIMB_ROOTS[limb ^ 1]
        middle, end = add(pelvis, vector_at(posture.places, twin + 1)), add(pelvis, vector_at(posture.places, twin + 2))
        placed = place_limbs(prior, prior.limb_penalties.shape[1], limb, state, posture)
        set_limb(swapped[limb // 2], limb, prior, int(np.argmin(_limb_distances_m2(placed, middle, end))))
    return swapped


@loose_kernel
def _unexplained(problem: Problem, stage: Stage, root: int, pelvis: Vector, posture: Posture) -> np.ndarray:
    """(N, 4) float32 place and cost of the pixels that the body fails to explain without the limb at `root`."""
    pixels, bones, places, normals = problem.seen.pixels, problem.model.bones, posture.places, posture.normals
    spots, packed = facing_spots(pelvis, posture)
    for index in range(len(spots)):
        if root <= bones[spots[index], 0] < root + 3:
            packed[0, index] = FAR_M
    nearest = nearest_spots(pixels, spots, packed)
    found, count = np.empty((len(pixels), 4), np.float32), 0
    for pixel in range(len(pixels)):
        place, spot = vector_at(pixels, pixel), nearest[pixel]
        gap_m2 = surface_gap_m2(
            subtract(add(pelvis, vector_at(places, spot)), place), vector_at(normals, spot), stage.sliding
        )
        miss = geman_mcclure(gap_m2, stage.surface_reach_m)[0]
        store(found, count, (*place, miss))
        count += miss > UNEXPLAINED
    return found[:count]


@loose_kernel
def _vote_densities(seen: Observation, stage: Stage, point: int, placed: np.ndarray, link: int) -> np.ndarray:
    """(L,) the density that `vote_cost` would find for one joint of every placed limb."""
    density = np.full(placed.shape[2], VOTE_DOUBT, np.float32)
    for mode in range(seen.modes.shape[1]):
        squared = _distances_m2(placed, link, row_at(seen.modes, point, mode))
        for first in range(0, len(density), LANES):
            spread = load(squared, first) * (1 / stage.vote_reach_m**2) + 1.0
            save(density, first, load(density, first) + seen.mode_weights[point, mode] / (spread * spread))
    return density


@loose_kernel
def other_limbs(
    problem: Problem, stage: Stage, rating: LimbRating, state: np.ndarray, limb: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` states (H, P) with this limb somewhere new, and by how much each looks worse than now."""
    model, prior, seen = problem
    posture, root, pelvis = empty_posture(), LIMB_ROOTS[limb], triple_at(state, 0)
    pose_bones(model.shapes.offsets, state, posture)
    pose_spots(model, state, posture)
    placed = place_limbs(prior, prior.limb_penalties.shape[1], limb, state, posture)
    pixels = _unexplained(problem, stage, root, pelvis, posture)
    options = rate_limbs(seen, prior, rating, limb, placed, pixels)
    poses, costs = options.poses, net_costs(options, np.zeros(len(pixels), np.float32))
    middles, ends = _vote_densities(seen, stage, root + 1, placed, 1), _vote_densities(seen, stage, root + 2, placed, 2)
    for option, pose in enumerate(poses):
        surface_cost = costs[option] * stage.surface / len(seen.pixels)
        costs[option] = surface_cost - stage.votes * math.log(middles[pose] * ends[pose])

    states, handicaps, present = _copies(state, count), np.empty(count), FAR_M
    middle, end = add(pelvis, vector_at(posture.places, root + 1)), add(pelvis, vector_at(posture.places, root + 2))
    for found in range(count):
        squared = _limb_distances_m2(placed, middle, end)
        for option, pose in enumerate(poses):
            if squared[pose] < _APART_M**2:
                present = present if found else min(present, costs[option])
                costs[option] = np.inf
        best = np.argmin(costs)
        handicaps[found] = costs[best] - present
        set_limb(states[found], limb, prior, poses[best])
        middle, end = vector_at(placed[1].T, poses[best]), vector_at(placed[2].T, poses[best])
    return states, handicaps
