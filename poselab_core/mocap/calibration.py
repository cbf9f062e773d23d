"""How each bone of a rig lies when the body stands in our T-pose.

A rest pose that is a person standing (T-pose, A-pose, splayed legs) says most of it. Some files' rest pose is a heap,
because each bone has axes of its own; there a bone's length gives one axis, and the motion the other.
"""

import math
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from poselab_core.body.shapes import reference_body
from poselab_core.jit import kernel
from poselab_core.mocap.bearings import carried, cosines, frame_between, seen_from, snapped
from poselab_core.mocap.names import read_names, vocabulary
from poselab_core.mocap.recognition import Rig
from poselab_core.mocap.source import MotionError, SourcePoses
from poselab_core.skeleton.algebra import cross, dot, inverse, length, quaternion_at, rotate, subtract, vector_at
from poselab_core.skeleton.joints import Joint
from poselab_core.skeleton.rotations import apply, invert, shortest_arc, unit

LIMBS = (("left", "arm"), ("right", "arm"), ("left", "leg"), ("right", "leg"))
X, Y, Z = np.eye(3)
LIMB_DIRECTIONS = np.array([X, -X, -Z, -Z])
LIMB_HINGES = np.array([-Z, Z, X, X])
"""In our T-pose: where each limb points, and the axis that it bends about."""

FIRST, MIDDLE, END, CARRIER, TIP, COLLAR = range(6)
"""Columns of `Calibration.limbs`. The carrier turns with the hinge; the tip is where a hand or foot points."""

_SPINE_MIDDLES = (0.27, 0.51)
"""How far along the trunk the middles of our `lower_back` and `spine` bones lie."""
_CARRIED_SPLAY_RAD = math.radians(14)
"""Legs splayed further, as Acclaim's by 20 degrees, were swung out with their feet. In an A-pose the feet are flat."""
_ELBOWS_ONLY = np.array([[1.0], [1.0], [0.0], [0.0]])
_BACKWARDS = -0.5
"""The cosine between a hinge's axis and the expected one below which it bends the wrong way."""
_MIRRORED = (
    "has its knees or feet on backwards, or else the bones named left are on its right; a bone map can swap them"
)
_STRAIGHT_BODY = math.cos(math.radians(25))
"""With the legs this nearly in line with the trunk, the back is taken to be neutral."""
_NECK_LEAN, _UPPER_LEAN = 0.3, 0.12
"""The forward slope of neck bones, and of chest and head bones, in a person who stands upright."""
_REST_HINGE_WEIGHT = 0.03
"""One frame bent by 20 degrees has this much say, so that the rest pose decides only for a limb that stays straight."""


class Calibration(NamedTuple):
    """Vectors are in the source's rest pose. A neutral rotation takes our T-pose to a bone's rest orientation."""

    trunk_joints: np.ndarray
    """(K,) the source's joints from pelvis to head."""
    trunk_neutrals: np.ndarray
    """(K, 4)"""
    trunk_weights: np.ndarray
    """(6, K) the share of each in our six bones from pelvis to head."""
    limbs: np.ndarray
    """(4, 6) joints of the limbs in the order of `LIMBS`; -1 for no tip or no collar."""
    hinges: np.ndarray
    """(4, 3) axes of elbows and knees."""
    end_neutrals: np.ndarray
    """(4, 4) of hands and feet."""
    collars: np.ndarray
    """(2, 3) directions of the collars when relaxed, in our chest's frame."""


