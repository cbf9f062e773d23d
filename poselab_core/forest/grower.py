"""Growing one tree, a level at a time, in passes over the samples in image order."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from poselab_core.forest.crops import PADDING
from poselab_core.forest.features import MAX_NODES, NEVER, pack_nodes, random_features
from poselab_core.forest.objectives import Smoothing
from poselab_core.forest.passes import Frontier, choose, measure, route
from poselab_core.forest.samples import Samples
from poselab_core.forest.settings import TrainSettings
from poselab_core.forest.splitting import FEATURES_PER_BLOCK, Splits, improve_splits
from poselab_core.simd import LANES
from poselab_core.workers import chunks, thread_map, worker_count

_POOL_SIZE = 4096
"""Features drawn afresh for each pass. A node tries a random window of them, loaded as one vector."""

_LEAST_GAIN_BITS = 1e-3

_LEAST_STRIPES, _SHARES_PER_WORKER = 8, 16
"""More pieces than threads, so that none waits long for the last. Stripes stay few, as each keeps a count a node."""


class Branches(NamedTuple):
    """A tree's nodes in breadth-first order; see `features.pack_nodes`."""

    features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray

    def is_leaf(self) -> np.ndarray:
        return self.children == np.arange(len(self.children))


class _Grower:
    def __init__(
        self,
        samples: Samples,
        targets: np.ndarray,
        smoothing: Smoothing,
        settings: TrainSettings,
        seed: int,
        workers: int,
    ) -> None:
        self.samples, self.targets, self.smoothing, self.settings = samples, targets, smoothing, settings
        self.random, self.workers, self.count = np.random.default_rng(seed), workers, len(targets)
        cuts = np.linspace(0, len(samples.ends), max(workers, _LEAST_STRIPES) + 1)
        self.stripes = list(pairwise(np.unique(cuts.astype(int)).tolist()))
        at = np.zeros(self.count + PADDING, np.int32)
        self.frontier = Frontier(at, np.empty(self.count, np.uint16), np.empty(len(samples.ends), np.int32))
        self.rows = np.empty((self.count, LANES), np.int8)

    def _each(self, function: Callable[..., np.ndarray | None], arguments: list[tuple]) -> list:
        return list(thread_map(lambda each: function(*each), arguments, self.workers))

    def find_splits(self, first_open: int, sizes: np.ndarray) -> Splits:
        """The best split of each open node, whose numbers of samples are about `sizes`."""
        settings, frontier, nodes = self.settings, self.frontier, len(sizes)
        rates = np.where(sizes >= 2 * settings.min_leaf - 0.5, np.minimum(settings.node_pixels / sizes, 1), 0)
        lottery = (np.ceil(65536 * rates).astype(np.int32), self.random.integers(2**20))
        arguments = [(self.samples.ends, frontier, first_open, *lottery, *stripe) for stripe in self.stripes]
        counts = np.array(self._each(choose, arguments))
        bounds = np.concatenate([[0], np.cumsum(counts.sum(axis=0))])
        first_rows = bounds[:-1] + np.cumsum(counts, axis=0) - counts
        cuts = np.linspace(0, bounds[-1], _SHARES_PER_WORKER * self.workers + 1)
        shares = np.unique([0, *np.searchsorted(bounds, cuts[1:-1]), nodes])

        # Where few samples are chosen, as near the root, more features cost little.
        chosen = max(int(bounds[-1]), 1)
        features = max(settings.features, min(settings.features * self.count // (2 * chosen), settings.top_features))
        gain = np.full(nodes, _LEAST_GAIN_BITS, np.float32)
        splits = Splits(gain, np.zeros(nodes, np.int32), np.full(nodes, NEVER, np.int8), np.zeros(nodes))
        for visit in chunks(features // FEATURES_PER_BLOCK, self.count // chosen):
            blocks = visit.stop - visit.start
            rows = self.rows[: chosen * blocks].reshape(chosen, blocks, LANES)
            pool = random_features(_POOL_SIZE + blocks * LANES, settings.probe_cm, self.random)
            windows = self.random.integers(0, _POOL_SIZE, nodes)
            cursors = [np.stack([own, windows], axis=1).astype(np.uint32) for own in first_rows]
            shared = (self.samples, self.targets, frontier, first_open, pool)
            self._each(
                measure, [(*shared, own, rows, *stripe) for own, stripe in zip(cursors, self.stripes, strict=True)]
            )
            scoring = (rows, bounds, windows, pool, settings.min_leaf / sizes, self.smoothing)
            seed = self.random.integers(2**32)
            self._each(improve_splits, [(*scoring, seed, splits, *share) for share in pairwise(shares)])
        return splits

    def descend(self, branches: Branches) -> None:
        nodes = pack_nodes(*branches)
        self._each(route, [(self.samples, nodes, self.frontier.node, *stripe) for stripe in self.stripes])


def _leaves(first: int, count: int) -> Branches:
    return Branches(
        np.zeros(count, np.int32), np.full(count, NEVER, np.int8), np.arange(first, first + count, dtype=np.int32)
    )


def grow_tree(
    samples: Samples,
    targets: np.ndarray,
    smoothing: Smoothing,
    settings: TrainSettings,
    seed: int,
    workers: int | None = None,
    on_level: Callable[[int], None] = lambda level: None,
) -> tuple[Branches, np.ndarray]:
    """The tree, and the node at which each sample ends."""
    grower = _Grower(samples, targets, smoothing, settings, seed, worker_count(workers))
    branches, sizes = _leaves(0, 1), np.array([float(len(targets))])
    for level in range(settings.depth):
        on_level(level)
        total = len(branches.children)
        first_open = total - len(sizes)
        splits = grower.find_splits(first_open, sizes)
        split = np.flatnonzero(splits.threshold != NEVER)[: (MAX_NODES - total) // 2]
        if not len(split):
            break
        branches.features[first_open + split] = splits.feature[split]
        branches.thresholds[first_open + split] = splits.threshold[split]
        branches.children[first_open + split] = total + 2 * np.arange(len(split))
        branches = Branches(*map(np.concatenate, zip(branches, _leaves(total, 2 * len(split)), strict=True)))
        second_share = splits.second_share[split]
        sizes = (sizes[split, None] * np.stack([1 - second_share, second_share], axis=1)).ravel()
        grower.descend(branches)
    return branches, grower.frontier.node[: len(targets)]
