"""The terms of the fit's cost that compare the body with the frame. Each returns its cost and adds its pulls."""

import math

import numpy as np

from poselab_core.estimation.fitting.model import ANCHOR_COUNT, SPOT_COUNT, Posture, row_at
from poselab_core.estimation.fitting.observation import FAR_M, SCAN_WIDTH, Observation
from poselab_core.estimation.fitting.system import pull_along, pull_towards
from poselab_core.imaging.camera import Intrinsics
from poselab_core.imaging.rasteriser import NEAR_M
from poselab_core.jit import loose_kernel
from poselab_core.skeleton.algebra import Vector, add, direction, dot, length, scale, subtract, vector_at
from poselab_core.skeleton.joints import POINT_COUNT

_VOTE_SHARES = np.array([0.5, 0.2, 0.2, 0.4, 0.7, 0.7, *[0.2, 1, 1, 1, 1, 1, 1] * 2, 0.5, 0.4, 0.4, 0.4, 0.4])
"""(25,) points that crowd together share their say."""
VOTE_DOUBT = 0.03
"""The density left far from every mode, where a sure mode has one."""
_AWAY_SHARE = 0.4
"""What a correspondence still earns if its spot faces away; with nothing, no limb could twist round to show it."""
_SLACK_M = 0.007
"""Half a cell of the crop, by which an edge's place is uncertain."""
_FACING_COSINE = 0.2
"""A spot still counts as facing the camera this far past the outline, since it stands for a patch."""
_INDEX_BITS = 1023
"""The low bits of a squared distance make room for an index, so that one integer minimum finds the nearest."""
_NO_KEY = 0x7FFFFFFF


@loose_kernel
def geman_mcclure(squared_m2: float, reach_m: float) -> tuple[float, float]:
    """A cost that rises from 0 to 1 and is half at `reach_m`, and the stiffness of the spring that matches it."""
    inverse = 1 / (squared_m2 + reach_m * reach_m)
    return squared_m2 * inverse, 2 * (reach_m * inverse) ** 2


@loose_kernel
def _faces_camera(place: Vector, normal: Vector) -> bool:
    return dot(place, normal) < _FACING_COSINE * place[2]


@loose_kernel
def _keyed(squared: np.float32, index: int) -> np.int32:
    return np.int32(np.float32(squared).view(np.int32) & ~_INDEX_BITS | index)


@loose_kernel
def vote_cost(
    seen: Observation, pelvis: Vector, posture: Posture, weight: float, reach_m: float, pulls: np.ndarray
) -> float:
    """Minus the log of each point's density under its vote modes, none of which need be right."""
    modes, mode_weights, places = seen.modes, seen.mode_weights, posture.places
    cost = 0.0
    for point in range(POINT_COUNT):
        place, density, pull, stiffness = add(pelvis, vector_at(places, point)), VOTE_DOUBT, (0.0, 0.0, 0.0), 0.0
        for mode in range(modes.shape[1]):
            error = subtract(place, row_at(modes, point, mode))
            closeness = 1 / (1 + dot(error, error) / reach_m**2)
            density += mode_weights[point, mode] * closeness**2
            spring = 4 * mode_weights[point, mode] * closeness**3 / reach_m**2
            pull, stiffness = add(pull, scale(error, spring)), stiffness + spring
        cost -= weight * _VOTE_SHARES[point] * math.log(density / (1 + VOTE_DOUBT))
        if stiffness > 0:
            pull_towards(pulls, point, scale(pull, 1 / stiffness), weight * _VOTE_SHARES[point] * stiffness / density)
    return cost


@loose_kernel
def correspondence_cost(
    seen: Observation,
    count: int,
    pelvis: Vector,
    posture: Posture,
    weight: float,
    reach_m: float,
    pulls: np.ndarray,
) -> float:
    """Robust distance from the first `count` pixels to their spots."""
    pixels, anchors, anchor_weights = seen.pixels, seen.anchors, seen.anchor_weights
    places, normals = posture.places, posture.normals
    cost = 0.0
    for pixel in range(count):
        target = vector_at(pixels, pixel)
        for tree in range(anchors.shape[1]):
            spot, share = anchors[pixel, tree], anchor_weights[pixel, tree] * weight / count
            error = subtract(add(pelvis, vector_at(places, spot)), target)
            miss, stiffness = geman_mcclure(dot(error, error), reach_m)
            shown = 1.0 if _faces_camera(target, vector_at(normals, spot)) else _AWAY_SHARE
            cost += share * (1 - shown * (1 - miss))
            pull_towards(pulls, spot, error, share * shown * stiffness)
    return cost


