"""Choosing each node's split from its pixels' responses. Every lane scores one feature."""

from typing import NamedTuple

import numpy as np

from poselab_core.forest.objectives import Smoothing
from poselab_core.hashing import random_below
from poselab_core.jit import inlined, kernel
from poselab_core.simd import LANES, Lanes, any_lane, convert, load, reinterpret, save, where

FEATURES_PER_BLOCK = LANES - 2
"""Each block of a pixel's row holds this many int8 responses and then its uint16 bin: one write to memory, not two."""

THRESHOLDS = 4
"""Tried for each feature. They are responses of the node's own pixels, so they fall where the data is."""

_LARGEST_THRESHOLD_CM = 100
"""Beyond this a threshold only asks whether a probe is off the body."""

_CANDIDATES = THRESHOLDS * LANES


class Splits(NamedTuple):
    """The best split so far for each node of a level."""

    gain: np.ndarray
    """Information gain in bits; zero while there is none."""
    feature: np.ndarray
    threshold: np.ndarray
    second_share: np.ndarray
    """The share of the node's pixels that go to its second child."""


@inlined
def _x_log2_x(x: Lanes) -> Lanes:
    """From the float's exponent and a polynomial in its mantissa; the logarithm is within 0.00002."""
    bits = reinterpret(max(x, 1e-9), np.int32)
    rest = reinterpret((bits & 0x7FFFFF) | 0x3F800000, np.float32) - 1
    fraction = rest * (1.4418799 + rest * (-0.7088652 + rest * (0.4152456 + rest * (-0.1935165 + rest * 0.0452683))))
    return x * (convert((bits >> 23) - 127, np.float32) + fraction)


class Histograms(NamedTuple):
    """Scratch space. Only the bins that a node touches are visited, so small nodes are cheap."""

    present: np.ndarray
    totals: np.ndarray
    above: np.ndarray
    """(bins, candidates) int16: the pixels whose response exceeds the candidate's threshold."""
    touched: np.ndarray
    smooth_totals: np.ndarray
    smooth_above: np.ndarray


@kernel
def empty_histograms(bins: int) -> Histograms:
    return Histograms(
        np.zeros(bins + 1, np.uint32),
        np.zeros(bins, np.int32),
        np.zeros((bins, _CANDIDATES), np.int16),
        np.zeros(bins + 1, np.uint32),
        np.zeros(bins, np.float32),
        np.zeros((bins, _CANDIDATES), np.float32),
    )


@inlined
def _count(rows: np.ndarray, block: int, start: int, end: int, thresholds: np.ndarray, scratch: Histograms) -> int:
    present = 0
    for row in range(start, end):
        target = np.uint32(rows[row, block, LANES - 2] & 0xFF | (rows[row, block, LANES - 1] & 0xFF) << 8)
        scratch.present[np.uint64(present)] = target
        present += scratch.totals[target] == 0
        scratch.totals[target] += 1
        responses = load(rows, (row * rows.shape[1] + block) * LANES)
        for lanes in range(0, _CANDIDATES, LANES):
            slot = target * _CANDIDATES + lanes
            save(
                scratch.above, slot, load(scratch.above, slot) + convert(responses > load(thresholds, lanes), np.int16)
            )
    return present


@inlined
def _smooth(present: int, smoothing: Smoothing, scratch: Histograms, second: np.ndarray) -> int:
    touched = 0
    for index in range(present):
        source = scratch.present[index]
        for entry in range(smoothing.starts[source], smoothing.starts[source + np.uint32(1)]):
            target = smoothing.bins[entry]
            scratch.touched[np.uint64(touched)] = target
            touched += scratch.smooth_totals[target] == 0
            scratch.smooth_totals[target] += smoothing.weights[entry] * np.float32(scratch.totals[source])
        scratch.totals[source] = 0
        for lanes in range(0, _CANDIDATES, LANES):
            above = convert(load(scratch.above, source * _CANDIDATES + lanes), np.float32)
            save(scratch.above, source * _CANDIDATES + lanes, 0)
            save(second, lanes, load(second, lanes) + above)
            for entry in range(smoothing.starts[source], smoothing.starts[source + np.uint32(1)]):
                slot = smoothing.bins[entry] * _CANDIDATES + lanes
                save(scratch.smooth_above, slot, load(scratch.smooth_above, slot) + above * smoothing.weights[entry])
    return touched


