"""Calibration from a rest pose that is a person standing: in a T-pose, in an A-pose, or with splayed legs."""

import math
from functools import lru_cache

import numpy as np

from poselab_core.mocap.bearings import frame_between
from poselab_core.mocap.layout import END, FIRST, LIMB_HINGES, LIMBS, MIDDLE, TIP, Calibration, knuckle_line, rig_layout
from poselab_core.mocap.rig import Rig
from poselab_core.mocap.source import MotionError
from poselab_core.skeleton.algebra import snapped
from poselab_core.skeleton.joints import LIMB_DIRECTIONS
from poselab_core.skeleton.rotations import X, Y, Z, apply, invert, shortest_arc, unit

MIRRORED_RIG = (
    "has its knees or feet on backwards, or else the bones named left are on its right; a bone map can swap them"
)

_CARRIED_SPLAY_RAD = math.radians(14)
"""Legs splayed further, as Acclaim's by 20 degrees, were swung out with their feet. In an A-pose the feet are flat."""


@lru_cache(maxsize=64)
def standing_frame(rig: Rig) -> np.ndarray | None:
    """The rotation from our T-pose to the rest pose, if that is a person standing."""
    rest, leg = rig.skeleton.rest, rig.limb_length("leg")
    hips, ankles, shoulders = (rest[rig.both(joint)] for joint in ("hip", "ankle", "shoulder"))
    up = snapped(rig.midway(rest, "shoulder") - rig.midway(rest, "ankle"), 15.0)
    left = snapped(hips[0] - hips[1] + shoulders[0] - shoulders[1], 10.0)
    pairs = np.array([rest[rig.both(joint)] for joint in ("hip", "knee", "ankle", "shoulder", "elbow", "wrist")])
    spans = pairs[:, 0] - pairs[:, 1]
    symmetric = (np.linalg.norm(np.cross(spans, left), axis=1) < 0.15 * leg).all() and (spans @ left > 0).all()
    erect = (unit(hips - ankles) @ up > 0.8).all() and unit((shoulders - hips).mean(axis=0)) @ up > 0.9
    return frame_between(Z, X, up, left) if symmetric and erect else None


@lru_cache(maxsize=64)
def calibrate_standing(rig: Rig) -> Calibration | None:
    """All that a rest pose says, if it is a person standing."""
    frame = standing_frame(rig)
    if frame is None:
        return None
    joints, weights, limbs = rig_layout(rig)
    rest = rig.skeleton.rest
    left, back, up = apply(frame, np.eye(3))
    straights = apply(frame, LIMB_DIRECTIONS)
    uppers, lowers = rest[limbs[:, MIDDLE]] - rest[limbs[:, FIRST]], unit(rest[limbs[:, END]] - rest[limbs[:, MIDDLE]])
    hinges = apply(shortest_arc(straights, uppers), apply(frame, LIMB_HINGES))
    neutrals, collars = np.empty((4, 4)), np.tile(X, (2, 1))
    for index, (first, _, end, _, tip, collar) in enumerate(limbs):
        straight, lower = straights[index], lowers[index]
        if LIMBS[index][1] == "leg":
            if tip >= 0 and unit(rest[tip] - rest[end]) @ back > 0.5:
                raise MotionError(MIRRORED_RIG)
            splayed = abs(lower @ left) > math.sin(_CARRIED_SPLAY_RAD)
            sole = -unit(lower - (lower @ back) * back) if splayed else up
            neutrals[index] = frame_between(Z, Y, sole, back)
            continue
        hand = unit(rest[tip] - rest[end]) if tip >= 0 else lower
        if hand @ lower < 0.5:  # an end site that was written along a fixed axis, whatever the bone's direction
            limbs = limbs.copy()
            limbs[index, TIP], hand = -1, lower
        across = knuckle_line(rig, end)
        if across is None:  # palms face down in a T-pose, and the body in an A-pose
            across = apply(shortest_arc(straight, hand), back)
        neutrals[index] = frame_between(LIMB_DIRECTIONS[index], Y, hand, across)
        if collar >= 0:
            collars[index] = apply(invert(frame), unit(rest[first] - rest[collar]))
    return Calibration(joints, np.tile(frame, (len(joints), 1)), weights, limbs, hinges, neutrals, collars)
