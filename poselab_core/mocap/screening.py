"""Frames that are no captured pose: gaps, one-frame glitches, and the T-pose that converters put in front."""

import math
from enum import IntEnum

import numpy as np

from poselab_core.jit import kernel
from poselab_core.mocap.rig import Rig
from poselab_core.mocap.source import SourceMotion, SourcePoses
from poselab_core.skeleton.algebra import length, subtract, vector_at
from poselab_core.skeleton.rotations import unit

_GLITCH_MIN_FPS = 20
"""At lower rates a real kick also goes out and back within two frames."""
_GLITCH_M = 0.15
"""Out and back by this much at 30 frames a second is 27 g."""
_LEAD_IN_S = 0.05
"""A file whose rate was raised after its T-pose was added blends out of it for this long."""
_T_POSE_JUMP_M = 0.08
_T_POSE_ASYMMETRY = 0.02
"""No performer holds both arms and both legs this alike (about 1 degree); a computed pose does."""


class Fault(IntEnum):
    NONE = 0
    NOT_A_NUMBER = 1
    GLITCH = 2
    ADDED_T_POSE = 3
    IMPOSSIBLE_POSE = 4


@kernel
def sound_frames(poses: SourcePoses) -> np.ndarray:
    """(F,) whether each frame is all numbers."""
    sound = np.empty(len(poses.turns), np.bool_)
    for frame in range(len(sound)):
        sound[frame] = math.isfinite(poses.turns[frame].sum() + poses.positions[frame].sum())
    return sound


@kernel
def _is_glitch(frame: np.ndarray, near: np.ndarray, far: np.ndarray, joints: np.ndarray, limit: float) -> bool:
    """Whether some joint is much further from its places in two neighbouring frames than those are from each other."""
    for joint in joints:
        here, first, second = vector_at(frame, joint), vector_at(near, joint), vector_at(far, joint)
        leap = min(length(subtract(here, first)), length(subtract(here, second)))
        if leap > limit + 2 * length(subtract(first, second)):
            return True
    return False


@kernel
def _glitches(positions: np.ndarray, triples: np.ndarray, joints: np.ndarray, limit: float) -> np.ndarray:
    found = np.empty(len(triples), np.bool_)
    for row, (frame, near, far) in enumerate(triples):
        found[row] = _is_glitch(positions[frame], positions[near], positions[far], joints, limit)
    return found


@kernel
def _steps(positions: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """(F - 1,) how far the fastest joint moves from each frame to the next."""
    steps = np.zeros(len(positions) - 1)
    for frame in range(len(steps)):
        for joint in joints:
            step = subtract(vector_at(positions[frame + 1], joint), vector_at(positions[frame], joint))
            steps[frame] = max(steps[frame], length(step))
    return steps


def count_added_frames(motion: SourceMotion, rig: Rig, fps: float, scale_m: float) -> int:
    """How many frames at the start are a rest pose or computed T-pose, or the leap from it into the motion."""
    turns, positions = motion.read(np.arange(min(motion.frame_count, 4 + min(int(_LEAD_IN_S * fps), 30))))
    steps_m = _steps(positions, rig.mapped) * scale_m
    if not (len(steps_m) and steps_m[0] > _T_POSE_JUMP_M and _is_made_up(rig, turns[0], positions[0])):
        return 0

    if fps < _GLITCH_MIN_FPS or len(steps_m) == 1:
        return 1
    # Some files take their first real frame for the rest pose; the motion then goes on at the same pace.
    pace_m = np.fmin.reduce(steps_m[1:][-2:])
    if not steps_m[0] > _T_POSE_JUMP_M + 2 * pace_m:
        return 0
    return 1 + int(np.argmin(steps_m[1:] > _T_POSE_JUMP_M / 2 + 2 * pace_m))


def _is_made_up(rig: Rig, turns: np.ndarray, positions: np.ndarray) -> bool:
    if (np.abs(turns[rig.mapped] @ turns[rig.joints["pelvis"]]) > 1 - 1e-6).all():
        return True
    arms, legs = (positions[[rig.limb("left", kind), rig.limb("right", kind)], :] for kind in ("arm", "leg"))
    left = unit(legs[0, 0] - legs[1, 0])
    if not unit(arms[0, 2] - arms[0, 0]) @ left > 0.9:
        return False
    left = unit(arms[0, 2] - arms[0, 0] - arms[1, 2] + arms[1, 0])
    on_left, on_right = unit(np.diff(np.stack([arms, legs], axis=1), axis=2)).reshape(2, 4, 3)
    mirrored = on_right - 2 * (on_right @ left)[:, None] * left
    return bool(np.linalg.norm(on_left - mirrored, axis=1).max() < _T_POSE_ASYMMETRY)


def screen_frames(
    motion: SourceMotion, rig: Rig, frames: np.ndarray, first: int, fps: float, scale_m: float
) -> tuple[SourcePoses, np.ndarray]:
    """The poses at `frames` and the `Fault` of each. The clip proper starts at frame `first`."""
    last = motion.frame_count - 1
    if fps < _GLITCH_MIN_FPS or last - first < 2:
        poses = motion.read(frames)
        return poses, np.where(sound_frames(poses), Fault.NONE, Fault.NOT_A_NUMBER)
    # A frame at either end is compared with the two beside it.
    near, far = np.where(frames == first, first + 2, frames - 1), np.where(frames == last, last - 2, frames + 1)
    needed, rows = np.unique(np.concatenate([frames, near, far]), return_inverse=True)
    around = motion.read(needed)
    triples = np.ascontiguousarray(rows.reshape(3, -1).T)
    glitches = _glitches(around.positions, triples, rig.mapped, _GLITCH_M / scale_m)
    poses = around.select(triples[:, 0])
    return poses, np.where(sound_frames(poses), np.where(glitches, Fault.GLITCH, Fault.NONE), Fault.NOT_A_NUMBER)
