"""What an application may ask of the `worker`.

Tasks import what they need themselves, since the application imports this module and must not wait for numba.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from poselab_core.pipeline.warm_up import compile_kernels
from poselab_core.progress import Progress

if TYPE_CHECKING:
    from poselab_core.mocap.files import SceneReader

POSES, TAKE = "poses.npz", "take.npz"

Task = Callable[..., Any]
"""Called with the folder, a `Progress` and the request's arguments. Arrays go in the folder; the result is JSON."""


def import_files(
    folder: Path, progress: Progress, paths: list[str], settings: dict, read_scene: "SceneReader | None" = None
) -> dict[str, str]:
    """Write the poses of motion files. Returns the path of each of the library's sources."""
    from poselab_core.mocap.files import label_motion_files
    from poselab_core.mocap.importing import import_motion
    from poselab_core.mocap.settings import ImportSettings
    from poselab_core.poses.library import save_library

    library = import_motion(paths, ImportSettings.parse(settings), read_scene=read_scene, progress=progress)
    save_library(library, folder / POSES)
    return {label: str(path) for path, label in label_motion_files(paths).items()}


def make_starter_poses(folder: Path, progress: Progress) -> None:
    from poselab_core.poses.library import save_library
    from poselab_core.poses.starter import starter_library

    save_library(starter_library(progress=progress), folder / POSES)


def resample_poses(folder: Path, progress: Progress, settings: dict) -> None:
    """Replace the folder's poses with resampled ones, and write their inspection."""
    from poselab_core.poses.library import load_library, save_library
    from poselab_core.sampling.inspection import inspection_path, save_inspection
    from poselab_core.sampling.resampling import resample_inspected
    from poselab_core.sampling.settings import ResampleSettings

    library = load_library(folder / POSES)
    library, inspection = resample_inspected(library, ResampleSettings.parse(settings), progress=progress)
    save_library(library, folder / POSES)
    save_inspection(inspection, inspection_path(folder / POSES))


def render_poses(folder: Path, progress: Progress, output: str, settings: dict, overwrite: bool) -> None:
    from poselab_core.imaging.settings import RenderSettings
    from poselab_core.pipeline.render import render_dataset
    from poselab_core.poses.library import load_library

    library = load_library(folder / POSES)
    render_dataset(library, output, RenderSettings.parse(settings), overwrite=overwrite, progress=progress)


def read_take(
    folder: Path,
    progress: Progress,
    path: str,
    name: str,
    settings: dict,
    frames: str | None = None,
    frame_settings: dict | None = None,
    read_scene: "SceneReader | None" = None,
) -> float | None:
    """Write a take's arrays, with the point clouds of `frames` if given. Returns its frame rate."""
    import numpy as np

    from poselab_core.datasets.frames import Recording
    from poselab_core.datasets.settings import FrameSettings
    from poselab_core.mocap.settings import ImportSettings
    from poselab_core.pipeline.room_space import point_clouds
    from poselab_core.pipeline.takes import load_take

    progress("Reading the motion", 0, 1)
    take = load_take(path, name, ImportSettings.parse(settings), read_scene)
    arrays: dict[str, Any] = {"rotations": take.rotations, "pelvis": take.pelvis, "frames": take.frames}
    if frames:
        recording = Recording(frames, FrameSettings.parse(frame_settings or {}))
        arrays["points"], arrays["point_frames"] = point_clouds(recording, take.frames, take.pelvis, progress)
    np.savez(folder / TAKE, **arrays)
    return take.fps


TASKS: dict[str, Task] = {
    task.__name__: task
    for task in (compile_kernels, import_files, make_starter_poses, resample_poses, render_poses, read_take)
}
