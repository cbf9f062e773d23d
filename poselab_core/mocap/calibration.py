"""How each bone of a rig lies when the body stands in our T-pose.

A rest pose that is a person standing says most of it (see `mocap.rest_pose`). Some files' rest pose is a heap, because
each bone has axes of its own; there a bone's length gives one axis, and the motion the other.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from poselab_core.body.shapes import reference_body
from poselab_core.jit import kernel
from poselab_core.mocap.bearings import carried, cosines, frame_between, seen_from
from poselab_core.mocap.layout import (
    CARRIER,
    END,
    FIRST,
    LIMB_HINGES,
    LIMBS,
    MIDDLE,
    SHORTEST_BONE,
    TIP,
    Calibration,
    find_tip,
    knuckle_line,
    rig_layout,
)
from poselab_core.mocap.rest_pose import MIRRORED_RIG, calibrate_standing
from poselab_core.mocap.rig import Rig
from poselab_core.mocap.source import MotionError, SourcePoses
from poselab_core.skeleton.algebra import (
    cross,
    dot,
    inverse,
    length,
    quaternion_at,
    rotate,
    snapped,
    subtract,
    vector_at,
)
from poselab_core.skeleton.joints import LIMB_DIRECTIONS, Joint
from poselab_core.skeleton.rotations import X, Y, Z, unit

_ELBOWS_ONLY = np.array([[1.0], [1.0], [0.0], [0.0]])
_BACKWARDS = -0.5
"""The cosine between a hinge's axis and the expected one below which it bends the wrong way."""
_STRAIGHT_BODY = math.cos(math.radians(25))
"""With the legs this nearly in line with the trunk, the back is taken to be neutral."""
_NECK_LEAN, _UPPER_LEAN = 0.3, 0.12
"""The forward slope of neck bones, and of chest and head bones, in a person who stands upright."""
_SNAP_UP_DEG, _SNAP_ACROSS_DEG = 35.0, 25.0
"""A direction estimated from a clip is taken to be one of the bone's own axes if it is this near to one."""
_REST_HINGE_WEIGHT = 0.03
"""One frame bent by 20 degrees has this much say, so that the rest pose decides only for a limb that stays straight."""


