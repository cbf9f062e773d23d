"""Yang's kinematic checks: of each joint's modes, take those that together make the most plausible skeleton."""

import math

import numpy as np

from poselab_core.estimation.modes import MODES, Modes
from poselab_core.forest.crops import EMPTY, Crop, cell_depth_m
from poselab_core.jit import kernel
from poselab_core.skeleton.algebra import Vector, add, length, scale, subtract, vector_at
from poselab_core.skeleton.joints import PARENTS, POINT_COUNT

_LENGTH_SLACK_M = 0.035
_LENGTH_SLACK_SHARE = 0.08
"""A bone's standard deviation: the error of its ends, plus this share of its length for differences in build."""
_MOST_LENGTH_COST = 5.0
_FREE_SPACE_COST = 1.4
_DEPTH_SLACK_M = 0.05


@kernel
def _in_free_space(crop: Crop, point: Vector) -> bool:
    """Whether the camera sees through this point, in its cell and the eight around it."""
    grid = crop.grids[0]
    depth = max(point[2], 0.05)
    x = round((point[0] / depth - grid["left"]) / grid["step"])
    y = round((point[1] / depth - grid["top"]) / grid["step"])
    for row in range(max(y - 1, 0), min(y + 2, grid["height"])):
        for column in range(max(x - 1, 0), min(x + 2, grid["width"])):
            code = crop.cells[row * grid["width"] + column]
            if code != EMPTY and cell_depth_m(grid, code) < depth + _DEPTH_SLACK_M:
                return False
    return True


@kernel
def _bone_cost(crop: Crop, start: Vector, end: Vector, expected_m: float) -> float:
    bone = subtract(end, start)
    error = (length(bone) - expected_m) / (_LENGTH_SLACK_M + _LENGTH_SLACK_SHARE * expected_m)
    cost = min(0.5 * error * error, _MOST_LENGTH_COST)
    # Depth varies linearly along a bone, unless something nearer hides it.
    for along in (0.35, 0.65, 1.0):
        cost += _FREE_SPACE_COST * _in_free_space(crop, add(start, scale(bone, along)))
    return cost


@kernel
def choose_modes(modes: Modes, bone_length_m: np.ndarray, crop: Crop) -> np.ndarray:
    """(25,) which mode of each point to take: the least total cost over the tree, by dynamic programming."""
    costs, best_given_parent = np.empty((POINT_COUNT, MODES)), np.zeros((POINT_COUNT, MODES), np.int64)
    for point in range(POINT_COUNT):
        for mode in range(MODES):
            costs[point, mode] = -math.log(max(modes.scores[point, mode], 1e-12))
    for point in range(POINT_COUNT - 1, 0, -1):
        parent = PARENTS[point]
        for parent_mode in range(MODES):
            start, least = vector_at(modes.places[parent], parent_mode), np.inf
            for mode in range(MODES):
                if costs[point, mode] < least:
                    end = vector_at(modes.places[point], mode)
                    cost = costs[point, mode] + _bone_cost(crop, start, end, bone_length_m[point])
                    if cost < least:
                        least, best_given_parent[point, parent_mode] = cost, mode
            costs[parent, parent_mode] += least
    chosen = np.empty(POINT_COUNT, np.int64)
    chosen[0] = costs[0].argmin()
    for point in range(1, POINT_COUNT):
        chosen[point] = best_given_parent[point, chosen[PARENTS[point]]]
    return chosen
