"""The export stage for pose libraries. That for datasets is `datasets.exported.export_frames`."""

import filecmp
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from poselab_core.errors import FileError
from poselab_core.pipeline.takes import load_take, save_take
from poselab_core.storage import atomic_write

LIBRARY_FPS = 30
"""A library's poses are no motion; at this rate an editor's timeline shows one a frame."""


def export_bvh(library: Path, path: Path, *, fps: float | None = None, overwrite: bool = False) -> int:
    """Write a library's poses as BVH and return their number. A take keeps its heading, travel and rate."""
    if library.suffix.lower() != ".npz":
        raise FileError(library, "is neither a pose library (.npz) nor a dataset")
    if path.suffix.lower() != ".bvh" or path.is_dir():
        raise FileError(path, "a pose library is exported as BVH; name a file such as poses.bvh")
    take = load_take(library)
    with TemporaryDirectory() as folder:
        fresh = Path(folder, "poses.bvh")
        save_take(take._replace(fps=fps or take.fps or LIBRARY_FPS), fresh)
        if not (path.exists() and filecmp.cmp(fresh, path, shallow=False)):
            if path.exists() and not overwrite:
                raise FileError(path, "exists already and holds something else; --overwrite replaces it")
            with fresh.open("rb") as source, atomic_write(path) as file:
                shutil.copyfileobj(source, file)
    return len(take.rotations)