@loose_kernel
def facing_spots(pelvis: Vector, posture: Posture) -> tuple[np.ndarray, np.ndarray]:
    """The F spots that face the camera, and their float32 camera-space places (3, at least F), padded."""
    places, normals = posture.places, posture.normals
    spots, count = np.empty(SPOT_COUNT + 1, np.uint16), 0
    for spot in range(POINT_COUNT, ANCHOR_COUNT):
        spots[np.uint64(count)] = spot
        count += _faces_camera(add(pelvis, vector_at(places, spot)), vector_at(normals, spot))
    count = max(count, 1)
    packed = np.full((3, (count + SCAN_WIDTH - 1) // SCAN_WIDTH * SCAN_WIDTH), FAR_M, np.float32)
    for index in range(count):
        packed[0, index], packed[1, index], packed[2, index] = add(pelvis, vector_at(places, spots[index]))
    return spots[:count], packed


@loose_kernel
def nearest_spots(pixels: np.ndarray, spots: np.ndarray, packed: np.ndarray) -> np.ndarray:
    """For each pixel (N, 3), the nearest of `facing_spots`."""
    nearest = np.empty(len(pixels), np.uint16)
    for pixel in range(len(pixels)):
        x, y, z = np.float32(pixels[pixel, 0]), np.float32(pixels[pixel, 1]), np.float32(pixels[pixel, 2])
        best = np.int32(_NO_KEY)
        for index in range(packed.shape[1]):
            dx, dy, dz = packed[0, index] - x, packed[1, index] - y, packed[2, index] - z
            best = min(best, _keyed(dx * dx + dy * dy + dz * dz, index))
        nearest[pixel] = spots[min(best & _INDEX_BITS, len(spots) - 1)]
    return nearest


@loose_kernel
def surface_gap_m2(error: Vector, normal: Vector, sliding: float) -> float:
    """Squared distance to a spot's tangent plane, plus the share `sliding` of that to the spot itself."""
    return dot(error, normal) ** 2 + sliding * dot(error, error)


@loose_kernel
def surface_cost(
    pixels: np.ndarray,
    nearest: np.ndarray,
    pelvis: Vector,
    posture: Posture,
    weight: float,
    reach_m: float,
    sliding: float,
    pulls: np.ndarray,
) -> float:
    """Robust distance from each pixel to the closest skin that faces the camera."""
    places, normals, share = posture.places, posture.normals, weight / len(pixels)
    cost = 0.0
    for pixel in range(len(pixels)):
        spot = nearest[pixel]
        normal = vector_at(normals, spot)
        error = subtract(add(pelvis, vector_at(places, spot)), vector_at(pixels, pixel))
        miss, stiffness = geman_mcclure(surface_gap_m2(error, normal, sliding), reach_m)
        cost += share * miss
        pull_along(pulls, spot, normal, dot(error, normal), share * stiffness)
        pull_towards(pulls, spot, error, share * stiffness * sliding)
    return cost


@loose_kernel
def clearance_m(
    front_m: np.ndarray, camera: Intrinsics, bounds: tuple[float, float, float, float], place: Vector
) -> float:
    """How far a place lies in front of what the camera saw there: huge beside the body, zero out of view."""
    nearness = 1 / max(place[2], NEAR_M)
    x, y = place[0] * nearness, place[1] * nearness
    if not (bounds[0] <= x <= bounds[1] and bounds[2] <= y <= bounds[3]):
        return 0.0
    column = min(max(x * camera.fx + camera.cx + 0.5, 0.0), camera.width - 1.0)
    row = min(max(y * camera.fy + camera.cy + 0.5, 0.0), camera.height - 1.0)
    return front_m[np.uint32(row), np.uint32(column)] - place[2]


@loose_kernel
def free_space_cost(
    seen: Observation,
    spots: np.ndarray,
    pelvis: Vector,
    posture: Posture,
    weight: float,
    reach_m: float,
    pulls: np.ndarray,
) -> float:
    """Robust distance by which skin juts into space that the camera saw through, beside the silhouette or before it."""
    front_m, camera, bounds, edges, places = seen.front_m, seen.camera, seen.bounds, seen.edges, posture.places
    share, cost = weight / SPOT_COUNT, 0.0
    for spot in spots:
        place = add(pelvis, vector_at(places, spot))
        jut_m = clearance_m(front_m, camera, bounds, place)
        if jut_m <= 0:
            continue
        outwards = (0.0, 0.0, -1.0)
        if jut_m > _SLACK_M:
            z = np.float32(max(place[2], NEAR_M))
            x, y = np.float32(place[0]), np.float32(place[1])
            best = np.int32(_NO_KEY)
            for edge in range(edges.shape[1]):
                dx, dy, dz = edges[0, edge] * z - x, edges[1, edge] * z - y, max(edges[2, edge] - z, np.float32(0))
                best = min(best, _keyed(dx * dx + dy * dy + dz * dz, edge))
            edge = int(best & _INDEX_BITS)
            error = subtract(place, scale((edges[0, edge], edges[1, edge], 1.0), max(edges[2, edge], place[2])))
            if length(error) - _SLACK_M < jut_m:
                jut_m, outwards = length(error) - _SLACK_M, direction(error)
        if jut_m > 0:
            miss, stiffness = geman_mcclure(jut_m * jut_m, reach_m)
            cost += share * miss
            pull_along(pulls, spot, outwards, jut_m, share * stiffness)
    return cost
