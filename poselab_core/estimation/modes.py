"""The strongest few modes of each joint's weighted votes."""

from typing import NamedTuple

import numpy as np

from poselab_core.forest.meanshift import closeness, density, pick, place_at, shift, weight_at
from poselab_core.jit import kernel
from poselab_core.simd import LANES, convert, load, save, where
from poselab_core.skeleton.joints import POINT_COUNT

MODES = 4
_SEEDS = 20
_STEPS = 3
_SEED_VOTES = 400
"""Seeds are compared on this many votes; only the winners climb on all."""
_FIRST_REACH = 1.3
"""A seed lies off its mode, so it is rated, and takes its first step, with a radius this much wider."""
_FAINT_SCORE = 1e-3
"""Keeps a lone, faint mode from seeming sure."""


class Modes(NamedTuple):
    places: np.ndarray
    """(25, MODES, 3) camera-space metres."""
    scores: np.ndarray
    """(25, MODES) the weight of the votes near each; zero where there is no further mode."""


def total_support(modes: Modes) -> np.ndarray:
    """(25,) what to divide a mode's score by for its share of its point's votes."""
    return modes.scores.sum(axis=1, dtype=np.float64) + _FAINT_SCORE


@kernel
def find_modes(cloud: np.ndarray, radius: float) -> Modes:
    """Modes of a cloud (see `forest.meanshift`) whose rows come in no spatial order."""
    count = len(cloud)
    seeds = np.zeros((_SEEDS, 4, LANES), np.float32)
    for seed in range(min(_SEEDS, count)):
        best, strongest = place_at(cloud, seed), weight_at(cloud, seed)
        for row in range(seed + _SEEDS, count, _SEEDS):
            best = pick(weight_at(cloud, row) > strongest, place_at(cloud, row), best)
            strongest = max(strongest, weight_at(cloud, row))
        support = density(cloud, min(count, _SEED_VOTES), best, _FIRST_REACH * radius) + strongest
        for column, values in enumerate((*best, support)):
            save(seeds, (seed * 4 + column) * LANES, values)

    found = np.zeros((MODES, 4, LANES), np.float32)
    for mode in range(MODES):
        best, strongest = place_at(seeds, 0), convert(0, np.float32)
        for seed in range(_SEEDS):
            best = pick(weight_at(seeds, seed) > strongest, place_at(seeds, seed), best)
            strongest = max(strongest, weight_at(seeds, seed))
        start = best
        for step in range(_STEPS):
            best, score = shift(cloud, count, best, radius if step else _FIRST_REACH * radius)
        for earlier in range(mode):
            score = where(closeness(best, place_at(found, earlier), 0.5 * radius) > 0, 0, score)
        for column, values in enumerate((*best, where(strongest > 0, score, 0))):
            save(found, (mode * 4 + column) * LANES, values)
        for seed in range(_SEEDS):
            place, slot = place_at(seeds, seed), (seed * 4 + 3) * LANES
            spent = closeness(place, best, radius) + closeness(place, start, 0.5 * radius) > 0
            save(seeds, slot, where(spent, 0, load(seeds, slot)))

    modes = Modes(np.empty((POINT_COUNT, MODES, 3), np.float32), np.empty((POINT_COUNT, MODES), np.float32))
    for point in range(POINT_COUNT):
        for mode in range(MODES):
            modes.scores[point, mode] = found[mode, 3, point]
            for axis in range(3):
                modes.places[point, mode, axis] = found[mode, axis, point]
    return modes
