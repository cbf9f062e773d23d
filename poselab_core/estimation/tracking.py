"""Smoothing a sequence of estimates with the 1-euro filter (Casiez et al. 2012), which lags little in fast motion."""

import numpy as np

from poselab_core.estimation.estimator import Estimate
from poselab_core.skeleton.rotations import unit

_RESTING_CUTOFF_HZ = 1.5
_SPEED_CUTOFF_HZ = 4.0
_HZ_PER_M_S = 12.0
"""How fast the cut-off rises with speed: a hand at 1 m/s lags by about a centimetre."""

_QUATERNION_M = 0.8
"""How far a limb's end moves for a unit change of its quaternion."""


def _blend(cutoff_hz: np.ndarray | float, interval_s: float) -> np.ndarray | float:
    return 1 / (1 + 1 / (2 * np.pi * cutoff_hz * interval_s))


class OneEuroFilter:
    """Filters each row of an (N, D) array of metres. A row that was NaN starts afresh."""

    def __init__(self, first: np.ndarray) -> None:
        self.value, self._velocity = first, np.zeros_like(first)

    def __call__(self, seen: np.ndarray, interval_s: float) -> np.ndarray:
        last = np.where(np.isnan(self.value), seen, self.value)
        velocity = np.nan_to_num(seen - last) / interval_s
        self._velocity += _blend(_SPEED_CUTOFF_HZ, interval_s) * (velocity - self._velocity)
        cutoff_hz = _RESTING_CUTOFF_HZ + _HZ_PER_M_S * np.linalg.norm(self._velocity, axis=1, keepdims=True)
        self.value = last + _blend(cutoff_hz, interval_s) * (seen - last)
        return self.value.astype(np.float32)


class Smoother:
    """Smooths one person's points and, from the `fit` method, their joint rotations."""

    def __init__(self, first: Estimate) -> None:
        self._points = OneEuroFilter(first.points.copy())
        self._rotations = OneEuroFilter(first.fitted.rotations * _QUATERNION_M) if first.fitted else None

    def __call__(self, estimate: Estimate, interval_s: float) -> Estimate:
        points, fitted = self._points(estimate.points, interval_s), estimate.fitted
        if fitted and self._rotations:
            # A quaternion and its negative are one rotation; averaging needs the one nearer to the last.
            signs = np.where(np.sum(fitted.rotations * self._rotations.value, axis=1, keepdims=True) < 0, -1, 1)
            rotations = unit(self._rotations(fitted.rotations * signs * _QUATERNION_M, interval_s))
            fitted = fitted._replace(rotations=rotations, pelvis_m=points[0], points=points)
        return estimate._replace(points=points, fitted=fitted)
