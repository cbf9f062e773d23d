"""Reading MakeHuman's base mesh, shape targets and skin weights, in PoseLab's axes and metres."""

import gzip
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from poselab_core.skeleton.joints import JOINT_COUNT, JOINT_NAMES, POINT_NAMES

BODY_VERTICES = 13_380
"""The skin comes first in `base.obj`; the rest is helper geometry."""

_TO_WORLD = 0.1 * np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])

# For each point: the helper cubes whose mean locates it, and the bones whose skin weights it takes.
_MIDLINE = {
    "pelvis": (["pelvis"], ["Hips", "LHipJoint", "RHipJoint"]),
    "lower_back": (["spine-4"], ["LowerBack"]),
    "spine": (["spine-2"], ["Spine"]),
    "chest": (["spine-1"], ["Spine1"]),
    "neck": (["neck"], ["Neck", "Neck1"]),
    "head": (["head"], ["Head"]),
    "head_center": (["head", "head-2", "jaw", "head-2", "head"], []),
}
_SIDED = {
    "collar": (["{s}-clavicle"], ["{Side}Shoulder"]),
    "shoulder": (["{s}-shoulder"], ["{Side}Arm"]),
    "elbow": (["{s}-elbow"], ["{Side}ForeArm"]),
    "wrist": (["{s}-hand"], ["{Side}Hand", "{S}Thumb", "{Side}FingerBase", "{Side}HandFinger1"]),
    "hip": (["{s}-upper-leg"], ["{Side}UpLeg"]),
    "knee": (["{s}-knee"], ["{Side}Leg"]),
    "ankle": (["{s}-ankle"], ["{Side}Foot", "{Side}ToeBase"]),
    "hand": (["{s}-finger-3-1"], []),
    "foot": (["{s}-foot-1"], []),
}


def _sources(point: str, column: int) -> list[str]:
    if point in _MIDLINE:
        return _MIDLINE[point][column]
    side, _, name = point.partition("_")
    return [text.format(s=side[0], S=side[0].upper(), Side=side.title()) for text in _SIDED[name][column]]


class MakeHuman:
    """The `mpfb2` data folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        vertices = []
        self.faces: dict[str, list[list[int]]] = defaultdict(list)
        for line in (folder / "3dobjs/base.obj").read_text().splitlines():
            key, *words = line.split() or [""]
            if key == "v":
                vertices.append([float(word) for word in words])
            elif key == "g":
                group = words[0]
            elif key == "f":
                self.faces[group].append([int(word.split("/")[0]) - 1 for word in words])
        self.base = np.array(vertices) @ _TO_WORLD

    def triangles(self) -> np.ndarray:
        quads = np.array(self.faces["body"])
        return np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])

    def target(self, *names: str) -> np.ndarray:
        """The summed displacements of these targets; `?-` in a name stands for both sides."""
        total = np.zeros_like(self.base)
        for name in names:
            paths = sorted((self.folder / "targets").glob(f"{name}.target.gz"))
            if not paths:
                raise FileNotFoundError(name)
            for path in paths:
                for line in gzip.decompress(path.read_bytes()).decode().splitlines():
                    if line.strip() and not line.startswith("#"):
                        index, *move = line.split()
                        total[int(index)] += np.array(move, float) @ _TO_WORLD
        return total

    def cube(self, vertices: np.ndarray, name: str) -> np.ndarray:
        return vertices[np.unique(self.faces[f"joint-{name}"])].mean(axis=0)

    def points(self, vertices: np.ndarray) -> np.ndarray:
        """(25, 3) joints and landmarks. Linear in `vertices`, so it serves displacements too."""
        return np.array([np.mean([self.cube(vertices, cube) for cube in _sources(p, 0)], axis=0) for p in POINT_NAMES])

    def weights(self) -> np.ndarray:
        """(13380, 20) skin weights."""
        bones = json.loads((self.folder / "rigs/standard/weights.cmu_mb.json").read_text())["weights"]
        weights = np.zeros((len(self.base), JOINT_COUNT))
        for joint, name in enumerate(JOINT_NAMES):
            for bone in _sources(name, 1):
                for vertex, weight in bones[bone]:
                    weights[vertex, joint] += weight
        return weights[:BODY_VERTICES]
