"""The large flat surfaces of a room, the floor first among them, from one depth frame."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from poselab_core.hashing import random_below
from poselab_core.imaging.camera import Intrinsics, unproject
from poselab_core.jit import kernel

FLOOR, FLAT = 1, 2

_SURVEY_FOCAL_PX = 90
"""Planes are sought in a thinned image of about this focal length: a sample every 3 cm at 3 m."""

_SPECKLE_FOCAL_PX = 140
"""Speckle is judged over one pixel of this focal length to either side, 2 cm at 3 m."""

_NORMAL_REACH = 2
"""Samples to either side from which a normal is taken, wide enough to span a Kinect's depth steps."""

_ALIGNED = np.cos(np.radians(30))
_TRIALS = 64
_MAX_PLANES = 8
_SCORED_SAMPLES = 1200

_SMALLEST_PLANE_M2 = 0.7
"""More than the flat share of anyone's front or back."""

_SMALLEST_FLOOR_M2 = 0.3
"""A level camera may see no more than a strip. Having nothing under it tells a floor from a person's back."""

_WALL_SLACK = 2.2
"""Sensors bend a far wall by more than their noise."""

_STEEPEST_FLOOR = np.cos(np.radians(55))
"""A camera that looks down further than this sees the floor as a wall, which is removed all the same."""

_BOUNDARY_LEAK = 0.04
"""A floor or a wall has at most this share of the readings behind it; a table top or a bed has more."""


class Plane(NamedTuple):
    """`normal @ point + offset_m` is a point's height above the plane, positive on the camera's side."""

    normal: np.ndarray
    offset_m: float


class Surfaces(NamedTuple):
    floor: Plane | None
    kinds: np.ndarray
    """(H, W) uint8: `FLOOR` on or under the floor, `FLAT` on a wall or large flat furniture, and otherwise 0."""


@kernel
def depth_tolerance_m(depth_m: float) -> float:
    """How far a reading may stray along its ray: the depth step of a Kinect v1, the coarsest sensor in use."""
    return 0.003 * depth_m * depth_m


@kernel
def _thickness_m(offset_m: float, depth_m: float, slack: float) -> float:
    """Half the thickness of a plane as a sensor sees it. An error along a grazing ray hardly leaves the plane."""
    return 0.02 + slack * depth_tolerance_m(depth_m) * offset_m / depth_m


@kernel
def _normals(points: np.ndarray) -> np.ndarray:
    """(H, W, 3) unit normals that face the camera; zero beside holes."""
    height, width = points.shape[:2]
    normals = np.zeros_like(points)
    for row in range(height):
        for column in range(width):
            left, right = (
                points[row, max(column - _NORMAL_REACH, 0)],
                points[row, min(column + _NORMAL_REACH, width - 1)],
            )
            top, bottom = (
                points[max(row - _NORMAL_REACH, 0), column],
                points[min(row + _NORMAL_REACH, height - 1), column],
            )
            if min(left[2], right[2], top[2], bottom[2], points[row, column, 2]) > 0:
                ax, ay, az = bottom[0] - top[0], bottom[1] - top[1], bottom[2] - top[2]
                bx, by, bz = right[0] - left[0], right[1] - left[1], right[2] - left[2]
                x, y, z = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
                length = max(np.sqrt(x * x + y * y + z * z), 1e-12)
                normals[row, column, 0], normals[row, column, 1] = x / length, y / length
                normals[row, column, 2] = z / length
    return normals


@kernel
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@kernel
def _support(points: np.ndarray, normals: np.ndarray, plane: Plane) -> np.ndarray:
    """Which samples (N, 3) lie on the plane and share its direction."""
    inliers = np.empty(len(points), np.bool_)
    for sample in range(len(points)):
        near = abs(_dot(points[sample], plane.normal) + plane.offset_m) < _thickness_m(
            plane.offset_m, points[sample, 2], 1.0
        )
        inliers[sample] = near & (_dot(normals[sample], plane.normal) > _ALIGNED)
    return inliers


@kernel
def _area(points: np.ndarray, plane: Plane) -> float:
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
    offset_m = 1 / max(np.sqrt(_dot(slope, slope)), 1e-9)
    return Plane(-slope * offset_m, offset_m)


@kernel
def _largest_plane(points: np.ndarray, normals: np.ndarray, seed: int) -> Plane:
    """RANSAC from single samples with their normals; the best is then refitted to its support."""
    best, best_area = Plane(np.array([0.0, 0.0, -1.0]), 1e6), 0.0
    for trial in range(_TRIALS):
        sample = random_below(seed, trial, len(points))
        normal = normals[sample].astype(np.float64)
        plane = Plane(normal, -_dot(normal, points[sample]))
        # Steps in depth look like planes through the camera.
        if plane.offset_m > 0.1 * points[sample, 2]:
            area = _area(points[_support(points, normals, plane)], plane)
            if area > best_area:
                best, best_area = plane, area
    for _ in range(4):
        inliers = points[_support(points, normals, best)]
        if len(inliers) >= 8:
            best = _fit_plane(inliers)
    return best


