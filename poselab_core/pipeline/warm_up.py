"""Compiling in the worker the kernels that an application calls itself, so that its window never waits."""

import os
from pathlib import Path

from poselab_core.progress import Progress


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
    from poselab_core.sampling.neighbours import nearest_neighbours
    from poselab_core.sampling.vectors import pose_vectors

    body, intrinsics = reference_body(), sensor_intrinsics("kinect_v1")
    character, poses = native_character(body), build_library(body.bind_world[None], 0.0)
    progress(task, 1, steps)
    joint_motions(character, poses.rotations, grounded_pelvis(character, poses.rotations, poses.clearance))
    progress(task, 2, steps)
    repair_pose(collision_shapes(body), joint_limits(), poses.rotations[0], 0.0)
    progress(task, 3, steps)
    check_poses(poses.rotations, 0.0)
    nearest_neighbours(pose_vectors(poses.select(np.zeros(2, int))), 1)
    progress(task, 4, steps)
    canvas, seen = blank_canvas(intrinsics), to_camera(np.eye(3, 4, dtype=np.float32), body.vertices)
    clear(canvas)
    draw_mesh(canvas, intrinsics, seen, body.triangles, np.zeros(len(seen), np.uint32))
    unpack(open_record(sense(canvas, intrinsics, sensor_noise("none"), 0)), intrinsics)
    if marker := _compiled_marker():
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()
