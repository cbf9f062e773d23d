"""Accuracy on real depth frames: python benchmarks/real_frames.py MODEL

POSELAB_TEST_DATA names the folder that holds depth/. Beside each score stands what a constant offset per joint would
add. That offset is the median error on the tuning frames; it shows how much of the error is the reference's own
definition of the joints, and it is no part of the product.
"""

import argparse
import os
from pathlib import Path
from typing import get_args

import numpy as np

from poselab_core.datasets.frames import Recording
from poselab_core.datasets.joints_csv import FILE_NAME, read_joints
from poselab_core.estimation.estimator import Estimator
from poselab_core.estimation.people import PersonFinder
from poselab_core.estimation.settings import DEFAULT_METHOD, HIT_M, Method
from poselab_core.forest.model import load_model
from poselab_core.pipeline.predict import predict_frames


def errors_m(estimator: Estimator, recording: Recording) -> tuple[np.ndarray, np.ndarray]:
    """(N, 25, 3) estimate less reference, NaN where either is missing, and (N, 25) which joints the reference lists."""
    reference = read_joints(recording.folder / FILE_NAME, recording.names)
    nobody = np.full_like(reference[0], np.nan)
    estimates = [estimate.points if estimate else nobody for estimate in predict_frames(estimator, recording)]
    return np.array(estimates) - reference, ~np.isnan(reference[..., 0])


def report(title: str, errors: np.ndarray, listed: np.ndarray, tuning: np.ndarray, scored: np.ndarray) -> None:
    offset = np.ma.median(np.ma.masked_invalid(errors[tuning]), axis=0).filled(0)
    plain, shifted = (
        100 * np.mean(np.linalg.norm(errors[scored] - shift, axis=2)[listed[scored]] <= HIT_M) for shift in (0, offset)
    )
    print(f"{title:<46}{scored.sum():>7}{plain:>13.1f}%{shifted - plain:>+14.1f}")


def false_alarms(estimator: Estimator, recording: Recording) -> int:
    """In how many frames someone else is found once the person has been erased."""
    finder, count = PersonFinder(estimator, recording.intrinsics), 0
    for index in range(len(recording)):
        if person := finder.find(recording[index]):
            count += finder.find(recording[index] * (person.figure.depth_mm == 0)) is not None
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--method", choices=get_args(Method), default=DEFAULT_METHOD)
    parser.add_argument("--tuning", action="store_true", help="score the tuning frames, and not the held-out ones")
    parser.add_argument("--preview", type=Path, help="write overlays of room-fall to this folder")
    arguments = parser.parse_args()
    if "POSELAB_TEST_DATA" not in os.environ:
        parser.error("POSELAB_TEST_DATA does not name the folder of real depth frames")
    folder = Path(os.environ["POSELAB_TEST_DATA"], "depth")
    estimator = Estimator(load_model(arguments.model), arguments.method)
    print(f"{'':<46}{'frames':>7}{'within 10 cm':>14}{'offset adds':>14}")

    recording = Recording(folder / "kinect-utd")
    action, subject = np.array([[int(part[1:]) for part in name.split("_")[:2]] for name in recording.names]).T
    tuning, outcome = subject <= 2, errors_m(estimator, recording)
    scored, who = (tuning, "1 and 2") if arguments.tuning else (~tuning, "3 and 4")
    report(f"kinect-utd, subjects {who}", *outcome, tuning, scored)
    report(f"kinect-utd, subjects {who}, actions 24-27", *outcome, tuning, scored & (action >= 24))

    recording = Recording(folder / "itop-side")
    tuning = np.arange(len(recording)) < 64
    scored, which = (tuning, "first") if arguments.tuning else (~tuning, "last")
    report(f"itop-side, {which} 64 frames", *errors_m(estimator, recording), tuning, scored)

    recording = Recording(folder / "room-fall")
    found = sum(map(bool, predict_frames(estimator, recording, preview=arguments.preview)))
    print(f"room-fall: a person in {found} of {len(recording)} frames; erased, in {false_alarms(estimator, recording)}")


if __name__ == "__main__":
    main()
