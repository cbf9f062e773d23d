"""Keeping the poses that score a model out of its training."""

import numpy as np

from poselab_core.errors import PoseLabError
from poselab_core.poses.library import PoseLibrary
from poselab_core.sampling.settings import ResampleSettings
from poselab_core.sampling.steering import matching_sources, source_factors


def hold_out(library: PoseLibrary, patterns: tuple[str, ...]) -> tuple[PoseLibrary, PoseLibrary]:
    """The poses to train on, and those whose clips match any of the `patterns`, as those of `weights` do."""
    if library.synthesized.any():
        raise PoseLabError("hold_out needs captured poses: synthesized ones may be variants of the held-out clips")
    sources = [index for pattern in patterns for index in matching_sources(library, pattern.strip(), "hold_out")]
    held = np.isin(library.source_index, sources)
    if held.all() or not held.any():
        raise PoseLabError(f"hold_out leaves no poses to {'train' if held.any() else 'score'} on")
    return library.select(~held), library.select(held)


def count_leaked(test: PoseLibrary, training: PoseLibrary, resampling: ResampleSettings | None) -> int:
    """How many of the `test` poses training starts from too. A weight of zero keeps a clip out of training."""
    used = source_factors(training, resampling) > 0 if resampling else np.ones(len(training), bool)
    known = {pose.tobytes() for pose in training.rotations[used]}
    return sum(pose.tobytes() in known for pose in test.rotations)
