"""Depth-difference features (Shotton et al.), and the step from a node to its child. Both work on 32 lanes at once.

A feature is two probes, each an offset in whole centimetres at the pixel's depth: four int8 packed into an int32.
Its response is the depth under the first minus that under the second, in centimetres, clipped to an int8.
"""

import numpy as np

from poselab_core.forest.crops import EMPTY, Grid, cell_depth_m
from poselab_core.jit import inlined, int32
from poselab_core.simd import Lanes, convert, gather, where

NEVER = 127
"""No response exceeds this threshold."""

MAX_NODES = 2**23
"""In one tree: what a packed node can address."""

_FAR_CM = 1000
_FRACTION_BITS = 10
_ONE_PROBE_SHARE = 0.5


def random_features(count: int, reach_cm: int, random: np.random.Generator) -> np.ndarray:
    """(count,) packed features. Short probes are commoner, and in some the second is the pixel itself."""
    angle = random.uniform(0, 2 * np.pi, (count, 2, 1))
    length = 2 + (reach_cm - 2) * random.random((count, 2, 1)) ** 1.5
    probes = np.round(length * np.concatenate([np.cos(angle), np.sin(angle)], axis=2)).astype(np.int8)
    probes[random.random(count) < _ONE_PROBE_SHARE, 1] = 0
    return probes.reshape(count, 4).view(np.int32).ravel()


@inlined
def probe_scale(grid: Grid, code: int) -> int:
    """The cells that a centimetre spans at this depth, in fixed point."""
    return int32(np.float32(0.01 * 2**_FRACTION_BITS) / (cell_depth_m(grid, code) * grid["step"]))


@inlined
def _probe(cells: np.ndarray, grid: Grid, x: Lanes, y: Lanes, scale: Lanes, offsets: Lanes) -> Lanes:
    """Depths under the probes in the upper two bytes of `offsets`."""
    half = 1 << (_FRACTION_BITS - 1)
    column = min(max(((((offsets << 8) >> 24) * scale + half) >> _FRACTION_BITS) + x, 0), grid["width"] - 1)
    row = min(max((((offsets >> 24) * scale + half) >> _FRACTION_BITS) + y, 0), grid["height"] - 1)
    depth = convert(gather(cells, grid["start"], row * grid["width"] + column), np.int16)
    return where(depth == EMPTY, _FAR_CM, depth)


@inlined
def respond(cells: np.ndarray, grid: Grid, x: Lanes, y: Lanes, scale: Lanes, features: Lanes) -> Lanes:
    """int8 responses to 32 features, of one pixel (scalar `x`, `y`, `scale`) or of one pixel each."""
    difference = _probe(cells, grid, x, y, scale, features << 16) - _probe(cells, grid, x, y, scale, features)
    return convert(min(max(difference, -NEVER), NEVER), np.int8)


@inlined
def descend(nodes: np.ndarray, cells: np.ndarray, grid: Grid, x: Lanes, y: Lanes, scale: Lanes, at: Lanes) -> Lanes:
    """The nodes one level below those that 32 pixels are `at`; see `pack_nodes`."""
    words = gather(nodes, 0, at)
    link = convert(words >> 32, np.int32)
    response = respond(cells, grid, x, y, scale, convert(words, np.int32))
    return (link >> 8) + convert(response > convert(link, np.int8), np.int32)


def pack_nodes(features: np.ndarray, thresholds: np.ndarray, children: np.ndarray) -> np.ndarray:
    """One int64 a node. Responses above the threshold go to the node after its first child.

    A leaf is its own first child, with the threshold `NEVER`, so that descending needs no branch.
    """
    return children.astype(np.int64) << 40 | thresholds.view(np.uint8).astype(np.int64) << 32 | features.view(np.uint32)


def unpack_nodes(nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features, thresholds and first children that `pack_nodes` took."""
    return nodes.astype(np.int32), (nodes >> 32).astype(np.int8), (nodes >> 40).astype(np.int32)
