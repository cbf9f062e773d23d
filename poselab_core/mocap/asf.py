"""Reading Acclaim skeleton files."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from poselab_core.mocap.channels import POSITION, ROTATION, Channels, build_rig
from poselab_core.mocap.source import MAX_JOINTS, MAX_MAGNITUDE, MotionError, SourceSkeleton
from poselab_core.skeleton.rotations import IDENTITY, about, compose, unit

_KINDS = {
    f"{letter}{axis}": kind + index
    for letter, kind in (("t", POSITION), ("r", ROTATION))
    for index, axis in enumerate("xyz")
}
_STRETCH = "l"


class AcclaimSkeleton(NamedTuple):
    """A joint sits at the start of the bone that it is named after."""

    skeleton: SourceSkeleton
    channels: Channels
    columns: dict[str, tuple[int, int]]
    """The range of each moving bone's values in a frame, by lower-case name."""
    unit_rad: float


@dataclass
class _Bone:
    name: str = ""
    direction: list[float] = field(default_factory=list)
    length: float | None = None
    axis: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    axis_order: str = "xyz"
    dofs: list[str] = field(default_factory=list)


def _numbers(words: list[str], count: int) -> list[float]:
    try:
        numbers = [float(word) for word in words[1 : count + 1]]
    except ValueError:
        numbers = []
    if len(numbers) < count or not all(abs(number) < MAX_MAGNITUDE for number in numbers):
        raise MotionError(f"is damaged: a number is missing after '{words[0]}'")
    return numbers


def _sections(content: bytes) -> dict[str, list[list[str]]]:
    """The words of each line, under the `:keyword` above it."""
    sections: dict[str, list[list[str]]] = {}
    lines: list[list[str]] = []
    for line in content.decode("utf-8-sig", "replace").splitlines():
        words = line.partition("#")[0].replace(",", " ").split()
        if words and words[0].startswith(":"):
            lines = sections.setdefault(words[0][1:].lower(), [])
        elif words:
            lines.append(words)
    return sections


def _read_bone(bone: _Bone, words: list[str]) -> None:
    match words[0].lower():
        case "name":
            bone.name = " ".join(words[1:])
        case "direction":
            bone.direction = _numbers(words, 3)
        case "length":
            bone.length = _numbers(words, 1)[0]
        case "orientation":
            bone.axis = _numbers(words, 3)
        case "axis":
            bone.axis = _numbers(words, 3) if len(words) > 2 else bone.axis
            bone.axis_order = words[-1].lower() if len(words) != 4 else "xyz"
            if sorted(bone.axis_order) != ["x", "y", "z"]:
                raise MotionError(f"is damaged: {words[-1][:40]!r} is not an order of axes")
        case "dof" | "order":
            bone.dofs = [word.lower() for word in words[1:]]
            if len(bone.dofs) > len(_KINDS) + 1 or not set(bone.dofs) <= {*_KINDS, _STRETCH}:
                raise MotionError(f"is damaged: bone {bone.name!r} has an unknown degree of freedom")


def _read_bones(sections: dict[str, list[list[str]]]) -> dict[str, _Bone]:
    bones = [_Bone("root", [0.0, 0.0, 0.0], 0.0)]
    for words in sections["root"]:
        _read_bone(bones[0], words)
    for words in sections["bonedata"]:
        if words[0].lower() == "begin":
            bones.append(_Bone())
        else:
            _read_bone(bones[-1], words)
    if len(bones) > MAX_JOINTS:
        raise MotionError(f"has more than the limit of {MAX_JOINTS} joints")
    if not all(bone.name and bone.direction and bone.length is not None for bone in bones):
        raise MotionError("is damaged: a bone lacks its name, direction or length")
    return {bone.name.lower(): bone for bone in bones}


def _read_tree(lines: list[list[str]], bones: dict[str, _Bone]) -> list[tuple[_Bone | None, int]]:
    """Bones with the index of their parent, parents first. None stands for the far end of a last bone."""
    children: dict[str, list[str]] = {}
    for words in lines:
        children.setdefault(words[0].lower(), []).extend(word.lower() for word in words[1:])
    if "end" not in children:
        raise MotionError("is cut off inside its hierarchy")
    unplaced = dict(bones)
    tree: list[tuple[_Bone | None, int]] = [(unplaced.pop("root"), -1)]
    for index, (bone, _) in enumerate(tree):
        if bone is None:
            continue
        for name in children.get(bone.name.lower(), []):
            if name not in unplaced:
                raise MotionError(f"is damaged: its hierarchy has an unknown or repeated bone {name[:40]!r}")
            tree.append((unplaced.pop(name), index))
        if not children.get(bone.name.lower()):
            tree.append((None, index))
    return tree


@lru_cache(maxsize=64)  # one skeleton serves all of a subject's clips
def parse_asf(content: bytes) -> AcclaimSkeleton:
    sections = _sections(content)
    for name in ("root", "bonedata", "hierarchy"):
        if name not in sections:
            raise MotionError(f"is cut off or not an ASF file: it has no :{name} section")
    units = {words[0].lower(): words[-1].lower() for words in sections.get("units", [])}
    unit_rad = 1.0 if units.get("angle", "deg").startswith("rad") else math.pi / 180
    bones = _read_bones(sections)
    if "root" not in bones:
        raise MotionError("is damaged: its root has another name")
    tree = _read_tree(sections["hierarchy"], bones)

    offsets, axes = np.zeros((len(tree), 3)), np.tile(IDENTITY, (len(tree), 1))
    channels: list[list[tuple[int, int]]] = [[] for _ in tree]
    columns = {}
    width = 0
    for joint, (bone, parent) in enumerate(tree):
        if parent >= 0 and (carrier := tree[parent][0]):
            offsets[joint] = unit(np.array(carrier.direction)) * carrier.length
        if bone is None:
            continue
        for letter in bone.axis_order:
            axis = "xyz".index(letter)
            axes[joint] = compose(about(np.eye(3)[axis], bone.axis[axis] * unit_rad), axes[joint])
        # Acclaim lists rotations from the innermost. Only the root's position is motion.
        pairs = [(_KINDS[dof], width + index) for index, dof in enumerate(bone.dofs) if dof != _STRETCH]
        channels[joint] = [(kind, column) for kind, column in reversed(pairs) if kind >= ROTATION or parent < 0]
        columns[bone.name.lower()] = (width, width + len(bone.dofs))
        width += len(bone.dofs)
    names = [bone.name if bone else "" for bone, _ in tree]
    return AcclaimSkeleton(
        *build_rig(names, [parent for _, parent in tree], offsets, axes, channels), columns, unit_rad
    )
