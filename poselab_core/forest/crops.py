"""The forest's view of a person: a small grid of 8-bit depths, with cells of a fixed size at the person's distance.

That makes a model independent of the camera, and an image small enough (a few kilobytes) to stay in the fastest cache.
"""

from typing import NamedTuple

import numpy as np

from poselab_core.hashing import random_below
from poselab_core.imaging.camera import Intrinsics
from poselab_core.imaging.pictures import Picture
from poselab_core.jit import inlined, int64, kernel

EMPTY = 255
"""A cell without a reading. The others count centimetres from `Grid.near_m`."""
_HALF_RANGE_MM = 10 * (EMPTY // 2)
"""The person's mean depth lies in the middle of what a cell can hold."""
MAX_SIDE = 255
PADDING = 64
"""Spare elements at the end of an array, so that a vector may be loaded from its last one."""

GRID = np.dtype(
    [
        ("width", "i4"),
        ("height", "i4"),
        ("left", "f4"),
        ("top", "f4"),
        ("step", "f4"),
        ("near_m", "f4"),
        ("start", "i8"),
    ]
)
"""Cell (x, y) looks along the ray (left + x * step, top + y * step, 1). A border of empty cells surrounds the person.
`start` is where the cells begin in the array that holds them."""

Grid = np.void


class Crop(NamedTuple):
    cells: np.ndarray
    """uint8, row by row."""
    grids: np.ndarray
    """(1,) of `GRID`."""
    x: np.ndarray
    """uint8 column of each cell that has a reading, in reading order."""
    y: np.ndarray
    pixel: np.ndarray
    """int32, the picture's pixel that each of those cells shows."""


@inlined
def cell_depth_m(grid: Grid, code: int) -> float:
    return grid["near_m"] + np.float32(0.01) * np.float32(code)


@inlined
def cell_point(grid: Grid, cells: np.ndarray, x: int, y: int) -> tuple[float, float, float]:
    """Camera-space metres."""
    z = cell_depth_m(grid, cells[grid["start"] + int64(y) * grid["width"] + int64(x)])
    return (grid["left"] + np.float32(x) * grid["step"]) * z, (grid["top"] + np.float32(y) * grid["step"]) * z, z


@kernel
def _locate(picture: Picture) -> tuple[float, int, int, int, int]:
    """Mean depth in metres and bounds of the person: of the labelled pixels if there are any, else of all."""
    labelled = picture.labels.any()
    total = count = pixel = right = bottom = 0
    left = top = 1 << 16
    for run in range(len(picture.runs)):
        row, start, end = int64(picture.runs[run, 0]), int64(picture.runs[run, 1]), int64(picture.runs[run, 2])
        for column in range(start, end):
            if picture.labels[np.uint64(pixel)] or not labelled:
                total += picture.depth_mm[np.uint64(pixel)]
                count += 1
                left, right, top, bottom = min(left, column), max(right, column), min(top, row), max(bottom, row)
            pixel += 1
    return max(total / max(count, 1) / 1000, 0.1), min(left, right), min(top, bottom), right, bottom


@kernel
def _axis(low: int, high: int, pixels_per_cell: float, phase: float) -> tuple[float, np.ndarray]:
    """The pixel position of cell 0, and the pixel that each cell shows."""
    count = min(int((high - low + 1) / pixels_per_cell) + 3, MAX_SIDE)
    origin = (low + high) / 2 - ((count - 1) / 2 + phase - 0.5) * pixels_per_cell
    return origin, np.floor(origin + 0.5 + pixels_per_cell * np.arange(count)).astype(np.int64)


@kernel
def make_crop(picture: Picture, intrinsics: Intrinsics, cell_m: float, phase_x: float, phase_y: float) -> Crop:
    """Resample a picture. The phases, from 0 to 1, shift the grid within a cell."""
    mean_m, left, top, right, bottom = _locate(picture)
    step = cell_m / mean_m
    first_column, columns = _axis(left, right, step * intrinsics.fx, phase_x)
    first_row, rows = _axis(top, bottom, step * intrinsics.fy, phase_y)
    width, height, near_mm = len(columns), len(rows), max(int(mean_m * 1000) - _HALF_RANGE_MM, 50)
    grids = np.zeros(1, GRID)
    grid = grids[0]
    grid["width"], grid["height"], grid["step"], grid["near_m"] = width, height, step, near_mm / 1000
    grid["left"] = (first_column - intrinsics.cx) / intrinsics.fx
    grid["top"] = (first_row - intrinsics.cy) / intrinsics.fy

    cells = np.full(width * height, EMPTY, np.uint8)
    xs, ys, pixels = np.empty(len(cells), np.uint8), np.empty(len(cells), np.uint8), np.empty(len(cells), np.int32)
    runs, cells_per_pixel = picture.runs, 1 / (step * intrinsics.fx)
    count = first_run = first_pixel = 0
    for y in range(1, height - 1):
        while first_run < len(runs) and runs[first_run, 0] < rows[y]:
            first_pixel += int64(runs[first_run, 2]) - int64(runs[first_run, 1])
            first_run += 1
        run, run_pixel, x = first_run, first_pixel, 1
        while run < len(runs) and runs[run, 0] == rows[y]:
            start, end = int64(runs[run, 1]), int64(runs[run, 2])
            x = max(x, int((start - 0.5 - first_column) * cells_per_pixel))
            while x < width - 1 and columns[np.uint64(x)] < end:
                if columns[np.uint64(x)] >= start:
                    pixel = run_pixel + columns[np.uint64(x)] - start
                    code = max(int64(picture.depth_mm[np.uint64(pixel)]) - near_mm + 5, 0) // 10
                    slot = np.uint64(count)
                    cells[np.uint64(y * width + x)] = min(code, EMPTY)
                    xs[slot], ys[slot], pixels[slot] = x, y, pixel
                    count += code < EMPTY
                x += 1
            run, run_pixel = run + 1, run_pixel + end - start
    return Crop(cells, grids, xs[:count], ys[:count], pixels[:count])


@kernel
def spread_evenly(available: int, wanted: int, seed: int) -> np.ndarray:
    """At most `wanted` distinct, ascending indices below `available`: a random one from each of as many stretches."""
    count = min(wanted, available)
    picks = np.empty(count, np.int64)
    for pick in range(count):
        start, end = pick * available // count, (pick + 1) * available // count
        picks[pick] = start + random_below(seed, pick, end - start)
    return picks
