"""A source's skeleton once it is known to be a humanoid."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from poselab_core.mocap.source import SourceSkeleton
from poselab_core.skeleton.joints import JOINT_NAMES

SIDES = ("left", "right")
LIMB_JOINTS = {"arm": ("shoulder", "elbow", "wrist"), "leg": ("hip", "knee", "ankle")}


@dataclass(frozen=True, eq=False)
class Rig:
    """Where a humanoid's joints are in its skeleton."""

    skeleton: SourceSkeleton
    joints: dict[str, int]
    """By our names. A rig may lack `lower_back`, `spine`, `neck`, `head` and the collars."""
    spine: tuple[int, ...]
    """Every joint from the pelvis to the chest."""
    neck: tuple[int, ...]
    """Every joint between the chest and the head."""
    has_tail: bool

    def bone_names(self) -> dict[str, str]:
        """The source's name for each of our joints that it has; a bone map in itself."""
        return {name: self.skeleton.names[self.joints[name]] for name in JOINT_NAMES if name in self.joints}

    def limb(self, side: str, kind: str) -> list[int]:
        return [self.joints[f"{side}_{joint}"] for joint in LIMB_JOINTS[kind]]

    def both(self, joint: str) -> list[int]:
        return [self.joints[f"{side}_{joint}"] for side in SIDES]

    def midway(self, positions: np.ndarray, joint: str) -> np.ndarray:
        """(..., 3) the point between a left joint and its twin, from the `positions` (..., J, 3) of all."""
        left, right = self.both(joint)
        return (positions[..., left, :] + positions[..., right, :]) / 2

    def limb_length(self, kind: str) -> float:
        """The mean of both sides, in the source's units."""
        return sum(self.limb_lengths[kind]) / 2

    @cached_property
    def limb_lengths(self) -> dict[str, list[float]]:
        """Left and right, for `arm` and `leg`."""
        bones = {kind: [pairwise(self.limb(side, kind)) for side in SIDES] for kind in LIMB_JOINTS}
        return {kind: [sum(self.skeleton.distance(*bone) for bone in limb) for limb in bones[kind]] for kind in bones}

    @cached_property
    def mapped(self) -> np.ndarray:
        """The source's joints that stand for one of ours."""
        return np.array(list(self.joints.values()))
