"""The pixels that one tree learns from, with the crops that they lie in."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from poselab_core.datasets.batches import Batch
from poselab_core.forest.crops import PADDING, Crop, make_crop, spread_evenly
from poselab_core.forest.features import probe_scale
from poselab_core.hashing import random_bits, random_fraction
from poselab_core.imaging.camera import Intrinsics
from poselab_core.imaging.pictures import Pictures, picture_at
from poselab_core.jit import kernel
from poselab_core.simd import LANES
from poselab_core.skeleton.joints import POINT_COUNT


class Samples(NamedTuple):
    """Pixels in image order, so that a pass over them reads each crop once.

    After `join_samples`, `PADDING` elements beyond the end of each array may be read.
    """

    cells: np.ndarray
    grids: np.ndarray
    joints_mm: np.ndarray
    """(images, 3, 32) int16: each of the 25 points in its own lane, relative to `origin_m`."""
    origin_m: np.ndarray
    """(images, 3) the pelvis in camera space."""
    ends: np.ndarray
    """(images,) where each image's pixels end."""
    x: np.ndarray
    y: np.ndarray
    scale: np.ndarray
    """uint16, see `features.probe_scale`."""
    label: np.ndarray
    surface: np.ndarray


@kernel
def _draw(pictures: Pictures, intrinsics: Intrinsics, cell_m: float, pixels: int, seed: int) -> tuple:
    count = len(pictures.bounds) - 1
    crops: list[Crop] = []
    ends = np.empty(count, np.int64)
    x, y, label = np.empty((3, count * pixels), np.uint8)
    scale, surface = np.empty((2, count * pixels), np.uint16)
    sample = size = 0
    for image in range(count):
        picture, image_seed = picture_at(pictures, image), random_bits(seed, image)
        crop = make_crop(picture, intrinsics, cell_m, random_fraction(image_seed, -2), random_fraction(image_seed, -3))
        grid = crop.grids[0]
        for cell in spread_evenly(len(crop.pixel), pixels, image_seed):
            x[sample], y[sample] = crop.x[cell], crop.y[cell]
            code = crop.cells[np.int64(y[sample]) * grid["width"] + np.int64(x[sample])]
            scale[sample] = probe_scale(grid, code)
            label[sample], surface[sample] = picture.labels[crop.pixel[cell]], picture.surface[crop.pixel[cell]]
            sample += label[sample] > 0
        ends[image], grid["start"] = sample, size
        size += len(crop.cells)
        crops.append(crop)

    cells, grids = np.empty(size, np.uint8), np.empty(count, crops[0].grids.dtype)
    for image, crop in enumerate(crops):
        grids[image] = crop.grids[0]
        start = grids[image]["start"]
        for cell in range(len(crop.cells)):
            cells[np.uint64(start + cell)] = crop.cells[cell]
    return cells, grids, ends, x[:sample], y[:sample], scale[:sample], label[:sample], surface[:sample]


def draw_samples(batch: Batch, intrinsics: Intrinsics, cell_m: float, pixels: int, seed: int) -> Samples:
    """Up to `pixels` body pixels from each image, spread evenly over it."""
    cells, grids, *columns = _draw(batch.pictures, intrinsics, cell_m, pixels, seed)
    origin = np.ascontiguousarray(batch.facts.joints[:, 0], np.float32)
    joints_mm = np.zeros((len(grids), 3, LANES), np.int16)
    joints_mm[:, :, :POINT_COUNT] = np.round(1000 * (batch.facts.joints - origin[:, None])).transpose(0, 2, 1)
    return Samples(cells, grids, joints_mm, origin, *columns)


def join_samples(parts: Iterable[Samples], expected: int) -> Samples:
    """About `expected` parts as one. Each is copied as it arrives, so their memory is needed only once."""
    buffers: list[np.ndarray] = []
    filled = dict.fromkeys(Samples._fields, 0)
    for part in parts:
        # Pages that are never written cost nothing, so there is room to spare.
        buffers = buffers or [np.empty((len(each) * expected * 5 // 4, *each.shape[1:]), each.dtype) for each in part]
        part.grids["start"] += filled["cells"]
        part.ends[:] += filled["x"]
        for buffer, (name, column) in zip(buffers, part._asdict().items(), strict=True):
            end = filled[name] + len(column)
            if end + PADDING > len(buffer):
                buffer.resize((end * 9 // 8 + PADDING, *column.shape[1:]), refcheck=False)
            buffer[filled[name] : end], filled[name] = column, end
    return Samples(*(buffer[:count] for buffer, count in zip(buffers, filled.values(), strict=True)))
