"""Cutting a frame of a room into the figures that could be a person."""

from typing import NamedTuple

import numpy as np

from poselab_core.estimation.floor import Plane, depth_tolerance_m, find_surfaces
from poselab_core.imaging.camera import Intrinsics
from poselab_core.jit import kernel

_SMALLEST_BODY_M2, _LARGEST_BODY_M2 = 0.1, 1.7
"""Silhouettes: from someone seen from straight above to a large person with the chair that they sit on."""

_LONGEST_BODY_M = 3.2
_LARGEST_LIMB_M2 = 0.2

_STEP_M = 0.05
"""Neighbouring readings further apart than this, the sensor's noise and a steep slope are on different things."""

_LIMB_BEFORE_M, _LIMB_BEHIND_M = 0.65, 0.3
"""How far a limb whose root is hidden may lie before, or behind, the part of the body that it borders in the image."""

_HOLE_M = 0.06
"""Shadows and dark cloth leave holes; pieces still border each other across one this wide."""

_MAX_FIGURES = 6


class Figure(NamedTuple):
    """Something of a person's size."""

    depth_mm: np.ndarray
    """The frame with only this figure's readings."""
    area_m2: float
    centre: np.ndarray
    """(3,) in camera metres."""
    framed: float
    """The share of its outline that is not the image's border."""


class Room(NamedTuple):
    floor: Plane | None
    figures: list[Figure]
    """Likeliest first, going by size and outline alone."""


class _Pieces(NamedTuple):
    """Connected surfaces; piece 0 stands for the pixels without a reading."""

    image: np.ndarray
    area_m2: np.ndarray
    low: np.ndarray
    high: np.ndarray
    """(P, 3) corners of each piece's box in camera space."""


@kernel
def _changed(depth_mm: np.ndarray, empty_mm: np.ndarray) -> np.ndarray:
    """Readings in front of the empty room. Its edges flicker, so a reading must match none of the pixels around it."""
    height, width = depth_mm.shape
    changed = np.zeros(depth_mm.shape, np.bool_)
    for row in range(height):
        for column in range(width):
            depth = np.float64(depth_mm[row, column])
            margin = 20 + 1500 * depth_tolerance_m(depth / 1000)
            new = empty_mm[row, column] == 0 or depth < empty_mm[row, column] - margin
            if new:
                for near_row in range(max(row - 1, 0), min(row + 2, height)):
                    for near_column in range(max(column - 1, 0), min(column + 2, width)):
                        new &= abs(depth - empty_mm[near_row, near_column]) > margin / 2
            changed[row, column] = new
    return changed


@kernel
def _connect(depth_mm: np.ndarray, intrinsics: Intrinsics) -> _Pieces:
    """Flood fill across neighbours of about the same depth."""
    height, width = depth_mm.shape
    image, stack = np.zeros((height, width), np.int32), np.empty((height * width, 2), np.int16)
    count = 0
    for seed_row in range(height):
        for seed_column in range(width):
            if depth_mm[seed_row, seed_column] == 0 or image[seed_row, seed_column]:
                continue
            count += 1
            image[seed_row, seed_column], stack[0, 0], stack[0, 1], waiting = count, seed_row, seed_column, 1
            while waiting:
                waiting -= 1
                row, column = stack[waiting, 0], stack[waiting, 1]
                depth = depth_mm[row, column] / 1000
                step = _STEP_M + depth_tolerance_m(depth) + 2 * depth / intrinsics.fx
                for y, x in (
                    (row - 1, column + 0),
                    (row + 1, column + 0),
                    (row + 0, column - 1),
                    (row + 0, column + 1),
                ):
                    unvisited = 0 <= y < height and 0 <= x < width and depth_mm[y, x] > 0 and image[y, x] == 0
                    if unvisited and abs(depth_mm[y, x] / 1000 - depth) < step:
                        image[y, x], stack[waiting, 0], stack[waiting, 1] = count, y, x
                        waiting += 1

    pieces = _Pieces(image, np.zeros(count + 1), np.full((count + 1, 3), np.inf), np.full((count + 1, 3), -np.inf))
    for row in range(height):
        for column in range(width):
            piece, z = image[row, column], depth_mm[row, column] / 1000
            if piece:
                pieces.area_m2[piece] += z * z / (intrinsics.fx * intrinsics.fy)
                point = ((column - intrinsics.cx) * z / intrinsics.fx, (row - intrinsics.cy) * z / intrinsics.fy, z)
                for axis in range(3):
                    pieces.low[piece, axis] = min(pieces.low[piece, axis], point[axis])
                    pieces.high[piece, axis] = max(pieces.high[piece, axis], point[axis])
    return pieces


