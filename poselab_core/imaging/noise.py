"""What a depth sensor makes of a clean view."""

from typing import NamedTuple

import numpy as np

from poselab_core.hashing import random_below
from poselab_core.imaging.camera import Intrinsics, sensor_preset
from poselab_core.imaging.pictures import pack
from poselab_core.imaging.rasteriser import Canvas
from poselab_core.jit import kernel

# Each row reads its random numbers from a random place in this table, which costs far less than drawing them.
_TABLE_STARTS = 1 << 14
_GAUSSIAN = np.random.RandomState(0).standard_normal(_TABLE_STARTS + 4200).clip(-3, 3).astype(np.float32)
_UNIFORM = np.random.RandomState(1).random_sample(_TABLE_STARTS + 4200).astype(np.float32)

_EDGE_SLOPE = 5.0
"""A surface that recedes this many times faster than it runs sideways (79 degrees) is an edge."""


class Noise(NamedTuple):
    """A sensor's faults. The defaults are a perfect sensor."""

    axial_m: float = 0.0
    """Depth's standard deviation is `axial_m + axial_growth * (z - axial_nearest_m) ** 2`."""
    axial_growth: float = 0.0
    axial_nearest_m: float = 0.0
    lateral_rad: float = 0.0
    """Standard deviation of the direction in which a pixel really looks."""
    step_per_m: float = 0.0
    """Steps of one over depth, in which a disparity sensor counts: depth steps are this times z squared."""
    edge_dropout: float = 0.0
    """Chance that a pixel on an edge has no reading."""


def sensor_noise(name: str) -> Noise:
    values = {} if name == "none" else sensor_preset(name)["noise"]
    return Noise(**{key: float(value) for key, value in values.items()})


@kernel
def sense(canvas: Canvas, intrinsics: Intrinsics, noise: Noise, seed: int) -> np.ndarray:
    """The record (see `pictures`) of this view through the sensor."""
    wander_px = np.float32(noise.lateral_rad * intrinsics.fx)
    margin = int(3 * wander_px + 0.5)
    left, top = max(canvas.box[0] - margin, 0), max(canvas.box[1] - margin, 0)
    width = max(min(canvas.box[2] + margin, intrinsics.width) - left, 0)
    height = max(min(canvas.box[3] + margin, intrinsics.height) - top, 0)
    depth_mm, tags = np.empty((height, width), np.uint16), np.empty((height, width), np.uint32)

    clean, clean_tags, stride = canvas.nearness.reshape(-1), canvas.tags.reshape(-1), np.int32(intrinsics.width)
    last_column, last_row = np.float32(intrinsics.width - 1), np.float32(intrinsics.height - 1)
    axial, growth, nearest = (
        np.float32(noise.axial_m),
        np.float32(noise.axial_growth),
        np.float32(noise.axial_nearest_m),
    )
    step, dropout = np.float32(noise.step_per_m), np.float32(noise.edge_dropout)
    edge_change = np.float32(2 * _EDGE_SLOPE / intrinsics.fx)
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    sources, seen = np.empty(width, np.uint32), np.zeros(width + 2, np.float32)

    # Short loops with one job each, so that the arithmetic vectorises.
    for row in range(height):
        across = _GAUSSIAN[random_below(seed, 4 * row, _TABLE_STARTS) :]
        down = _GAUSSIAN[random_below(seed, 4 * row + 1, _TABLE_STARTS) :]
        along = _GAUSSIAN[random_below(seed, 4 * row + 2, _TABLE_STARTS) :]
        chance = _UNIFORM[random_below(seed, 4 * row + 3, _TABLE_STARTS) :]
        depth_row, tag_row = depth_mm[row], tags[row]
        for column in range(width):
            x = min(max(np.float32(np.int32(left + column)) + wander_px * across[column], zero), last_column)
            y = min(max(np.float32(top + row) + wander_px * down[column], zero), last_row)
            sources[column] = np.int32(y + half) * stride + np.int32(x + half)
        for column in range(width):
            seen[column + 1], tag_row[column] = clean[sources[column]], clean_tags[sources[column]]
        for column in range(width):
            nearness = seen[column + 1]
            z = one / max(nearness, np.float32(1e-3))
            z += along[column] * (axial + growth * (z - nearest) * (z - nearest))
            if step > 0:
                z = one / (np.floor(one / (z * step) + half) * step)
            lost = (abs(seen[column + 2] - seen[column]) > edge_change * nearness) & (chance[column] < dropout)
            readable = (nearness > 0) & (z > 0) & (z < np.float32(65.5)) & (not lost)
            depth_row[column] = np.int32(z * np.float32(1000) + half) if readable else 0
    return pack(depth_mm, tags, left, top)
