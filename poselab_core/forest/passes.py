"""The grower's passes over the samples. Each takes a stripe of images, so that stripes can run side by side."""

from typing import NamedTuple

import numpy as np

from poselab_core.forest.crops import Grid
from poselab_core.forest.features import descend, respond
from poselab_core.forest.samples import Samples
from poselab_core.jit import inlined, kernel
from poselab_core.simd import LANE_NUMBERS, LANES, convert, load, prefetch, save, where

_CACHE_LINE_BYTES = 64


class Frontier(NamedTuple):
    """Where the samples are in the growing tree, and which of them the open nodes are scored on."""

    node: np.ndarray
    """int32 for each sample."""
    chosen: np.ndarray
    """uint16: in each image's stretch, first the places in it of its chosen samples."""
    chosen_counts: np.ndarray


@inlined
def _prefetch_crop(cells: np.ndarray, grid: Grid) -> None:
    for cell in range(grid["start"], grid["start"] + grid["width"] * grid["height"], _CACHE_LINE_BYTES):
        prefetch(cells, cell)


@kernel
def route(samples: Samples, nodes: np.ndarray, at: np.ndarray, first_image: int, last_image: int) -> None:
    """Move every sample one level down."""
    cells, xs, ys, scales = samples.cells, samples.x, samples.y, samples.scale
    tail = np.empty(LANES, np.int32)
    for image in range(first_image, last_image):
        grid, end = samples.grids[image], samples.ends[image]
        _prefetch_crop(cells, samples.grids[min(image + 1, last_image - 1)])
        for start in range(samples.ends[image - 1] if image else 0, end, LANES):
            x, y = convert(load(xs, start), np.int32), convert(load(ys, start), np.int32)
            node = load(at, start)
            child = descend(nodes, cells, grid, x, y, convert(load(scales, start), np.int32), node)
            if start + LANES <= samples.ends[last_image - 1]:
                save(at, start, where(load(LANE_NUMBERS, 0) < end - start, child, node))
            else:
                # The lanes beyond are another stripe's, which another thread may be writing.
                save(tail, 0, child)
                for lane in range(min(end - start, LANES)):
                    at[start + lane] = tail[lane]


@kernel
def choose(
    ends: np.ndarray,
    frontier: Frontier,
    first_open: int,
    rates: np.ndarray,
    seed: int,
    first_image: int,
    last_image: int,
) -> np.ndarray:
    """Choose each open node's samples at its rate (in 65536ths), and count them by node."""
    counts, at, chosen = np.zeros(len(rates), np.int32), frontier.node, frontier.chosen
    for image in range(first_image, last_image):
        start, count = ends[image - 1] if image else 0, 0
        for sample in range(start, ends[image]):
            node = at[np.uint64(sample)] - first_open
            # Multiples of the golden ratio spread evenly, whatever the rate.
            lot = ((sample + seed) * 0x9E3779B1 >> 16) & 0xFFFF
            chosen[np.uint64(start + count)] = sample - start
            count += (node >= 0) & (lot < rates[np.uint64(max(node, 0))])
        frontier.chosen_counts[image] = count
        for place in range(start, start + count):
            counts[np.uint64(at[np.uint64(start + chosen[np.uint64(place)])] - first_open)] += 1
    return counts


@kernel
def measure(
    samples: Samples,
    targets: np.ndarray,
    frontier: Frontier,
    first_open: int,
    pool: np.ndarray,
    cursors: np.ndarray,
    rows: np.ndarray,
    first_image: int,
    last_image: int,
) -> None:
    """Write each chosen sample's responses and bin to its node's next of the `rows` (N, blocks, 32).

    `cursors` (nodes, 2) holds that row, and where in `pool` the node's features begin.
    """
    cells, xs, ys, scales = samples.cells, samples.x, samples.y, samples.scale
    at, chosen = frontier.node, frontier.chosen
    row_bins, blocks = rows.reshape(-1).view(np.uint16), rows.shape[1]
    queue = np.empty((frontier.chosen_counts[first_image:last_image].max(), 3), np.uint32)
    for image in range(first_image, last_image):
        grid, start = samples.grids[image], samples.ends[image - 1] if image else 0
        count = frontier.chosen_counts[image]
        # Memory is the bottleneck: this short loop has many far-off reads in flight at once, and the long one none.
        for place in range(count):
            sample = np.uint64(start + chosen[np.uint64(start + place)])
            node = np.uint64(at[sample] - first_open)
            queue[place, 0], queue[place, 1], queue[place, 2] = sample, cursors[node, 0], cursors[node, 1]
            prefetch(rows, cursors[node, 0] * blocks * LANES)
            cursors[node, 0] += 1
        if image + 1 < last_image and frontier.chosen_counts[image + 1]:
            _prefetch_crop(cells, samples.grids[image + 1])
        for place in range(count):
            sample = queue[place, 0]
            for block in range(blocks):
                slot, features = (queue[place, 1] * blocks + block) * LANES, load(pool, queue[place, 2] + block * LANES)
                save(rows, slot, respond(cells, grid, xs[sample], ys[sample], scales[sample], features))
                row_bins[np.uint64((slot + LANES) // 2 - 1)] = targets[sample]
