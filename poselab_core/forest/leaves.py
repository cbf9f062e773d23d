"""What a leaf knows: its pixels' parts, their main surface point, and the main mode of their offsets to each joint."""

from typing import NamedTuple

import numpy as np

from poselab_core.body.shapes import reference_body
from poselab_core.forest.crops import cell_point
from poselab_core.forest.meanshift import ROW, density, pick, place_at, shift
from poselab_core.forest.samples import Samples
from poselab_core.jit import inlined, kernel
from poselab_core.simd import LANE_NUMBERS, LANES, Lanes, convert, load, save, where
from poselab_core.skeleton.joints import POINT_COUNT
from poselab_core.workers import chunks, thread_map

OFFSET_STEP_M = 0.0125
"""The unit of a vote; an int8 then reaches 1.6 m."""

SURFACE_LANE = POINT_COUNT
"""The lane after the joints finds the mode of the pixels' places on the template, at no extra cost."""

_MOST_MEMBERS = 64
"""A leaf is summarised from this many of its pixels, which bounds the time and memory of a large one."""
_SEEDS = 8
_RADIUS_M = 0.16
"""Of the mean shift over a leaf's offsets."""
_PART_STEP, _SHARE_STEP = 17, 9
"""Shares are rounded to about 16 levels, of 255 and of 127, so that the model's file compresses."""
_HALF_WEIGHT_M = 0.12
_LEAST_WEIGHT = 0.006
"""Lighter votes are dropped: two thirds of all, and any too long to store. That halves the model's file."""

_MEMBER = np.dtype(
    [("image", "i4"), ("x_mm", "i2"), ("y_mm", "i2"), ("z_mm", "i2"), ("surface", "u2"), ("label", "u1")], align=True
)


class Leaves(NamedTuple):
    votes: np.ndarray
    """(L, 4, 32) int8. In each point's lane: x, y and z of the offset to it, and the share (of 127) of the leaf's
    pixels that agree. The surface lane holds only its share."""
    parts: np.ndarray
    """(L, 32) uint8 share (of 255) of each label."""
    surface: np.ndarray
    """(L,) uint16"""


@inlined
def vote_weight(share: Lanes, squared_length_m2: Lanes) -> Lanes:
    """A vote weighs more the more of its leaf agrees, and the shorter it is."""
    return share * share / (squared_length_m2 * (1 / _HALF_WEIGHT_M**2) + 1)


