"""The measures, from what was counted on each image."""

from typing import Any, NamedTuple

import numpy as np

from poselab_core.estimation.settings import HIT_M
from poselab_core.skeleton.joints import POINT_KINDS, POINT_NAMES

CORRESPONDENCE_M = 0.05

SCORED = np.isin(POINT_KINDS, ["head", "neck", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"])
"""(25,) the 14 joints that count on rendered images."""


class Outcomes(NamedTuple):
    """One row for each image."""

    error_m: np.ndarray
    """(N, 25) infinite where the method gave no estimate; NaN where the truth is unknown."""
    visible: np.ndarray
    """(N, 25)"""
    part_pixels: np.ndarray
    """(N, labels) true pixels of each part; all zero for recordings."""
    part_hits: np.ndarray
    """(N, labels) of those, the ones labelled rightly."""
    surface_hits: np.ndarray
    """(N,) body pixels whose surface point is within 5 cm."""
    pose_type: np.ndarray
    source: np.ndarray
    """(N,) str"""

    def select(self, rows: np.ndarray) -> "Outcomes":
        return Outcomes(*(column[rows] for column in self))


def joint_measures(error_m: np.ndarray, visible: np.ndarray | None) -> dict[str, float]:
    """`within_10cm`, and Yang's `precision` and (where visibility is known) `accuracy`."""
    known, hits, estimated = ~np.isnan(error_m), error_m <= HIT_M, np.isfinite(error_m)
    if not known.any():
        return {}
    measures = {"within_10cm": hits.sum() / known.sum()}
    if estimated.any():
        measures["precision"] = hits.sum() / estimated.sum()
    if visible is not None:
        measures["accuracy"] = (hits.sum() + (known & ~estimated & ~visible).sum()) / known.sum()
    return {name: float(value) for name, value in measures.items()}


def _measures(outcomes: Outcomes, rendered: bool) -> dict[str, float]:
    if not rendered:
        return joint_measures(outcomes.error_m, None)
    measures = joint_measures(outcomes.error_m[:, SCORED], outcomes.visible[:, SCORED])
    pixels, hits = outcomes.part_pixels[:, 1:].sum(axis=0), outcomes.part_hits[:, 1:].sum(axis=0)
    if pixels.any():
        measures["part_accuracy"] = float(np.mean(hits[pixels > 0] / pixels[pixels > 0]))
        measures["correspondence_5cm"] = float(outcomes.surface_hits.sum() / pixels.sum())
    return measures


def summarise(outcomes: Outcomes, rendered: bool) -> dict[str, Any]:
    """What `poselab evaluate --json` prints."""

    def by(column: np.ndarray, unknown: object) -> dict[str, dict[str, float]]:
        values = [value for value in np.unique(column).tolist() if value != unknown]
        return {str(value): _measures(outcomes.select(column == value), rendered) for value in values}

    by_joint = {
        name: joint_measures(outcomes.error_m[:, point], outcomes.visible[:, point] if rendered else None)
        for point, name in enumerate(POINT_NAMES)
    }
    return {
        "images": len(outcomes.error_m),
        "overall": _measures(outcomes, rendered),
        "by_type": by(outcomes.pose_type, 0),
        "by_joint": {name: measures for name, measures in by_joint.items() if measures},
        "by_source": by(outcomes.source, ""),
    }
