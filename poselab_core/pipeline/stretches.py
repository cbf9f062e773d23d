"""What `predict` has found so far, kept in a hidden folder beside its table until all outputs are written."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from poselab_core.errors import FileError
from poselab_core.estimation.estimator import Estimate
from poselab_core.skeleton.joints import JOINT_COUNT, POINT_COUNT
from poselab_core.storage import load_archive, remove_scratch, save_archive

KIND = "stretch of predictions"
VERSION = 1
FRAMES_PER_STRETCH = 256


class Stretch(NamedTuple):
    """The poses in consecutive frames. A frame that shows nobody has no row."""

    frames: np.ndarray
    """(N,) from 0, in the whole recording."""
    points: np.ndarray
    """(N, 25, 4) camera metres and confidence."""
    rotations: np.ndarray
    """(N, 20, 4) from the `fit` method; the others give no rows."""
    pelvis_m: np.ndarray
    """(N, 3) likewise."""


def gather_stretch(frames: Iterable[int], estimates: Iterable[Estimate | None]) -> Stretch:
    found = {frame: estimate for frame, estimate in zip(frames, estimates, strict=True) if estimate}
    fits = [estimate.fitted for estimate in found.values() if estimate.fitted]
    points = [np.column_stack([estimate.points, estimate.confidence]) for estimate in found.values()]
    return Stretch(
        np.array(list(found), np.int64),
        np.array(points, np.float32).reshape(-1, POINT_COUNT, 4),
        np.array([fit.rotations for fit in fits], np.float32).reshape(-1, JOINT_COUNT, 4),
        np.array([fit.pelvis_m for fit in fits], np.float64).reshape(-1, 3),
    )


class SavedStretches:
    """Files carry the job's digest in their names, so another model's or recording's are never picked up."""

    def __init__(self, table: Path, job: str) -> None:
        self.folder, self.job = table.with_name(f".{table.name}.stretches"), job

    def _path(self, frames: range) -> Path:
        return self.folder / f"stretch-{self.job}-{frames.start}-{frames.stop}.npz"

    def save(self, frames: range, stretch: Stretch) -> None:
        save_archive(self._path(frames), {"kind": KIND, "version": VERSION}, stretch._asdict())

    def load(self, frames: range) -> Stretch | None:
        """None if it is missing or damaged."""
        try:
            return Stretch(**load_archive(self._path(frames), KIND, VERSION)[1])
        except FileError:
            return None

    def remove(self) -> None:
        """Remove those of abandoned jobs too: the table is now this one's."""
        remove_scratch(self.folder, "stretch-*.npz")
