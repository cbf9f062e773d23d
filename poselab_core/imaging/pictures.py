"""Labelled depth images that hold only their pixels with a reading, about one in fifteen.

A record is the same bytes in memory and, compressed, on disk; all numbers are little-endian:
uint32 R, uint32 P, R runs of uint16 (row, first column, end column), P uint16 depths, P uint16 surface points,
P uint8 labels, and zeros up to a multiple of four bytes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from poselab_core.imaging.camera import Intrinsics
from poselab_core.jit import int64, kernel


class Picture(NamedTuple):
    """Views into one record."""

    runs: np.ndarray
    depth_mm: np.ndarray
    surface: np.ndarray
    labels: np.ndarray


class Pictures(NamedTuple):
    """Records end to end, so that one kernel call can take many."""

    data: np.ndarray
    bounds: np.ndarray
    """(N + 1,) int64 offsets into `data`."""


class DenseImage(NamedTuple):
    """(H, W) arrays, zero where there is no reading."""

    depth_mm: np.ndarray
    labels: np.ndarray
    surface: np.ndarray
    """The template vertex seen, where the label is not background."""


@kernel
def _record_size(run_count: int, pixel_count: int) -> int:
    return (8 + 6 * run_count + 5 * pixel_count + 3) // 4 * 4


@kernel
def open_record(record: np.ndarray) -> Picture:
    counts = record[:8].view(np.uint32)
    run_count, pixel_count = int64(counts[0]), int64(counts[1])
    depth = 8 + 6 * run_count
    surface, labels = depth + 2 * pixel_count, depth + 4 * pixel_count
    return Picture(
        record[8:depth].view(np.uint16).reshape(run_count, 3),
        record[depth:surface].view(np.uint16),
        record[surface:labels].view(np.uint16),
        record[labels : labels + pixel_count],
    )


@kernel
def picture_at(pictures: Pictures, index: int) -> Picture:
    return open_record(pictures.data[pictures.bounds[index] : pictures.bounds[index + 1]])


@kernel
def pack(depth_mm: np.ndarray, tags: np.ndarray, left: int, top: int) -> np.ndarray:
    """The record of a window of an image: uint16 depths and uint32 tags, whose corner is at `left`, `top`."""
    height, width = depth_mm.shape
    runs = np.empty((height * (width // 2 + 1), 3), np.uint16)
    run_count = pixel_count = 0
    for row in range(height):
        line, column = depth_mm[row], 0
        while column < width:
            while column < width and line[np.uint64(column)] == 0:
                column += 1
            start = column
            while column < width and line[np.uint64(column)] != 0:
                column += 1
            if column > start:
                runs[run_count, 0], runs[run_count, 1], runs[run_count, 2] = top + row, left + start, left + column
                run_count += 1
                pixel_count += column - start

    record = np.zeros(_record_size(run_count, pixel_count), np.uint8)
    counts = record[:8].view(np.uint32)
    counts[0], counts[1] = run_count, pixel_count
    picture = open_record(record)
    pixel = np.uint64(0)
    for run in range(run_count):
        row, start, end = runs[run, 0], runs[run, 1], runs[run, 2]
        picture.runs[run, 0], picture.runs[run, 1], picture.runs[run, 2] = row, start, end
        depths, marks = depth_mm[row - top], tags[row - top]
        for place in range(np.uint64(start - left), np.uint64(end - left)):
            picture.depth_mm[pixel] = depths[place]
            picture.surface[pixel] = marks[place] & 0xFFFF
            picture.labels[pixel] = marks[place] >> 16
            pixel += np.uint64(1)
    return record


def join_records(records: Sequence[np.ndarray]) -> Pictures:
    return Pictures(np.concatenate(records), np.cumsum([0, *map(len, records)], dtype=np.int64))


def split_records(pictures: Pictures) -> list[np.ndarray]:
    return np.split(pictures.data, pictures.bounds[1:-1])


@kernel
def spread(picture: Picture, values: np.ndarray, image: np.ndarray) -> None:
    """Write one value for each of the picture's pixels to its place in `image`."""
    pixel = 0
    for run in range(len(picture.runs)):
        line = image[picture.runs[run, 0]]
        for column in range(picture.runs[run, 1], picture.runs[run, 2]):
            line[column] = values[pixel]
            pixel += 1


def unpack(picture: Picture, intrinsics: Intrinsics) -> DenseImage:
    images = []
    for values in (picture.depth_mm, picture.labels, picture.surface):
        images.append(np.zeros((intrinsics.height, intrinsics.width), values.dtype))
        spread(picture, values, images[-1])
    return DenseImage(*images)


@kernel
def well_formed(pictures: Pictures, intrinsics: Intrinsics, label_count: int, surface_count: int) -> bool:
    """Whether kernels, which check no bounds, may read these records."""
    for index in range(len(pictures.bounds) - 1):
        record = pictures.data[pictures.bounds[index] : pictures.bounds[index + 1]]
        if len(record) < 8 or len(record) % 4:
            return False
        counts = record[:8].view(np.uint32)
        if len(record) != _record_size(int64(counts[0]), int64(counts[1])):
            return False
        picture = open_record(record)
        covered = top_label = top_surface = 0
        for run in range(len(picture.runs)):
            row, start, end = picture.runs[run, 0], picture.runs[run, 1], picture.runs[run, 2]
            if row >= intrinsics.height or start >= end or end > intrinsics.width:
                return False
            covered += int64(end) - int64(start)
        for pixel in range(len(picture.labels)):
            top_label = max(top_label, int64(picture.labels[pixel]))
            top_surface = max(top_surface, int64(picture.surface[pixel]))
        if covered != len(picture.labels) or top_label >= label_count or top_surface >= surface_count:
            return False
    return True
