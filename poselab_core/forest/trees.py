"""Training one tree from the images that fit the memory budget; a tree is the unit of resuming and of cluster work."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from poselab_core.datasets.batches import ImageSource
from poselab_core.errors import FileError
from poselab_core.forest.grower import Branches, grow_tree
from poselab_core.forest.leaves import Leaves, fit_leaves
from poselab_core.forest.objectives import split_targets
from poselab_core.forest.samples import Samples, draw_samples, join_samples
from poselab_core.forest.settings import TrainSettings
from poselab_core.workers import thread_map

_BASE_BYTES = 0.55e9
"""The interpreter, libraries, compiler and batches in flight."""
_GROWING_BYTES_PER_SAMPLE = 42
"""Its node, bin, row of responses and place among the chosen."""
_BYTES_PER_LEAF = 230


class Tree(NamedTuple):
    branches: Branches
    leaves: Leaves
    """In the order of their nodes."""
    images: int
    """How many it learned from."""


def _samples_within_budget(
    sources: Sequence[ImageSource], settings: TrainSettings, number: int, workers: int | None
) -> Iterator[Samples]:
    """Batches in an order that all trees share. Each tree starts at its own place, so together they cover most."""
    batches = [(source, index) for source in sources for index in range(len(source.batch_sizes))]
    order = np.random.default_rng(settings.seed).permutation(len(batches))
    order = np.roll(order, -(number * len(batches) // settings.trees))

    def draw(batch: int) -> Samples:
        source, index = batches[batch]
        seed = np.random.default_rng([settings.seed, number, batch]).integers(2**32)
        return draw_samples(source.batch(index), source.intrinsics, settings.cell_cm / 100, settings.pixels, seed)

    left = settings.memory_gb * 1e9 - _BASE_BYTES
    # The whole forest's leaves are in memory twice while the model is put together, but then no samples are.
    leaf_bytes = _BYTES_PER_LEAF / settings.min_leaf
    needed_to_assemble = 0.0
    for part in thread_map(draw, order.tolist(), workers):
        yield part
        left -= sum(column.nbytes for column in part) + len(part.x) * max(_GROWING_BYTES_PER_SAMPLE, 24 + leaf_bytes)
        needed_to_assemble += 1.5 * len(part.x) * leaf_bytes * settings.trees
        if left <= 0 or needed_to_assemble > settings.memory_gb * 1e9 - _BASE_BYTES:
            return


def train_tree(
    sources: Sequence[ImageSource],
    settings: TrainSettings,
    number: int,
    workers: int | None = None,
    on_level: Callable[[int], None] = lambda level: None,
) -> Tree:
    """Tree `number` of the forest that these settings describe."""
    samples = join_samples(_samples_within_budget(sources, settings, number, workers))
    if not len(samples.label):
        raise FileError(sources[0].path, "shows no body in any image")
    seed = int(np.random.default_rng([settings.seed, number]).integers(2**32))
    branches, node_of_sample = grow_tree(samples, *split_targets(samples, settings), settings, seed, workers, on_level)
    is_leaf = branches.children == np.arange(len(branches.children))
    leaf_of_node = np.cumsum(is_leaf, dtype=np.int32) - 1
    leaves = fit_leaves(samples, leaf_of_node[node_of_sample], int(is_leaf.sum()), workers)
    return Tree(branches, leaves, len(samples.ends))
