"""Finding the trunk without the forest, for poses that it has never seen.

Trunks of training poses, turned every way, are laid against the thick parts of the silhouette and rated as a few
spheres by the pixels that they explain.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial.transform import Rotation

from poselab_core.estimation.fitting.lanes import cells_at, gather_places, places_at
from poselab_core.estimation.fitting.observation import FAR_M, Observation
from poselab_core.estimation.fitting.ranking import distinct, lowest
from poselab_core.estimation.fitting.starts import example_states, turn_states, typical_log_scale
from poselab_core.imaging.camera import project
from poselab_core.jit import inlined, loose_kernel
from poselab_core.poses.prior import PosePrior
from poselab_core.simd import LANES, Lanes, convert, gather, load, save, where
from poselab_core.skeleton.joints import Joint

_SPHERES = (
    *(({f"{side}_HIP": 0.75, "PELVIS": 0.25}, 0.095) for side in ("LEFT", "RIGHT")),
    *(({f"{side}_HIP": 0.45, "SPINE": 0.4, "NECK": 0.15}, 0.1) for side in ("LEFT", "RIGHT")),
    *(({f"{side}_SHOULDER": 0.48, "SPINE": 0.25, "NECK": 0.1, "PELVIS": 0.17}, 0.1) for side in ("LEFT", "RIGHT")),
    ({"HEAD_CENTER": 1.0}, 0.09),
)
SPHERE_BLENDS = np.array([[blend.get(point.name, 0) for point in Joint] for blend, _ in _SPHERES])
"""(K, 25) the centre of each sphere of the trunk, then of the head, as a blend of the points."""
SPHERE_RADII_M = np.array([radius_m for _, radius_m in _SPHERES])
SPHERE_COUNT = len(_SPHERES)
_MIDDLE = SPHERE_BLENDS[:-1].mean(axis=0)
_FROM_MIDDLE = np.vstack([SPHERE_BLENDS - _MIDDLE, -_MIDDLE])
"""Blends that give the spheres, and last the pelvis, relative to the trunk's middle."""

_TRUNKS = 2048
_UNTURNED = 256
"""These keep the orientation that they had in training."""
_CENTRES = 40
_THICK_M = 0.1
"""A trunk's middle lies at least this far inside the silhouette."""
_SINK_M = 0.045
"""The sphere that stops a trunk's slide may stand out by this much, as it is the worst of several rough guesses."""
_MOST_OVERHANG_M = 0.1
_OVERHANG_COST = 0.3
"""For each metre by which the spheres together reach past the silhouette, as a share of all pixels."""
_PIXELS = 96
_REACH_M = 0.04
_END_ON = 0.05
"""A trunk that points at the camera explains fewer pixels, and is let off this share of them."""
_SHORTLIST = 2000
_APART_M = 0.11


class _Laid(NamedTuple):
    """S trunks placed in the scene. The arrays have room to spare for a whole vector."""

    filled: int
    trunks: np.ndarray
    """(S,) int32"""
    middles: np.ndarray
    """(1, 3, S) float32 camera metres."""
    costs: np.ndarray
    """(S,) float32"""


@cache
def _turns(attempt: int) -> tuple[Rotation, np.ndarray]:
    """The same random rotations for every frame, also as float32 matrices (3, 3, C)."""
    quaternions = np.random.default_rng(attempt).normal(size=(_TRUNKS, 4))
    quaternions[:_UNTURNED] = (0, 0, 0, 1)
    turns = Rotation.from_quat(quaternions)
    return turns, np.ascontiguousarray(turns.as_matrix().transpose(1, 2, 0), np.float32)


@loose_kernel
def _turned_spheres(points: np.ndarray, examples: np.ndarray, matrices: np.ndarray, size: float) -> np.ndarray:
    """(K + 1, 3, C) the `_FROM_MIDDLE` blends of the examples' points, turned and scaled."""
    spheres = np.empty((len(_FROM_MIDDLE), 3, _TRUNKS), np.float32)
    for first in range(0, _TRUNKS, LANES):
        for sphere in range(len(_FROM_MIDDLE)):
            x = y = z = convert(0, np.float32)
            for point in range(len(points)):
                if _FROM_MIDDLE[sphere, point]:
                    place, share = (
                        gather_places(points, point, load(examples, first)),
                        size * _FROM_MIDDLE[sphere, point],
                    )
                    x, y, z = x + place[0] * share, y + place[1] * share, z + place[2] * share
            for axis in range(3):
                row = places_at(matrices, axis, first)
                save(spheres, (3 * sphere + axis) * _TRUNKS + first, row[0] * x + row[1] * y + row[2] * z)
    return spheres


