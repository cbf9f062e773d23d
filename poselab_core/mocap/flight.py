"""Telling a jump from a ledge, a stair or a root height that is simply wrong.

Height above the file's floor says little. A body is airborne only if it is higher than it was shortly before and will
be shortly after, and if it is falling freely meanwhile.
"""

from functools import lru_cache

import numpy as np

from poselab_core.jit import kernel
from poselab_core.mocap.rig import Rig
from poselab_core.mocap.source import SourceMotion, SourcePoses
from poselab_core.skeleton.algebra import dot, vector_at

_MIN_CLEARANCE_M = 0.05
"""Rising on to the toes lifts the lowest joint of a rig without toes by almost this much."""
_LONGEST_FLIGHT_S = 0.75
"""Looked at on each side of a frame: enough for a leap 70 cm high."""
_STEP_S = 1 / 12
_MIN_FALL_M_S2 = 3.0
"""Far below g, since at 3 frames a second the neighbouring frames are already on the ground."""

# Per joint: metres of flesh below it when it bears weight, and its share of the body's mass.
_FLESH_AND_MASS = {
    "hip": (0.10, 0.16),
    "knee": (0.05, 0.08),
    "ankle": (0.07, 0.04),
    "shoulder": (0.06, 0.17),
    "elbow": (0.04, 0.03),
    "wrist": (0.04, 0.02),
}
_TOE_FLESH_M, _HEAD_FLESH_M = 0.02, 0.12


@lru_cache(maxsize=64)
def _supports(rig: Rig) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The joints that can touch the ground, with their flesh and mass."""
    rows = [(joint, *values) for name, values in _FLESH_AND_MASS.items() for joint in rig.both(name)]
    ankles = set(rig.both("ankle"))
    toes = [joint for joint in range(len(rig.skeleton.names)) if ankles & set(rig.skeleton.lineage(joint)[:-1])]
    rows += [(toe, _TOE_FLESH_M, 0.0) for toe in toes]
    rows.append((rig.joints.get("head", rig.joints["chest"]), _HEAD_FLESH_M, 0.0))
    joints, flesh, mass = zip(*rows, strict=True)
    return np.array(joints), np.array(flesh), np.array(mass)


@kernel
def _heights(
    positions: np.ndarray, up_m: np.ndarray, joints: np.ndarray, flesh: np.ndarray, mass: np.ndarray
) -> np.ndarray:
    heights = np.empty((2, len(positions)))
    for frame in range(len(positions)):
        lowest, centre = np.inf, 0.0
        for index, joint in enumerate(joints):
            height = dot(vector_at(positions[frame], joint), (up_m[0], up_m[1], up_m[2]))
            lowest = min(lowest, height - flesh[index])
            centre += mass[index] * height
        heights[0, frame], heights[1, frame] = lowest, centre
        if not np.isfinite(lowest + centre):
            heights[:, frame] = np.nan
    return heights


def body_heights(rig: Rig, poses: SourcePoses, up_m: np.ndarray) -> np.ndarray:
    """(2, F) metres up to the body's lowest point and to its centre of mass. `up_m` is the up axis times the scale."""
    return _heights(poses.positions, up_m, *_supports(rig))


def find_clearance(
    motion: SourceMotion, rig: Rig, frames: np.ndarray, raised_m: np.ndarray, first: int, fps: float, up_m: np.ndarray
) -> np.ndarray:
    """Metres of air under the body at `frames`, where it is `raised_m` above the lowest that it gets in the clip."""
    clearance = np.zeros(len(frames))
    raised = np.flatnonzero(raised_m > _MIN_CLEARANCE_M)
    if not len(raised):
        return clearance
    step = max(round(_STEP_S * fps), 1)
    reach = max(round(_LONGEST_FLIGHT_S * fps / step), 1)
    # The far frames lie on one grid, so that neighbouring poses share them.
    at = frames[raised, None]
    before, after = ((at - 1) // step - np.arange(reach)) * step, (at // step + 1 + np.arange(reach)) * step
    wanted = np.hstack([at - step, at, at + step, before, after])
    inside = (wanted >= first) & (wanted < motion.frame_count)
    needed, rows = np.unique(np.where(inside, wanted, at).ravel(), return_inverse=True)
    lowest, centre = body_heights(rig, motion.read(needed), up_m)[:, rows.reshape(wanted.shape)]

    take_off, landing = np.fmin.reduce(lowest[:, 3:].reshape(-1, 2, reach), axis=2).T
    air = lowest[:, 1] - np.maximum(take_off, landing)
    fall = (2 * centre[:, 1] - centre[:, 0] - centre[:, 2]) * (fps / step) ** 2
    clearance[raised] = np.where((air > _MIN_CLEARANCE_M) & (fall > _MIN_FALL_M_S2), air, 0)
    return clearance
