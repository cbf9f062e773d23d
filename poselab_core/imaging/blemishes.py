"""What is left of a person who was cut out of a real room: feet lost with the floor, a chair, holes in the hair."""

import numpy as np

from poselab_core.hashing import random_bits, random_fraction
from poselab_core.imaging.camera import Intrinsics, to_camera
from poselab_core.imaging.noise import Noise, sense
from poselab_core.imaging.rasteriser import NEAR_M, Canvas, draw_body
from poselab_core.imaging.shots import Shots
from poselab_core.jit import kernel
from poselab_core.skeleton.joints import Joint

_PELVIS, _NECK, _HEAD_CENTER = int(Joint.PELVIS), int(Joint.NECK), int(Joint.HEAD_CENTER)
_ANKLES = (int(Joint.LEFT_ANKLE), int(Joint.RIGHT_ANKLE))

_BOX_TRIANGLES = np.array(
    [
        *((0, 1, 3), (0, 3, 2), (4, 6, 7), (4, 7, 5), (0, 4, 5), (0, 5, 1)),
        *((2, 3, 7), (2, 7, 6), (0, 2, 6), (0, 6, 4), (1, 5, 7), (1, 7, 3)),
    ],
    np.uint32,
)
"""Corner 4x + 2y + z is at the high end of the axes whose digit is 1."""

_SEAT_BELOW_PELVIS_M = 0.13
_SEATED_PELVIS_M = (0.33, 0.7)


@kernel
def _between(seed: int, counter: int, low: float, high: float) -> float:
    return low + (high - low) * random_fraction(seed, counter)


@kernel
def _draw_box(canvas: Canvas, intrinsics: Intrinsics, view: np.ndarray, middle: tuple, half: tuple) -> None:
    corners = np.empty((8, 3), np.float32)
    for corner in range(8):
        for axis in range(3):
            corners[corner, axis] = middle[axis] + half[axis] * (2 * (corner >> (2 - axis) & 1) - 1)
    seen = to_camera(view, corners)
    if seen[:, 2].min() > NEAR_M:
        draw_body(canvas, intrinsics, seen, _BOX_TRIANGLES.copy(), np.zeros(8, np.uint32))


@kernel
def _draw_chair(canvas: Canvas, intrinsics: Intrinsics, view: np.ndarray, points: np.ndarray, seed: int) -> None:
    """A seat, and perhaps its back and legs: under someone who sits, and behind the knees of someone who stands."""
    pelvis = points[_PELVIS]
    if pelvis[2] < _SEATED_PELVIS_M[0] or points[_NECK, 2] < pelvis[2]:
        return
    seated = pelvis[2] < _SEATED_PELVIS_M[1]
    top = min(pelvis[2] - _SEAT_BELOW_PELVIS_M, _between(seed, 0, 0.4, 0.55))
    half_width, half_thickness = _between(seed, 1, 0.17, 0.28), _between(seed, 2, 0.015, 0.05)
    x = pelvis[0] + _between(seed, 3, -0.05, 0.05)
    y = pelvis[1] + (_between(seed, 4, -0.03, 0.15) if seated else _between(seed, 4, 0.2, 0.45))
    _draw_box(canvas, intrinsics, view, (x, y, top - half_thickness), (half_width, 0.2, half_thickness))
    if random_fraction(seed, 5) < 0.4:
        _draw_box(canvas, intrinsics, view, (x, y + 0.22, top + 0.3), (half_width, 0.02, _between(seed, 6, 0.08, 0.2)))
    if random_fraction(seed, 7) < 0.4:
        for side in (-1, 1):
            _draw_box(
                canvas, intrinsics, view, (x + side * (half_width - 0.02), y - 0.18, top / 2), (0.015, 0.015, top / 2)
            )


@kernel
def _draw_floor_scraps(canvas: Canvas, intrinsics: Intrinsics, view: np.ndarray, points: np.ndarray, seed: int) -> None:
    """The bits of floor that stay attached to the shoes."""
    for ankle in _ANKLES:
        if points[ankle, 2] < 0.15:
            middle = (points[ankle, 0] + _between(seed, ankle, -0.03, 0.03), np.float64(points[ankle, 1]), 0.0)
            half = (_between(seed, ankle + 1, 0.05, 0.12), _between(seed, ankle + 2, 0.1, 0.25), 0.005)
            _draw_box(canvas, intrinsics, view, middle, half)


@kernel
def _erase_beyond(
    canvas: Canvas, intrinsics: Intrinsics, view: np.ndarray, height_m: float, sign: float, window: tuple
) -> None:
    """Within a window of pixels, erase what is above (`sign` 1) or below (-1) a height over the ground."""
    up = view[:, 2]
    excess = np.float32(sign * (-(up[0] * view[0, 3] + up[1] * view[1, 3] + up[2] * view[2, 3]) - height_m))
    left, right = max(window[0], canvas.box[0]), min(window[2], canvas.box[2])
    per_column = np.float32(sign * up[0] / intrinsics.fx)
    for row in range(max(window[1], canvas.box[1]), min(window[3], canvas.box[3])):
        # Height over depth is linear in the pixel, which spares a division.
        first = np.float32(
            sign * (up[1] * (row - intrinsics.cy) / intrinsics.fy + up[2]) + per_column * (left - intrinsics.cx)
        )
        line = canvas.nearness[row, left:right]
        for column in range(len(line)):
            beyond = excess * line[column] + first + per_column * np.float32(np.int32(column)) > 0
            line[column] = np.float32(0) if beyond else line[column]


@kernel
def _lose_hair(canvas: Canvas, intrinsics: Intrinsics, view: np.ndarray, points: np.ndarray, seed: int) -> None:
    """Dark hair returns no light, which takes the top off an upright head."""
    head = to_camera(view, points[_HEAD_CENTER : _HEAD_CENTER + 1])[0]
    if head[2] > NEAR_M and points[_HEAD_CENTER, 2] > points[_NECK, 2] + 0.08:
        zoom = intrinsics.fx / head[2]
        x, y, reach = head[0] * zoom + intrinsics.cx, head[1] * zoom + intrinsics.cy, 0.12 * zoom
        window = (int(x - reach), int(y - 1.5 * reach), int(x + reach) + 1, int(y + reach))
        _erase_beyond(canvas, intrinsics, view, points[_HEAD_CENTER, 2] + _between(seed, 30, 0.03, 0.1), 1.0, window)


@kernel
def capture(
    canvas: Canvas, intrinsics: Intrinsics, noise: Noise, shots: Shots, shot: int, points: np.ndarray
) -> np.ndarray:
    """`noise.sense` after the blemishes that the shot plans. `points` (25, 3) are the body's, in the world."""
    view, seed = shots.world_to_camera[shot], random_bits(shots.noise_seed[shot], -2)
    if shots.chair[shot]:
        _draw_chair(canvas, intrinsics, view, points, seed)
    if shots.floor_loss_m[shot] > 0:
        whole = (0, 0, intrinsics.width, intrinsics.height)
        _erase_beyond(canvas, intrinsics, view, float(shots.floor_loss_m[shot]), -1.0, whole)
    elif shots.floor_loss_m[shot] < 0:
        _draw_floor_scraps(canvas, intrinsics, view, points, seed)
    if shots.hair_loss[shot]:
        _lose_hair(canvas, intrinsics, view, points, seed)
    return sense(canvas, intrinsics, noise, shots.noise_seed[shot])
