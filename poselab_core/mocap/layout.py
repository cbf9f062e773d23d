"""Which of a rig's bones drive each of ours, and the record that calibration fills in about them."""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from poselab_core.mocap.names import read_names, vocabulary
from poselab_core.mocap.rig import Rig
from poselab_core.poses.limits import ANGLE_AXES
from poselab_core.skeleton.joints import LIMB_ROOTS, Joint
from poselab_core.skeleton.rotations import unit

LIMBS = (("left", "arm"), ("right", "arm"), ("left", "leg"), ("right", "leg"))
"""In the order of `LIMB_ROOTS`."""
LIMB_HINGES = ANGLE_AXES[LIMB_ROOTS + 1, 0]
"""(4, 3) the axis that each limb bends about, in our T-pose."""

FIRST, MIDDLE, END, CARRIER, TIP, COLLAR = range(6)
"""Columns of `Calibration.limbs`. The carrier turns with the hinge; the tip is where a hand or foot points."""

SHORTEST_BONE = 0.015
"""In leg lengths, about a centimetre: a shorter bone is a helper, and its direction means nothing."""

_SPINE_MIDDLES = (0.27, 0.51)
"""How far along the trunk the middles of our `lower_back` and `spine` bones lie."""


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


@lru_cache(maxsize=256)
def find_tip(rig: Rig, joint: int, shortest: float, single: bool = False) -> int:
    """The joint that a hand, foot or head points at: the middle finger if there is one, and never the thumb."""
    skeleton, words = rig.skeleton, vocabulary("other")
    children = skeleton.children(joint)
    named = dict(zip(children, read_names([skeleton.names[child] for child in children]), strict=True))
    children = [child for child in children if not named[child].says(words["thumb"])]
    if single and len(children) > 1:
        return -1
    tips = [
        child if skeleton.distance(joint, child) > shortest else find_tip(rig, child, shortest, single)
        for child in [child for child in children if named[child].says(words["middle_finger"])] or children
    ]
    if not (tips := [tip for tip in tips if tip >= 0]):
        return -1
    directions = unit(skeleton.rest[tips] - skeleton.rest[joint])
    return tips[int(np.argmax(directions @ directions.mean(axis=0)))]


@lru_cache(maxsize=128)
def knuckle_line(rig: Rig, wrist: int) -> np.ndarray | None:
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
    return ends[1] - ends[0] if np.linalg.norm(ends[1] - ends[0]) > SHORTEST_BONE * rig.limb_length("leg") else None


@lru_cache(maxsize=64)
def rig_layout(rig: Rig) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`trunk_joints`, `trunk_weights` and `limbs`, which follow from the skeleton alone."""
    skeleton, leg = rig.skeleton, rig.limb_length("leg")
    head = [rig.joints["head"]] if "head" in rig.joints else []
    joints = [*rig.spine, *rig.neck, *head]
    chest = len(rig.spine) - 1
    weights = np.zeros((6, len(joints)))
    weights[Joint.PELVIS, 0] = weights[Joint.CHEST, chest] = weights[Joint.HEAD, -1] = 1

    # Our two middle bones take the orientation that the source's back has at the same share of its length.
    base, top = rig.midway(skeleton.rest, "hip"), rig.midway(skeleton.rest, "shoulder")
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
        if collar >= 0 and skeleton.distance(collar, first) < 2 * SHORTEST_BONE * leg:
            collar = -1
        limbs.append([first, middle, end, carrier, find_tip(rig, end, SHORTEST_BONE * leg), collar])
    return np.array(joints), weights / weights.sum(axis=1, keepdims=True), np.array(limbs)
