"""From raw joint rotations to a library: normalised, grounded and classified."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from poselab_core.errors import PoseLabError
from poselab_core.poses.library import PoseLibrary
from poselab_core.poses.types import classify_poses
from poselab_core.progress import Progress, silent
from poselab_core.skeleton.joints import JOINT_COUNT
from poselab_core.skeleton.rotations import X, Y, Z, about, apply, compose, unit
from poselab_core.workers import chunks, thread_map

_CHUNK = 4096

_HIP_LINE_WEIGHT = np.sqrt(2)
"""Every definition of heading fails at some tilt. This puts that tilt 135 degrees to either side, halfway between
lying on one's side and a handstand, where only a cartwheel passes."""


def heading_rad(rotations: np.ndarray) -> np.ndarray:
    """How far poses (..., 20, 4) are turned to their left from facing -Y.

    The pelvis's front and the line through the hips both vote, each by how level it is. So the heading stays steady
    through a forward bend, lying on the back, front or side, and a whole somersault.
    """
    pelvis = rotations[..., 0, :]
    left, front = apply(pelvis, X), apply(pelvis, -Y)
    return np.arctan2(_HIP_LINE_WEIGHT * left[..., 1] + front[..., 0], _HIP_LINE_WEIGHT * left[..., 0] - front[..., 1])


def remove_heading(rotations: np.ndarray) -> np.ndarray:
    """Poses (..., 20, 4) turned to face -Y, as float32 unit quaternions whose w is not negative."""
    turned = unit(np.asarray(rotations, np.float32))
    turned[..., 0, :] = compose(about(Z, -heading_rad(turned)), turned[..., 0, :])
    return np.ascontiguousarray(turned * np.copysign(np.float32(1), turned[..., :1]))


def checked_poses(rotations: np.ndarray, clearance: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """Rotations (N, 20, 4) and clearances (N,) as kernels take them; a negative clearance becomes zero."""
    rotations = np.ascontiguousarray(rotations, np.float32)
    if rotations.shape[1:] != (JOINT_COUNT, 4):
        raise PoseLabError(f"poses must have the shape (N, {JOINT_COUNT}, 4), not {rotations.shape}")
    if np.shape(clearance) not in ((), (len(rotations),)):
        raise PoseLabError(f"{len(rotations)} poses cannot take clearances of shape {np.shape(clearance)}")
    clearance = np.maximum(np.broadcast_to(clearance, len(rotations)), 0).astype(np.float32)
    squared_lengths = np.einsum("pjq,pjq->pj", rotations, rotations)
    sound = (np.isfinite(squared_lengths) & (squared_lengths > 1e-12)).all(axis=1) & np.isfinite(clearance)
    if not sound.all():
        raise PoseLabError(f"pose {sound.argmin()} has a zero rotation, or a number that is not finite")
    return rotations, clearance


def build_library(
    rotations: np.ndarray,
    clearance: np.ndarray | float,
    *,
    source_files: Sequence[str] = (),
    source_index: np.ndarray | None = None,
    source_frame: np.ndarray | None = None,
    cluster: np.ndarray | None = None,
    repair_depth: np.ndarray | None = None,
    made_by: dict[str, Any] | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> PoseLibrary:
    """A library of poses (N, 20, 4) whose lowest skin is `clearance` metres above the ground.

    A pose is synthesized if its `source_index` is -1, or if none is given.
    """
    rotations, clearance = checked_poses(rotations, clearance)
    count = len(rotations)
    normalised = np.empty_like(rotations)
    joints = np.empty((count, JOINT_COUNT, 3), np.float32)
    types = np.empty(count, np.uint8)

    def build(rows: slice) -> int:
        normalised[rows] = remove_heading(rotations[rows])
        types[rows], joints[rows] = classify_poses(normalised[rows], clearance[rows])
        return rows.stop

    for done in thread_map(build, chunks(count, _CHUNK), workers):
        progress("Classifying poses", done, count)

    def given(column: np.ndarray | None, default: int) -> np.ndarray:
        return np.full(count, default) if column is None else np.asarray(column)

    return PoseLibrary(
        rotations=normalised,
        joints=joints,
        clearance=clearance,
        pose_type=types,
        synthesized=given(source_index, -1) < 0,
        source_index=given(source_index, -1),
        source_frame=given(source_frame, -1),
        cluster=given(cluster, -1),
        repair_depth=given(repair_depth, 0),
        source_files=tuple(source_files),
        made_by=made_by or {},
    )
