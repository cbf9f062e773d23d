"""Clothing and hair, as bulk added to the skin."""

from functools import cache

import numpy as np

from poselab_core.body.mesh import vertex_normals
from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import Body, dense_weights
from poselab_core.hashing import random_below
from poselab_core.jit import kernel
from poselab_core.skeleton.joints import Joint

OUTFITS = 24

_BARE = 0.25
"""Depth sensors fatten even bare skin a little."""


def _ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    return np.clip((values - start) / (end - start), 0, 1)


@cache
def _wardrobe() -> np.ndarray:
    """(OUTFITS, V) how thick each outfit is at each surface point, as a multiple of the image's thickness."""
    body, random = reference_body(), np.random.RandomState(0)
    weights, points = dense_weights(body), body.bind_points
    _, back, height = body.vertices.T

    def carried_by(*names: str) -> np.ndarray:
        return weights[:, [joint for joint in Joint if joint.name.endswith(names)]].sum(axis=1)

    trunk = carried_by("PELVIS", "LOWER_BACK", "SPINE", "CHEST", "COLLAR")
    upper_arms, forearms, legs, feet = (
        carried_by(*names) for names in (["SHOULDER"], ["ELBOW"], ["HIP", "KNEE"], ["ANKLE"])
    )
    head, neck = carried_by("HEAD"), carried_by("NECK")
    # Cloth rests on the shoulders and hips and hangs straight from there, so it stands off most at waist and ankle.
    waist = _ramp(height, points[Joint.NECK, 2], points[Joint.SPINE, 2])
    shin = _ramp(height, points[Joint.LEFT_HIP, 2], points[Joint.LEFT_ANKLE, 2])
    over_hem = _ramp(height, points[Joint.PELVIS, 2] - 0.2, points[Joint.PELVIS, 2] - 0.12)
    face = points[Joint.HEAD_CENTER]
    scalp = head * _ramp(height - face[2] + 0.8 * (back - face[1]), -0.03, 0.02)
    nape = (head + neck) * _ramp(back, face[1] - 0.04, face[1] + 0.02)

    outfits = []
    for _ in range(OUTFITS):
        top, trousers, hair = random.uniform(0.4, 1.2, 3)
        long_sleeves, long_top, long_hair = random.random_sample(3) < (0.7, 0.5, 0.25)
        cloth = top * (trunk * (0.5 + 0.7 * waist) + 0.8 * upper_arms + 0.9 * long_sleeves * forearms)
        cloth += legs * np.maximum(trousers * (0.5 + 0.7 * shin), 1.2 * top * long_top * over_hem) + 0.5 * feet
        folds = np.sin(body.vertices @ random.normal(0, 18, (3, 6)) + random.uniform(0, 2 * np.pi, 6)).mean(axis=1)
        cloth *= 1 + 0.7 * folds
        outfits.append(np.maximum(cloth + np.maximum(0.8 * hair * scalp, 1.3 * long_hair * nape), _BARE))
    return np.array(outfits, np.float32)


def garment_bulk(body: Body) -> np.ndarray:
    """(OUTFITS, V, 3) how far each vertex moves for each metre of clothing."""
    return vertex_normals(body.vertices, body.triangles) * _wardrobe()[..., None]


@kernel
def dress(body: Body, bulk: np.ndarray, thickness_m: float, seed: int) -> Body:
    """The body in the outfit that `seed` picks."""
    outfit = bulk[random_below(seed, -1, len(bulk))]
    vertices = body.vertices.reshape(-1) + np.float32(thickness_m) * outfit.reshape(-1)
    return Body(vertices.reshape(-1, 3), *body[1:])
