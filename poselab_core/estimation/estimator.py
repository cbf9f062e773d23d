"""A model and a method, ready to take pictures of a person."""

from typing import NamedTuple

import numpy as np

from poselab_core.body.parts import own_parts
from poselab_core.body.shapes import reference_body
from poselab_core.estimation.fit import FittedPose, fit_body
from poselab_core.estimation.proposals import (
    LEAST_AREA_M2,
    Evidence,
    Proposals,
    Sighting,
    gather_evidence,
    propose_by_offsets,
    propose_by_parts,
    sight,
)
from poselab_core.estimation.segmentation import segment
from poselab_core.estimation.settings import DEFAULT_METHOD, Method
from poselab_core.forest.model import Model
from poselab_core.imaging.camera import Intrinsics
from poselab_core.imaging.pictures import Picture

PIXELS: dict[Method, int] = {"parts": 1500, "offsets": 400, "fit": 800}
"""How many of the person's pixels each method looks at. `offsets` scores the same from every pixel."""


class Estimate(NamedTuple):
    points: np.ndarray
    """(25, 3) joints and landmarks in camera metres; NaN for one that the method withholds."""
    confidence: np.ndarray
    """(25,) from 0 to 1."""
    fitted: FittedPose | None = None
    """The posed body, from the `fit` method."""


class Estimator:
    """Thread-safe. A picture must hold the person alone, or have labels that mark the person."""

    def __init__(self, model: Model, method: Method = DEFAULT_METHOD, pixels: int | None = None) -> None:
        self.model, self.method, self.pixels = model, method, pixels or PIXELS[method]

    def estimate(self, picture: Picture, intrinsics: Intrinsics, start: FittedPose | None = None) -> Estimate | None:
        """The pose, or None if too little is in view. `start` is the last frame's `fitted`, for tracking."""
        if self.method == "fit":
            evidence = self.evidence(picture, intrinsics)
            fitted = evidence and fit_body(evidence, self.model.prior, start)
            return Estimate(fitted.points, fitted.confidence, fitted) if fitted else None
        sighting = self._sight(picture, intrinsics)
        if sighting is None:
            return None
        proposals = self._propose(sighting)
        points = proposals.skeleton
        if self.method == "parts":
            points[proposals.scores <= self.model.calibration.least_score] = np.nan
        return Estimate(points, _confidence(proposals))

    def proposals(self, picture: Picture, intrinsics: Intrinsics) -> Proposals | None:
        """The forest's modes for every joint, before any is withheld."""
        sighting = self._sight(picture, intrinsics)
        return None if sighting is None else self._propose(sighting)

    def evidence(self, picture: Picture, intrinsics: Intrinsics) -> Evidence | None:
        sighting = self._sight(picture, intrinsics)
        return (
            None
            if sighting is None
            else gather_evidence(self.model.forest, self.model.calibration, sighting, intrinsics)
        )

    def segment(self, picture: Picture, intrinsics: Intrinsics) -> tuple[np.ndarray, np.ndarray]:
        """The forest's label and surface point for each of the picture's pixels."""
        return segment(self.model.forest, picture, intrinsics, reference_body().vertices)

    def label(self, picture: Picture, intrinsics: Intrinsics) -> np.ndarray:
        """Labels alone, which is quicker."""
        return segment(self.model.forest, picture, intrinsics, reference_body().vertices[:0])[0]

    def _sight(self, picture: Picture, intrinsics: Intrinsics) -> Sighting | None:
        sighting = sight(self.model.forest, picture, intrinsics, self.pixels)
        return sighting if len(sighting.crop.x) * self.model.forest.cell_m**2 >= LEAST_AREA_M2 else None

    def _propose(self, sighting: Sighting) -> Proposals:
        model = self.model
        if self.method == "parts":
            return propose_by_parts(
                model.forest, model.calibration, sighting, own_parts(model.parts), model.parts == "yang20"
            )
        return propose_by_offsets(model.forest, model.calibration, sighting)


def _confidence(proposals: Proposals) -> np.ndarray:
    """The chosen mode's share of its joint's support; the constant keeps a lone, faint mode from seeming sure."""
    return proposals.scores / (proposals.modes.scores.sum(axis=1) + np.float32(1e-3))
