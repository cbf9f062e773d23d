from dataclasses import replace

import numpy as np
import pytest

from poselab_core.poses.starter import starter_library


@pytest.fixture(scope="session")
def captured():
    """Starter poses posing as captures from three clips, with most of them upright as in real motion capture."""
    library = starter_library(900)
    library = library.select((library.pose_type == 1) | (np.arange(len(library)) % 3 == 0))
    rows = np.arange(len(library))
    return replace(
        library,
        synthesized=np.zeros(len(library), bool),
        source_index=rows % 3,
        source_frame=rows,
        source_files=("mocap/walk/a.bvh", "mocap/walk/b [2].bvh", "mocap/yoga/Sun.bvh"),
    )
