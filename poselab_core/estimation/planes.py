"""Planes among a depth image's points, as a noisy sensor sees them."""

from typing import NamedTuple

import numpy as np

from poselab_core.hashing import random_below
from poselab_core.imaging.camera import Intrinsics
from poselab_core.jit import kernel
from poselab_core.skeleton.algebra import cross, direction, dot, length, store, subtract, vector_at

NORMAL_REACH = 2
"""Samples to either side from which a normal is taken, wide enough to span a Kinect's depth steps."""

_ALIGNED = np.cos(np.radians(30))
_TRIALS = 64


class Plane(NamedTuple):
    """`normal @ point + offset_m` is a point's height above the plane, positive on the camera's side."""

    normal: np.ndarray
    offset_m: float


@kernel
def depth_tolerance_m(depth_m: float) -> float:
    """How far a reading may stray along its ray: the depth step of a Kinect v1, the coarsest sensor in use."""
    return 0.003 * depth_m * depth_m


@kernel
def _thickness_m(offset_m: float, depth_m: float, slack: float) -> float:
    """Half the thickness of a plane as a sensor sees it. An error along a grazing ray hardly leaves the plane."""
    return 0.02 + slack * depth_tolerance_m(depth_m) * offset_m / depth_m


@kernel
def surface_normals(points: np.ndarray) -> np.ndarray:
    """(H, W, 3) unit normals that face the camera; zero beside holes."""
    height, width = points.shape[:2]
    normals = np.zeros_like(points)
    for row in range(height):
        above, below = points[max(row - NORMAL_REACH, 0)], points[min(row + NORMAL_REACH, height - 1)]
        for column in range(width):
            left = vector_at(points[row], max(column - NORMAL_REACH, 0))
            right = vector_at(points[row], min(column + NORMAL_REACH, width - 1))
            top, bottom = vector_at(above, column), vector_at(below, column)
            if min(left[2], right[2], top[2], bottom[2], points[row, column, 2]) > 0:
                normal = cross(subtract(bottom, top), subtract(right, left))
                store(normals[row], column, direction(normal))
    return normals


@kernel
def plane_support(points: np.ndarray, normals: np.ndarray, plane: Plane) -> np.ndarray:
    """Which samples (N, 3) lie on the plane and share its direction."""
    inliers, normal = np.empty(len(points), np.bool_), (plane.normal[0], plane.normal[1], plane.normal[2])
    for sample in range(len(points)):
        point = vector_at(points, sample)
        near = abs(dot(point, normal) + plane.offset_m) < _thickness_m(plane.offset_m, point[2], 1.0)
        inliers[sample] = near & (dot(vector_at(normals, sample), normal) > _ALIGNED)
    return inliers


@kernel
def covered_area(points: np.ndarray, plane: Plane) -> float:
    """The plane's area that these samples cover, times the squared focal length. Grazing views count for less."""
    area = 0.0
    for sample in range(len(points)):
        depth = points[sample, 2]
        area += depth * depth * min(depth / plane.offset_m, 5.0)
    return area


@kernel
def _fit_plane(points: np.ndarray) -> Plane:
    """Least squares in inverse depth, where a plane is linear in the pixel and a sensor's noise is even."""
    moments, sums = np.eye(3) * 1e-9, np.zeros(3)
    for sample in range(len(points)):
        nearness = 1 / np.float64(points[sample, 2])
        for first in range(3):
            sums[first] += points[sample, first] * nearness * nearness
            for second in range(3):
                moments[first, second] += points[sample, first] * points[sample, second] * nearness * nearness
    slope = np.linalg.solve(moments, sums)
    offset_m = 1 / max(length((slope[0], slope[1], slope[2])), 1e-9)
    return Plane(-slope * offset_m, offset_m)


@kernel
def largest_plane(points: np.ndarray, normals: np.ndarray, seed: int) -> Plane:
    """RANSAC from single samples with their normals; the best is then refitted to its support."""
    best, best_area = Plane(np.array([0.0, 0.0, -1.0]), 1e6), 0.0
    for trial in range(_TRIALS):
        sample = random_below(seed, trial, len(points))
        plane = Plane(normals[sample].astype(np.float64), -dot(vector_at(normals, sample), vector_at(points, sample)))
        # Steps in depth look like planes through the camera.
        if plane.offset_m > 0.1 * points[sample, 2]:
            area = covered_area(points[plane_support(points, normals, plane)], plane)
            if area > best_area:
                best, best_area = plane, area
    for _ in range(4):
        inliers = points[plane_support(points, normals, best)]
        if len(inliers) >= 8:
            best = _fit_plane(inliers)
    return best


@kernel
def plane_sides(depth_mm: np.ndarray, intrinsics: Intrinsics, plane: Plane, slack: float) -> np.ndarray:
    """(H, W) int8: 1 in front of the plane or without a reading, 0 on it, -1 behind it."""
    sides = np.ones(depth_mm.shape, np.int8)
    across = (np.arange(intrinsics.width) - intrinsics.cx) / intrinsics.fx * plane.normal[0]
    for row in range(intrinsics.height):
        down = (row - intrinsics.cy) / intrinsics.fy * plane.normal[1] + plane.normal[2]
        for column in range(intrinsics.width):
            depth = max(depth_mm[row, column] * 0.001, 1e-6)
            height = depth * (across[column] + down) + plane.offset_m
            thickness = _thickness_m(plane.offset_m, depth, slack)
            sides[row, column] = np.int8(height > thickness) - np.int8(height < -thickness)
    return sides
