"""Takes: poses that keep their heading, travel and timing. They come from a clip, or from fitting a recording."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from poselab_core.body.foreign import grounded_pelvis, native_character
from poselab_core.body.shapes import reference_body
from poselab_core.datasets.frames import Recording
from poselab_core.errors import FileError
from poselab_core.mocap.bvh_writer import write_bvh
from poselab_core.mocap.clips import retarget_clip
from poselab_core.mocap.files import SceneReader, blaming, read_motions
from poselab_core.mocap.placement import upright_rotation
from poselab_core.mocap.settings import ImportSettings
from poselab_core.pipeline.room_space import camera_to_room
from poselab_core.poses.building import build_library, heading_rad
from poselab_core.poses.library import load_library, save_library
from poselab_core.settings import suggestion
from poselab_core.skeleton.joints import JOINT_NAMES
from poselab_core.skeleton.rotations import Z, about, apply, compose, unit

_AIRBORNE_M = 0.1
"""A fitted body that is less far off the floor is standing on it."""


class Take(NamedTuple):
    rotations: np.ndarray
    """(F, 20, 4), the pelvis relative to the world."""
    pelvis: np.ndarray
    """(F, 3) metres, Z up, with the ground at z = 0."""
    fps: float | None
    """None for a library that was never a sequence."""
    frames: np.ndarray
    """(F,) the frame of each pose, from 0 and rising. A frame that showed nobody has no pose."""


def fitted_take(
    recording: Recording, frames: np.ndarray, rotations: np.ndarray, pelvis: np.ndarray, fps: float
) -> Take:
    """The take of poses (F, 20, 4) whose pelvis is turned and placed (F, 3) in the camera's space, at these frames."""
    if not len(frames):
        raise FileError(recording.path, "shows nobody, so there are no poses to write")
    room, rotations = camera_to_room(recording), np.array(rotations, np.float32)
    rotations[:, 0] = compose(Rotation.from_matrix(room[:, :3]).as_quat(scalar_first=True), rotations[:, 0])
    return Take(rotations, pelvis @ room[:, :3].T + room[:, 3], fps, np.asarray(frames))


def save_take(take: Take, path: str | Path, source: str = "take") -> None:
    """Write BVH or, by any other suffix, a pose library whose header keeps what normalising removes.

    BVH has a row for every frame, so there a frame without a pose repeats its neighbour.
    """
    if Path(path).suffix.lower() == ".bvh":
        rows = np.maximum(np.searchsorted(take.frames, np.arange(take.frames[-1] + 1), side="right") - 1, 0)
        write_bvh(path, take.rotations[rows], take.pelvis[rows], take.fps or 1)
        return
    standing = grounded_pelvis(native_character(reference_body()), take.rotations, np.zeros(len(take.pelvis)))
    raised_m = take.pelvis[:, 2] - standing[:, 2]
    places = np.column_stack([take.pelvis, heading_rad(unit(take.rotations))]).astype(float).round(5)
    library = build_library(
        take.rotations,
        np.where(raised_m > _AIRBORNE_M, raised_m, 0),
        source_files=[source],
        source_index=np.zeros(len(take.frames)),
        source_frame=take.frames,
        made_by={"stage": "take", "take": {"fps": take.fps, "pelvis_and_heading": places.tolist()}},
    )
    save_library(library, path)


def _library_take(path: Path) -> Take:
    library = load_library(path)
    if not len(library):
        raise FileError(path, "holds no poses")
    if "take" not in library.made_by:
        return Take(library.rotations, library.joints[:, 0], None, np.arange(len(library)))
    try:
        places = np.array(library.made_by["take"]["pelvis_and_heading"], float).reshape(len(library), 4)
        fps = float(library.made_by["take"]["fps"] or 0)
    except (KeyError, ValueError, TypeError) as error:
        raise FileError(path, f"is a damaged take: {error}") from error
    rotations = library.rotations.copy()
    rotations[:, 0] = compose(about(Z, places[:, 3]), rotations[:, 0])
    return Take(rotations, places[:, :3], fps if fps > 0 else None, library.source_frame)


def load_take(
    path: str | Path, name: str = "", settings: ImportSettings | None = None, read_scene: SceneReader | None = None
) -> Take:
    """A pose library, or a motion file at its full rate. Of several takes, the one of this `name` or the longest."""
    if Path(path).suffix.lower() == ".npz":
        return _library_take(Path(path))
    motions = read_motions(path, read_scene)
    wanted = [motion for motion in motions if name in ("", motion.take)]
    if not wanted:
        raise FileError(path, f"has no take '{name}'; {suggestion(name, [motion.take for motion in motions])}")
    motion = max(wanted, key=lambda motion: motion.frame_count)
    with blaming(path):
        clip = retarget_clip(motion, settings)
    frames = np.arange(len(clip.rotations))
    if Path(path).suffix.lower() == ".bvh" and set(motion.skeleton.names) >= set(JOINT_NAMES):
        # Retargeting stands a clip on the ground, which would lift one of our own out of its point clouds.
        frames += motion.frame_count - len(frames)
        pelvis_cm = motion.read(frames).positions[:, motion.skeleton.names.index("pelvis")]
        return Take(clip.rotations, apply(upright_rotation("y"), pelvis_cm) / 100, clip.fps, frames)
    return Take(clip.rotations, clip.root_positions, clip.fps, frames)
