"""Fitting the skinned body to one frame (Taylor et al. 2012; Pons-Moll et al.)."""

import math
from typing import NamedTuple

import numpy as np

from poselab_core.estimation.fitting.descent import Hypotheses, Problem
from poselab_core.estimation.fitting.model import (
    LOG_SCALE,
    empty_posture,
    fit_model,
    pose_bones,
    pose_spots,
)
from poselab_core.estimation.fitting.observation import observe
from poselab_core.estimation.fitting.review import confidence, is_a_body, read_signs
from poselab_core.estimation.fitting.search import search
from poselab_core.estimation.proposals import Evidence
from poselab_core.poses.prior import PosePrior


class FittedPose(NamedTuple):
    """The reference body, scaled and posed in camera space."""

    rotations: np.ndarray
    """(20, 4) float32; the pelvis's turns the T-pose into camera space."""
    pelvis_m: np.ndarray
    """(3,) in camera space."""
    scale: float
    """Of the whole skeleton, relative to the reference body."""
    points: np.ndarray
    """(25, 3) float32 joints and landmarks in camera metres."""
    confidence: np.ndarray
    """(25,) the chance that each is within 10 cm."""
    cost: float
    """What the fit minimised; about 50 for a person whom it explains well."""
    state: np.ndarray
    """All parameters (see `fitting.model`), from which the next frame's fit can start."""


def fit_body(evidence: Evidence, prior: PosePrior, start: FittedPose | None = None) -> FittedPose | None:
    """The pose that best explains a frame, or None if no pose does. `start` is the previous frame's, for tracking."""
    model, posture = fit_model(), empty_posture()
    problem = Problem(model, prior, observe(evidence, model))
    found = search(
        problem, Hypotheses(start.state[None], np.array([start.cost]), start.points[None]) if start else None
    )
    state, points = found.states[0], found.points[0].astype(np.float32)
    pose_bones(model.shapes.offsets, state, posture)
    pose_spots(model, state, posture)
    signs = read_signs(problem, found, posture)
    if not is_a_body(found, signs):
        return None
    scale = math.exp(state[LOG_SCALE])
    return FittedPose(
        posture.rotations, points[0].copy(), scale, points, confidence(signs), float(found.costs[0]), state
    )
