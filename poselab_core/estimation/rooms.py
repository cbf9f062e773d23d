"""Cutting a frame of a room into the figures that could be a person."""

from typing import NamedTuple

import numpy as np

from poselab_core.estimation.floor import find_surfaces
from poselab_core.estimation.pieces import (
    CLEAR,
    FLUSH,
    LARGEST_BODY_M2,
    SMALLEST_BODY_M2,
    connect_pieces,
    outline_shares,
    rejoin_limbs,
)
from poselab_core.estimation.planes import Plane, depth_tolerance_m
from poselab_core.imaging.camera import Intrinsics
from poselab_core.jit import kernel

_LONGEST_BODY_M = 3.2

_CROWDED_M2, _SECOND_CUT = 1.0, 4.0
"""A figure this large may be a person against furniture, so it is cut again at steps this many times smaller."""

_MAX_FIGURES = 6


class Figure(NamedTuple):
    """Something of a person's size."""

    depth_mm: np.ndarray
    """The frame with only this figure's readings."""
    area_m2: float
    centre: np.ndarray
    """(3,) in camera metres."""
    promise: float
    """Larger for a figure of a grown person's size whose outline stands clear of what is behind it."""


class Room(NamedTuple):
    floor: Plane | None
    figures: list[Figure]
    """Likeliest first, going by size and outline alone."""


@kernel
def _changed(depth_mm: np.ndarray, empty_mm: np.ndarray) -> np.ndarray:
    """Readings in front of the empty room. Its edges flicker, so a reading must match none of the pixels around it."""
    height, width = depth_mm.shape
    changed = np.zeros(depth_mm.shape, np.bool_)
    for row in range(height):
        for column in range(width):
            depth = float(depth_mm[row, column])
            margin = 20 + 1500 * depth_tolerance_m(depth / 1000)
            new = empty_mm[row, column] == 0 or depth < empty_mm[row, column] - margin
            if new:
                for near_row in range(max(row - 1, 0), min(row + 2, height)):
                    for near_column in range(max(column - 1, 0), min(column + 2, width)):
                        new &= abs(depth - empty_mm[near_row, near_column]) > margin / 2
            changed[row, column] = new
    return changed


def _cut_figures(
    depth_mm: np.ndarray, standing_mm: np.ndarray, kinds: np.ndarray, intrinsics: Intrinsics, strictness: float
) -> tuple[list[Figure], np.ndarray]:
    """The figures among the readings `standing_mm`, and the readings of those too large for one person alone."""
    pieces = connect_pieces(standing_mm, intrinsics, strictness)
    outlines = outline_shares(depth_mm, pieces.image, kinds, len(pieces.area_m2))
    leader = rejoin_limbs(standing_mm, pieces, outlines[:, FLUSH] <= outlines[:, CLEAR], intrinsics)
    image = leader.astype(np.int32)[pieces.image]
    area_m2 = np.bincount(leader, pieces.area_m2, len(leader))
    clear = outline_shares(depth_mm, image, kinds, len(leader))[:, CLEAR]
    promise = np.minimum(area_m2, 0.5) * clear**2
    sized = np.flatnonzero((area_m2 > SMALLEST_BODY_M2) & (area_m2 < LARGEST_BODY_M2))
    figures = []
    for piece in sized[np.argsort(-promise[sized], kind="stable")[:_MAX_FIGURES]]:
        low, high = pieces.low[leader == piece].min(axis=0), pieces.high[leader == piece].max(axis=0)
        if (high - low).max() < _LONGEST_BODY_M:
            figures.append(Figure(depth_mm * (image == piece), area_m2[piece], (low + high) / 2, promise[piece]))
    return figures, depth_mm * (area_m2 > _CROWDED_M2)[image]


def survey_room(depth_mm: np.ndarray, intrinsics: Intrinsics, empty_mm: np.ndarray | None = None) -> Room:
    """The floor and the figures of a uint16 frame. `empty_mm` is the same view with nobody in it."""
    floor, kinds = find_surfaces(depth_mm, intrinsics)
    standing_mm = depth_mm * (kinds == 0 if empty_mm is None else (kinds == 0) & _changed(depth_mm, empty_mm))
    figures, crowded_mm = _cut_figures(depth_mm, standing_mm, kinds, intrinsics, 1.0)
    if crowded_mm.any():
        figures += _cut_figures(depth_mm, crowded_mm, kinds, intrinsics, _SECOND_CUT)[0]
    return Room(floor, sorted(figures, key=lambda figure: -figure.promise)[:_MAX_FIGURES])
