"""Which way is up in a source's world, and how long its unit is."""

import math
from functools import cache, lru_cache

import numpy as np

from poselab_core.body.shapes import reference_body
from poselab_core.mocap.rest_pose import standing_frame
from poselab_core.mocap.rig import Rig
from poselab_core.mocap.source import SourcePoses
from poselab_core.skeleton.joints import Joint
from poselab_core.skeleton.rotations import apply, shortest_arc, unit

AXES = {
    f"{sign}{name}": float(f"{sign}1") * axis for sign in ("", "-") for name, axis in zip("xyz", np.eye(3), strict=True)
}

_UNITS_M = {
    "metres": 1.0,
    "decimetres": 0.1,
    "Acclaim units": 0.0254 / 0.45,
    "inches": 0.0254,
    "centimetres": 0.01,
    "millimetres": 0.001,
}
_FLOOR_BAND = (-0.1, 0.25)
"""In leg lengths: where the lowest joint is when a body rests on a floor through the origin."""


def metres_per_unit(rig: Rig) -> float:
    """The scale that gives the source the legs of our reference body."""
    offsets = reference_body().offsets
    return -float(offsets[Joint.LEFT_KNEE, 2] + offsets[Joint.LEFT_ANKLE, 2]) / rig.limb_length("leg")


def unit_name(scale_m: float) -> str:
    """The usual unit in which the source is an adult's size. Nothing depends on it."""
    misfit, name = min((abs(math.log(scale_m / size_m)), name) for name, size_m in _UNITS_M.items())
    return name if misfit < math.log(1.35) else "arbitrary"


@lru_cache(maxsize=64)
def _expected_up_axis(rig: Rig) -> str:
    frame = standing_frame(rig)
    if frame is None:
        return "y"
    up = apply(frame, AXES["z"])
    return max(AXES, key=lambda name: AXES[name] @ up)


def find_up_axis(rig: Rig, poses: SourcePoses) -> str:
    """The rest pose's up, or else the customary Y, unless the clip plainly stands along another axis.

    Exporters often turn the root by a quarter to change axes. A clip spent lying down looks much the same, but it lies
    on the floor of the expected axis.
    """
    expected = _expected_up_axis(rig)
    stature = unit(rig.midway(poses.positions, "shoulder") - rig.midway(poses.positions, "ankle"))
    if np.count_nonzero(stature @ AXES[expected] > 0.5) > 0.05 * len(stature):
        return expected
    standing = next((name for name in ("y", "z") if np.mean(stature @ AXES[name] > 0.8) >= 0.5), None)
    if standing is None:
        return expected

    leg, hips = rig.limb_length("leg"), rig.midway(poses.positions, "hip")
    body = poses.positions[:, [joint for name, joint in rig.joints.items() if name != "pelvis"]] / leg

    def floor_misfit(axis: str) -> float:
        lowest = np.quantile((body @ AXES[axis]).min(axis=1), 0.25)
        return max(_FLOOR_BAND[0] - lowest, lowest - _FLOOR_BAND[1], 0.0)

    # Lying, the hips are a little above the floor; standing at the origin of another axis, they are not.
    lies_on_floor = floor_misfit(expected) == 0 and np.median(hips @ AXES[expected]) > 0.06 * leg
    keeps_level = np.ptp(hips @ AXES[expected]) < 0.6 * leg
    in_place = np.abs(poses.positions[:, rig.joints["pelvis"]]).max() < 0.25 * leg
    return standing if not (lies_on_floor and keeps_level) and (floor_misfit(standing) == 0 or in_place) else expected


@cache
def upright_rotation(up_axis: str) -> np.ndarray:
    """The rotation that makes this axis our Z."""
    return np.array([0.0, 0.0, 1.0, 0.0]) if up_axis == "-z" else shortest_arc(AXES[up_axis], AXES["z"])
