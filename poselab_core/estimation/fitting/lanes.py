"""Reading and projecting 32 places at once, for the searches that rate thousands of limbs and trunks."""

import numpy as np

from poselab_core.imaging.camera import Intrinsics
from poselab_core.imaging.rasteriser import NEAR_M
from poselab_core.jit import inlined
from poselab_core.simd import Lanes, convert, gather, load

Places = tuple[Lanes, Lanes, Lanes]


@inlined
def places_at(table: np.ndarray, row: int, first: int) -> Places:
    """32 neighbouring columns of a float32 table (R, 3, C)."""
    count = table.shape[2]
    start = 3 * row * count + first
    return load(table, start), load(table, start + count), load(table, start + 2 * count)


@inlined
def gather_places(table: np.ndarray, row: int, columns: Lanes) -> Places:
    count = table.shape[2]
    start = 3 * row * count
    return (
        gather(table, start, columns),
        gather(table, start + count, columns),
        gather(table, start + 2 * count, columns),
    )


@inlined
def cells_at(camera: Intrinsics, bounds: tuple[float, float, float, float], places: Places) -> tuple[Lanes, Lanes]:
    """The flat index of the cell that shows each place, and whether the camera sees that way at all."""
    nearness = 1.0 / max(places[2], NEAR_M)
    x, y = places[0] * nearness, places[1] * nearness
    column = convert(min(max(x * camera.fx + (camera.cx + 0.5), 0.0), camera.width - 1.0), np.int32)
    row = convert(min(max(y * camera.fy + (camera.cy + 0.5), 0.0), camera.height - 1.0), np.int32)
    return row * camera.width + column, (x > bounds[0]) & (x < bounds[1]) & (y > bounds[2]) & (y < bounds[3])
