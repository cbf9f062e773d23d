"""A tiny render, training and evaluation, whose only purpose is to fill numba's cache.

numba compiles on one core. On a first run this goes on in a second process while the early stages compile in the first.
"""

import sys
from pathlib import Path

import numpy as np

from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import pose_body
from poselab_core.datasets.dataset import Dataset
from poselab_core.estimation.estimator import Estimator
from poselab_core.evaluation.scoring import evaluate
from poselab_core.forest.settings import TrainSettings
from poselab_core.imaging.settings import RenderSettings
from poselab_core.pipeline.render import render_dataset
from poselab_core.pipeline.train import train_model
from poselab_core.poses.library import PoseLibrary
from poselab_core.skeleton.joints import JOINT_COUNT
from poselab_core.skeleton.rotations import IDENTITY


def rehearse(folder: Path) -> None:
    t_pose = np.tile(IDENTITY, (1, JOINT_COUNT, 1)).astype(np.float32)
    joints = pose_body(reference_body(), t_pose[0], 0.0).points[None, :JOINT_COUNT]
    zero, one, none = np.zeros(1), np.ones(1), -np.ones(1)
    library = PoseLibrary(t_pose, joints, zero, one, one, none, none, none, zero)
    render_dataset(library, folder, RenderSettings(images=20, bodies="reference"), workers=1)
    images = Dataset(folder)
    evaluate(Estimator(train_model([images], TrainSettings(preset="quick"), workers=1)), images, workers=1)


if __name__ == "__main__":
    rehearse(Path(sys.argv[1]))