@lru_cache(maxsize=64)
def standing_frame(rig: Rig) -> np.ndarray | None:
    """The rotation from our T-pose to the rest pose, if that is a person standing."""
    rest, leg = rig.skeleton.rest, rig.limb_length("leg")
    hips, ankles, shoulders = (rest[rig.both(joint)] for joint in ("hip", "ankle", "shoulder"))
    up = snapped(shoulders.mean(axis=0) - ankles.mean(axis=0), 15.0)
    left = snapped(hips[0] - hips[1] + shoulders[0] - shoulders[1], 10.0)
    pairs = np.array([rest[rig.both(joint)] for joint in ("hip", "knee", "ankle", "shoulder", "elbow", "wrist")])
    spans = pairs[:, 0] - pairs[:, 1]
    symmetric = (np.linalg.norm(np.cross(spans, left), axis=1) < 0.15 * leg).all() and (spans @ left > 0).all()
    erect = (unit(hips - ankles) @ up > 0.8).all() and unit((shoulders - hips).mean(axis=0)) @ up > 0.9
    return frame_between(Z, X, up, left) if symmetric and erect else None


@lru_cache(maxsize=256)
def _tip(rig: Rig, joint: int, shortest: float, single: bool = False) -> int:
    """The joint that a hand, foot or head points at: the middle finger if there is one, and never the thumb."""
    skeleton, words = rig.skeleton, vocabulary("other")
    children = skeleton.children(joint)
    named = dict(zip(children, read_names([skeleton.names[child] for child in children]), strict=True))
    children = [child for child in children if not named[child].says(words["thumb"])]
    if single and len(children) > 1:
        return -1
    tips = [
        child if skeleton.distance(joint, child) > shortest else _tip(rig, child, shortest, single)
        for child in [child for child in children if named[child].says(words["middle_finger"])] or children
    ]
    if not (tips := [tip for tip in tips if tip >= 0]):
        return -1
    directions = unit(skeleton.rest[tips] - skeleton.rest[joint])
    return tips[int(np.argmax(directions @ directions.mean(axis=0)))]


@lru_cache(maxsize=128)
def _knuckle_line(rig: Rig, wrist: int) -> np.ndarray | None:
    """From the index finger to the little finger at rest, if the hand has both."""
    skeleton, words = rig.skeleton, vocabulary("other")
    children = skeleton.children(wrist)
    bones = read_names([skeleton.names[child] for child in children])
    ends = []
    for finger in ("index_finger", "little_finger"):
        named = [child for child, bone in zip(children, bones, strict=True) if bone.says(words[finger])]
        if not named:
            return None
        ends.append(skeleton.rest[[*skeleton.children(named[0]), named[0]][0]])
    return ends[1] - ends[0] if np.linalg.norm(ends[1] - ends[0]) > 0.015 * rig.limb_length("leg") else None


