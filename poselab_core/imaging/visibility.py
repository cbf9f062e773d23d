"""Which joints an image shows."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from poselab_core.imaging.camera import Intrinsics
from poselab_core.imaging.pictures import Pictures, picture_at
from poselab_core.jit import kernel
from poselab_core.skeleton.algebra import dot, scale, subtract, vector_at
from poselab_core.skeleton.joints import POINT_COUNT

VISIBLE_WITHIN_M = 0.15


@kernel
def visible_points(pictures: Pictures, intrinsics: Intrinsics, points: np.ndarray, own_parts: np.ndarray) -> np.ndarray:
    """(N, 25) bool: whether a pixel of each point's own part lies within 15 cm of it; `points` in camera space."""
    # Sets of points are bits: those that each label can show, and those still unseen.
    shown_by = np.zeros(own_parts.shape[1], np.int64)
    for point, label in np.argwhere(own_parts):
        shown_by[label] |= 1 << point
    visible, places = np.zeros((len(points), POINT_COUNT), np.bool_), points.reshape(-1, 3)
    for index in range(len(points)):
        runs, depth_mm, _, labels = picture_at(pictures, index)
        unseen, pixel = -1, np.uint64(0)
        for run in range(len(runs)):
            down = (runs[run, 0] - intrinsics.cy) / intrinsics.fy
            for column in range(runs[run, 1], runs[run, 2]):
                wanted = shown_by[labels[pixel]] & unseen
                while wanted:
                    point = trailing_zeros(wanted)
                    wanted &= wanted - 1
                    ray = ((column - intrinsics.cx) / intrinsics.fx, down, 1.0)
                    gap = subtract(scale(ray, 0.001 * depth_mm[pixel]), vector_at(places, index * POINT_COUNT + point))
                    if dot(gap, gap) <= VISIBLE_WITHIN_M**2:
                        visible[index, point] = True
                        unseen &= ~(1 << point)
                pixel += np.uint64(1)
    return visible
