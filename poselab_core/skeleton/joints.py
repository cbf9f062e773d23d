"""Names and tree of the 20 joints and the 5 landmarks that ride on the end bones.

A pose is one rotation per joint, relative to its parent. With every rotation the identity the body stands in a T-pose:
Z up, facing -Y, left arm along +X with the palm down, legs straight down and feet flat. Every joint's axes are then the
world's, so a knee bends about +X, and the left elbow about -Z.
"""

from enum import IntEnum

import numpy as np


class Joint(IntEnum):
    """Index of a joint, or of a landmark, in every array of points. Parents come before their children."""

    PELVIS = 0
    LOWER_BACK = 1
    SPINE = 2
    CHEST = 3
    NECK = 4
    HEAD = 5
    LEFT_COLLAR = 6
    LEFT_SHOULDER = 7
    LEFT_ELBOW = 8
    LEFT_WRIST = 9
    LEFT_HIP = 10
    LEFT_KNEE = 11
    LEFT_ANKLE = 12
    RIGHT_COLLAR = 13
    RIGHT_SHOULDER = 14
    RIGHT_ELBOW = 15
    RIGHT_WRIST = 16
    RIGHT_HIP = 17
    RIGHT_KNEE = 18
    RIGHT_ANKLE = 19
    HEAD_CENTER = 20
    LEFT_HAND = 21
    RIGHT_HAND = 22
    LEFT_FOOT = 23
    RIGHT_FOOT = 24


JOINT_COUNT = 20
POINT_COUNT = 25
POINT_NAMES = tuple(joint.name.lower() for joint in Joint)
JOINT_NAMES = POINT_NAMES[:JOINT_COUNT]

POINT_KINDS = tuple(name.removeprefix("left_").removeprefix("right_") for name in POINT_NAMES)
"""Names without their side."""
JOINT_KINDS = POINT_KINDS[:JOINT_COUNT]

PARENTS = np.array([-1, 0, 1, 2, 3, 4, 3, 6, 7, 8, 0, 10, 11, 3, 13, 14, 15, 0, 17, 18, 5, 9, 16, 12, 19])
"""(25,) the joint that carries each point."""

BONE_TIPS = np.array([1, 2, 3, 4, 5, 20, 7, 8, 9, 21, 11, 12, 23, 14, 15, 16, 22, 18, 19, 24])
"""(20,) the point at the far end of each joint's bone."""

LIMB_ROOTS = np.array([Joint.LEFT_SHOULDER, Joint.RIGHT_SHOULDER, Joint.LEFT_HIP, Joint.RIGHT_HIP])
"""(4,) the first joint of each limb; its middle and end joints are the next two."""
LIMB_DIRECTIONS = np.array([[1.0, 0, 0], [-1, 0, 0], [0, 0, -1], [0, 0, -1]])
"""(4, 3) where each limb points in the T-pose."""


def _other_side(name: str) -> str:
    """`left_knee` for `right_knee` and the reverse; a name on the midline is its own."""
    side, _, rest = name.partition("_")
    return {"left": f"right_{rest}", "right": f"left_{rest}"}.get(side, name)


MIRRORED = np.array([POINT_NAMES.index(_other_side(name)) for name in POINT_NAMES])
"""(25,) each point's twin on the other side."""


def both_sides(*kinds: str) -> list[Joint]:
    """The left joints of these kinds, then the right ones."""
    return [Joint[f"{side}_{kind}".upper()] for side in ("left", "right") for kind in kinds]
