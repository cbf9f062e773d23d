import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("poselab", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("poselab")


@pytest.fixture(scope="session")
def data():
    """The folder of real mocap, rigs and depth frames."""
    if "POSELAB_TEST_DATA" not in os.environ:
        pytest.skip("POSELAB_TEST_DATA does not name the folder of real mocap and depth frames")
    return Path(os.environ["POSELAB_TEST_DATA"])
