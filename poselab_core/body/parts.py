"""Body-part labels: Yang's 20 (one for each bone) and Shotton's 31 (which add parts around the joints)."""

import colorsys
from functools import cache

import numpy as np

from poselab_core.body.settings import PartScheme
from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import dense_weights
from poselab_core.presets import preset_table
from poselab_core.skeleton.joints import BONE_TIPS, JOINT_KINDS, JOINT_NAMES, POINT_COUNT, POINT_NAMES, Joint

_COLLAR_BOOST = 2.5
"""Collars share their skin with the chest and arm, and would otherwise own almost none."""
_WAIST = 0.42
"""How far from pelvis to neck Shotton's lower torso gives way to the upper."""

_YANG_PARTS = {
    "lower_back": "abdomen",
    "spine": "ribs",
    "shoulder": "upper_arm",
    "elbow": "forearm",
    "wrist": "hand",
    "hip": "thigh",
    "knee": "shin",
    "ankle": "foot",
}

# Shotton's parts along each limb bone, and the fractions of its length at which one gives way to the next.
_SHOTTON_LIMBS = {
    "collar": (["upper_torso", "shoulder"], [0.6]),
    "shoulder": (["shoulder", "upper_arm", "elbow"], [0.25, 0.78]),
    "elbow": (["elbow", "forearm", "wrist"], [0.22, 0.78]),
    "wrist": (["wrist", "hand"], [0.3]),
    "hip": (["lower_torso", "thigh", "knee"], [0.16, 0.84]),
    "knee": (["knee", "shin", "ankle"], [0.16, 0.82]),
    "ankle": (["ankle", "foot"], [0.25]),
}


def _with_sides(pattern: str) -> list[str]:
    return list(dict.fromkeys(pattern.replace("*", side) for side in ("left", "right")))


@cache
def part_names(scheme: PartScheme) -> tuple[str, ...]:
    """Names by label, starting with `background`."""
    patterns = preset_table("bodies/parts.toml")[scheme]["parts"]
    return ("background", *(name for pattern in patterns for name in _with_sides(pattern)))


@cache
def own_parts(scheme: PartScheme) -> np.ndarray:
    """(25, labels) bool: the parts that show each joint and landmark."""
    own = np.zeros((POINT_COUNT, len(part_names(scheme))), np.bool_)
    for pattern, parts in preset_table("bodies/parts.toml")[scheme]["own"].items():
        for side in ("left", "right"):
            point = POINT_NAMES.index(pattern.replace("*", side))
            own[point, [part_names(scheme).index(part.replace("*", side)) for part in parts]] = True
    return own


def part_colors(scheme: PartScheme) -> np.ndarray:
    """(labels, 3) uint8 sRGB, black for background. Golden-ratio hues keep neighbouring labels apart."""
    colors = [
        colorsys.hsv_to_rgb(label * 0.618034 % 1, (0.8, 0.5, 0.9)[label % 3], (0.98, 0.95, 0.7)[label % 3])
        for label in range(1, len(part_names(scheme)))
    ]
    return np.round(255 * np.array([(0, 0, 0), *colors])).astype(np.uint8)


def _shotton_parts(joint: Joint, vertices: np.ndarray, points: np.ndarray) -> np.ndarray:
    side, _, name = JOINT_NAMES[joint].partition("_")
    if name in _SHOTTON_LIMBS:
        parts, changes = _SHOTTON_LIMBS[name]
        bone = points[BONE_TIPS[joint]] - points[joint]
        along = (vertices - points[joint]) @ bone / (bone @ bone)
        return np.array([f"{side}_{part}" for part in parts])[np.digitize(along, changes)]
    if joint == Joint.NECK:
        return np.full(len(vertices), "neck")
    if joint == Joint.HEAD:
        region, middle = "head", points[Joint.HEAD_CENTER]
    else:
        region, middle = "torso", (1 - _WAIST) * points[Joint.PELVIS] + _WAIST * points[Joint.NECK]
    quarters = np.array([[f"{side}_{level}_{region}" for level in ("lower", "upper")] for side in ("right", "left")])
    return quarters[(vertices[:, 0] > middle[0]).astype(int), (vertices[:, 2] > middle[2]).astype(int)]


def label_vertices(scheme: PartScheme, vertices: np.ndarray, weights: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(V,) uint8 labels of an upright mesh that faces -Y, from its skin `weights` (V, 20) and `points` (25, 3)."""
    boosted = weights.copy()
    boosted[:, [Joint.LEFT_COLLAR, Joint.RIGHT_COLLAR]] *= _COLLAR_BOOST
    owners = boosted.argmax(axis=1)
    label_of = {name: label for label, name in enumerate(part_names(scheme))}
    labels = np.zeros(len(vertices), np.uint8)
    for joint, name in enumerate(JOINT_NAMES):
        owned = owners == joint
        if scheme == "yang20":
            bone = JOINT_KINDS[joint]
            labels[owned] = label_of[name.replace(bone, _YANG_PARTS.get(bone, bone))]
        else:
            labels[owned] = [label_of[part] for part in _shotton_parts(Joint(joint), vertices[owned], points)]
    return labels


@cache
def template_labels(scheme: PartScheme) -> np.ndarray:
    """(V,) uint8 label of each surface point; the same on every body."""
    body = reference_body()
    return label_vertices(scheme, body.vertices, dense_weights(body), body.bind_points)
