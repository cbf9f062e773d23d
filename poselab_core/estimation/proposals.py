"""From a picture to the forest's proposals for every joint."""

from typing import NamedTuple

import numpy as np

from poselab_core.estimation.chains import choose_modes
from poselab_core.estimation.modes import Modes, find_modes, total_support
from poselab_core.estimation.votes import offset_votes, part_votes
from poselab_core.forest.crops import Crop, cell_point, make_crop, spread_evenly
from poselab_core.forest.inference import Forest, find_leaves
from poselab_core.forest.leaves import SURFACE_LANE
from poselab_core.forest.model import Calibration
from poselab_core.imaging.camera import Intrinsics
from poselab_core.imaging.pictures import Picture
from poselab_core.jit import kernel
from poselab_core.skeleton.algebra import store
from poselab_core.skeleton.joints import POINT_COUNT

LEAST_AREA_M2 = 0.06
"""Less than this is no person; a child curled up shows about twice as much."""

_OFFSETS_RADIUS_M = 0.13
_PARTS_RADIUS_M = 0.15


class Sighting(NamedTuple):
    """Some pixels spread over the person, and the leaves that they reach."""

    crop: Crop
    picks: np.ndarray
    """(P,) into `crop.x` and `crop.y`, in no spatial order."""
    points: np.ndarray
    """(P, 3) float32 camera-space metres."""
    reached: np.ndarray
    """(trees, P)"""


class Proposals(NamedTuple):
    modes: Modes
    skeleton: np.ndarray
    """(25, 3) the modes that the kinematic checks chose."""
    scores: np.ndarray
    """(25,) theirs."""

    def shares(self) -> np.ndarray:
        """(25,) float32, each chosen mode's share of its point's votes."""
        return (self.scores / total_support(self.modes)).astype(np.float32)


class Evidence(NamedTuple):
    """All that the forest tells the model fit."""

    sighting: Sighting
    surface: np.ndarray
    """(trees, P) uint16 template vertices."""
    surface_weight: np.ndarray
    """(trees, P) float32, from 0 to 1: the share of the leaf that agrees."""
    proposals: Proposals
    intrinsics: Intrinsics


@kernel
def sight(forest: Forest, picture: Picture, intrinsics: Intrinsics, pixels: int) -> Sighting:
    crop = make_crop(picture, intrinsics, forest.cell_m, 0.5, 0.5)
    ordered = spread_evenly(len(crop.pixel), pixels, 0)
    picks, points = np.empty_like(ordered), np.empty((len(ordered), 3), np.float32)
    # Dealt into interleaved hands, so that any leading stretch covers the whole body.
    slot = 0
    for hand in range(7):
        for cell in ordered[hand::7]:
            picks[slot] = cell
            store(points, slot, cell_point(crop.grids[0], crop.cells, crop.x[cell], crop.y[cell]))
            slot += 1
    return Sighting(crop, picks, points, find_leaves(forest, crop, picks))


@kernel
def _propose(modes: Modes, calibration: Calibration, crop: Crop) -> Proposals:
    skeleton, scores = np.empty((POINT_COUNT, 3), np.float32), np.empty(POINT_COUNT, np.float32)
    for point, mode in enumerate(choose_modes(modes, calibration.bone_length_m, crop)):
        scores[point] = modes.scores[point, mode]
        for axis in range(3):
            skeleton[point, axis] = modes.places[point, mode, axis]
    return Proposals(modes, skeleton, scores)


@kernel
def propose_by_offsets(forest: Forest, calibration: Calibration, sighting: Sighting) -> Proposals:
    cloud = offset_votes(forest.leaves, sighting.reached, sighting.points)
    return _propose(find_modes(cloud, _OFFSETS_RADIUS_M), calibration, sighting.crop)


@kernel
def propose_by_parts(
    forest: Forest, calibration: Calibration, sighting: Sighting, own_parts: np.ndarray, at_borders: bool
) -> Proposals:
    modes = find_modes(
        part_votes(forest.leaves, sighting.reached, sighting.points, own_parts, at_borders), _PARTS_RADIUS_M
    )
    for point in range(POINT_COUNT):
        for place in modes.places[point]:
            along_ray = 1 + calibration.push_back_m[point] / max(place[2], 0.05)
            for axis in range(3):
                place[axis] *= along_ray
    return _propose(modes, calibration, sighting.crop)


def gather_evidence(forest: Forest, calibration: Calibration, sighting: Sighting, intrinsics: Intrinsics) -> Evidence:
    weight = forest.leaves.votes[sighting.reached, 3, SURFACE_LANE] / np.float32(127)
    proposals = propose_by_offsets(forest, calibration, sighting)
    return Evidence(sighting, forest.leaves.surface[sighting.reached], weight, proposals, intrinsics)
