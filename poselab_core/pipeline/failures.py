"""The failure-driven round of resampling: more poses where a forest fails on people that it has not seen."""

from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import numpy as np

from poselab_core.datasets.dataset import Dataset
from poselab_core.errors import PoseLabError
from poselab_core.estimation.estimator import Estimator
from poselab_core.evaluation.metrics import HIT_M, SCORED
from poselab_core.evaluation.scoring import score_images
from poselab_core.forest.settings import TrainSettings
from poselab_core.imaging.settings import RenderSettings
from poselab_core.pipeline.render import render_dataset
from poselab_core.pipeline.train import train_model
from poselab_core.poses.library import PoseLibrary
from poselab_core.progress import Progress, silent
from poselab_core.sampling.inspection import Inspection
from poselab_core.sampling.resampling import resample, resample_inspected
from poselab_core.sampling.settings import ResampleSettings
from poselab_core.sampling.strata import stratify

_IMAGES = 5000
"""To train on and to score, for each half; fewer if the half has fewer poses."""

_PRIOR_IMAGES = 2
"""A cluster's miss rate is drawn towards its type's as if by this many images, for most clusters get only a few."""

_LEAST_EMPHASIS = 0.05
"""Added to miss rates, so that poses which are easy because they were well sampled stay sampled."""


def _halves(library: PoseLibrary) -> np.ndarray:
    """(N,) 0 or 1. Whole folders, which are subjects in most collections, go to one half; failing that, whole clips."""
    folders = np.unique([*(str(PurePosixPath(file).parent) for file in library.source_files), ""], return_inverse=True)[
        1
    ]
    for sources in (folders[library.source_index], library.source_index):
        _, groups, sizes = np.unique(sources, return_inverse=True, return_counts=True)
        if len(sizes) > 1:
            return (np.argsort(np.argsort(sizes, kind="stable")) % 2)[groups]
    raise PoseLabError("failure_round needs poses from two clips or more, to score on some that it did not train on")


def _miss_rates(
    train: PoseLibrary, unseen: PoseLibrary, seed: int, progress: Progress, workers: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """For images of `unseen` poses, the rows shown and the share of joints that a forest taught `train` misses."""
    count = {"count": _IMAGES} if len(train) > _IMAGES else {}
    train = resample(train, ResampleSettings.parse({"seed": seed, **count}), progress=progress, workers=workers)
    with TemporaryDirectory() as scratch:
        datasets: list[Dataset] = []
        for library, balanced in ((train, False), (unseen, True)):
            folder = Path(scratch, str(len(datasets)))
            settings = {"images": min(_IMAGES, len(library)), "balance_types": balanced, "seed": seed}
            render_dataset(library, folder, RenderSettings.parse(settings), progress=progress, workers=workers)
            datasets.append(Dataset(folder))
        training, images = datasets
        quick = TrainSettings.parse({"preset": "quick", "seed": seed})
        estimator = Estimator(train_model([training], quick, progress=progress, workers=workers), "offsets")
        outcomes = score_images(estimator, images, segmentation=False, progress=progress, workers=workers)
        shown = np.concatenate([images.batch(index).facts.pose for index in range(len(images.batch_sizes))])
    return shown, np.mean(outcomes.error_m[:, SCORED] > HIT_M, axis=1)


def failure_emphasis(
    library: PoseLibrary, seed: int = 0, *, progress: Progress = silent, workers: int | None = None
) -> np.ndarray:
    """(N,) how badly each pose's cluster is recognised by a quick forest trained on the other half of the sources."""
    halves = _halves(library)
    shown, missed = np.empty(0, np.int64), np.empty(0)
    for half in (0, 1):
        unseen = np.flatnonzero(halves == half)
        rows, rates = _miss_rates(library.select(halves != half), library.select(unseen), seed, progress, workers)
        shown, missed = np.append(shown, unseen[rows]), np.append(missed, rates)

    def shrunk_mean(groups: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
        misses, images = (np.bincount(groups[shown], each, groups.max() + 1)[groups] for each in (missed, None))
        return (misses + _PRIOR_IMAGES * prior) / (images + _PRIOR_IMAGES)

    clusters = stratify(library, ResampleSettings.parse({}), progress, workers).clusters
    return _LEAST_EMPHASIS + shrunk_mean(clusters, shrunk_mean(library.pose_type, missed.mean()))


def resample_in_rounds(
    library: PoseLibrary, settings: ResampleSettings, *, progress: Progress = silent, workers: int | None = None
) -> tuple[PoseLibrary, Inspection]:
    """`resample_inspected`, after the failure round if the settings ask for one."""
    emphasis = None
    if settings.failure_round:
        emphasis = failure_emphasis(library, settings.seed % 2**32, progress=progress, workers=workers)
    return resample_inspected(library, settings, emphasis=emphasis, progress=progress, workers=workers)
