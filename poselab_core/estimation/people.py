"""Choosing the person among a room's figures, by how well a body can be fitted to each."""

from typing import NamedTuple

import numpy as np

from poselab_core.datasets.frames import depth_picture
from poselab_core.estimation.estimator import Estimate, Estimator
from poselab_core.estimation.fit import FittedPose
from poselab_core.estimation.proposals import Proposals
from poselab_core.estimation.rooms import Figure, survey_room
from poselab_core.imaging.camera import Intrinsics

_SURE, _PLAUSIBLE = 80.0, 102.0
"""Of `_doubt`. People in familiar poses stay under the first, and furniture over the second.
`benchmarks.accuracy` counts the misses and false alarms."""

_PLAUSIBLE_IF_EXPECTED = 170.0
"""For a figure that the empty room lacks, or that is where the person just was."""

_SMALL_SCALE, _LOW_PROMISE = 0.86, 0.3
"""A shrunken, folded body fits any scrap of a room, so doubt grows below these."""

_CHANCE_AGREEMENT = 0.53
"""On furniture, at most about this share of a joint's votes falls on its best mode."""

_CUT_OUT = 0.9
"""A figure with this share of all readings was cut out by whoever recorded it."""

FOLLOW_M = 0.7
"""How far a figure may be from the last one and be the same person."""


class Person(NamedTuple):
    figure: Figure
    estimate: Estimate | None
    """By the `fit` method, if finding the person took one."""


def _doubt(fitted: FittedPose, proposals: Proposals, figure: Figure) -> float:
    """The fit's cost, raised for a mere scrap, and lowered where the forest's votes agree as they do on a person."""
    agreement = float(proposals.shares().mean())
    scrap = 200 * max(_SMALL_SCALE - fitted.scale, 0) + 100 * max(_LOW_PROMISE - figure.promise, 0)
    return fitted.cost + scrap - 200 * max(agreement - _CHANCE_AGREEMENT, 0)


class PersonFinder:
    """Finds the person in frames of one camera. Thread-safe. Of several people, the nearest is found."""

    def __init__(self, estimator: Estimator | None, intrinsics: Intrinsics, empty_mm: np.ndarray | None = None) -> None:
        """Without an `estimator`, size and outline alone decide, and furniture may win."""
        self.intrinsics, self.empty_mm = intrinsics, empty_mm
        self._fitter = (
            estimator if estimator is None or estimator.method == "fit" else Estimator(estimator.model, "fit")
        )

    def find(self, depth_mm: np.ndarray, last: Person | None = None) -> Person | None:
        """The person in a uint16 frame, if any. `last` is the previous frame's, who is then preferred."""
        figures = survey_room(depth_mm, self.intrinsics, self.empty_mm).figures
        if not figures:
            return None
        if self._fitter is None or np.count_nonzero(figures[0].depth_mm) > _CUT_OUT * np.count_nonzero(depth_mm):
            return Person(figures[0], None)
        if last:
            figure = min(figures, key=lambda figure: _shift_m(figure, last.figure))
            if _shift_m(figure, last.figure) < FOLLOW_M:
                doubt, person = self._examine(figure, last)
                if doubt < _PLAUSIBLE:
                    return person
        best, least = None, np.inf
        for figure in figures:
            if best and least < _SURE and (figure.promise < _LOW_PROMISE or figure.centre[2] > best.figure.centre[2]):
                continue
            doubt, person = self._examine(figure, None)
            followed = last is not None and _shift_m(figure, last.figure) < FOLLOW_M
            limit = _PLAUSIBLE_IF_EXPECTED if followed or self.empty_mm is not None else _PLAUSIBLE
            if doubt < max(least, _SURE) and doubt < limit:
                best, least = person, doubt
        return best

    def _examine(self, figure: Figure, last: Person | None) -> tuple[float, Person]:
        assert self._fitter
        start = last.estimate.fitted if last and last.estimate else None
        evidence = self._fitter.evidence(depth_picture(figure.depth_mm), self.intrinsics)
        if evidence and (estimate := self._fitter.fit(evidence, start)) and estimate.fitted:
            return _doubt(estimate.fitted, evidence.proposals, figure), Person(figure, estimate)
        return np.inf, Person(figure, None)


def _shift_m(figure: Figure, last: Figure) -> float:
    """How far a figure is from the last one; a change of size counts too, or a scrap could take a person's place."""
    return float(np.linalg.norm(figure.centre - last.centre) + abs(figure.area_m2 - last.area_m2))
