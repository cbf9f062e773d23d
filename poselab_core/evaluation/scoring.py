"""Running an estimator over images whose truth is known."""

from pathlib import PurePosixPath
from typing import Any

import numpy as np

from poselab_core.body.geodesics import geodesic_distance
from poselab_core.body.parts import template_labels
from poselab_core.datasets.batches import ImageSource
from poselab_core.errors import FileError
from poselab_core.estimation.estimator import Estimator
from poselab_core.evaluation.metrics import CORRESPONDENCE_M, Outcomes, summarise
from poselab_core.imaging.pictures import picture_at
from poselab_core.progress import Progress, silent
from poselab_core.simd import LANES
from poselab_core.workers import thread_map


def _source_group(file: str) -> str:
    """A clip's folder, which is one recording subject in most collections."""
    path = PurePosixPath(file)
    return str(path.parent) if path.parent.name else file


def _score_batch(estimator: Estimator, images: ImageSource, index: int, segmentation: bool) -> Outcomes:
    pictures, facts = images.batch(index)
    count = len(facts.joints)
    error_m = np.where(np.isnan(facts.joints[..., 0]), np.nan, np.inf)
    part_pixels, part_hits = np.zeros((2, count, LANES), np.int32)
    surface_hits = np.zeros(count, np.int32)
    for image in range(count):
        picture = picture_at(pictures, image)
        if estimate := estimator.estimate(picture, images.intrinsics):
            given = ~np.isnan(estimate.points[:, 0])
            error_m[image, given] = np.linalg.norm(estimate.points - facts.joints[image], axis=1)[given]
        if segmentation and images.parts:
            labels, surface = estimator.segment(picture, images.intrinsics)
            body = picture.labels > 0
            truth = picture.labels
            if images.parts != estimator.model.parts:
                truth = template_labels(estimator.model.parts)[picture.surface] * body
            part_pixels[image] = np.bincount(truth, minlength=LANES)
            part_hits[image] = np.bincount(truth[labels == truth], minlength=LANES)
            near = geodesic_distance(picture.surface, surface) <= CORRESPONDENCE_M
            surface_hits[image] = np.count_nonzero(near & body & (labels > 0))
    sources = [_source_group(images.source_files[file]) if file >= 0 else "" for file in facts.source_index]
    return Outcomes(error_m, facts.visible, part_pixels, part_hits, surface_hits, facts.pose_type, np.array(sources))


def score_images(
    estimator: Estimator,
    images: ImageSource,
    *,
    segmentation: bool = True,
    workers: int | None = None,
    progress: Progress = silent,
) -> Outcomes:
    """The outcome of every image. Without `segmentation` only joints are scored, which is quicker."""
    parts: list[Outcomes] = []
    done, batches = 0, range(len(images.batch_sizes))
    progress("Evaluating", 0, sum(images.batch_sizes))
    for part in thread_map(lambda index: _score_batch(estimator, images, index, segmentation), batches, workers):
        parts.append(part)
        done += len(part.error_m)
        progress("Evaluating", done, sum(images.batch_sizes))
    outcomes = Outcomes(*map(np.concatenate, zip(*parts, strict=True)))
    if np.isnan(outcomes.error_m).all():
        raise FileError(images.path, "has no true joints to score against; a frames folder needs joints.csv")
    return outcomes


def evaluate(
    estimator: Estimator, images: ImageSource, *, workers: int | None = None, progress: Progress = silent
) -> dict[str, Any]:
    """The measures overall, and by pose type, joint and source."""
    outcomes = score_images(estimator, images, workers=workers, progress=progress)
    return {"method": estimator.method, **summarise(outcomes, rendered=images.parts is not None)}