@loose_kernel
def _lay_trunks(seen: Observation, inset_m: np.ndarray, spheres: np.ndarray, size: float, centres: np.ndarray) -> _Laid:
    """Slide each trunk along the ray through each centre until it is just behind what the camera saw, and keep those
    that stay inside the silhouette. `inset_m` is each cell's distance from the background."""
    front_m, camera, bounds = seen.front_m, seen.camera, seen.bounds
    room = _TRUNKS * len(centres) + LANES
    trunks, middles, costs = np.empty(room, np.int32), np.empty((1, 3, room), np.float32), np.empty(room, np.float32)
    depths_m, overhangs_m, count = np.empty(LANES, np.float32), np.empty(LANES, np.float32), 0
    for centre in range(len(centres)):
        x, y, z = centres[centre, 0], centres[centre, 1], centres[centre, 2]
        for first in range(0, _TRUNKS, LANES):
            depth_m, overhang_m = convert(z, np.float32), convert(0, np.float32)
            for sphere in range(SPHERE_COUNT):
                offset, radius_m = places_at(spheres, sphere, first), size * SPHERE_RADII_M[sphere]
                cells, in_view = cells_at(camera, bounds, (offset[0] + x, offset[1] + y, offset[2] + z))
                front = gather(front_m, 0, cells)
                depth_m = max(depth_m, where(front < FAR_M, front - offset[2] + (radius_m - _SINK_M), 0.0))
                overhang_m += where(in_view, max(radius_m - gather(inset_m, 0, cells), 0.0), 0.0)
            save(depths_m, 0, depth_m)
            save(overhangs_m, 0, overhang_m)
            for lane in range(LANES):
                if overhangs_m[lane] < _MOST_OVERHANG_M:
                    trunks[count], costs[count] = first + lane, _OVERHANG_COST * overhangs_m[lane]
                    for axis in range(3):
                        middles[0, axis, count] = centres[centre, axis] * depths_m[lane] / z
                    count += 1
    save(trunks, count, 0)
    save(costs, count, 0.0)
    for axis in range(3):
        save(middles, axis * room + count, 0.0)
    return _Laid(count, trunks, middles, costs)


@inlined
def sphere_gap_m(x: Lanes, y: Lanes, z: Lanes, radius_m: float) -> Lanes:
    """Of an offset from a sphere's centre: near the surface its signed distance, and further out more."""
    return (x * x + y * y + z * z) * (0.5 / radius_m) - 0.5 * radius_m


@inlined
def trunk_miss(gap_m: Lanes) -> Lanes:
    """A pixel's cost, from 0 to 1, given its least `sphere_gap_m`."""
    return gap_m * gap_m / (gap_m * gap_m + _REACH_M**2)


@loose_kernel
def _rate_trunks(pixels: np.ndarray, spheres: np.ndarray, size: float, laid: _Laid) -> None:
    """Add the pixels' mean cost on each laid trunk to its cost."""
    count, trunks, middles, costs = laid
    gaps_m = np.empty((len(pixels), LANES), np.float32)
    for first in range(0, count, LANES):
        middle = places_at(middles, 0, first)
        for sphere in range(SPHERE_COUNT):
            offset, radius_m = gather_places(spheres, sphere, load(trunks, first)), size * SPHERE_RADII_M[sphere]
            x, y, z = middle[0] + offset[0], middle[1] + offset[1], middle[2] + offset[2]
            for pixel in range(len(pixels)):
                gap_m = sphere_gap_m(x - pixels[pixel, 0], y - pixels[pixel, 1], z - pixels[pixel, 2], radius_m)
                save(gaps_m, pixel * LANES, min(gap_m, load(gaps_m, pixel * LANES)) if sphere else gap_m)
        total = convert(0, np.float32)
        for pixel in range(len(pixels)):
            total += trunk_miss(load(gaps_m, pixel * LANES))
        save(costs, first, load(costs, first) + total * (1 / len(pixels)))


def find_trunks(prior: PosePrior, seen: Observation, count: int, attempt: int) -> np.ndarray:
    """Up to `count` states (H, P) whose trunks differ and suit the frame. Each `attempt` tries other trunks."""
    pixels, size = seen.pixels.astype(np.float32), math.exp(typical_log_scale(prior))
    cell_m = pixels[:, 2].mean() / seen.camera.fx
    inset_m = (distance_transform_edt(seen.front_m < FAR_M) * cell_m).astype(np.float32)
    columns, rows = np.rint(project(pixels, seen.camera)).astype(int).T
    insets_m = inset_m[rows, columns]
    centres = pixels[insets_m >= min(_THICK_M, 0.7 * insets_m.max())][:_CENTRES]

    turns, matrices = _turns(attempt)
    examples = (np.arange(_TRUNKS, dtype=np.int32) + attempt * _TRUNKS) % len(prior.example_angles)
    spheres = _turned_spheres(prior.example_points, examples, matrices, size)
    laid = _lay_trunks(seen, inset_m, spheres, size, centres)
    _rate_trunks(pixels[:_PIXELS], spheres, size, laid)

    end_on = np.abs(spheres[SPHERE_COUNT, 2]) / np.linalg.norm(spheres[SPHERE_COUNT], axis=0)
    ranked = lowest(laid.costs[: laid.filled] - _END_ON * end_on[laid.trunks[: laid.filled]] ** 2, _SHORTLIST)
    placed = spheres[:, :, laid.trunks[ranked]] + laid.middles[:, :, ranked]
    best = distinct(placed[:SPHERE_COUNT], count, _APART_M)
    trunks = laid.trunks[ranked[best]]
    states = example_states(prior, examples[trunks], placed[SPHERE_COUNT][:, best].T)
    return turn_states(states, turns[trunks]) if len(states) else states
