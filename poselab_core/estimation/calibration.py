"""Learning the settings that turn modes into joints, from some of the training images."""

from dataclasses import replace

import numpy as np

from poselab_core.datasets.batches import Batch
from poselab_core.estimation.estimator import Estimator
from poselab_core.estimation.settings import HIT_M
from poselab_core.forest.model import Calibration, Model
from poselab_core.imaging.camera import Intrinsics
from poselab_core.imaging.pictures import picture_at
from poselab_core.skeleton.joints import PARENTS, POINT_COUNT

_SAME_MODE_M = 0.20
"""A surface mode this near its joint is the right one, and tells how deep the joint lies."""


def measure_bones(joints: np.ndarray) -> Calibration:
    """A first calibration from true points (N, 25, 3), with no push-back and no threshold."""
    lengths = np.linalg.norm(joints - joints[:, np.maximum(PARENTS, 0)], axis=-1).mean(axis=0)
    return Calibration(lengths.astype(np.float32), *np.zeros((2, POINT_COUNT), np.float32))


def calibrate_parts(model: Model, batches: list[tuple[Batch, Intrinsics]]) -> Model:
    """Learn each point's push-back, then the threshold that gives the best accuracy as Yang defines it."""
    estimator, seen = Estimator(model, "parts"), []
    for batch, intrinsics in batches:
        for image, (truth, visible) in enumerate(zip(batch.facts.joints, batch.facts.visible, strict=True)):
            if proposals := estimator.proposals(picture_at(batch.pictures, image), intrinsics):
                seen.append((proposals.skeleton, proposals.scores, truth, visible))
    if not seen:
        return model
    places, scores, truth, visible = map(np.array, zip(*seen, strict=True))

    usable = visible & (np.linalg.norm(places - truth, axis=-1) < _SAME_MODE_M)
    push_back = ((truth - places)[..., 2] * usable).sum(axis=0) / np.maximum(usable.sum(axis=0), 1)
    places *= 1 + push_back[:, None] / np.maximum(places[..., 2:], 0.05)

    # Withholding a proposal gains a true negative if its joint is hidden, and loses a true positive if it was right.
    gain = (~visible).astype(int) - (np.linalg.norm(places - truth, axis=-1) <= HIT_M)
    order = np.argsort(scores, axis=0, kind="stable")
    nothing = np.zeros((1, POINT_COUNT))
    withheld = np.concatenate([nothing, np.take_along_axis(gain, order, axis=0).cumsum(axis=0)]).argmax(axis=0)
    least_score = np.concatenate([nothing, np.sort(scores, axis=0)])[withheld, np.arange(POINT_COUNT)]
    learned = Calibration(model.calibration.bone_length_m, push_back.astype(np.float32), least_score.astype(np.float32))
    return replace(model, calibration=learned)
