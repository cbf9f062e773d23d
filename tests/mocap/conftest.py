import pytest

from poselab_core.mocap.importing import import_motion
from poselab_core.mocap.settings import ImportSettings


@pytest.fixture
def imported(tmp_path):
    """Imports the text or bytes of a file, by default every frame of it."""

    def run(content, name="take.bvh", fps=1000, **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return import_motion([tmp_path / name], ImportSettings(fps=fps, **settings), workers=1)

    return run