@kernel
def _borders(depth_mm: np.ndarray, image: np.ndarray, focal_px: float) -> list[tuple[int, int, float]]:
    """Pairs of pieces that meet along a row, and how far the second lies behind the first, in metres."""
    borders = []
    for row in range(image.shape[0]):
        last = -1
        for column in range(image.shape[1]):
            if image[row, column]:
                if last >= 0 and image[row, last] != image[row, column]:
                    depth, last_depth = depth_mm[row, column] / 1000, depth_mm[row, last] / 1000
                    if (column - last - 2) * depth / focal_px < _HOLE_M:
                        borders.append((np.int64(image[row, last]), np.int64(image[row, column]), depth - last_depth))
                last = column
    return borders


@kernel
def _assemble(depth_mm: np.ndarray, pieces: _Pieces, intrinsics: Intrinsics) -> np.ndarray:
    """For each piece, the piece that leads its figure: limbs cut off by an occlusion or a hole rejoin their body."""
    borders = _borders(depth_mm, pieces.image, intrinsics.fx)
    borders += _borders(depth_mm.T.copy(), pieces.image.T.copy(), intrinsics.fy)
    leader, area_m2 = np.arange(len(pieces.area_m2)), pieces.area_m2.copy()
    # The closest borders first, so that a hand goes to its owner and not to the shelf behind.
    for border in np.argsort(np.array([abs(behind_m) for _, _, behind_m in borders]), kind="mergesort"):
        body, limb, behind_m = borders[border]
        while leader[body] != body:
            body = leader[body]
        while leader[limb] != limb:
            limb = leader[limb]
        if area_m2[body] < area_m2[limb]:
            body, limb, behind_m = limb, body, -behind_m
        within_reach = -_LIMB_BEFORE_M < behind_m < _LIMB_BEHIND_M and area_m2[limb] < _LARGEST_LIMB_M2
        if body != limb and within_reach and area_m2[body] < _LARGEST_BODY_M2:
            leader[limb] = body
            area_m2[body] += area_m2[limb]
    for piece in range(len(leader)):
        while leader[leader[piece]] != leader[piece]:
            leader[piece] = leader[leader[piece]]
    return leader


def _figure(depth_mm: np.ndarray, mask: np.ndarray, area_m2: float, centre: np.ndarray) -> Figure:
    cut = sum(
        np.count_nonzero(edge) for edge in (mask[:2].any(0), mask[-2:].any(0), mask[:, :2].any(1), mask[:, -2:].any(1))
    )
    outline = 2 * (np.count_nonzero(mask.any(axis=0)) + np.count_nonzero(mask.any(axis=1)))
    return Figure(depth_mm * mask, area_m2, centre, 1 - cut / outline)


def survey_room(depth_mm: np.ndarray, intrinsics: Intrinsics, empty_mm: np.ndarray | None = None) -> Room:
    """The floor and the figures of a uint16 frame. `empty_mm` is the same view with nobody in it."""
    floor, flat = find_surfaces(depth_mm, intrinsics)
    standing_mm = depth_mm * (~flat if empty_mm is None else ~flat & _changed(depth_mm, empty_mm))
    pieces = _connect(standing_mm, intrinsics)
    leader = _assemble(standing_mm, pieces, intrinsics)
    area_m2 = np.bincount(leader, pieces.area_m2)
    figures = []
    for piece in np.flatnonzero((area_m2 > _SMALLEST_BODY_M2) & (area_m2 < _LARGEST_BODY_M2)):
        members = leader == piece
        low, high = pieces.low[members].min(axis=0), pieces.high[members].max(axis=0)
        if (high - low).max() < _LONGEST_BODY_M:
            figures.append(_figure(depth_mm, members[pieces.image], area_m2[piece], (low + high) / 2))
    figures.sort(key=lambda figure: -min(figure.area_m2, 0.6) * figure.framed**4)
    return Room(floor, figures[:_MAX_FIGURES])
