"""Where a recording and its take meet.

A recording's take is set in its `room`: Z up, the floor at z = 0, and the camera above the origin looking along +Y.
The room follows from the frames alone, so a BVH file, which has no place for a camera, still meets its point clouds.
"""

import numpy as np

from poselab_core.datasets.frames import Recording
from poselab_core.errors import PoseLabError
from poselab_core.estimation.floor import find_surfaces
from poselab_core.imaging.camera import unproject
from poselab_core.progress import Progress, silent
from poselab_core.skeleton.rotations import X, unit

_SURVEY_FRAMES = 5
_CLOUD_POINTS = 3_000_000
"""In all frames together: 50 MB in a .blend."""
_CLOUD_REACH_M = 1.5
"""From the pelvis: the whole person and a little of the room."""


def camera_to_room(recording: Recording) -> np.ndarray:
    """(3, 4). Where no floor is in view, the camera counts as level and the lowest readings as the ground."""
    depths = [recording[index] for index in np.unique(np.linspace(0, len(recording) - 1, _SURVEY_FRAMES).astype(int))]
    floors = [floor for depth in depths if (floor := find_surfaces(depth, recording.intrinsics).floor)]
    if floors:
        up = unit(np.median([floor.normal for floor in floors], axis=0))
        height_m = np.median([floor.offset_m for floor in floors])
    else:
        lows = [unproject(depth, recording.intrinsics)[depth > 0, 1].max() for depth in depths if depth.any()]
        up, height_m = np.array([0.0, -1.0, 0.0]), np.median(lows or [0])
    # The image's x axis, unlike the line of sight, is level for an overhead camera too.
    right = unit(X - up[0] * up)
    return np.column_stack([[right, np.cross(up, right), up], np.array([0, 0, height_m])])


def point_clouds(
    recording: Recording, frames: np.ndarray, pelvis_m: np.ndarray, progress: Progress = silent
) -> tuple[np.ndarray, np.ndarray]:
    """The readings near the person in each of a take's frames: points (P, 3) in the room, and each one's frame."""
    if frames[-1] >= len(recording):
        raise PoseLabError(
            f"the take has {frames[-1] + 1:,} frames, but {recording.path} only {len(recording):,};"
            " choose the frames that it was fitted to"
        )
    room, clouds = camera_to_room(recording).astype(np.float32), []
    random, most = np.random.default_rng(0), max(_CLOUD_POINTS // len(frames), 1)
    for frame, pelvis in zip(frames.tolist(), pelvis_m, strict=True):
        depth = recording[frame]
        points = unproject(depth, recording.intrinsics)[depth > 0] @ room[:, :3].T + room[:, 3]
        points = points[np.linalg.norm(points - pelvis, axis=1) < _CLOUD_REACH_M]
        clouds.append(random.choice(points, most, replace=False) if len(points) > most else points)
        progress("Reading frames", len(clouds), len(frames))
    return np.concatenate(clouds), np.repeat(frames, list(map(len, clouds)))
