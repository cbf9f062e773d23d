"""Sending pixels through a forest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from poselab_core.forest.crops import Crop
from poselab_core.forest.features import descend, pack_nodes, probe_scale
from poselab_core.forest.grower import Branches
from poselab_core.forest.leaves import Leaves
from poselab_core.jit import kernel
from poselab_core.simd import LANES, any_lane, convert, gather, load, save


class Forest(NamedTuple):
    """All trees end to end."""

    nodes: np.ndarray
    """See `features.pack_nodes`. Children count from their own tree's root; a leaf's feature is its row in `leaves`."""
    roots: np.ndarray
    leaves: Leaves
    cell_m: float


def assemble_forest(trees: Sequence[Branches], leaves: Leaves, cell_m: float) -> Forest:
    features, thresholds, children = map(np.concatenate, zip(*trees, strict=True))
    is_leaf = np.concatenate([tree.is_leaf() for tree in trees])
    features[is_leaf] = np.arange(is_leaf.sum())
    roots = np.cumsum([0, *(len(tree.children) for tree in trees[:-1])], dtype=np.int64)
    return Forest(pack_nodes(features, thresholds, children), roots, leaves, cell_m)


@kernel
def find_leaves(forest: Forest, crop: Crop, picks: np.ndarray) -> np.ndarray:
    """(trees, len(picks)) the leaf of each tree that each picked cell of the crop reaches."""
    grid, cells, size = crop.grids[0], crop.cells, (len(picks) + LANES - 1) // LANES * LANES
    xs, ys, scales, at = np.empty((4, size), np.int32)
    for slot in range(size):
        cell = picks[min(slot, len(picks) - 1)]
        xs[slot], ys[slot] = crop.x[cell], crop.y[cell]
        scales[slot] = probe_scale(grid, cells[ys[slot] * grid["width"] + xs[slot]])

    leaves, moving = np.empty((len(forest.roots), size), np.int32), np.empty(size // LANES, np.int64)
    for tree, root in enumerate(forest.roots):
        nodes, count = forest.nodes[root:], len(moving)
        at[:] = 0
        for group in range(count):
            moving[group] = group * LANES
        # Level by level rather than group by group: the groups' reads of far-off nodes then overlap.
        while count:
            before, count = count, 0
            for group in range(before):
                start = moving[group]
                node = load(at, start)
                child = descend(nodes, cells, grid, load(xs, start), load(ys, start), load(scales, start), node)
                save(at, start, child)
                moving[count] = start
                count += any_lane(child > node)
        for start in range(0, size, LANES):
            save(leaves, tree * size + start, convert(gather(nodes, 0, load(at, start)), np.int32))
    return leaves[:, : len(picks)]
