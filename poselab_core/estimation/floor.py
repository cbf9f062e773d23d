"""The large flat surfaces of a room, the floor first among them, from one depth frame."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from poselab_core.estimation.planes import (
    NORMAL_REACH,
    Plane,
    covered_area,
    depth_tolerance_m,
    largest_plane,
    plane_sides,
    plane_support,
    surface_normals,
)
from poselab_core.imaging.camera import Intrinsics, unproject
from poselab_core.jit import kernel

FLOOR, FLAT = 1, 2

_SURVEY_FOCAL_PX = 90
"""Planes are sought in a thinned image of about this focal length: a sample every 3 cm at 3 m."""

_SPECKLE_FOCAL_PX = 140
"""Speckle is judged over one pixel of this focal length to either side, 2 cm at 3 m."""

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


class Surfaces(NamedTuple):
    floor: Plane | None
    kinds: np.ndarray
    """(H, W) uint8: `FLOOR` on or under the floor, `FLAT` on a wall or large flat furniture, and otherwise 0."""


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
        self.normals = surface_normals(self.points)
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
            plane = largest_plane(points[few].copy(), normals[few].copy(), attempt)
            support = np.zeros_like(among)
            support[among] = plane_support(points, normals, plane)
            area_m2 = covered_area(self.points[support], plane) / (self.lens.fx * self.lens.fy)
            if area_m2 < smallest_m2 / 2:
                return
            among &= ~support
            if area_m2 >= smallest_m2:
                yield plane, support, area_m2

    def is_boundary(self, plane: Plane) -> bool:
        behind = plane_sides(self.depth_mm, self.lens, plane, _WALL_SLACK) < 0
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
        kinds[plane_sides(depth_mm, intrinsics, floor, 1.0) <= 0] = FLOOR
        survey.free &= kinds[::step, ::step] == 0
    for plane, support, area_m2 in survey.planes(survey.free, _SMALLEST_PLANE_M2):
        if survey.is_boundary(plane):
            flat = plane_sides(depth_mm, intrinsics, plane, _WALL_SLACK) <= 0
        else:
            patches = _large_patches(support, area_m2).repeat(step, axis=0).repeat(step, axis=1)
            flat = (plane_sides(depth_mm, intrinsics, plane, 1.0) == 0) & patches[
                : intrinsics.height, : intrinsics.width
            ]
        kinds[flat & (kinds == 0)] = FLAT
        survey.free &= ~flat[::step, ::step]
    reach = max(round(intrinsics.fx / _SPECKLE_FOCAL_PX), 1)
    return Surfaces(floor, _absorb_speckle(depth_mm, kinds, reach) if kinds.any() else kinds)


def _large_patches(support: np.ndarray, area_m2: float) -> np.ndarray:
    """Where a plane that ends inside the room really is: beyond that, it would cut through the person."""
    patches, _ = ndimage.label(support)
    sizes = np.bincount(patches[support])
    large = np.flatnonzero(sizes * area_m2 / sizes.sum() > _SMALLEST_PLANE_M2 / 2)
    return ndimage.maximum_filter(np.isin(patches, large), 2 * NORMAL_REACH + 3)
