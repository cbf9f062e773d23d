"""Motion on someone else's skeleton, as every reader hands it over."""

import math
import stat
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from poselab_core.errors import FileError, PoseLabError

# A face rig with controls has about 1,000 bones, nested 30 deep; an hour at 240 frames a second has 864,000 frames.
MAX_JOINTS = 2000
MAX_NESTING = 100
MAX_FRAMES = 1_000_000
MAX_FILE_BYTES = 500 * 2**20
MAX_HEADER_BYTES = 2**20
MAX_MAGNITUDE = 1e9
"""No length or angle comes near this, and squares of it stay finite."""


class MotionError(PoseLabError):
    """A motion that cannot be used. The message is the cause alone; whoever knows the file adds its name."""


@dataclass(frozen=True, eq=False)
class SourceSkeleton:
    """J joints, parents first. The far end of a last bone is a joint with an empty name."""

    names: tuple[str, ...]
    parents: tuple[int, ...]
    """-1 for a root."""
    rest: np.ndarray
    """(J, 3) positions in the rest pose, in the source's own axes and units."""

    def __post_init__(self) -> None:
        if sum(map(bool, self.names)) > MAX_JOINTS or len(self.names) > 2 * MAX_JOINTS:
            raise MotionError(f"has more than the limit of {MAX_JOINTS} joints")
        depths: list[int] = []
        for parent in self.parents:
            depths.append(depths[parent] + 1 if parent >= 0 else 0)
        if max(depths, default=0) > MAX_NESTING:
            raise MotionError(f"nests joints deeper than the limit of {MAX_NESTING}")
        if not (np.abs(self.rest) < MAX_MAGNITUDE).all():
            raise MotionError("has a bone whose length is not a usable number")

    @cached_property
    def _points(self) -> list[list[float]]:
        return self.rest.tolist()

    def lineage(self, joint: int) -> list[int]:
        """The joints from the root down to `joint`."""
        line = []
        while joint >= 0:
            line.append(joint)
            joint = self.parents[joint]
        return line[::-1]

    def children(self, joint: int) -> list[int]:
        return [child for child, parent in enumerate(self.parents) if parent == joint]

    def distance(self, start: int, end: int) -> float:
        return math.dist(self._points[start], self._points[end])


class SourcePoses(NamedTuple):
    """F frames in the source's world, as float64. A frame that was not captured holds NaN."""

    turns: np.ndarray
    """(F, J, 4) the rotation that takes each bone from the rest pose to where it is."""
    positions: np.ndarray
    """(F, J, 3)"""

    def select(self, rows: np.ndarray | slice) -> "SourcePoses":
        return SourcePoses(self.turns[rows], self.positions[rows])


@dataclass(frozen=True)
class SourceMotion:
    """One take. Frames are decoded on demand, since an import looks at few of them."""

    skeleton: SourceSkeleton
    frame_count: int
    fps: float | None
    """None if the source states no usable rate."""
    read: Callable[[np.ndarray], SourcePoses]
    """The poses at these frame numbers, which count from 0."""
    take: str = ""
    """Its name, where a file can hold several."""
    up_axis: str | None = None
    """Where the format lays it down."""
    notes: tuple[str, ...] = ()
    """Faults that the reader worked around."""

    def __post_init__(self) -> None:
        check_frame_count(self.frame_count)


def check_frame_count(count: int) -> None:
    if count < 1:
        raise MotionError("has no frames")
    if count > MAX_FRAMES:
        raise MotionError(f"has more than the limit of {MAX_FRAMES:,} frames")


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """The whole of a file that is neither empty nor above `limit` bytes."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FileError(path, "is not a file")
        if status.st_size == 0:
            raise FileError(path, "is empty")
        if status.st_size > limit:
            raise FileError(path, f"is larger than the limit of {limit // 2**20} MB")
        return path.read_bytes()
    except OSError as error:
        raise FileError(path, (error.strerror or "cannot be read").lower()) from error
