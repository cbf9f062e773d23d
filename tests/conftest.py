import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from poselab_core.datasets.dataset import Dataset
from poselab_core.forest.settings import TrainSettings
from poselab_core.imaging.settings import RenderSettings
from poselab_core.pipeline.render import render_dataset
from poselab_core.pipeline.train import train_to_file
from poselab_core.poses.library import save_library
from poselab_core.poses.starter import starter_library

settings.register_profile("poselab", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("poselab")


@pytest.fixture(scope="session")
def data():
    """The folder of real mocap, rigs and depth frames."""
    if "POSELAB_TEST_DATA" not in os.environ:
        pytest.skip("POSELAB_TEST_DATA does not name the folder of real mocap and depth frames")
    return Path(os.environ["POSELAB_TEST_DATA"])


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    """A folder with a small `poses.npz`, a `dataset` of it and a `model.npz`. Tests must not change it."""
    folder = tmp_path_factory.mktemp("workshop")
    library = starter_library(300)
    save_library(library, folder / "poses.npz")
    render_dataset(library, folder / "dataset", RenderSettings(images=900, bodies="paper"))
    train_to_file([Dataset(folder / "dataset")], folder / "model.npz", TrainSettings(preset="quick", pixels=300))
    return folder


@pytest.fixture(scope="session")
def poselab():
    """Runs the command in a process of its own, as a user does."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "poselab_batch", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, **options)

    return run
