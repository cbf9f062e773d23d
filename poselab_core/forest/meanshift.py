"""Mean shift on 32 sets of weighted 3D points at once, one set in each lane.

A cloud is a float32 array (N, 4, 32) of x, y, z and weight. The kernel is (1 - d² / radius²)², which is close to a
Gaussian of 0.38 radius and needs no exponential.
"""

import numpy as np

from poselab_core.jit import inlined
from poselab_core.simd import LANES, Lanes, convert, load, where

ROW = 4 * LANES
Place = tuple[Lanes, Lanes, Lanes]


@inlined
def place_at(cloud: np.ndarray, row: int) -> Place:
    return load(cloud, row * ROW), load(cloud, row * ROW + LANES), load(cloud, row * ROW + 2 * LANES)


@inlined
def weight_at(cloud: np.ndarray, row: int) -> Lanes:
    return load(cloud, row * ROW + 3 * LANES)


@inlined
def pick(mask: Lanes, if_true: Place, if_false: Place) -> Place:
    return (
        where(mask, if_true[0], if_false[0]),
        where(mask, if_true[1], if_false[1]),
        where(mask, if_true[2], if_false[2]),
    )


@inlined
def closeness(first: Place, second: Place, radius: float) -> Lanes:
    x, y, z = first[0] - second[0], first[1] - second[1], first[2] - second[2]
    falloff = max(1 - (x * x + y * y + z * z) * (1 / (radius * radius)), 0)
    return falloff * falloff


@inlined
def density(cloud: np.ndarray, count: int, centre: Place, radius: float) -> Lanes:
    total = convert(0, np.float32)
    for row in range(count):
        total += weight_at(cloud, row) * closeness(place_at(cloud, row), centre, radius)
    return total


@inlined
def shift(cloud: np.ndarray, count: int, centre: Place, radius: float) -> tuple[Place, Lanes]:
    """One step uphill, and the density before it."""
    total = convert(1e-12, np.float32)
    x, y, z = centre[0] * total, centre[1] * total, centre[2] * total
    for row in range(count):
        place = place_at(cloud, row)
        weight = weight_at(cloud, row) * closeness(place, centre, radius)
        x, y, z, total = x + weight * place[0], y + weight * place[1], z + weight * place[2], total + weight
    return (x / total, y / total, z / total), total