@lru_cache(maxsize=64)
def _layout(rig: Rig) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`trunk_joints`, `trunk_weights` and `limbs`, which follow from the skeleton alone."""
    skeleton, leg = rig.skeleton, rig.limb_length("leg")
    head = [rig.joints["head"]] if "head" in rig.joints else []
    joints = [*rig.spine, *rig.neck, *head]
    chest = len(rig.spine) - 1
    weights = np.zeros((6, len(joints)))
    weights[Joint.PELVIS, 0] = weights[Joint.CHEST, chest] = weights[Joint.HEAD, -1] = 1

    # Our two middle bones take the orientation that the source's back has at the same share of its length.
    base, top = skeleton.rest[rig.both("hip")].mean(axis=0), skeleton.rest[rig.both("shoulder")].mean(axis=0)
    knots = [base, *skeleton.rest[list(rig.spine[1:])], skeleton.rest[joints[chest + 1]] if head else top]
    lengths = np.linalg.norm(np.diff(knots, axis=0), axis=1) + 1e-6 * leg
    middles = (np.cumsum(lengths) - lengths / 2) / lengths.sum()
    for index, only in enumerate(np.eye(len(rig.spine))):
        weights[[Joint.LOWER_BACK, Joint.SPINE], index] = np.interp(_SPINE_MIDDLES, middles, only)
    if rig.neck:
        weights[Joint.NECK, chest + 1 : -1] = [
            skeleton.distance(*bone) + 1e-6 * leg for bone in pairwise([*rig.neck, *head])
        ]
    else:
        weights[Joint.NECK, [chest, -1]] = 1

    limbs = []
    for side, kind in LIMBS:
        first, middle, end = rig.limb(side, kind)
        carrier = skeleton.parents[middle] if first in skeleton.lineage(middle)[:-1] else first
        collar = rig.joints.get(f"{side}_collar", -1) if kind == "arm" else -1
        if collar >= 0 and skeleton.distance(collar, first) < 0.03 * leg:
            collar = -1
        limbs.append([first, middle, end, carrier, _tip(rig, end, 0.015 * leg), collar])
    return np.array(joints), weights / weights.sum(axis=1, keepdims=True), np.array(limbs)


@lru_cache(maxsize=64)
def _calibrate_standing(rig: Rig) -> Calibration | None:
    """All that a rest pose says, if it is a person standing."""
    frame = standing_frame(rig)
    if frame is None:
        return None
    joints, weights, limbs = _layout(rig)
    rest = rig.skeleton.rest
    left, back, up = apply(frame, np.eye(3))
    hinges, neutrals = np.empty((4, 3)), np.empty((4, 4))
    collars = np.tile(X, (2, 1))
    for index, (first, middle, end, _, tip, collar) in enumerate(limbs):
        straight, hinge = apply(frame, LIMB_DIRECTIONS[index]), apply(frame, LIMB_HINGES[index])
        lower = unit(rest[end] - rest[middle])
        hinges[index] = apply(shortest_arc(straight, rest[middle] - rest[first]), hinge)
        if LIMBS[index][1] == "leg":
            if tip >= 0 and unit(rest[tip] - rest[end]) @ back > 0.5:
                raise MotionError(_MIRRORED)
            splayed = abs(lower @ left) > math.sin(_CARRIED_SPLAY_RAD)
            sole = -unit(lower - (lower @ back) * back) if splayed else up
            neutrals[index] = frame_between(Z, Y, sole, back)
            continue
        hand = unit(rest[tip] - rest[end]) if tip >= 0 else lower
        if hand @ lower < 0.5:  # an end site that was written along a fixed axis, whatever the bone's direction
            limbs = limbs.copy()
            limbs[index, TIP], hand = -1, lower
        across = _knuckle_line(rig, end)
        if across is None:  # palms face down in a T-pose, and the body in an A-pose
            across = apply(shortest_arc(straight, hand), back)
        neutrals[index] = frame_between(LIMB_DIRECTIONS[index], Y, hand, across)
        if collar >= 0:
            collars[index] = apply(invert(frame), unit(rest[first] - rest[collar]))
    return Calibration(joints, np.tile(frame, (len(joints), 1)), weights, limbs, hinges, neutrals, collars)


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


def _calibrate_moving(rig: Rig, poses: SourcePoses) -> Calibration:
    """Calibrate without trusting the rest pose for more than the direction of each bone in its own frame."""
    joints, weights, limbs = _layout(rig)
    (turns, positions), leg = poses, rig.limb_length("leg")
    foot = reference_body().offsets[Joint.LEFT_FOOT] * [0.0, 1.0, 1.0]
    hips, shoulders = positions[:, rig.both("hip")], positions[:, rig.both("shoulder")]
    hip_line, shoulder_line = unit(hips[:, 0] - hips[:, 1]), unit(shoulders[:, 0] - shoulders[:, 1])
    trunk = shoulders.mean(axis=1) - hips.mean(axis=1)

    legs = unit(hips - positions[:, rig.both("ankle")])
    straight = np.einsum("fsx,fx->f", legs, unit(trunk)) / 2 > _STRAIGHT_BODY

    head_tip = _tip(rig, joints[-1], 0.015 * leg, single=True) if "head" in rig.joints else -1
    neutrals = np.empty((len(joints), 4))
    up_line = trunk
    for index, (joint, above) in enumerate(pairwise([*joints, head_tip])):
        lean = 0.0
        if index < len(rig.spine) and straight.any():
            up = seen_from(turns, joint, trunk * straight[:, None])
        elif index > 0 and _continues(poses, joint, above, up_line, 0.015 * leg):
            up = seen_from(turns, joint, positions[:, above] - positions[:, joint])
            lean = _NECK_LEAN if joint in rig.neck else _UPPER_LEAN if index >= len(rig.spine) - 1 else 0.0
        else:
            up = snapped(seen_from(turns, joint, up_line), 35.0)
        left = seen_from(turns, joint, hip_line if index < len(rig.spine) / 2 else shoulder_line)
        if index == 0:
            neutrals[index] = frame_between(X, Z, left, up)
        else:
            neutrals[index] = frame_between(Z - lean * Y, X, up, snapped(left, 25.0))
        up_line = carried(turns, joint, up)

    collars = np.tile(X, (2, 1))
    for index, (first, middle, *_, collar) in enumerate(limbs[:2]):
        if collar >= 0:  # relaxed is how it lies while the arm hangs
            hanging = cosines(positions[:, first] - positions[:, middle], trunk)[:, None]
            seen = seen_from(turns, rig.spine[-1], (positions[:, first] - positions[:, collar]) * np.exp(4 * hanging))
            collars[index] = seen_from(neutrals[None], len(rig.spine) - 1, seen[None])

    front = np.cross(shoulder_line, unit(trunk))
    hinges, end_neutrals, limbs = _observed_hinges(poses, limbs, np.zeros((4, 3))), np.empty((4, 4)), limbs.copy()
    for index, (first, middle, end, carrier, tip, _) in enumerate(limbs):
        upper, lower = positions[:, middle] - positions[:, first], positions[:, end] - positions[:, middle]
        is_leg = LIMBS[index][1] == "leg"
        usual = hip_line if is_leg else np.cross(unit(upper), front)
        hinges[index] = unit(hinges[index] + _REST_HINGE_WEIGHT * seen_from(turns, carrier, usual))
        if is_leg and hinges[index] @ seen_from(turns, carrier, hip_line) < _BACKWARDS:
            raise MotionError(_MIRRORED)
        if not is_leg and not _continues(poses, end, tip, lower, 0.0):
            tip = limbs[index, TIP] = -1
        along = seen_from(turns, end, positions[:, tip] - positions[:, end] if tip >= 0 else lower)
        ours = foot if is_leg and tip >= 0 else LIMB_DIRECTIONS[index]
        if (across := _knuckle_line(rig, end)) is not None and not is_leg:
            end_neutrals[index] = frame_between(ours, Y, along, across)
        else:  # over a clip, a hand or foot is on average not twisted against its limb
            hinge = seen_from(turns, end, carried(turns, carrier, hinges[index]))
            end_neutrals[index] = frame_between(ours, LIMB_HINGES[index], along, snapped(hinge, 25.0))
    return Calibration(joints, neutrals, weights, limbs, hinges, end_neutrals, collars)


def calibrate(rig: Rig, poses: SourcePoses) -> Calibration:
    """Calibrate a rig from its rest pose and some frames from all over a clip."""
    calibration = _calibrate_standing(rig)
    if calibration is None:
        calibration = _calibrate_moving(rig, poses)
    else:
        expected = calibration.hinges
        # Nothing is expected of the knees: if they always bend backwards, that gives a mirrored rig away.
        observed = _observed_hinges(poses, calibration.limbs, expected * _ELBOWS_ONLY)
        calibration = calibration._replace(hinges=unit(observed + _REST_HINGE_WEIGHT * expected))
        if cosines(calibration.hinges, expected)[2:].max() < _BACKWARDS:
            raise MotionError(_MIRRORED)
    if math.isnan(calibration.trunk_neutrals.sum() + calibration.end_neutrals.sum()):
        raise MotionError("cannot be mapped with confidence: its bones do not span a body")
    return calibration
