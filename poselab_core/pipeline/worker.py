"""The process that does an application's long work: `python -m poselab_core.pipeline.worker FOLDER`.

The application writes `REQUEST` into a fresh folder, reads `EVENTS` as it grows, and cancels by ending the process.
Each event is a line of JSON: `{"progress": [task, done, total]}`, and at last `{"result": ...}` or `{"error": ...}`.
Tasks import what they need themselves, since the application imports this module and must not wait for numba.
"""

import json
import os
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from poselab_core.errors import PoseLabError
from poselab_core.progress import Progress

if TYPE_CHECKING:
    from poselab_core.mocap.files import SceneReader

REQUEST, EVENTS, POSES, TAKE = "request.json", "events.jsonl", "poses.npz", "take.npz"

Task = Callable[..., Any]
"""Called with the folder, a `Progress` and the request's arguments. Arrays go in the folder; the result is JSON."""

_SECONDS_BETWEEN_EVENTS = 0.05


def _compiled_marker() -> Path | None:
    folder = os.environ.get("NUMBA_CACHE_DIR")
    # An update may change any kernel, and gives every file a new time.
    return Path(folder, f"compiled-{Path(__file__).stat().st_mtime_ns}") if folder else None


def is_compiled() -> bool:
    """Whether the application can pose, check and draw a body at once. Without a cache folder, assume so."""
    marker = _compiled_marker()
    return marker is None or marker.exists()


def compile_kernels(folder: Path, progress: Progress) -> None:
    """Fill numba's cache with the kernels that the application calls in its own process."""
    if is_compiled():
        return
    task, steps = "Compiling for this computer (once)", 5
    progress(task, 0, steps)
    import numpy as np

    from poselab_core.body.collision import collision_shapes
    from poselab_core.body.foreign import grounded_pelvis, joint_motions, native_character
    from poselab_core.body.shapes import reference_body
    from poselab_core.imaging.camera import sensor_intrinsics, to_camera
    from poselab_core.imaging.noise import sense, sensor_noise
    from poselab_core.imaging.pictures import open_record, unpack
    from poselab_core.imaging.rasteriser import blank_canvas, clear, draw_mesh
    from poselab_core.poses.building import build_library
    from poselab_core.poses.limits import joint_limits
    from poselab_core.poses.repair import repair_pose
    from poselab_core.poses.validity import check_poses

    body, intrinsics = reference_body(), sensor_intrinsics("kinect_v1")
    character, poses = native_character(body), build_library(body.bind_world[None], 0.0)
    progress(task, 1, steps)
    joint_motions(character, poses.rotations, grounded_pelvis(character, poses.rotations, poses.clearance))
    progress(task, 2, steps)
    repair_pose(collision_shapes(body), joint_limits(), poses.rotations[0], 0.0)
    progress(task, 3, steps)
    check_poses(poses.rotations, 0.0)
    progress(task, 4, steps)
    canvas, seen = blank_canvas(intrinsics), to_camera(np.eye(3, 4, dtype=np.float32), body.vertices)
    clear(canvas)
    draw_mesh(canvas, intrinsics, seen, body.triangles, np.zeros(len(seen), np.uint32))
    unpack(open_record(sense(canvas, intrinsics, sensor_noise("none"), 0)), intrinsics)
    if marker := _compiled_marker():
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()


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


def unexpected(error: Exception) -> str:
    """What to show for a bug, once its traceback has gone to standard error."""
    return f"PoseLab failed unexpectedly ({type(error).__name__}: {error}); the console has the details"


def serve(folder: Path, tasks: Mapping[str, Task]) -> None:
    """Carry out the folder's request. Every failure becomes an event; a bug's traceback goes to standard error."""
    request = json.loads((folder / REQUEST).read_bytes())
    with (folder / EVENTS).open("a", encoding="utf-8") as events:
        last_task, last_time = "", 0.0

        def emit(**event: Any) -> None:
            events.write(json.dumps(event) + "\n")
            events.flush()

        def progress(task: str, done: int, total: int) -> None:
            nonlocal last_task, last_time
            if task != last_task or time.monotonic() - last_time > _SECONDS_BETWEEN_EVENTS:
                last_task, last_time = task, time.monotonic()
                emit(progress=[task, int(done), int(total)])

        try:
            compile_kernels(folder, progress)
            emit(result=tasks[request["task"]](folder, progress, **request["arguments"]))
        except PoseLabError as error:
            emit(error=str(error))
        except Exception as error:
            traceback.print_exc()
            emit(error=unexpected(error))


if __name__ == "__main__":
    serve(Path(sys.argv[1]), TASKS)
