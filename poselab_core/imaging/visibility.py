"""Which joints an image shows."""

import numpy as np

from poselab_core.imaging.camera import Intrinsics
from poselab_core.imaging.pictures import Pictures, picture_at
from poselab_core.jit import kernel
from poselab_core.skeleton.joints import POINT_COUNT

VISIBLE_WITHIN_M = 0.15


@kernel
def visible_points(pictures: Pictures, intrinsics: Intrinsics, points: np.ndarray, own_parts: np.ndarray) -> np.ndarray:
    """(N, 25) bool: whether a pixel of each point's own part lies within 15 cm of it; `points` in camera space."""
    shown_by = np.zeros(own_parts.shape[1], np.int64)
    for point, label in np.argwhere(own_parts):
        shown_by[label] |= 1 << point
    visible = np.zeros((len(points), POINT_COUNT), np.bool_)
    for index in range(len(points)):
        picture, unseen, pixel = picture_at(pictures, index), -1, 0
        for run in range(len(picture.runs)):
            for column in range(picture.runs[run, 1], picture.runs[run, 2]):
                wanted = shown_by[picture.labels[np.uint64(pixel)]] & unseen
                while wanted:
                    point = int(np.log2(wanted & -wanted))
                    wanted &= wanted - 1
                    z = picture.depth_mm[pixel] / 1000
                    x, y = (
                        (column - intrinsics.cx) * z / intrinsics.fx,
                        (picture.runs[run, 0] - intrinsics.cy) * z / intrinsics.fy,
                    )
                    place = points[index, point]
                    if (x - place[0]) ** 2 + (y - place[1]) ** 2 + (z - place[2]) ** 2 <= VISIBLE_WITHIN_M**2:
                        visible[index, point] = True
                        unseen &= ~(1 << point)
                pixel += 1
    return visible