@kernel
def _sides(depth_mm: np.ndarray, intrinsics: Intrinsics, plane: Plane, slack: float) -> np.ndarray:
    """(H, W) int8: 1 in front of the plane or without a reading, 0 on it, -1 behind it."""
    sides = np.ones(depth_mm.shape, np.int8)
    across = (np.arange(intrinsics.width) - intrinsics.cx) / intrinsics.fx * plane.normal[0]
    for row in range(intrinsics.height):
        down = (row - intrinsics.cy) / intrinsics.fy * plane.normal[1] + plane.normal[2]
        for column in range(intrinsics.width):
            depth = max(depth_mm[row, column] * 0.001, 1e-6)
            height, thickness = (
                depth * (across[column] + down) + plane.offset_m,
                _thickness_m(plane.offset_m, depth, slack),
            )
            sides[row, column] = np.int8(height > thickness) - np.int8(height < -thickness)
    return sides


@kernel
def _absorb_speckle(depth_mm: np.ndarray, kinds: np.ndarray, reach: int) -> np.ndarray:
    """`kinds`, with the readings that noise lifts off a surface given back to it: those that it mostly surrounds."""
    height, width = kinds.shape
    absorbed = kinds.copy()
    for row in range(reach, height - reach):
        for column in range(reach, width - reach):
            depth = float(depth_mm[row, column])
            if depth == 0 or kinds[row, column]:
                continue
            noise_mm, count, kind = 20 + 2500 * depth_tolerance_m(depth / 1000), 0, 0
            for y in (row - reach, row, row + reach):
                for x in (column - reach, column, column + reach):
                    if kinds[y, x] and abs(depth_mm[y, x] - depth) < noise_mm:
                        count, kind = count + 1, kinds[y, x]
            if count >= 4:
                absorbed[row, column] = kind
    return absorbed


class _Survey:
    """A thinned frame's points and normals, from which planes are taken one by one."""

    def __init__(self, depth_mm: np.ndarray, intrinsics: Intrinsics) -> None:
        self.step = max(round(intrinsics.fx / _SURVEY_FOCAL_PX), 1)
        self.depth_mm = np.ascontiguousarray(depth_mm[:: self.step, :: self.step])
        height, width = self.depth_mm.shape
        self.lens = Intrinsics(width, height, *(value / self.step for value in intrinsics[2:]))
        self.points = unproject(self.depth_mm, self.lens).astype(np.float32)
        self.normals = _normals(self.points)
        self.free = self.normals.any(axis=2)

    def planes(self, among: np.ndarray, smallest_m2: float) -> Iterator[tuple[Plane, np.ndarray, float]]:
        """Planes of free samples, roughly the largest first, each with its support and its area."""
        among = among.copy()
        for attempt in range(_MAX_PLANES):
            among &= self.free
            points, normals = self.points[among], self.normals[among]
            if len(points) < 20:
                return
            few = slice(None, None, len(points) // _SCORED_SAMPLES + 1)
            plane = _largest_plane(points[few].copy(), normals[few].copy(), attempt)
            support = np.zeros_like(among)
            support[among] = _support(points, normals, plane)
            area_m2 = _area(self.points[support], plane) / (self.lens.fx * self.lens.fy)
            if area_m2 < smallest_m2 / 2:
                return
            among &= ~support
            if area_m2 >= smallest_m2:
                yield plane, support, area_m2

    def is_boundary(self, plane: Plane) -> bool:
        behind = _sides(self.depth_mm, self.lens, plane, _WALL_SLACK) < 0
        return np.count_nonzero(behind) < _BOUNDARY_LEAK * np.count_nonzero(self.depth_mm)


def _find_floor(survey: _Survey) -> Plane | None:
    facing_up = -survey.normals[..., 1] > _STEEPEST_FLOOR
    for plane, _, _ in survey.planes(facing_up, _SMALLEST_FLOOR_M2):
        if -plane.normal[1] > _STEEPEST_FLOOR and survey.is_boundary(plane):
            return plane
    return None


def find_surfaces(depth_mm: np.ndarray, intrinsics: Intrinsics) -> Surfaces:
    """The floor, if it is in view, and every reading that belongs to a plane too large to be part of a person."""
    survey = _Survey(depth_mm, intrinsics)
    step, kinds = survey.step, np.zeros(depth_mm.shape, np.uint8)
    floor = _find_floor(survey)
    if floor:
        kinds[_sides(depth_mm, intrinsics, floor, 1.0) <= 0] = FLOOR
        survey.free &= kinds[::step, ::step] == 0
    for plane, support, area_m2 in survey.planes(survey.free, _SMALLEST_PLANE_M2):
        if survey.is_boundary(plane):
            flat = _sides(depth_mm, intrinsics, plane, _WALL_SLACK) <= 0
        else:
            patches = _large_patches(support, area_m2).repeat(step, axis=0).repeat(step, axis=1)
            flat = (_sides(depth_mm, intrinsics, plane, 1.0) == 0) & patches[: intrinsics.height, : intrinsics.width]
        kinds[flat & (kinds == 0)] = FLAT
        survey.free &= ~flat[::step, ::step]
    reach = max(round(intrinsics.fx / _SPECKLE_FOCAL_PX), 1)
    return Surfaces(floor, _absorb_speckle(depth_mm, kinds, reach) if kinds.any() else kinds)


def _large_patches(support: np.ndarray, area_m2: float) -> np.ndarray:
    """Where a plane that ends inside the room really is: beyond that, it would cut through the person."""
    patches, _ = ndimage.label(support)
    sizes = np.bincount(patches[support])
    large = np.flatnonzero(sizes * area_m2 / sizes.sum() > _SMALLEST_PLANE_M2 / 2)
    return ndimage.maximum_filter(np.isin(patches, large), 2 * _NORMAL_REACH + 3)
