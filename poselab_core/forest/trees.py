"""Training one tree from the images that fit the memory budget; a tree is the unit of resuming and of cluster work."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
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
_SUMMARISING_BYTES_PER_SAMPLE = 24
_LEAF_BYTES = 200
_LEAF_FILL = 1.35
"""An average leaf holds about this many times the fewest pixels allowed."""


class Tree(NamedTuple):
    branches: Branches
    leaves: Leaves
    """In the order of their nodes."""
    images: int
    """How many it learned from."""


def shuffle_batches(sources: Sequence[ImageSource], seed: int) -> tuple[list[tuple[ImageSource, int]], np.ndarray]:
    """Every source's batches in one list, and the order in which to read them."""
    batches = [(source, index) for source in sources for index in range(len(source.batch_sizes))]
    return batches, np.random.default_rng(seed).permutation(len(batches))


def _affordable_batches(part: Samples, settings: TrainSettings) -> float:
    """How many batches like this one fit the budget, both while a tree grows and while the model is put together."""
    left, held, count = settings.memory_gb * 1e9 - _BASE_BYTES, sum(column.nbytes for column in part), len(part.x)
    leaf_bytes = _LEAF_BYTES * count / (_LEAF_FILL * settings.min_leaf)
    most_leaf_bytes = _LEAF_BYTES * settings.max_leaves
    growing = left / (held + count * _GROWING_BYTES_PER_SAMPLE)
    summarising = left / (held + count * _SUMMARISING_BYTES_PER_SAMPLE + leaf_bytes)
    assembling = np.inf if 2 * most_leaf_bytes < left else left / max(2 * settings.trees * leaf_bytes, 1)
    return min(growing, summarising, assembling)


def _draw_within_budget(
    sources: Sequence[ImageSource], settings: TrainSettings, number: int, workers: int | None
) -> Samples:
    """Batches in an order that all trees share. Each tree starts at its own place, so together they cover most."""
    batches, order = shuffle_batches(sources, settings.seed)
    order = np.roll(order, -(number * len(batches) // settings.trees))

    def draw(batch: int) -> Samples:
        source, index = batches[batch]
        seed = np.random.default_rng([settings.seed, number, batch]).integers(2**32)
        return draw_samples(source.batch(index), source.intrinsics, settings.cell_cm / 100, settings.pixels, seed)

    def within_budget(parts: Iterator[Samples]) -> Iterator[Samples]:
        spent = 0.0
        for part in parts:
            yield part
            spent += 1 / _affordable_batches(part, settings)
            if spent >= 1:
                return

    first = draw(order[0])
    expected = min(len(batches), int(_affordable_batches(first, settings)) + 1)
    return join_samples(within_budget(chain([first], thread_map(draw, order[1:].tolist(), workers))), expected)


def train_tree(
    sources: Sequence[ImageSource],
    settings: TrainSettings,
    number: int,
    workers: int | None = None,
    on_level: Callable[[int], None] = lambda level: None,
) -> Tree:
    """Tree `number` of the forest that these settings describe."""
    samples = _draw_within_budget(sources, settings, number, workers)
    if not len(samples.label):
        raise FileError(sources[0].path, "shows no body in any image")
    filling = round(len(samples.label) * settings.trees / (_LEAF_FILL * settings.max_leaves))
    settings = settings.model_copy(update={"min_leaf": max(settings.min_leaf, filling)})
    seed = int(np.random.default_rng([settings.seed, number]).integers(2**32))
    branches, node_of_sample = grow_tree(samples, *split_targets(samples, settings), settings, seed, workers, on_level)
    is_leaf = branches.is_leaf()
    leaf_of_node = np.cumsum(is_leaf, dtype=np.int32) - 1
    leaves = fit_leaves(samples, leaf_of_node[node_of_sample], int(is_leaf.sum()), workers)
    return Tree(branches, leaves, len(samples.ends))