@kernel
def _gather_members(samples: Samples, leaf_of_sample: np.ndarray, sizes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Up to `_MOST_MEMBERS` samples of each leaf, evenly drawn, and sorted by leaf."""
    members = np.empty(bounds[-1], _MEMBER)
    # Each leaf's credit, next slot, size and number wanted, in one row so that a sample costs one cache miss.
    state = np.zeros((len(sizes), 4), np.int32)
    state[:, 1], state[:, 2], state[:, 3] = bounds[:-1], sizes, np.minimum(sizes, _MOST_MEMBERS)
    cells, sample = samples.cells, 0
    for image in range(len(samples.ends)):
        grid = samples.grids[image]
        while sample < samples.ends[image]:
            leaf = np.uint64(leaf_of_sample[sample])
            credit, slot, size, wanted = state[leaf, 0], state[leaf, 1], state[leaf, 2], state[leaf, 3]
            state[leaf, 0] = credit + wanted
            if credit + wanted >= size:
                state[leaf, 0], state[leaf, 1] = credit + wanted - size, slot + 1
                member, point = members[slot], cell_point(grid, cells, samples.x[sample], samples.y[sample])
                member["image"] = image
                member["surface"], member["label"] = samples.surface[sample], samples.label[sample]
                member["x_mm"] = 1000 * (point[0] - samples.origin_m[image, 0])
                member["y_mm"] = 1000 * (point[1] - samples.origin_m[image, 1])
                member["z_mm"] = 1000 * (point[2] - samples.origin_m[image, 2])
            sample += 1
    return members


@inlined
def _main_mode(cloud: np.ndarray, count: int) -> tuple:
    best, best_density = place_at(cloud, 0), convert(0, np.float32)
    seeds = min(_SEEDS, count)
    for seed in range(seeds):
        place = place_at(cloud, seed * count // seeds)
        found = density(cloud, count, place, 1.5 * _RADIUS_M)
        best, best_density = pick(found > best_density, place, best), max(found, best_density)
    best, _ = shift(cloud, count, best, 1.5 * _RADIUS_M)
    best, _ = shift(cloud, count, best, _RADIUS_M)
    return shift(cloud, count, best, _RADIUS_M)


@kernel
def _summarise(
    members: np.ndarray,
    bounds: np.ndarray,
    joints_mm: np.ndarray,
    template: np.ndarray,
    leaves: Leaves,
    first: int,
    last: int,
) -> None:
    cloud = np.ones((_MOST_MEMBERS, 4, LANES), np.float32)
    mode, labels = np.empty((3, LANES), np.float32), np.empty(LANES, np.float32)
    for leaf in range(first, last):
        start, count = bounds[leaf], bounds[leaf + 1] - bounds[leaf]
        save(labels, 0, 0)
        for row in range(count):
            member = members[start + row]
            labels[member["label"]] += 1
            for axis, place_mm in enumerate((member["x_mm"], member["y_mm"], member["z_mm"])):
                offsets_mm = load(joints_mm, (member["image"] * 3 + axis) * LANES) - place_mm
                save(cloud, row * ROW + axis * LANES, convert(offsets_mm, np.float32) * 0.001)
                cloud[row, axis, SURFACE_LANE] = template[member["surface"], axis]
        levels = convert(load(labels, 0) * (255 / _PART_STEP / count) + 0.5, np.int32)
        save(leaves.parts, leaf * LANES, convert(levels * _PART_STEP, np.uint8))

        place, agreeing = _main_mode(cloud, count)
        # One pixel always agrees with itself, which is no evidence.
        share = max(agreeing - 1, 0) / count
        squared_m2 = place[0] * place[0] + place[1] * place[1] + place[2] * place[2]
        kept = (load(LANE_NUMBERS, 0) < POINT_COUNT) & (vote_weight(share, squared_m2) > _LEAST_WEIGHT)
        for axis in range(3):
            save(mode, axis * LANES, place[axis])
            steps = convert(min(max(place[axis] * (1 / OFFSET_STEP_M), -127), 127) + 128.5, np.int32) - 128
            save(leaves.votes, leaf * ROW + axis * LANES, convert(where(kept, steps, 0), np.int8))
        share = where(kept | (load(LANE_NUMBERS, 0) == SURFACE_LANE), share, 0)
        levels = convert(share * (127 / _SHARE_STEP) + 0.5, np.int32)
        save(leaves.votes, leaf * ROW + 3 * LANES, convert(levels * _SHARE_STEP, np.int8))

        nearest = np.inf
        for row in range(count):
            distance = 0.0
            for axis in range(3):
                distance += (cloud[row, axis, SURFACE_LANE] - mode[axis, SURFACE_LANE]) ** 2
            if distance < nearest:
                nearest, leaves.surface[leaf] = distance, members[start + row]["surface"]


def fit_leaves(samples: Samples, leaf_of_sample: np.ndarray, count: int, workers: int | None = None) -> Leaves:
    sizes = np.zeros(count, np.int64)
    for part in chunks(len(leaf_of_sample), 2**22):
        sizes += np.bincount(leaf_of_sample[part], minlength=count)
    bounds = np.concatenate([[0], np.cumsum(np.minimum(sizes, _MOST_MEMBERS))])
    members = _gather_members(samples, leaf_of_sample, sizes, bounds)
    leaves = Leaves(
        np.zeros((count, 4, LANES), np.int8), np.zeros((count, LANES), np.uint8), np.zeros(count, np.uint16)
    )
    shared = (members, bounds, samples.joints_mm, reference_body().vertices, leaves)
    list(thread_map(lambda part: _summarise(*shared, part.start, part.stop), chunks(count, 4096), workers))
    return leaves
