"""Finding our joints in a foreign skeleton, from the words in its names together with its shape."""

import math
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from poselab_core.errors import FileError
from poselab_core.mocap.anatomy import joints_by_shape
from poselab_core.mocap.names import BoneName, read_names, vocabulary
from poselab_core.mocap.rig import LIMB_JOINTS, SIDES, Rig
from poselab_core.mocap.source import MAX_HEADER_BYTES, MotionError, SourceSkeleton, read_bytes
from poselab_core.settings import suggestion
from poselab_core.skeleton.joints import JOINT_NAMES
from poselab_core.skeleton.rotations import unit

_SEGMENT_RATIO = {"arm": 0.9, "leg": 1.0}
"""Lower segment over upper segment, in people."""
_MAX_DISPROPORTION = 2.2
"""Cartoon characters stay within this factor of that ratio; a wrong choice of bones seldom does."""
_MAX_LIMB_BONES = 8
"""From shoulder to wrist, split and twist bones included."""
_MAX_LIMB_ENDS = 100
_LEVEL_SINE = 0.6
_FOUR_LEGS = (
    "is not a humanoid: it stands on four legs, so there are no left_shoulder, left_elbow, left_wrist, "
    "right_shoulder, right_elbow and right_wrist"
)


def load_bone_map(path: str | Path) -> dict[str, str]:
    """A TOML file that gives the source's bone for some of our joints."""
    try:
        table = tomllib.loads(read_bytes(Path(path), MAX_HEADER_BYTES).decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise FileError(path, f'is not a bone map of lines such as left_knee = "LeftLeg": {error}') from error
    for joint, bone in table.items():
        if joint not in JOINT_NAMES:
            raise FileError(path, f"unknown joint '{joint}'; {suggestion(joint, JOINT_NAMES)}")
        if not isinstance(bone, str):
            raise FileError(path, f"'{joint}' must be the name of a bone, in quotes")
    return table


def recognise_rig(
    names: Sequence[str], parents: Sequence[int], rest: np.ndarray, bone_map: Mapping[str, str] | None = None
) -> Rig:
    """Map a skeleton, given parents first with its rest positions (J, 3) in any axes and units.

    `bone_map` gives the bones for some of our joints, and the rest are found around them. Raises `MotionError` for
    what is no humanoid or cannot be mapped with confidence.
    """
    bones = read_names(names)
    tree = _Tree(SourceSkeleton(tuple(names), tuple(parents), np.asarray(rest, np.float64)), bones)
    tree = _deforming_tree(tree)
    given = {joint: _bone_index(names, joint, bone) for joint, bone in (bone_map or {}).items() if bone}
    joints = dict(given)
    for side in SIDES:
        for kind, parts in LIMB_JOINTS.items():
            wanted = [f"{side}_{part}" for part in parts]
            joints |= dict(
                zip(wanted, _find_limb(tree, side, kind, [given.get(name) for name in wanted]), strict=False)
            )
    limb_names = [f"{side}_{part}" for parts in LIMB_JOINTS.values() for side in SIDES for part in parts]
    if not set(limb_names) <= joints.keys():
        by_shape = joints_by_shape(tree.skeleton)
        if all(by_shape.get(name) == joints[name] for name in limb_names if name in joints):
            joints = by_shape | joints
    if missing := [name for name in limb_names if name not in joints]:
        raise MotionError(
            f"is not a humanoid that can be recognised: found no {', '.join(missing)}; a bone map can name them"
        )
    if len({joints[name] for name in limb_names}) < len(limb_names):
        raise MotionError("has one bone standing for two joints of the limbs; correct it with a bone map")
    rig = _complete_trunk(tree, joints)
    _check_shape(rig)
    return rig


class _Tree(NamedTuple):
    skeleton: SourceSkeleton
    bones: list[BoneName]

    def fork(self, first: int, second: int) -> int:
        """The last joint that both descend from."""
        shared = set(self.skeleton.lineage(first)) & set(self.skeleton.lineage(second))
        if not shared:
            raise MotionError("is not a humanoid that can be recognised: its limbs are not joined by a trunk")
        return max(shared)

    def path(self, ancestor: int, joint: int) -> list[int]:
        """The joints below `ancestor` down to `joint`; those that it does not share if `ancestor` is on a branch."""
        above = set(self.skeleton.lineage(ancestor))
        return [step for step in self.skeleton.lineage(joint) if step not in above]


def _bone_index(names: Sequence[str], joint: str, bone: str) -> int:
    if bone not in names:
        raise MotionError(f"has no bone '{bone}' for the bone map's {joint}; {suggestion(bone, filter(None, names))}")
    return names.index(bone)


def _deforming_tree(tree: _Tree) -> _Tree:
    """Rigify hangs its `DEF-` bones from controls. Join them to each other, and leave the controls nameless."""
    skeleton = tree.skeleton
    deforming = {name[4:]: joint for joint, name in enumerate(skeleton.names) if name.startswith("DEF-")}
    if len(deforming) < 12:
        return tree
    parents = list(skeleton.parents)
    for joint in deforming.values():
        twins = (deforming.get(skeleton.names[above][4:], joint) for above in skeleton.lineage(joint)[-2::-1])
        parents[joint] = next((twin for twin in twins if twin < joint), parents[joint])
    bones = [bone if "def" in bone.words else BoneName("", ()) for bone in tree.bones]
    return _Tree(SourceSkeleton(skeleton.names, tuple(parents), skeleton.rest), bones)


@lru_cache(maxsize=4096)
def _name_scores(bone: BoneName, kind: str, is_second_half: bool) -> list[float]:
    """How well a name suits the first, middle and last joint of a limb. A split bone's joint is on its first half.

    A word that surely names the joint scores 2 and one that loosely does 1; a limb needs 3 over its three joints.
    """
    words, other = vocabulary(kind), vocabulary("other")
    if bone.says(other["collar"]) or (bone.says(other["finger"]) and not bone.says(words["sure"][1])):
        return [-3.0] * 3
    sure = [bone.says(pattern) for pattern in words["sure"]]
    if not any(sure):
        scores = [float(bone.says(pattern)) for pattern in words["loose"]]
    else:
        scores = [(2.0 if matches else -2.0) - is_second_half for matches in sure]
    return [score - 1.5 * bone.is_helper for score in scores]


def _disproportion(skeleton: SourceSkeleton, limb: Sequence[int], kind: str) -> float:
    """The logarithm of the factor by which a limb's segments differ from a person's."""
    upper, lower = skeleton.distance(limb[0], limb[1]), skeleton.distance(limb[1], limb[2])
    return abs(math.log(lower / upper / _SEGMENT_RATIO[kind])) if min(upper, lower) > 1e-9 else math.inf


def _find_limb(tree: _Tree, side: str, kind: str, given: list[int | None]) -> Sequence[int]:
    """The three joints along one chain whose names and proportions suit the limb best; none if no chain does."""
    fixed = [joint for joint in given if joint is not None]
    if len(fixed) == 3:
        return fixed
    own = [joint for joint, bone in enumerate(tree.bones) if bone.side == side or joint in fixed]
    parents = tree.skeleton.parents
    is_second_half = {joint: parents[joint] >= 0 and tree.bones[parents[joint]] == tree.bones[joint] for joint in own}
    scores = {joint: _name_scores(tree.bones[joint], kind, is_second_half[joint]) for joint in own}

    def candidates() -> Iterator[tuple[float, tuple[int, int, int]]]:
        for end in sorted(own, key=lambda joint: (joint not in fixed, -scores[joint][2]))[:_MAX_LIMB_ENDS]:
            if scores[end][2] < -1 and end not in fixed:
                break
            above = [joint for joint in tree.skeleton.lineage(end)[-_MAX_LIMB_BONES:-1] if joint in scores]
            for first, middle in combinations(above, 2):
                limb = (first, middle, end)
                if any(wanted not in (None, joint) for wanted, joint in zip(given, limb, strict=True)):
                    continue
                naming = sum(2.0 if joint in fixed else scores[joint][role] for role, joint in enumerate(limb))
                if naming < 3 or (misfit := _disproportion(tree.skeleton, limb, kind)) > math.log(_MAX_DISPROPORTION):
                    continue
                between = [joint for joint in above if first < joint != middle]
                # Passing over a later bone that could itself start the limb means that `first` is a collar or buttock.
                rivals = [joint for joint in between if joint < middle and tree.bones[joint] != tree.bones[first]]
                skipped = 0.1 * len(between) + sum(scores[joint][0] >= 1 for joint in rivals)
                yield naming - 2 * misfit - skipped, limb

    return max(candidates(), key=lambda candidate: candidate[0], default=(0, ()))[1]


def _find_head(tree: _Tree, chest: int) -> int | None:
    """The first bone above the chest that is called a head, or else the last bone of the neck."""
    words = vocabulary("trunk")
    above = [
        joint
        for joint, bone in enumerate(tree.bones)
        if joint > chest and not bone.side and chest in tree.skeleton.lineage(joint)
    ]
    if heads := [joint for joint in above if tree.bones[joint].says(words["head"])]:
        return min(heads, key=lambda joint: (tree.bones[joint].is_helper, len(tree.skeleton.lineage(joint))))
    necks = [joint for joint in above if tree.bones[joint].says(f"{words['neck']}|{words['spine']}")]
    return max(necks, key=lambda joint: len(tree.skeleton.lineage(joint)), default=None)


def _complete_trunk(tree: _Tree, joints: dict[str, int]) -> Rig:
    """Add the joints between the limbs, which the shape of the tree gives whatever they are called."""
    skeleton, bones, words = tree.skeleton, tree.bones, vocabulary("trunk")
    pelvis = tree.fork(joints["left_hip"], joints["right_hip"])
    chest = tree.fork(joints["left_shoulder"], joints["right_shoulder"])
    # 3ds Max's Biped hangs the thighs from the first spine bone, and the collars from the neck.
    above = skeleton.parents[pelvis]
    if above >= 0 and bones[pelvis].says(words["spine"]) and bones[above].says("pelvis"):
        pelvis = above
    while bones[chest].says(words["neck"]) and skeleton.parents[chest] >= 0:
        chest = skeleton.parents[chest]
    pelvis, chest = joints.setdefault("pelvis", pelvis), joints.setdefault("chest", chest)
    spine = [pelvis, *tree.path(pelvis, chest)]
    for name, share in (("lower_back", 0.0), ("spine", 0.67)):
        between = [joint for joint in spine[1:-1] if joint > joints.get("lower_back", -1)]
        if between:
            joints.setdefault(name, between[round(share * (len(between) - 1))])

    head = joints.get("head", _find_head(tree, chest))
    neck = []
    if head is not None:
        joints["head"] = head
        neck = [joint for joint in tree.path(chest, head)[:-1] if joint >= joints.get("neck", 0)]
        if neck:
            joints.setdefault("neck", neck[0])
    for side in SIDES:
        between = [joint for joint in tree.path(chest, joints[f"{side}_shoulder"])[:-1] if joint not in neck]
        if between := [joint for joint in between if bones[joint].words]:
            joints.setdefault(f"{side}_collar", between[0])
    has_tail = any(word in vocabulary("other")["tail_words"] for bone in bones for word in bone.words)
    return Rig(skeleton, joints, tuple(spine), tuple(neck), has_tail)


def _check_shape(rig: Rig) -> None:
    """Refuse what has a humanoid's names on another shape."""
    skeleton = rig.skeleton
    for kind in LIMB_JOINTS:
        limbs = [rig.limb(side, kind) for side in SIDES]
        if not all(math.isfinite(_disproportion(skeleton, limb, kind)) for limb in limbs):
            raise MotionError(f"has a bone of no length in its {kind}s")
        left, right = rig.limb_lengths[kind]
        if max(left, right) > 1.3 * min(left, right):
            raise MotionError(f"cannot be mapped with confidence: the {kind}s that were found differ in length")
    if not 0.25 < rig.limb_length("arm") / rig.limb_length("leg") < 2.5:
        raise MotionError("is not a humanoid: its arms and legs are out of proportion")
    hips, ankles, shoulders, wrists = (
        rig.midway(skeleton.rest, joint) for joint in ("hip", "ankle", "shoulder", "wrist")
    )
    down, leg = unit(ankles - hips), rig.limb_length("leg")
    trunk_is_level = abs(unit(shoulders - hips) @ down) < _LEVEL_SINE
    arms_are_legs = unit(wrists - shoulders) @ down > 0.8 and abs((wrists - ankles) @ down) < 0.5 * leg
    if trunk_is_level and arms_are_legs:
        raise MotionError(_FOUR_LEGS)


def check_posture(rig: Rig, positions: np.ndarray, up: np.ndarray) -> None:
    """Refuse an animal whose rest pose hid it: it has a tail, and its trunk is level in all these frames (F, J, 3)."""
    if rig.has_tail:
        trunk = unit(rig.midway(positions, "shoulder") - rig.midway(positions, "hip"))
        if np.abs(trunk @ up).max() < _LEVEL_SINE:
            raise MotionError(_FOUR_LEGS)
