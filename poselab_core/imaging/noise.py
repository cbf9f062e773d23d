"""What a depth sensor makes of a clean view."""

from typing import NamedTuple

import numpy as np

from poselab_core.hashing import random_below
from poselab_core.imaging.camera import Intrinsics, sensor_preset
from poselab_core.imaging.pictures import pack
from poselab_core.imaging.rasteriser import Canvas
from poselab_core.jit import inlined, kernel
from poselab_core.simd import LANE_NUMBERS, LANES, Lanes, any_lane, convert, gather, load, save, where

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


@inlined
def _nearest(position: Lanes, size: int) -> Lanes:
    return convert(min(max(position, 0), size - 1) + 0.5, np.int32)


@kernel
def sense(canvas: Canvas, intrinsics: Intrinsics, noise: Noise, seed: int) -> np.ndarray:
    """The record (see `pictures`) of this view through the sensor."""
    wander_px = np.float32(noise.lateral_rad * intrinsics.fx)
    margin = int(3 * wander_px + 0.5)
    left, top = max(canvas.box[0] - margin, 0), max(canvas.box[1] - margin, 0)
    width = max(min(canvas.box[2] + margin, intrinsics.width) - left, 0)
    height = max(min(canvas.box[3] + margin, intrinsics.height) - top, 0)
    padded = (width + LANES - 1) // LANES * LANES
    depth_mm, tags = np.empty((height, padded), np.uint16), np.empty((height, padded), np.uint32)
    clean, clean_tags, edge_change = canvas.nearness, canvas.tags, 2 * _EDGE_SLOPE / intrinsics.fx
    sources, seen = np.empty(padded, np.int32), np.zeros(padded + 2, np.float32)

    for row in range(height):
        across, down = random_below(seed, 4 * row, _TABLE_STARTS), random_below(seed, 4 * row + 1, _TABLE_STARTS)
        along, chance = random_below(seed, 4 * row + 2, _TABLE_STARTS), random_below(seed, 4 * row + 3, _TABLE_STARTS)
        for start in range(0, padded, LANES):
            columns = load(LANE_NUMBERS, 0) + start
            x = _nearest(
                convert(columns + left, np.float32) + load(_GAUSSIAN, across + start) * wander_px, intrinsics.width
            )
            y = _nearest(load(_GAUSSIAN, down + start) * wander_px + (top + row), intrinsics.height)
            save(sources, start, y * intrinsics.width + x)
            save(seen, start + 1, where(columns < width, gather(clean, 0, load(sources, start)), 0))
        for start in range(0, padded, LANES):
            nearness, place = load(seen, start + 1), row * padded + start
            if not any_lane(nearness > 0):
                save(depth_mm, place, 0)
                continue
            z = 1 / max(nearness, 1e-3)
            beyond = z - noise.axial_nearest_m
            z += load(_GAUSSIAN, along + start) * (beyond * beyond * noise.axial_growth + noise.axial_m)
            if noise.step_per_m > 0:
                steps = convert(1 / (z * noise.step_per_m) + 0.5, np.int32)
                z = 1 / (convert(steps, np.float32) * noise.step_per_m)
            change = load(seen, start + 2) - load(seen, start)
            lost = (max(change, 0 - change) > nearness * edge_change) & (
                load(_UNIFORM, chance + start) < noise.edge_dropout
            )
            z = where((nearness > 0) & (z > 0) & (z < 65.5), where(lost, 0, z), 0)
            save(depth_mm, place, convert(convert(z * 1000 + 0.5, np.int32), np.uint16))
            save(tags, place, gather(clean_tags, 0, load(sources, start)))
    return pack(depth_mm, tags, left, top)
