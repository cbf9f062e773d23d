"""From finished trees to a model: the forest, with the prior and the settings that are learned beside it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from poselab_core.body.settings import PartScheme
from poselab_core.datasets.batches import Facts, ImageSource
from poselab_core.errors import FileError
from poselab_core.estimation.calibration import calibrate_parts, measure_bones
from poselab_core.forest.inference import assemble_forest
from poselab_core.forest.leaves import Leaves
from poselab_core.forest.model import Model
from poselab_core.forest.settings import TrainSettings
from poselab_core.forest.trees import Tree, shuffle_batches
from poselab_core.poses.prior import learn_prior
from poselab_core.workers import thread_map

_PRIOR_BATCHES = 80
_CALIBRATION_BATCHES = 2


def shared_parts(sources: Sequence[ImageSource]) -> PartScheme:
    """The part labels that all sources have."""
    scheme = sources[0].parts
    for source in sources:
        if source.parts is None or scheme is None:
            raise FileError(source.path, "has no labels to learn from; train on a rendered or exported dataset")
        if source.parts != scheme:
            raise FileError(source.path, f"has {source.parts} labels, but {sources[0].path} has {scheme}")
    assert scheme is not None
    return scheme


def build_model(
    trees: Sequence[Tree],
    sources: Sequence[ImageSource],
    settings: TrainSettings,
    made_by: dict[str, Any],
    workers: int | None = None,
) -> Model:
    leaves = Leaves(*map(np.concatenate, zip(*(tree.leaves for tree in trees), strict=True)))
    forest = assemble_forest([tree.branches for tree in trees], leaves, settings.cell_cm / 100)

    batches, order = shuffle_batches(sources, settings.seed)
    drawn = [batches[each] for each in order]
    read = thread_map(lambda each: each[0].batch(each[1]).facts, drawn[:_PRIOR_BATCHES], workers)
    facts = Facts(*map(np.concatenate, zip(*read, strict=True)))
    prior = learn_prior(facts.rotations, facts.joints, facts.world_to_camera, settings.seed)

    model = Model(forest, shared_parts(sources), measure_bones(facts.joints), prior, made_by)
    return calibrate_parts(
        model, [(source.batch(index), source.intrinsics) for source, index in drawn[:_CALIBRATION_BATCHES]]
    )
