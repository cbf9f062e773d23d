"""A model and a method, ready to take pictures of a person."""

from typing import NamedTuple

import numpy as np

from poselab_core.body.parts import own_parts
from poselab_core.body.shapes import reference_body
from poselab_core.errors import PoseLabError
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
from poselab_core.settings import suggestion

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
        if not isinstance(model, Model):
            raise PoseLabError(f"an estimator needs a model from load_model(path), not a {type(model).__name__}")
        if method not in PIXELS:
            raise PoseLabError(f"unknown method '{method}'; {suggestion(str(method), PIXELS)}")
        self.model, self.method, self.pixels = model, method, pixels or PIXELS[method]

    def estimate(self, picture: Picture, intrinsics: Intrinsics, start: FittedPose | None = None) -> Estimate | None:
        """The pose, or None if too little is in view. `start` is the last frame's `fitted`, for tracking."""
        if self.method == "fit":
            evidence = self.evidence(picture, intrinsics)
            return self.fit(evidence, start) if evidence else None
        proposals = self.proposals(picture, intrinsics)
        if proposals is None:
            return None
        points = proposals.skeleton
        if self.method == "parts":
            points[proposals.scores <= self.model.calibration.least_score] = np.nan
        return Estimate(points, proposals.shares())

    def proposals(self, picture: Picture, intrinsics: Intrinsics) -> Proposals | None:
        """The forest's modes for every joint, before any is withheld."""
        sighting = self._sight(picture, intrinsics)
        if sighting is None:
            return None
        model = self.model
        if self.method == "parts":
            at_borders = model.parts == "yang20"
            return propose_by_parts(model.forest, model.calibration, sighting, own_parts(model.parts), at_borders)
        return propose_by_offsets(model.forest, model.calibration, sighting)

    def evidence(self, picture: Picture, intrinsics: Intrinsics) -> Evidence | None:
        """The first half of the `fit` method: what the forest makes of the picture."""
        sighting = self._sight(picture, intrinsics)
        return gather_evidence(self.model.forest, self.model.calibration, sighting, intrinsics) if sighting else None

    def fit(self, evidence: Evidence, start: FittedPose | None = None) -> Estimate | None:
        """Its second half."""
        fitted = fit_body(evidence, self.model.prior, start)
        return Estimate(fitted.points, fitted.confidence, fitted) if fitted else None

    def segment(self, picture: Picture, intrinsics: Intrinsics) -> tuple[np.ndarray, np.ndarray]:
        """The forest's label and surface point for each of the picture's pixels."""
        return segment(self.model.forest, picture, intrinsics, reference_body().vertices)

    def _sight(self, picture: Picture, intrinsics: Intrinsics) -> Sighting | None:
        sighting = sight(self.model.forest, picture, intrinsics, self.pixels)
        return sighting if len(sighting.crop.x) * self.model.forest.cell_m**2 >= LEAST_AREA_M2 else None
