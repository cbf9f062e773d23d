"""The core's verdict on one pose, for the body that shows it."""

from typing import NamedTuple

import bpy
import numpy as np

from poselab_core.poses.limits import clamp_joint, joint_limits
from poselab_core.poses.repair import repair_pose
from poselab_core.poses.validity import Verdict, check_poses
from poselab_core.skeleton.joints import JOINT_COUNT, JOINT_NAMES

from ..fields import title
from .characters import stored_shapes
from .views import show_repair

_ANY_DEPTH_M = 1.0
_NOTICEABLE_RAD = np.radians(0.5)


class Finding(NamedTuple):
    bone_depth_m: np.ndarray
    """(20,) how far each bone is inside the body."""
    sunk_m: np.ndarray
    """(20,) the same for the ground."""
    overbent: list[str]
    """The joints that are beyond their limits."""
    repaired: np.ndarray
    """(20, 4) the nearest sound pose that was found."""

    @property
    def is_sound(self) -> bool:
        return not self.faults()

    def faults(self) -> list[str]:
        depths = (("deep", self.bone_depth_m), ("into the ground", self.sunk_m))
        found = [f"{max(100 * depth_m.max(), 0.1):.1f} cm {where}" for where, depth_m in depths if depth_m.any()]
        return found + ([f"{', '.join(self.overbent)} bent too far"] if self.overbent else [])


def examine(
    rig: bpy.types.Object, rotations: np.ndarray, clearance_m: float, support: np.ndarray | None = None
) -> Finding:
    """`support` is a pose whose contacts with the ground this one should have too."""
    shapes, limits, clamped = stored_shapes(rig), joint_limits(), rotations.copy()
    excess_rad = {joint: clamp_joint(clamped, joint, limits) for joint in range(1, JOINT_COUNT)}
    overbent = [title(JOINT_NAMES[joint]).lower() for joint, excess in excess_rad.items() if excess > _NOTICEABLE_RAD]
    checks = check_poses(clamped[None], clearance_m, shapes, _ANY_DEPTH_M, workers=1)
    depth_m, sunk_m = checks.bone_depth_m[0], np.zeros(JOINT_COUNT)
    if support is not None:
        settled = check_poses(clamped[None], clearance_m, shapes, _ANY_DEPTH_M, seeds=support[None], workers=1)
        sunk_m = np.where(settled.bone_depth_m[0] > depth_m, settled.bone_depth_m[0], 0)
    gave_up = checks.verdict[0] > Verdict.REPAIRED
    repaired = repair_pose(shapes, limits, clamped, clearance_m) if gave_up else checks.rotations[0]
    return Finding(depth_m, sunk_m, overbent, repaired)


def compare(
    context: bpy.types.Context, before: np.ndarray, after: np.ndarray | None, clearance_m: float, repaired_m: float = 0
) -> Finding:
    """Lay a pose out beside its repair for the body, and return what was wrong.

    `after` is an earlier repair of it, by `repaired_m`. That was judged on the reference body and against the ground
    contacts of the pose's seed, so the fault may not show here.
    """
    rig = context.scene.poselab.rig
    first = examine(rig, before, clearance_m, support=after)
    after = (first if after is None else examine(rig, after, clearance_m)).repaired
    second = examine(rig, after, clearance_m)
    captions = [
        "\n".join([name, *(found.faults() or ["no penetration"])])
        for name, found in (("Before", first), ("After", second))
    ]
    if first.is_sound and repaired_m:
        captions[0] = f"Before\n{max(100 * repaired_m, 0.1):.1f} cm deep when resampled"
    at_fault = np.array([found.bone_depth_m + found.sunk_m > 0 for found in (first, second)])
    show_repair(context, np.array([before, after]), clearance_m, at_fault, captions)
    return first
