"""Accuracy on real depth frames.

Beside each score stands what a constant offset per joint would add. That offset is the median error on the tuning
frames. It shows how much of the error is the reference's own definition of the joints, and is no part of the product.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from poselab_core.datasets.frames import Recording
from poselab_core.datasets.joints_csv import FILE_NAME, read_joints
from poselab_core.estimation.estimator import Estimator
from poselab_core.estimation.people import PersonFinder
from poselab_core.estimation.settings import HIT_M
from poselab_core.pipeline.predict import predict_frames


class Score(NamedTuple):
    title: str
    frames: int
    within_10cm: float
    offset_adds: float


def _scores(
    estimator: Estimator, recording: Recording, tuning: np.ndarray, groups: dict[str, np.ndarray]
) -> Iterator[Score]:
    """Of each group of frames, less those that settings were tuned on."""
    reference = read_joints(recording.folder / FILE_NAME, recording.names)
    nobody, listed = np.full_like(reference[0], np.nan), ~np.isnan(reference[..., 0])
    errors_m = np.array([each.points if each else nobody for each in predict_frames(estimator, recording)]) - reference
    offset_m = np.ma.median(np.ma.masked_invalid(errors_m[tuning]), axis=0).filled(0)
    for title, group in groups.items():
        scored = group & ~tuning
        plain, shifted = (
            np.mean(np.linalg.norm(errors_m[scored] - shift, axis=2)[listed[scored]] <= HIT_M)
            for shift in (0, offset_m)
        )
        yield Score(title, int(scored.sum()), float(plain), float(shifted - plain))


def held_out_scores(estimator: Estimator, folder: Path) -> Iterator[Score]:
    """UTD-MHAD's subjects 1 and 2 and the first 64 of ITOP's frames are for tuning."""
    recording = Recording(folder / "kinect-utd")
    action, subject = np.array([[int(part[1:]) for part in name.split("_")[:2]] for name in recording.names]).T
    groups = {"UTD-MHAD": action > 0, "UTD-MHAD, actions 24 to 27": action >= 24}
    yield from _scores(estimator, recording, subject <= 2, groups)
    recording = Recording(folder / "itop-side")
    frame = np.arange(len(recording))
    yield from _scores(estimator, recording, frame < 64, {"ITOP": frame >= 0})


def people_found(estimator: Estimator, recording: Recording) -> tuple[int, int]:
    """In how many frames a person is found, and in how many someone else is once that person has been erased."""
    finder, found, false_alarms = PersonFinder(estimator, recording.intrinsics), 0, 0
    for index in range(len(recording)):
        if person := finder.find(recording[index]):
            found += 1
            false_alarms += finder.find(recording[index] * (person.figure.depth_mm == 0)) is not None
    return found, false_alarms
