"""Clothing, as bulk added along the skin's normals."""

import numpy as np

from poselab_core.body.skinning import Body, dense_weights, vertex_normals
from poselab_core.jit import kernel
from poselab_core.skeleton.joints import Joint

_BARE = [Joint.HEAD, Joint.LEFT_WRIST, Joint.RIGHT_WRIST]


def garment_bulk(body: Body) -> np.ndarray:
    """(V, 3) how far each vertex moves for each metre of clothing."""
    covered = 1 - dense_weights(body)[:, _BARE].sum(axis=1, keepdims=True)
    return vertex_normals(body.vertices, body.triangles) * covered


@kernel
def dress(body: Body, bulk: np.ndarray, thickness_m: float, seed: int) -> Body:
    vertices = body.vertices.reshape(-1) + np.float32(thickness_m) * bulk.reshape(-1)
    return Body(vertices.reshape(-1, 3), *body[1:])
