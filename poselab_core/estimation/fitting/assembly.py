"""Hanging four limbs on a trunk so that together they explain the most pixels."""

import math

import numpy as np

from poselab_core.estimation.fitting.descent import Problem
from poselab_core.estimation.fitting.limbs import (
    UNEXPLAINED,
    LimbRating,
    net_costs,
    place_limbs,
    rate_limbs,
    set_limb,
)
from poselab_core.estimation.fitting.model import LOG_SCALE, Posture, empty_posture, pose_bones, triple_at
from poselab_core.estimation.fitting.trunks import SPHERE_BLENDS, SPHERE_COUNT, SPHERE_RADII_M, sphere_gap_m, trunk_miss
from poselab_core.jit import loose_kernel
from poselab_core.simd import LANES
from poselab_core.skeleton.algebra import add, scale, store, vector_at
from poselab_core.skeleton.joints import LIMB_ROOTS, POINT_COUNT

_PIXELS = 64
_LIMB_POSES = 640
_RATING = LimbRating(reach_m=0.06, exposure=0.4, most_exposed=2.0, rarity=0.25)
"""Lenient, as the trunk is only roughly in place."""


@loose_kernel
def _left_by_trunk(pixels: np.ndarray, state: np.ndarray, posture: Posture) -> tuple[np.ndarray, float]:
    """The pixels that the trunk fails to explain, as `rate_limbs` takes them, and the cost of all."""
    gaps_m, size, places = np.full(len(pixels), np.inf), math.exp(state[LOG_SCALE]), posture.places
    for sphere in range(SPHERE_COUNT):
        centre = triple_at(state, 0)
        for point in range(POINT_COUNT):
            centre = add(centre, scale(vector_at(places, point), SPHERE_BLENDS[sphere, point]))
        for pixel in range(len(pixels)):
            x, y, z = pixels[pixel, 0] - centre[0], pixels[pixel, 1] - centre[1], pixels[pixel, 2] - centre[2]
            gaps_m[pixel] = min(gaps_m[pixel], sphere_gap_m(x, y, z, size * SPHERE_RADII_M[sphere]))
    left, count, cost = np.empty((len(pixels), 4), np.float32), 0, 0.0
    for pixel in range(len(pixels)):
        miss = trunk_miss(gaps_m[pixel])
        store(left, count, (*vector_at(pixels, pixel), miss))
        count += miss > UNEXPLAINED
        cost += miss
    return left[:count], cost


@loose_kernel
def _hang_limbs(problem: Problem, pixels: np.ndarray, state: np.ndarray, posture: Posture) -> float:
    """Give a state the limbs that best explain `pixels` (N, 4), and return their cost less their gains."""
    _, prior, seen = problem
    limb_count, pose_count = len(LIMB_ROOTS), min(_LIMB_POSES, prior.limb_penalties.shape[1])
    options = [
        rate_limbs(seen, prior, _RATING, limb, place_limbs(prior, pose_count, limb, state, posture), pixels)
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


@loose_kernel
def assemble(problem: Problem, states: np.ndarray) -> np.ndarray:
    """Replace the limbs of each state (H, P). Returns each body's rough cost, in pixels."""
    posture, costs = empty_posture(), np.empty(len(states))
    for index in range(len(states)):
        pose_bones(problem.model.shapes.offsets, states[index], posture)
        left, cost = _left_by_trunk(problem.seen.pixels[:_PIXELS], states[index], posture)
        costs[index] = cost + _hang_limbs(problem, left, states[index], posture)
    return costs
