"""A part label and a surface point for every pixel."""

import numpy as np

from poselab_core.forest.crops import Crop, make_crop
from poselab_core.forest.inference import Forest, find_leaves
from poselab_core.forest.leaves import SURFACE_LANE, Leaves
from poselab_core.imaging.camera import Intrinsics
from poselab_core.imaging.pictures import Picture
from poselab_core.jit import kernel
from poselab_core.simd import LANE_NUMBERS, LANES, convert, greatest_lane, load

_AGREEMENT_M = 0.12
"""Two trees support each other if their surface points are nearer than this."""
_EDGE_CM = 8
"""A pixel further than this from its cell's depth lies across an edge from it."""
_NEIGHBOURS = np.array([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)])


@kernel
def _likeliest_parts(leaves: Leaves, reached: np.ndarray) -> np.ndarray:
    labels, parts = np.empty(reached.shape[1], np.uint8), leaves.parts
    for cell in range(len(labels)):
        total = convert(0, np.int32)
        for tree in range(len(reached)):
            total += convert(load(parts, reached[tree, cell] * LANES), np.int32)
        labels[cell] = greatest_lane((total << 8) | load(LANE_NUMBERS, 0)) & 0xFF
    return labels


@kernel
def _likeliest_surface(leaves: Leaves, reached: np.ndarray, template: np.ndarray) -> np.ndarray:
    """Of the trees' surface points, the one with most support from the others."""
    surface, trees = np.empty(reached.shape[1], np.uint16), len(reached)
    offered, weights = np.empty(trees, np.uint16), np.empty(trees, np.float32)
    for cell in range(len(surface)):
        for tree in range(trees):
            offered[tree] = leaves.surface[reached[tree, cell]]
            weights[tree] = 1 + leaves.votes[reached[tree, cell], 3, SURFACE_LANE]
        most = -1.0
        for own in offered:
            support = 0.0
            for tree, other in enumerate(offered):
                squared = 0.0
                for axis in range(3):
                    squared += (template[own, axis] - template[other, axis]) ** 2
                support += weights[tree] * max(1 - squared / _AGREEMENT_M**2, 0)
            if support > most:
                most, surface[cell] = support, own
    return surface


@kernel
def _cell_of_each_pixel(crop: Crop, picture: Picture, intrinsics: Intrinsics) -> np.ndarray:
    """The cell under each pixel; at an edge, whichever around it is nearest in depth. -1 where there is none."""
    grid = crop.grids[0]
    width, height = grid["width"], grid["height"]
    numbers, owners = np.full(width * height, -1, np.int32), np.empty(len(picture.depth_mm), np.int32)
    for cell in range(len(crop.x)):
        numbers[crop.y[cell] * width + crop.x[cell]] = cell
    pixel, per_column = 0, 1 / (intrinsics.fx * grid["step"])
    first_x = 0.5 - intrinsics.cx * per_column - grid["left"] / grid["step"]
    for run in range(len(picture.runs)):
        y = int(((picture.runs[run, 0] - intrinsics.cy) / intrinsics.fy - grid["top"]) / grid["step"] + 0.5)
        for column in range(picture.runs[run, 1], picture.runs[run, 2]):
            place = min(max(y, 1), height - 2) * width + min(max(int(first_x + column * per_column), 1), width - 2)
            code = picture.depth_mm[pixel] / 10 - 100 * grid["near_m"]
            best, least = numbers[place], abs(crop.cells[place] - code)
            if least > _EDGE_CM:
                for step in range(len(_NEIGHBOURS)):
                    other = place + _NEIGHBOURS[step, 1] * width + _NEIGHBOURS[step, 0]
                    if numbers[other] >= 0 and (best < 0 or abs(crop.cells[other] - code) < least):
                        best, least = numbers[other], abs(crop.cells[other] - code)
            owners[pixel] = best
            pixel += 1
    return owners


@kernel
def segment(
    forest: Forest, picture: Picture, intrinsics: Intrinsics, template: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The label and surface point of each of the picture's pixels."""
    crop = make_crop(picture, intrinsics, forest.cell_m, 0.5, 0.5)
    reached = find_leaves(forest, crop, np.arange(len(crop.x)))
    cell_labels = _likeliest_parts(forest.leaves, reached)
    cell_surface = _likeliest_surface(forest.leaves, reached, template)
    labels, surface = np.zeros(len(picture.depth_mm), np.uint8), np.zeros(len(picture.depth_mm), np.uint16)
    for pixel, cell in enumerate(_cell_of_each_pixel(crop, picture, intrinsics)):
        if cell >= 0:
            labels[pixel], surface[pixel] = cell_labels[cell], cell_surface[cell]
    return labels, surface
