"""Distances along the skin between the template's vertices, baked with an exact algorithm."""

from functools import cache

import numpy as np

from poselab_core.presets import preset_path

REACH_M = 0.25
"""Longer distances read as this: no kernel or score looks further."""
STEP_M = 0.0025


@cache
def geodesic_steps() -> np.ndarray:
    """(V, V) uint8 distances on the reference body, in units of `STEP_M`."""
    with np.load(preset_path("bodies/geodesics.npz")) as archive:
        upper = archive["steps_short_of_reach"]
    return np.uint8(round(REACH_M / STEP_M)) - np.maximum(upper, upper.T)


def geodesic_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Metres between surface points (vertex indices, broadcast together), at most `REACH_M`."""
    return geodesic_steps()[first, second] * np.float32(STEP_M)