@inlined
def information_gains(
    rows: np.ndarray,
    block: int,
    start: int,
    end: int,
    thresholds: np.ndarray,
    smoothing: Smoothing,
    scratch: Histograms,
    gains: np.ndarray,
    second: np.ndarray,
) -> None:
    """For `thresholds` (4, 32): the drop in the smoothed histogram's entropy in bits, and the pixels above each."""
    for lanes in range(0, _CANDIDATES, LANES):
        save(second, lanes, 0)
    touched = _smooth(_count(rows, block, start, end, thresholds, scratch), smoothing, scratch, second)
    count = convert(end - start, np.float32)
    before = _x_log2_x(count)
    for index in range(touched):
        before = before - _x_log2_x(convert(scratch.smooth_totals[scratch.touched[index]], np.float32))
    for lanes in range(0, _CANDIDATES, LANES):
        after = _x_log2_x(load(second, lanes)) + _x_log2_x(count - load(second, lanes))
        for index in range(touched):
            target = scratch.touched[index]
            above = load(scratch.smooth_above, target * _CANDIDATES + lanes)
            save(scratch.smooth_above, target * _CANDIDATES + lanes, 0)
            after = after - (_x_log2_x(above) + _x_log2_x(scratch.smooth_totals[target] - above))
        save(gains, lanes, (before - after) / count)
    for index in range(touched):
        scratch.smooth_totals[scratch.touched[index]] = 0


@kernel
def improve_splits(
    rows: np.ndarray,
    bounds: np.ndarray,
    windows: np.ndarray,
    pool: np.ndarray,
    least_share: np.ndarray,
    smoothing: Smoothing,
    seed: int,
    splits: Splits,
    first: int,
    last: int,
) -> None:
    """Keep the better of each node's split so far and of those that its `rows` offer.

    Node `n` owns `rows[bounds[n] : bounds[n + 1]]`, which respond to the features `pool[windows[n]:]`.
    Each child must get at least `least_share[n]` of them.
    """
    scratch = empty_histograms(len(smoothing.starts) - 1)
    thresholds = np.empty((THRESHOLDS, LANES), np.int8)
    gains, second = np.empty((THRESHOLDS, LANES), np.float32), np.empty((THRESHOLDS, LANES), np.float32)
    blocks = rows.shape[1]
    for node in range(first, last):
        start, count = bounds[node], bounds[node + 1] - bounds[node]
        fewest = max(least_share[node] * count - 0.01, 1)
        for block in range(blocks if count > 1 else 0):
            for trial in range(THRESHOLDS):
                row = start + random_below(seed + block, node * THRESHOLDS + trial, count)
                responses = load(rows, (row * blocks + block) * LANES)
                save(thresholds, trial * LANES, min(max(responses, -_LARGEST_THRESHOLD_CM), _LARGEST_THRESHOLD_CM))
            information_gains(rows, block, start, start + count, thresholds, smoothing, scratch, gains, second)
            for trial in range(THRESHOLDS):
                above, best = load(second, trial * LANES), splits.gain[node]
                allowed = where(min(above, count - above) >= fewest, load(gains, trial * LANES), 0)
                save(gains, trial * LANES, allowed)
                for lane in range(FEATURES_PER_BLOCK if any_lane(allowed > best) else 0):
                    if gains[trial, lane] > best:
                        best = splits.gain[node] = gains[trial, lane]
                        splits.feature[node] = pool[windows[node] + block * LANES + lane]
                        splits.threshold[node] = thresholds[trial, lane]
                        splits.second_share[node] = second[trial, lane] / count
