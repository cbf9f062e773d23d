"""Joints from a depth camera, one frame at a time."""

from typing import NamedTuple

import numpy as np

from poselab_core.datasets.depth_files import to_millimetres
from poselab_core.datasets.frames import depth_picture
from poselab_core.datasets.settings import FrameSettings
from poselab_core.errors import PoseLabError
from poselab_core.estimation.estimator import Estimate, Estimator
from poselab_core.estimation.people import FOLLOW_M, Person, PersonFinder
from poselab_core.estimation.tracking import Smoother
from poselab_core.imaging.camera import Intrinsics, parse_intrinsics

_FORGET_S = 0.5
"""After this long without the person, tracking starts afresh."""


class _Track(NamedTuple):
    person: Person | None
    estimate: Estimate
    """Unsmoothed: the next fit starts from what the last frame showed."""
    smoother: Smoother
    time_s: float


class PoseStream:
    """Takes a camera's frames, room and all, and returns the person's joints.

    With `track`, each frame follows the same person, starts from their last pose and is smoothed. Without it frames
    are independent, and `locate` may be called from several threads.
    """

    def __init__(
        self,
        estimator: Estimator,
        intrinsics: Intrinsics,
        *,
        track: bool = False,
        fps: float = 30,
        empty_room: np.ndarray | None = None,
        depth_scale: float | None = None,
        mirrored: bool = False,
    ) -> None:
        """`depth_scale` is metres for each step; unset, integers are millimetres and floats are told by their size."""
        if not isinstance(estimator, Estimator):
            raise PoseLabError(f"a stream needs an Estimator(model), not a {type(estimator).__name__}")
        if not isinstance(intrinsics, Intrinsics):
            raise PoseLabError("give the camera as Intrinsics(width, height, fx, fy, cx, cy)")
        if not 0 < fps < np.inf:
            raise PoseLabError(f"the frame rate must be a positive number, not {fps}")
        self.estimator, self.track, self.fps = estimator, track, fps
        self._settings = FrameSettings.parse({"depth_scale": depth_scale, "mirrored": mirrored})
        self.intrinsics = parse_intrinsics({key: float(value) for key, value in intrinsics._asdict().items()})
        if mirrored:
            self.intrinsics = self.intrinsics._replace(cx=intrinsics.width - 1 - intrinsics.cx)
        empty_mm = None if empty_room is None else self._millimetres(empty_room)
        self._finder = PersonFinder(estimator, self.intrinsics, empty_mm)
        self._track: _Track | None = None
        self._time_s = 0.0

    def __call__(self, depth: np.ndarray, time_s: float | None = None) -> Estimate | None:
        """The pose in an (H, W) frame, or None if nobody is there. Give `time_s` if frames come unevenly."""
        return self.locate(self._millimetres(depth), time_s)[0]

    def reset(self) -> None:
        """Forget the tracked person, as at a cut between takes."""
        self._track = None

    def locate(
        self, depth_mm: np.ndarray, time_s: float | None = None, *, alone: bool = False
    ) -> tuple[Estimate | None, np.ndarray]:
        """The pose in an un-mirrored uint16 frame, and the person's readings. `alone` says that all are theirs."""
        last = self._advance(time_s)
        person = None if alone else self._finder.find(depth_mm, last.person if last else None)
        person_mm = person.figure.depth_mm if person else depth_mm * alone
        estimate = person.estimate if person and self.estimator.method == "fit" else None
        if estimate is None and (person or alone):
            start = last.estimate.fitted if last else None
            estimate = self.estimator.estimate(depth_picture(person_mm), self.intrinsics, start)
        if estimate is None or not self.track:
            return estimate, person_mm
        if last is None or _moved_m(estimate, last.estimate) > FOLLOW_M:
            self._track = _Track(person, estimate, Smoother(estimate), self._time_s)
            return estimate, person_mm
        self._track = _Track(person, estimate, last.smoother, self._time_s)
        return last.smoother(estimate, self._time_s - last.time_s), person_mm

    def _advance(self, time_s: float | None) -> _Track | None:
        """Move the clock on, and return the track if it is recent."""
        self._time_s = self._time_s + 1 / self.fps if time_s is None else time_s
        if self._track and not 0 < self._time_s - self._track.time_s <= max(_FORGET_S, 1.5 / self.fps):
            self.reset()
        return self._track

    def _millimetres(self, depth: np.ndarray) -> np.ndarray:
        depth, camera = np.ma.filled(depth, 0), self.intrinsics
        depth = depth[..., 0] if depth.shape[2:] == (1,) else depth
        if depth.dtype.kind not in "uif" or depth.dtype.itemsize == 1:
            raise PoseLabError(f"a frame must hold 16-bit or float depth, not {depth.dtype}")
        if depth.shape != (camera.height, camera.width):
            raise PoseLabError(
                f"a frame must have the camera's shape {(camera.height, camera.width)}, not {depth.shape}"
            )
        return to_millimetres(depth[:, ::-1] if self._settings.mirrored else depth, self._settings)


def _moved_m(estimate: Estimate, last: Estimate) -> float:
    """The median movement of the points that both have."""
    distances = np.linalg.norm(estimate.points - last.points, axis=1)
    return float(np.nanmedian(distances)) if np.isfinite(distances).any() else np.inf
