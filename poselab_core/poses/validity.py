"""Whether poses are possible: joint limits, self-penetration and ground penetration. Small faults are repaired."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from poselab_core.body.collision import (
    CollisionShapes,
    collision_shapes,
    empty_contacts,
    empty_posed_shapes,
    find_contacts,
    pose_shapes,
    reference_shapes,
)
from poselab_core.body.skinning import Body
from poselab_core.errors import PoseLabError
from poselab_core.jit import kernel
from poselab_core.poses.building import checked_poses
from poselab_core.poses.limits import clamp_joint, joint_limits
from poselab_core.poses.repair import GIVE_M, repair_penetration
from poselab_core.poses.support import ground_contacts, hover_m, inherit_contacts, overhang_m, segment_bottoms
from poselab_core.progress import Progress, silent
from poselab_core.skeleton.algebra import inverse, multiply, quaternion_at, store
from poselab_core.skeleton.joints import JOINT_COUNT, JOINT_KINDS
from poselab_core.skeleton.rotations import unit
from poselab_core.workers import chunks, thread_map

_CHUNK = 1024

_LARGEST_CLAMP_RAD = np.radians(15)
"""A joint further than this outside its limits rejects the pose."""
_ROUNDING_RAD = 1e-4
"""A joint clamped and stored as float32 may read as this far outside."""
_GLITCHING_JOINTS = np.flatnonzero(np.isin(JOINT_KINDS, ("head", "shoulder", "elbow", "wrist", "knee", "ankle")))
"""Swapped markers flip these and leave the rest of a capture sound. A flipped hip or spine spoils all of it."""
_LIFT_OFF_M = 0.05
"""A contact that is higher in a variant than in its seed by this much has left the ground."""
_MORE_OVERHANG_M = 0.15
"""How much further than its seed a variant may hang over its contacts: enough to lift one foot."""


class Verdict(IntEnum):
    """What became of a pose. The last three reject it."""

    VALID = 0
    REPAIRED = 1
    JOINT_LIMITS = 2
    SELF_PENETRATION = 3
    GROUND = 4
    """Too deep in the ground, or left without support."""


class PoseChecks(NamedTuple):
    """The outcome of `check_poses`, with a row for each pose. Depths are metres beyond what flesh gives."""

    verdict: np.ndarray
    """(N,) uint8 `Verdict`."""
    depth_m: np.ndarray
    """(N,) the deepest penetration before repair, of the body or the ground."""
    bone_depth_m: np.ndarray
    """(N, 20) the same for each joint's bone."""
    rotations: np.ndarray
    """(N, 20, 4) repaired where the verdict says so, otherwise as given."""

    @property
    def accepted(self) -> np.ndarray:
        """(N,) bool: valid or repaired."""
        return self.verdict <= Verdict.REPAIRED

    @property
    def bones(self) -> np.ndarray:
        """(N, 20) bool: the bones that penetrate."""
        return self.bone_depth_m > 0


@kernel
def _check_pose(
    shapes: CollisionShapes,
    limits: np.ndarray,
    seed: np.ndarray,
    clearance_m: float,
    max_depth_m: float,
    pose: np.ndarray,
    bone_depth_m: np.ndarray,
) -> Verdict:
    """Judge `pose`, mend it in place and fill `bone_depth_m`."""
    posed, contacts = empty_posed_shapes(shapes), empty_contacts()
    pose_shapes(shapes, seed, posed)
    ceilings = ground_contacts(segment_bottoms(shapes, posed), clearance_m)
    allowed_overhang_m = overhang_m(shapes, posed, ceilings) + _MORE_OVERHANG_M

    excess_rad = 0.0
    for joint in range(1, JOINT_COUNT):
        excess_rad = max(excess_rad, clamp_joint(pose, joint, limits))

    pose_shapes(shapes, pose, posed)
    bone_depth_m[:] = 0
    for contact in range(find_contacts(shapes, posed, GIVE_M, contacts)):
        for bone in contacts.bones[contact]:
            bone_depth_m[bone] = max(bone_depth_m[bone], contacts.depth_m[contact] - GIVE_M)
    overlap_m = bone_depth_m.max()

    bottoms = segment_bottoms(shapes, posed)
    sunk_m = inherit_contacts(bottoms, ceilings, _LIFT_OFF_M) - GIVE_M
    ground = bottoms.min() + sunk_m
    for segment, bone in enumerate(shapes.bones):
        bone_depth_m[bone] = max(bone_depth_m[bone], ground - bottoms[segment])

    if excess_rad > _LARGEST_CLAMP_RAD:
        return Verdict.JOINT_LIMITS
    if overlap_m > max_depth_m:
        return Verdict.SELF_PENETRATION
    if sunk_m > max_depth_m or overhang_m(shapes, posed, ceilings) > allowed_overhang_m:
        return Verdict.GROUND
    if overlap_m == 0 and hover_m(bottoms, ceilings) <= GIVE_M:
        return Verdict.REPAIRED if excess_rad > _ROUNDING_RAD else Verdict.VALID
    if repair_penetration(shapes, limits, ceilings, pose) <= GIVE_M:
        return Verdict.REPAIRED
    return Verdict.SELF_PENETRATION if overlap_m > 0 else Verdict.GROUND


