"""Recognising a humanoid by shape alone, for rigs whose bones are merely numbered.

This asks more of a rig than recognition by name does: it must stand at rest, with toes to tell its front by.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from poselab_core.mocap.source import SourceSkeleton
from poselab_core.skeleton.rotations import unit

_MAX_BRANCHES = 12
_TWIN_TOLERANCE = 0.1
_MAX_OTHER_SEGMENT = 0.85
"""A collar, hand or foot is at most this share of a limb's shorter segment. Otherwise the choice would be a guess."""
_MIN_TOE_REACH = 0.04
"""In leg lengths, in front of the ankle."""


class _Chain(NamedTuple):
    """The longest way from a joint down to a leaf."""

    length: float
    joints: tuple[int, ...]


def _longest_chains(skeleton: SourceSkeleton) -> list[_Chain]:
    chains = [_Chain(0.0, (joint,)) for joint in range(len(skeleton.parents))]
    for joint, parent in reversed(list(enumerate(skeleton.parents))):
        if parent >= 0:
            below = chains[joint]
            chains[parent] = max(
                chains[parent], _Chain(below.length + skeleton.distance(parent, joint), (parent, *below.joints))
            )
    return chains


def _long_bones(skeleton: SourceSkeleton, chain: _Chain) -> tuple[int, ...]:
    """The three joints around the two segments that stand out by their length; none if no two do."""
    lengths = np.linalg.norm(np.diff(skeleton.rest[list(chain.joints)], axis=0), axis=1)
    shorter = np.minimum(lengths[:-1], lengths[1:])
    first = int(np.argmax(shorter))
    others = np.delete(lengths, [first, first + 1])
    return chain.joints[first : first + 3] if others.max(initial=0) < _MAX_OTHER_SEGMENT * shorter[first] else ()


def joints_by_shape(skeleton: SourceSkeleton) -> dict[str, int]:
    """The twelve limb joints and the head, by our names; nothing unless the shape leaves no doubt."""
    rest, chains = skeleton.rest, _longest_chains(skeleton)
    branches: dict[int, list[_Chain]] = {}
    for joint, parent in enumerate(skeleton.parents):
        branches.setdefault(parent, []).append(chains[joint])

    # Limbs are the two longest pairs of like branches; the legs leave the trunk first.
    twins = [
        (first.length, fork, (first, second))
        for fork, below in branches.items()
        for first, second in combinations(sorted(below, reverse=True)[:_MAX_BRANCHES], 2)
        if len(first.joints) == len(second.joints) >= 3 and second.length > (1 - _TWIN_TOLERANCE) * first.length
        if not any(len(branches.get(joint, ())) > 1 for joint in (*first.joints[:2], *second.joints[:2]))
    ]
    if len(twins) < 2:
        return {}
    (_, pelvis, legs), (_, chest, arms) = sorted(sorted(twins)[-2:], key=lambda twin: len(skeleton.lineage(twin[1])))
    limbs = [_long_bones(skeleton, chain) for chain in (*legs, *arms)]
    necks = [chain for chain in branches[chest] if chain not in arms]
    if pelvis == chest or not all(limbs) or not necks:
        return {}

    hips, _, ankles = rest[np.array(limbs[:2])].transpose(1, 0, 2)
    shoulders = rest[[limb[0] for limb in limbs[2:]]]
    leg = (hips - ankles).mean(axis=0)
    up, sideways = unit(leg), unit(hips[0] - hips[1])
    toes = (rest[[chain.joints[-1] for chain in legs]] - ankles).mean(axis=0)
    reach = toes @ np.cross(sideways, up)  # positive if the first leg is the left one
    if unit((shoulders - hips).mean(axis=0)) @ up < 0.9 or abs(reach) <= _MIN_TOE_REACH * np.linalg.norm(leg):
        return {}
    left = sideways * np.sign(reach)

    neck = [
        joint for joint in max(necks, key=lambda chain: rest[chain.joints[-1]] @ up).joints if skeleton.names[joint]
    ]
    joints = {"head": neck[:2][-1]} if neck else {}
    for pair, parts in ((limbs[:2], ("hip", "knee", "ankle")), (limbs[2:], ("shoulder", "elbow", "wrist"))):
        for side, limb in zip(("right", "left"), sorted(pair, key=lambda limb: rest[limb[0]] @ left), strict=True):
            joints |= {f"{side}_{part}": joint for part, joint in zip(parts, limb, strict=True)}
    return joints
