"""Judging the winner: is it a body at all, and how far can each of its points be trusted?"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from poselab_core.estimation.fitting.descent import Hypotheses, Problem
from poselab_core.estimation.fitting.evidence_terms import facing_spots, nearest_spots
from poselab_core.estimation.fitting.model import ANGLES, LOG_SCALE, Posture
from poselab_core.estimation.fitting.search import misfit
from poselab_core.estimation.settings import HIT_M
from poselab_core.skeleton.joints import POINT_COUNT

_RIVALRY = 3.0
"""A hypothesis that costs this much more than the best is e times less likely."""
_SHOWN_WITHIN_M = 0.16
_MOST_COST, _MOST_MISFIT = 145.0, 85.0
"""Well above people in clothes, with a chair, or in poses that the forest has never seen."""
_SCALES = (0.62, 1.3)
"""From a child of 110 cm to a giant of 230."""


class Signs(NamedTuple):
    """What hints that a point is right; (25,) each."""

    rivals: np.ndarray
    """The share of the hypotheses, by likelihood, that put it in the same place."""
    votes: np.ndarray
    """The share of its votes that do."""
    shown: np.ndarray
    """One if a pixel lies on the skin near it."""
    log_misfit: np.ndarray
    """Of the whole body."""


_SIGN_WEIGHTS, _BIAS = np.array([8.4, 4.2, 1.1, -3.2]), 3.0
"""Logistic regression of being within 10 cm on the `Signs`, over the validation poses."""


def read_signs(problem: Problem, found: Hypotheses, posture: Posture) -> Signs:
    """Of the best hypothesis, which `posture` holds."""
    seen, state, points = problem.seen, found.states[0], found.points[0]
    chances = np.exp((found.costs[0] - found.costs) / _RIVALRY)
    agreeing = np.linalg.norm(found.points - points, axis=2) < HIT_M
    near_modes = np.exp(-np.sum((seen.modes - points[:, None]) ** 2, axis=2) / (2 * HIT_M**2))
    touched = posture.places[np.unique(nearest_spots(seen.pixels, *facing_spots(tuple(state[:ANGLES]), posture)))]
    gaps_m2 = np.sum((touched - posture.places[:POINT_COUNT, None]) ** 2, axis=2).min(axis=1)
    return Signs(
        rivals=chances @ agreeing / chances.sum(),
        votes=np.sum(seen.mode_weights * near_modes, axis=1),
        shown=(gaps_m2 < _SHOWN_WITHIN_M**2).astype(float),
        log_misfit=np.full(POINT_COUNT, math.log(misfit(problem, state))),
    )


def is_a_body(found: Hypotheses, signs: Signs) -> bool:
    explains = found.costs[0] < _MOST_COST and signs.log_misfit[0] < math.log(_MOST_MISFIT)
    return explains and _SCALES[0] < math.exp(found.states[0, LOG_SCALE]) < _SCALES[1]


def confidence(signs: Signs) -> np.ndarray:
    """(25,) float32, the chance that each point is within 10 cm."""
    return expit(_SIGN_WEIGHTS @ np.array(signs) + _BIAS).astype(np.float32)
