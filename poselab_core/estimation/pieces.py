"""Cutting a frame at its steps in depth, and rejoining the pieces that belong to one body."""

from typing import NamedTuple

import numpy as np

from poselab_core.estimation.floor import FLAT
from poselab_core.estimation.planes import depth_tolerance_m
from poselab_core.imaging.camera import Intrinsics
from poselab_core.jit import int64, kernel

SMALLEST_BODY_M2, LARGEST_BODY_M2 = 0.1, 1.7
"""Silhouettes: from someone seen from straight above to a large person with the chair that they sit on."""

_SPECK_M2 = 0.004
_LARGEST_FOREARM_M2, _USUAL_BODY_M2 = 0.08, 0.85

_STEP_M = 0.05
"""Neighbouring readings further apart than this, the sensor's noise and a steep slope are on different things."""

_HAND_BEFORE_M, _LIMB_APART_M = 0.7, 0.4
"""How far a limb whose root is hidden may lie from the part of the body that it borders in the image."""

_HOLE_M = 0.06
"""Shadows and dark cloth leave holes; pieces still border each other across one this wide."""

CLEAR, HIDDEN, FLUSH = range(3)
"""An outline stands clear of what is behind it, is hidden by something nearer or the frame, or runs into a wall."""


class Pieces(NamedTuple):
    """Connected surfaces; piece 0 stands for the pixels without a reading."""

    image: np.ndarray
    area_m2: np.ndarray
    low: np.ndarray
    high: np.ndarray
    """(P, 3) corners of each piece's box in camera space."""


@kernel
def connect_pieces(depth_mm: np.ndarray, intrinsics: Intrinsics, strictness: float) -> Pieces:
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
                row, column = int64(stack[waiting, 0]), int64(stack[waiting, 1])
                depth = depth_mm[row, column] / 1000
                step = depth_tolerance_m(depth) + (_STEP_M + 2 * depth / intrinsics.fx) / strictness
                for y, x in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)):
                    unvisited = 0 <= y < height and 0 <= x < width and depth_mm[y, x] > 0 and image[y, x] == 0
                    if unvisited and abs(depth_mm[y, x] / 1000 - depth) < step:
                        image[y, x], stack[waiting, 0], stack[waiting, 1] = count, y, x
                        waiting += 1

    pieces = Pieces(image, np.zeros(count + 1), np.full((count + 1, 3), np.inf), np.full((count + 1, 3), -np.inf))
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
def _borders(depth_mm: np.ndarray, image: np.ndarray, focal_px: float) -> list[tuple[np.int64, np.int64, float]]:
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
def _tally_outlines(depth_mm: np.ndarray, image: np.ndarray, kinds: np.ndarray, tally: np.ndarray) -> None:
    """Add to `tally` (P, 3) what lies beyond each end of each piece's runs along the rows."""
    height, width = image.shape
    for row in range(height):
        for column in range(width):
            piece = image[row, column]
            for direction in (-1, 1):
                beyond = column + direction
                if piece == 0 or (0 <= beyond < width and image[row, beyond] == piece):
                    continue
                while 0 <= beyond < width and depth_mm[row, beyond] == 0:
                    beyond += direction
                depth = depth_mm[row, column] / 1000
                if not 0 <= beyond < width:
                    tally[piece, CLEAR if abs(beyond - column) > width // 30 + 1 else HIDDEN] += 1
                elif image[row, beyond] != piece:
                    behind_m, step_m = depth_mm[row, beyond] / 1000 - depth, _STEP_M + depth_tolerance_m(depth)
                    if behind_m > step_m:
                        tally[piece, CLEAR] += 1
                    elif behind_m < -step_m:
                        tally[piece, HIDDEN] += 1
                    elif kinds[row, beyond] == FLAT:
                        tally[piece, FLUSH] += 1


def outline_shares(depth_mm: np.ndarray, image: np.ndarray, kinds: np.ndarray, count: int) -> np.ndarray:
    """(P, 3) the shares of each piece's outline that are `CLEAR`, `HIDDEN` and `FLUSH`."""
    tally = np.zeros((count, 3))
    _tally_outlines(depth_mm, image, kinds, tally)
    _tally_outlines(depth_mm.T.copy(), image.T.copy(), kinds.T.copy(), tally)
    return tally / np.maximum(tally.sum(axis=1, keepdims=True), 1)


@kernel
def _belong_together(body_m2: float, limb_m2: float, behind_m: float) -> bool:
    if limb_m2 < _SPECK_M2 and behind_m > 2 * _STEP_M:
        return False
    if limb_m2 < _LARGEST_FOREARM_M2:
        return -_HAND_BEFORE_M < behind_m < _LIMB_APART_M and body_m2 < LARGEST_BODY_M2
    return abs(behind_m) < _LIMB_APART_M and body_m2 + limb_m2 < _USUAL_BODY_M2


@kernel
def rejoin_limbs(depth_mm: np.ndarray, pieces: Pieces, loose: np.ndarray, intrinsics: Intrinsics) -> np.ndarray:
    """Each piece's leader in its figure: `loose` limbs, cut off by an occlusion or a hole, rejoin a body."""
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
        if body != limb and loose[limb] and _belong_together(area_m2[body], area_m2[limb], behind_m):
            leader[limb] = body
            area_m2[body] += area_m2[limb]
    for piece in range(len(leader)):
        while leader[leader[piece]] != leader[piece]:
            leader[piece] = leader[leader[piece]]
    return leader
