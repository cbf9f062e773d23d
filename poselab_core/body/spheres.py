"""Filling a mesh with few spheres: the largest ball behind each spot of skin, then a greedy cover."""

from typing import NamedTuple

import numpy as np

from poselab_core.body.mesh import face_normals, vertex_normals
from poselab_core.body.skinning import Body, dense_weights
from poselab_core.jit import kernel
from poselab_core.skeleton.joints import BONE_TIPS, Joint
from poselab_core.skeleton.rotations import unit

BULGE_M = 0.005
"""How far a sphere may stand out of the skin."""
SHORTFALL_M = 0.009
"""Skin this near to a sphere counts as covered."""

_SMALLEST_M = 0.014
"""One sphere stands for neighbouring fingers or toes."""
_MOST_PER_BONE = 20
_SAMPLE_SPACING_M = 0.012
"""Denser vertices are thinned to this, so a sculpted character costs no more than a preset."""
_SAMPLE_AREA_M2 = 0.03**2
"""Larger triangles get extra samples, or balls would slip out between the corners of a low-polygon character."""


class _Spots(NamedTuple):
    """Spots spread over the bind pose's surface."""

    points: np.ndarray
    normals: np.ndarray
    bones: np.ndarray


def _sample_skin(body: Body) -> _Spots:
    faces = face_normals(body.vertices, body.triangles)
    doubled_areas = np.linalg.norm(faces, axis=1)
    extra = (doubled_areas / (2 * _SAMPLE_AREA_M2)).astype(int)
    # Random spots leave gaps, so a triangle that is a whole face of a box gets them more densely.
    large = np.repeat(np.arange(len(faces)), np.where(extra > 3, 3 * extra, extra))
    shares = np.random.default_rng(0).dirichlet(np.ones(3), len(large))[:, :, None]
    blended_weights = (shares * dense_weights(body)[body.triangles[large]]).sum(axis=1)

    points = np.concatenate([body.vertices, (shares * body.vertices[body.triangles[large]]).sum(axis=1)]).astype(
        np.float32
    )
    normals = np.concatenate([vertex_normals(body.vertices, body.triangles), faces[large] / doubled_areas[large, None]])
    bones = np.concatenate([body.skin_joints[:, 0], blended_weights.argmax(axis=1)])
    cells = np.floor(points / _SAMPLE_SPACING_M).astype(np.int64) @ np.array([1, 1 << 20, 1 << 40])
    kept = np.unique(cells, return_index=True)[1]
    return _Spots(points[kept], normals[kept], bones[kept])


@kernel
def _largest_balls(points: np.ndarray, normals: np.ndarray, skin_by_axis: np.ndarray) -> np.ndarray:
    """Radius of the largest ball that touches each point from inside, with no skin deeper in it than `BULGE_M`."""
    bulge = np.float32(BULGE_M)
    radii = np.empty(len(points), np.float32)
    curvatures = np.empty(skin_by_axis.shape[1], np.float32)
    for ball in range(len(points)):
        point_x, point_y, point_z = points[ball]
        normal_x, normal_y, normal_z = normals[ball]
        for spot in range(len(curvatures)):
            x, y, z = point_x - skin_by_axis[0, spot], point_y - skin_by_axis[1, spot], point_z - skin_by_axis[2, spot]
            behind = max(x * normal_x + y * normal_y + z * normal_z - bulge, np.float32(0))
            curvatures[spot] = behind / abs(x * x + y * y + z * z - bulge * bulge + np.float32(1e-9))
        # Floats that are not negative sort like their bits, and a maximum of integers vectorises.
        radii[ball] = 0.5 / np.int32(curvatures.view(np.int32).max()).view(np.float32)
    return radii


@kernel
def _greedy_cover(centers: np.ndarray, radii: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Indices of balls, each covering most of the points that those before it left bare."""
    covers = np.empty((len(points), len(centers)), np.bool_)
    gains = np.zeros(len(centers), np.int32)
    for point in range(len(points)):
        for ball in range(len(centers)):
            x, y, z = (
                points[point, 0] - centers[ball, 0],
                points[point, 1] - centers[ball, 1],
                points[point, 2] - centers[ball, 2],
            )
            covers[point, ball] = x * x + y * y + z * z < (radii[ball] + SHORTFALL_M) ** 2
            gains[ball] += covers[point, ball]
    bare = np.ones(len(points), np.bool_)
    chosen = np.empty(_MOST_PER_BONE, np.int64)
    for count in range(_MOST_PER_BONE):
        best = gains.argmax()
        if gains[best] < 2:
            return chosen[:count]
        chosen[count] = best
        for point in range(len(points)):
            if bare[point] and covers[point, best]:
                bare[point] = False
                for ball in range(len(centers)):
                    gains[ball] -= covers[point, ball]
    return chosen


def fit_spheres(body: Body) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centres (M, 3) in the bind pose, radii (M,) and bones (M,) of spheres whose union follows the skin."""
    skin = _sample_skin(body)
    largest = _largest_balls(skin.points, skin.normals, np.ascontiguousarray(skin.points.T))
    spheres = []
    for bone in np.unique(skin.bones):
        own = np.flatnonzero(skin.bones == bone)
        points = skin.points[own]
        # A ball behind a hole in the mesh meets no far side, so the bone's own size bounds it.
        width_m = sorted(np.ptp(points, axis=0))[1]
        radii = np.maximum(np.minimum(largest[own], 0.5 * width_m), np.float32(_SMALLEST_M))
        centers = points - skin.normals[own] * np.minimum(radii, largest[own])[:, None]
        if bone in (Joint.LEFT_SHOULDER, Joint.RIGHT_SHOULDER):
            # The balls behind the armpit's skin are in the chest, and would swing out of it with the arm.
            start, end = body.bind_points[[bone, BONE_TIPS[bone]]]
            off_bone_m = np.linalg.norm(np.cross(centers - start, unit(end - start)), axis=1)
            in_arm = off_bone_m <= np.median(radii)
            points, centers, radii = points[in_arm], centers[in_arm], radii[in_arm]
        chosen = _greedy_cover(centers, radii, points)
        spheres.append((centers[chosen], radii[chosen], np.full(len(chosen), bone)))
    all_centers, all_radii, bones = (np.concatenate(column) for column in zip(*spheres, strict=True))
    return all_centers, all_radii, bones
