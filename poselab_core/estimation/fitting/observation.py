"""One frame, reduced to what the fit looks at."""

from typing import NamedTuple

import numpy as np

from poselab_core.estimation.fitting.model import FitModel
from poselab_core.estimation.modes import total_support
from poselab_core.estimation.proposals import Evidence
from poselab_core.farthest import farthest_points
from poselab_core.forest.crops import EMPTY, Crop
from poselab_core.imaging.camera import Intrinsics
from poselab_core.jit import loose_kernel

PIXEL_COUNT = 256
"""Pixels that the body must explain, about 5 cm apart on a standing person."""
SCAN_WIDTH = 64
"""Arrays that are scanned for a nearest neighbour are padded to a multiple of this, so no scalar loop is left."""
FAR_M = 1e3
"""Depth of empty space, and the place of padding."""

_SAME_SURFACE_M = 0.06
"""Neighbouring pixels that differ by more lie on either side of an edge."""
_MOST_EDGES = 384


class Observation(NamedTuple):
    """N pixels with T correspondences each, M vote modes a point, and the space that the camera saw to be empty."""

    pixels: np.ndarray
    """(N, 3) camera metres, smoothed. Every prefix is spread over the whole body."""
    anchors: np.ndarray
    """(N, T) uint16, the spots that the trees take each pixel for."""
    anchor_weights: np.ndarray
    """(N, T), summing to at most one a pixel."""
    modes: np.ndarray
    """(25, M, 3)"""
    mode_weights: np.ndarray
    """(25, M), summing to at most one a point."""
    front_m: np.ndarray
    """(H, W) float32, the least depth within a pixel of each; everything nearer is empty."""
    camera: Intrinsics
    """Of `front_m`."""
    bounds: tuple[float, float, float, float]
    """Least and greatest x / z, then y / z, that the camera sees."""
    edges: np.ndarray
    """(3, E) float32 x / z, y / z and z of pixels on the near side of an edge."""


@loose_kernel
def _trace_outline(depth_m: np.ndarray, camera: Intrinsics) -> tuple[np.ndarray, np.ndarray]:
    """`Observation.front_m` and `edges` from float32 depths that are `FAR_M` off the body and along the border."""
    height, width = depth_m.shape
    across, front = depth_m.copy(), depth_m.copy()
    for row in range(height):
        line, least = depth_m[row], across[row]
        for column in range(width - 2):
            least[column + 1] = min(line[column], line[column + 1], line[column + 2])
    found, count = np.empty((3, height * width), np.float32), 0
    for row in range(1, height - 1):
        above, line, below = depth_m[row - 1], depth_m[row], depth_m[row + 1]
        for column in range(width):
            front[row, column] = min(across[row - 1, column], across[row, column], across[row + 1, column])
        for column in range(width - 2):
            depth = line[column + 1]
            if max(line[column], line[column + 2], above[column + 1], below[column + 1]) > depth + _SAME_SURFACE_M:
                found[0, count], found[1, count] = (column + 1 - camera.cx) / camera.fx, (row - camera.cy) / camera.fy
                found[2, count] = depth
                count += 1
    kept = min(count, _MOST_EDGES)
    edges = np.full((3, (kept // SCAN_WIDTH + (kept % SCAN_WIDTH > 0)) * SCAN_WIDTH), FAR_M, np.float32)
    for edge in range(kept):
        for axis in range(3):
            edges[axis, edge] = found[axis, edge * count // kept]
    return front, edges


@loose_kernel
def _smoothed(points: np.ndarray, depth_m: np.ndarray, camera: Intrinsics) -> np.ndarray:
    """Each point, slid along its ray to the mean depth of its surface in the 3 x 3 pixels around it."""
    height, width = depth_m.shape
    smooth = points.astype(np.float64)
    for index in range(len(points)):
        x, y, z = smooth[index, 0], smooth[index, 1], smooth[index, 2]
        column = min(max(round(x / z * camera.fx + camera.cx), 1), width - 2)
        row = min(max(round(y / z * camera.fy + camera.cy), 1), height - 2)
        total, count = 0.0, 0
        for near_row in range(row - 1, row + 2):
            for near_column in range(column - 1, column + 2):
                if abs(depth_m[near_row, near_column] - z) < _SAME_SURFACE_M:
                    total += depth_m[near_row, near_column]
                    count += 1
        if count:
            for axis in range(3):
                smooth[index, axis] *= total / (count * z)
    return smooth


def _depth_image(crop: Crop) -> tuple[np.ndarray, Intrinsics]:
    """The crop in metres with a second empty border, and its camera."""
    grid = crop.grids[0]
    width, height, focal = int(grid["width"]), int(grid["height"]), 1 / float(grid["step"])
    depths_m = np.append(grid["near_m"] + 0.01 * np.arange(EMPTY), FAR_M).astype(np.float32)
    depth_m = np.full((height + 2, width + 2), FAR_M, np.float32)
    depth_m[1:-1, 1:-1] = depths_m[crop.cells].reshape(height, width)
    return depth_m, Intrinsics(
        width + 2, height + 2, focal, focal, 1 - float(grid["left"]) * focal, 1 - float(grid["top"]) * focal
    )


def observe(evidence: Evidence, model: FitModel) -> Observation:
    depth_m, camera = _depth_image(evidence.sighting.crop)
    front_m, edges = _trace_outline(depth_m, camera)
    smooth = _smoothed(evidence.sighting.points, depth_m, camera)
    chosen = farthest_points(np.ascontiguousarray(smooth.T, np.float32), PIXEL_COUNT)
    weights = np.ascontiguousarray(evidence.surface_weight.T[chosen], np.float64)
    modes = evidence.proposals.modes
    width, height, fx, fy, cx, cy = evidence.intrinsics
    return Observation(
        pixels=smooth[chosen],
        anchors=model.vertex_anchors[np.ascontiguousarray(evidence.surface.T[chosen])],
        anchor_weights=weights / len(evidence.surface),
        modes=modes.places.astype(np.float64),
        mode_weights=modes.scores / total_support(modes)[:, None],
        front_m=front_m,
        camera=camera,
        bounds=(-cx / fx, (width - 1 - cx) / fx, -cy / fy, (height - 1 - cy) / fy),
        edges=edges,
    )
