"""What pixels say about joints: by their offsets (Girshick et al.), or by their parts (Shotton et al.)."""

import numpy as np

from poselab_core.forest.leaves import OFFSET_STEP_M, Leaves, vote_weight
from poselab_core.forest.meanshift import ROW, weight_at
from poselab_core.jit import kernel
from poselab_core.simd import LANES, convert, load, save


@kernel
def offset_votes(leaves: Leaves, reached: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A cloud with each tree's vote from each pixel."""
    trees, pixels = reached.shape
    cloud, votes = np.empty((pixels * trees, 4, LANES), np.float32), leaves.votes
    for pixel in range(pixels):
        for tree in range(trees):
            leaf, row = reached[tree, pixel], pixel * trees + tree
            squared = convert(0, np.float32)
            for axis in range(3):
                offset = convert(load(votes, leaf * ROW + axis * LANES), np.float32) * OFFSET_STEP_M
                save(cloud, row * ROW + axis * LANES, offset + points[pixel, axis])
                squared += offset * offset
            share = convert(load(votes, leaf * ROW + 3 * LANES), np.float32) * (1 / 127)
            save(cloud, row * ROW + 3 * LANES, vote_weight(share, squared) * (1 / (pixels * trees)))
    return cloud


@kernel
def part_votes(
    leaves: Leaves, reached: np.ndarray, points: np.ndarray, own_parts: np.ndarray, at_borders: bool
) -> np.ndarray:
    """A cloud in which each pixel votes for its own place, by its area and its chance of showing each point's part.

    With `at_borders`, a point that has two parts lies where they meet, so their chances multiply.
    """
    trees, pixels = reached.shape
    cloud, chances = np.zeros((pixels, 4, LANES), np.float32), np.empty(LANES, np.float32)
    pairs, mean_depth = np.argwhere(own_parts), points[:, 2].mean()
    for pixel in range(pixels):
        total = convert(0, np.float32)
        for tree in range(trees):
            total += convert(load(leaves.parts, reached[tree, pixel] * LANES), np.float32)
        save(chances, 0, total * (1 / (255 * trees)))
        weights = cloud[pixel, 3]
        for pair in range(len(pairs)):
            point, chance = pairs[pair, 0], chances[pairs[pair, 1]]
            meets = at_borders and pair > 0 and pairs[pair - 1, 0] == point
            weights[point] = 4 * weights[point] * chance if meets else weights[point] + chance
        for axis in range(3):
            save(cloud, pixel * ROW + axis * LANES, points[pixel, axis])
        chance = weight_at(cloud, pixel)
        save(cloud, pixel * ROW + 3 * LANES, chance * chance * ((points[pixel, 2] / mean_depth) ** 2 / pixels))
    return cloud
