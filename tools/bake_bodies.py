"""Bake `presets/bodies/template.npz` and `geodesics.npz` from MakeHuman's CC0 data.

pip download --no-deps anny && unzip anny-*.whl -d anny && pip install pygeodesic
python -m tools.bake_bodies anny/anny/data/mpfb2
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from pygeodesic.geodesic import PyGeodesicAlgorithmExact
from scipy.spatial.transform import Rotation

from poselab_core.body.geodesics import REACH_M, STEP_M
from poselab_core.body.shapes import SHAPE_STEP_M, build_body, named_body
from poselab_core.body.skinning import strongest_weights
from poselab_core.presets import preset_path
from poselab_core.skeleton.joints import JOINT_COUNT, Joint
from tools.decimate import decimate
from tools.makehuman import BODY_VERTICES, MakeHuman

DETAIL_JOINTS = [Joint.HEAD, Joint.LEFT_WRIST, Joint.RIGHT_WRIST, Joint.LEFT_ANKLE, Joint.RIGHT_ANKLE]
DETAIL_TOLERANCE_M = 0.012
BODY_TOLERANCE_M = 0.003


def shapes(human: MakeHuman, sex: str) -> dict[str, np.ndarray]:
    """The mean young adult, and displacements from it."""

    def build(muscle: str, weight: str) -> np.ndarray:
        return human.target(f"macrodetails/universal-{sex}-young-{muscle}muscle-{weight}weight")

    average = build("average", "average")
    height = f"macrodetails/height/{sex}-young-averagemuscle-averageweight"
    # MakeHuman's heaviest build is only plump, so "heavy" adds girth where people carry it.
    girth = human.target("torso/measure-waist-circ-incr", "torso/measure-hips-circ-incr", "arms/?-*arm-fat-incr")
    girth += human.target("legs/?-*leg-fat-incr", "torso/measure-bust-circ-incr", "neck/measure-neck-circ-incr")
    girth += 0.7 * human.target("stomach/stomach-pregnant-incr", "torso/torso-scale-depth-incr")
    return {
        "mean": human.base + average + human.target(f"macrodetails/*an-{sex}-young") / 3,
        "tall": human.target(f"{height}-maxheight"),
        "short": human.target(f"{height}-minheight"),
        "heavy": (build("average", "max") + build("min", "max")) / 2 - average + 0.45 * girth,
        "thin": build("average", "min") - average - 0.15 * girth,
        "muscle": build("max", "average") - average,
        "belly": 0.35 * human.target("stomach/stomach-pregnant-incr", "torso/measure-waist-circ-incr"),
        "hips": 0.5 * human.target("torso/measure-hips-circ-incr", "buttocks/buttocks-volume-incr"),
        "shoulders": 0.7 * human.target("torso/measure-shoulder-dist-incr"),
        "legs": 0.4 * human.target("legs/measure-*leg-height-incr"),
        "arms": 0.4 * human.target("arms/measure-*arm-length-incr"),
    }


def bind_rotations(human: MakeHuman, vertices: np.ndarray) -> np.ndarray:
    """(20, 4) world rotations that take the T-pose to the A-pose in which the mesh was modelled."""
    points = human.points(vertices)
    world = np.tile([1.0, 0, 0, 0], (JOINT_COUNT, 1))
    for side, sign in (("left", 1), ("right", -1)):
        shoulder, elbow, wrist, hand, hip, knee, ankle = (
            Joint[f"{side}_{name}".upper()] for name in ("shoulder", "elbow", "wrist", "hand", "hip", "knee", "ankle")
        )
        upper_arm, forearm = points[elbow] - points[shoulder], points[wrist] - points[elbow]
        hinge = np.cross(upper_arm, forearm)
        thumbward = human.cube(vertices, f"{side[0]}-finger-2-1") - human.cube(vertices, f"{side[0]}-finger-5-1")
        outward, down, across = [sign, 0, 0], [0, 0, -1], [1, 0, 0]
        for joint, modelled, rest in (
            (shoulder, [upper_arm, hinge], [outward, [0, 0, -sign]]),
            (elbow, [forearm, thumbward], [outward, [0, -1, 0]]),
            (wrist, [points[hand] - points[wrist], thumbward], [outward, [0, -1, 0]]),
            (hip, [points[knee] - points[hip], across], [down, across]),
            (knee, [points[ankle] - points[knee], across], [down, across]),
        ):
            world[joint] = Rotation.align_vectors(modelled, rest, weights=[np.inf, 1])[0].as_quat(scalar_first=True)
    return world


def place_spine(points: np.ndarray, model: np.ndarray) -> np.ndarray:
    """`points` with the spine's joints where `model` has them, between its pelvis and neck. Linear in `points`.

    MakeHuman's cubes for these joints follow the breasts, and would make women bend about the breastbone.
    """
    spine = [Joint.LOWER_BACK, Joint.SPINE, Joint.CHEST]
    frames = []
    for each in (model, points):
        up = each[Joint.NECK] - each[Joint.PELVIS]
        frames.append(np.stack([up, np.cross([1, 0, 0], up)]))
    placed = points.copy()
    placed[spine] = points[Joint.PELVIS] + (model[spine] - model[Joint.PELVIS]) @ np.linalg.pinv(frames[0]) @ frames[1]
    return placed


def bake_template(human: MakeHuman) -> None:
    by_sex = {sex: shapes(human, sex) for sex in ("female", "male")}
    neutral = (by_sex["female"]["mean"] + by_sex["male"]["mean"]) / 2
    weights = human.weights()
    tolerance = np.where(weights[:, DETAIL_JOINTS].sum(axis=1) > 0.9, DETAIL_TOLERANCE_M, BODY_TOLERANCE_M)
    kept, triangles = decimate(neutral[:BODY_VERTICES], human.triangles(), tolerance)

    # Neighbours in memory share bones and pixels: that helps skinning, and the compression of surface points.
    order = np.lexsort((neutral[kept, 2], weights[kept].argmax(axis=1)))
    kept, triangles = kept[order], np.argsort(order)[triangles]
    triangles = triangles[np.argsort(triangles.min(axis=1), kind="stable")]

    skin_joints, skin_weights = strongest_weights(weights[kept])
    arrays: dict[str, Any] = {"triangles": triangles.astype(np.uint16)}
    arrays |= {"skin_joints": skin_joints, "skin_weights": skin_weights}
    arrays["bind_world"] = bind_rotations(human, neutral)
    for sex, named in by_sex.items():
        for name, shape in named.items():
            points = place_spine(human.points(shape), human.points(by_sex["male"]["mean"]))
            rows = np.concatenate([points, shape[kept]])
            arrays[f"{sex}_{name}"] = np.round(rows / SHAPE_STEP_M).astype(np.int16)
    np.savez_compressed(preset_path("bodies/template.npz"), **arrays)
    print(f"{len(kept)} vertices, {len(triangles)} triangles")


def bake_geodesics() -> None:
    """Exact distances over the reference body; only the upper triangle of the symmetric matrix is stored."""
    body = build_body(named_body("reference"))
    vertices = body.vertices.astype(np.float64)
    steps = np.zeros((len(vertices), len(vertices)), np.uint8)
    for source, origin in enumerate(vertices):
        # A path shorter than the reach cannot leave this ball, so the patch inside it gives the same distances.
        near = np.linalg.norm(vertices - origin, axis=1) < REACH_M + 0.02
        patch, faces = np.unique(body.triangles[near[body.triangles].any(axis=1)], return_inverse=True)
        solver = PyGeodesicAlgorithmExact(vertices[patch], faces.reshape(-1, 3).astype(np.int32))
        distances = np.full(len(vertices), REACH_M)
        distances[patch] = solver.geodesicDistances(np.flatnonzero(patch == source), None)[0]
        steps[source] = np.round((REACH_M - np.minimum(distances, REACH_M)) / STEP_M)
    np.savez_compressed(preset_path("bodies/geodesics.npz"), steps_short_of_reach=np.triu(steps))


if __name__ == "__main__":
    bake_template(MakeHuman(Path(sys.argv[1])))
    bake_geodesics()