@kernel
def _check_capture(
    shapes: CollisionShapes, limits: np.ndarray, clearance_m: float, pose: np.ndarray, bone_depth_m: np.ndarray
) -> Verdict:
    """Like `_check_pose`, for a pose that somebody held: its faults come from markers and from the change of body."""
    excess_rad = 0.0
    for joint in _GLITCHING_JOINTS:
        excess_rad = max(excess_rad, clamp_joint(pose, joint, limits))
    verdict = _check_pose(shapes, limits, pose.copy(), clearance_m, np.inf, pose, bone_depth_m)
    return Verdict.REPAIRED if verdict == Verdict.VALID and excess_rad > _ROUNDING_RAD else verdict


@kernel
def _check_variant(
    shapes: CollisionShapes,
    limits: np.ndarray,
    seed: np.ndarray,
    clearance_m: float,
    max_depth_m: float,
    pose: np.ndarray,
    bone_depth_m: np.ndarray,
) -> Verdict:
    """Like `_check_pose`, but a rejected pose is tried again with the turns that mend its seed.

    Otherwise a capture whose forearm sinks into this body's thigh would have no variants at all.
    """
    retry = pose.copy()
    verdict = _check_pose(shapes, limits, seed, clearance_m, max_depth_m, pose, bone_depth_m)
    if verdict != Verdict.JOINT_LIMITS and verdict != Verdict.SELF_PENETRATION:
        return verdict
    mended, depths_m = seed.copy(), np.empty_like(bone_depth_m)
    if _check_capture(shapes, limits, clearance_m, mended, depths_m) != Verdict.REPAIRED:
        return verdict
    for joint in range(JOINT_COUNT):
        mending = multiply(inverse(quaternion_at(seed, joint)), quaternion_at(mended, joint))
        store(retry, joint, multiply(quaternion_at(retry, joint), mending))
    if _check_pose(shapes, limits, mended, clearance_m, max_depth_m, retry, depths_m).value > Verdict.REPAIRED.value:
        return verdict
    for joint in range(JOINT_COUNT):
        store(pose, joint, quaternion_at(retry, joint))
        bone_depth_m[joint] = depths_m[joint]
    return Verdict.REPAIRED


@kernel
def _check_chunk(
    shapes: CollisionShapes,
    limits: np.ndarray,
    seeds: np.ndarray,
    clearance: np.ndarray,
    max_depth_m: float,
    captured: bool,
    poses: np.ndarray,
    bone_depth_m: np.ndarray,
) -> np.ndarray:
    """`seeds` is empty for poses that have none."""
    verdicts = np.empty(len(poses), np.uint8)
    for row in range(len(poses)):
        pose, clearance_m, depths_m = poses[row], clearance[row], bone_depth_m[row]
        if captured:
            verdict = _check_capture(shapes, limits, clearance_m, pose, depths_m)
        elif len(seeds):
            verdict = _check_variant(shapes, limits, seeds[row], clearance_m, max_depth_m, pose, depths_m)
        else:
            verdict = _check_pose(shapes, limits, pose.copy(), clearance_m, max_depth_m, pose, depths_m)
        verdicts[row] = verdict.value
    return verdicts


def check_poses(
    rotations: np.ndarray,
    clearance: np.ndarray | float,
    body: Body | CollisionShapes | None = None,
    max_depth_m: float = 0.05,
    *,
    seeds: np.ndarray | None = None,
    captured: bool = False,
    workers: int | None = None,
    progress: Progress = silent,
) -> PoseChecks:
    """Judge poses (N, 20, 4) on a body, by default the reference, and repair penetrations up to `max_depth_m`.

    For synthesized poses give `seeds` (N, 20, 4), the poses that they vary, and the seeds' `clearance`: each is then
    settled onto its seed's ground contacts. Without seeds a pose keeps its own. `captured` poses are known to be
    possible, so they are repaired at any depth. To save fitting them at every call, pass a body's `collision_shapes`
    in its place.
    """
    rotations, clearance = checked_poses(rotations, clearance)
    if seeds is not None and np.shape(seeds) != rotations.shape:
        raise PoseLabError(f"poses of shape {rotations.shape} cannot take seeds of shape {np.shape(seeds)}")
    sources = rotations[:0] if seeds is None else checked_poses(seeds, clearance)[0]
    shapes = collision_shapes(body) if isinstance(body, Body) else body or reference_shapes()
    verdict = np.empty(len(rotations), np.uint8)
    bone_depth_m = np.zeros((len(rotations), JOINT_COUNT), np.float32)
    result = rotations.copy()

    def check(rows: slice) -> int:
        poses = unit(rotations[rows])
        verdict[rows] = _check_chunk(
            shapes,
            joint_limits(),
            unit(sources[rows]),
            clearance[rows].astype(float),
            float(max_depth_m),
            captured,
            poses,
            bone_depth_m[rows],
        )
        np.copyto(result[rows], poses, where=(verdict[rows] == Verdict.REPAIRED)[:, None, None])
        return rows.stop

    for done in thread_map(check, chunks(len(rotations), _CHUNK), workers):
        progress("Checking poses", done, len(rotations))
    return PoseChecks(verdict, bone_depth_m.max(axis=1), bone_depth_m, result)