@kernel
def _observed_hinges(poses: SourcePoses, limbs: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """(4, 3) sums of the axes about which elbows and knees are bent, weighted towards deep bends.

    Bends opposite to the `expected` axes (4, 3) are faults of the capture and are left out; zero expects nothing.
    """
    sums = np.zeros((4, 3))
    for frame in range(len(poses.turns)):
        positions = poses.positions[frame]
        for limb in range(4):
            middle = vector_at(positions, limbs[limb, MIDDLE])
            upper = subtract(middle, vector_at(positions, limbs[limb, FIRST]))
            lower = subtract(vector_at(positions, limbs[limb, END]), middle)
            axis = rotate(inverse(quaternion_at(poses.turns[frame], limbs[limb, CARRIER])), cross(upper, lower))
            size = length(upper) * length(lower)
            if size > 0 and dot(axis, vector_at(expected, limb)) >= _BACKWARDS * length(axis):
                for column in range(3):
                    sums[limb, column] += axis[column] * dot(axis, axis) / size**3
    return sums


def _continues(poses: SourcePoses, joint: int, tip: int, line: np.ndarray, shortest: float) -> bool:
    """Whether the bone to `tip` runs roughly along `line`. Some exporters put every end site along one fixed axis."""
    bone = poses.positions[:, tip] - poses.positions[:, joint]
    return tip >= 0 and math.hypot(*bone[0]) > shortest and cosines(bone, line).sum() > 0.4 * len(bone)


class _Torso(NamedTuple):
    """(F, 3) lines through the body in each frame."""

    hip_line: np.ndarray
    shoulder_line: np.ndarray
    """Both are unit vectors from right to left."""
    trunk: np.ndarray
    """From between the hips to between the shoulders."""
    straight: np.ndarray
    """(F,) whether the legs are in line with the trunk."""


def _measure_torso(rig: Rig, positions: np.ndarray) -> _Torso:
    hips, shoulders = positions[:, rig.both("hip")], positions[:, rig.both("shoulder")]
    trunk = rig.midway(positions, "shoulder") - rig.midway(positions, "hip")
    legs = unit(hips - positions[:, rig.both("ankle")])
    straight = np.einsum("fsx,fx->f", legs, unit(trunk)) / 2 > _STRAIGHT_BODY
    return _Torso(unit(hips[:, 0] - hips[:, 1]), unit(shoulders[:, 0] - shoulders[:, 1]), trunk, straight)


def _trunk_neutrals(rig: Rig, poses: SourcePoses, joints: np.ndarray, torso: _Torso) -> np.ndarray:
    """(K, 4) for the `joints` from pelvis to head, from where up and left lie in each bone's own axes."""
    (turns, positions), shortest = poses, SHORTEST_BONE * rig.limb_length("leg")
    head_tip = find_tip(rig, joints[-1], shortest, single=True) if "head" in rig.joints else -1
    neutrals = np.empty((len(joints), 4))
    up_line = torso.trunk
    for index, (joint, above) in enumerate(pairwise([*joints, head_tip])):
        lean = 0.0
        if index < len(rig.spine) and torso.straight.any():
            up = seen_from(turns, joint, torso.trunk * torso.straight[:, None])
        elif index > 0 and _continues(poses, joint, above, up_line, shortest):
            up = seen_from(turns, joint, positions[:, above] - positions[:, joint])
            lean = _NECK_LEAN if joint in rig.neck else _UPPER_LEAN if index >= len(rig.spine) - 1 else 0.0
        else:
            up = snapped(seen_from(turns, joint, up_line), _SNAP_UP_DEG)
        left = seen_from(turns, joint, torso.hip_line if index < len(rig.spine) / 2 else torso.shoulder_line)
        if index == 0:
            neutrals[index] = frame_between(X, Z, left, up)
        else:
            neutrals[index] = frame_between(Z - lean * Y, X, up, snapped(left, _SNAP_ACROSS_DEG))
        up_line = carried(turns, joint, up)
    return neutrals


def _relaxed_collars(rig: Rig, poses: SourcePoses, arms: np.ndarray, neutrals: np.ndarray, torso: _Torso) -> np.ndarray:
    """(2, 3) how the collars lie while the arms hang, in our chest's frame."""
    turns, positions = poses
    collars = np.array([X, X])
    for index, (first, middle, *_, collar) in enumerate(arms):
        if collar >= 0:
            hanging = cosines(positions[:, first] - positions[:, middle], torso.trunk)[:, None]
            seen = seen_from(turns, rig.spine[-1], (positions[:, first] - positions[:, collar]) * np.exp(4 * hanging))
            collars[index] = seen_from(neutrals[None], len(rig.spine) - 1, seen[None])
    return collars


def _calibrate_limbs(
    rig: Rig, poses: SourcePoses, limbs: np.ndarray, torso: _Torso
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`Calibration.limbs`, without the tips that cannot be trusted, then `hinges` and `end_neutrals`."""
    turns, positions = poses
    foot = reference_body().offsets[Joint.LEFT_FOOT] * [0.0, 1.0, 1.0]
    front = np.cross(torso.shoulder_line, unit(torso.trunk))
    usual_elbows = np.cross(unit(positions[:, limbs[:2, MIDDLE]] - positions[:, limbs[:2, FIRST]]), front[:, None])
    usual = [*np.ascontiguousarray(usual_elbows.swapaxes(0, 1)), torso.hip_line, torso.hip_line]
    expected = np.array([seen_from(turns, *pair) for pair in zip(limbs[:, CARRIER], usual, strict=True)])
    hinges = unit(_observed_hinges(poses, limbs, np.zeros((4, 3))) + _REST_HINGE_WEIGHT * expected)
    if cosines(hinges, expected)[2:].min() < _BACKWARDS:
        raise MotionError(MIRRORED_RIG)

    end_neutrals, limbs = np.empty((4, 4)), limbs.copy()
    for index, (_, middle, end, carrier, tip, _) in enumerate(limbs.tolist()):
        lower, is_leg = positions[:, end] - positions[:, middle], LIMBS[index][1] == "leg"
        if not is_leg and not _continues(poses, end, tip, lower, 0.0):
            tip = limbs[index, TIP] = -1
        along = seen_from(turns, end, positions[:, tip] - positions[:, end] if tip >= 0 else lower)
        ours = foot if is_leg and tip >= 0 else LIMB_DIRECTIONS[index]
        if not is_leg and (across := knuckle_line(rig, end)) is not None:
            end_neutrals[index] = frame_between(ours, Y, along, across)
        else:  # over a clip, a hand or foot is on average not twisted against its limb
            hinge = seen_from(turns, end, carried(turns, carrier, hinges[index]))
            end_neutrals[index] = frame_between(ours, LIMB_HINGES[index], along, snapped(hinge, _SNAP_ACROSS_DEG))
    return limbs, hinges, end_neutrals


def _calibrate_moving(rig: Rig, poses: SourcePoses) -> Calibration:
    """Calibrate without trusting the rest pose for more than the direction of each bone in its own frame."""
    joints, weights, limbs = rig_layout(rig)
    torso = _measure_torso(rig, poses.positions)
    neutrals = _trunk_neutrals(rig, poses, joints, torso)
    collars = _relaxed_collars(rig, poses, limbs[:2], neutrals, torso)
    return Calibration(joints, neutrals, weights, *_calibrate_limbs(rig, poses, limbs, torso), collars)


def calibrate(rig: Rig, poses: SourcePoses) -> Calibration:
    """Calibrate a rig from its rest pose and some frames from all over a clip."""
    calibration = calibrate_standing(rig)
    if calibration is None:
        calibration = _calibrate_moving(rig, poses)
    else:
        expected = calibration.hinges
        # Nothing is expected of the knees: if they always bend backwards, that gives a mirrored rig away.
        observed = _observed_hinges(poses, calibration.limbs, expected * _ELBOWS_ONLY)
        calibration = calibration._replace(hinges=unit(observed + _REST_HINGE_WEIGHT * expected))
        if cosines(calibration.hinges, expected)[2:].max() < _BACKWARDS:
            raise MotionError(MIRRORED_RIG)
    if math.isnan(calibration.trunk_neutrals.sum() + calibration.end_neutrals.sum()):
        raise MotionError("cannot be mapped with confidence: its bones do not span a body")
    return calibration
