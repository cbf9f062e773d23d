"""The search for the cost's lowest minimum."""

import numpy as np

from poselab_core.estimation.fit_descent import Hypotheses, Problem, Stage, descend
from poselab_core.estimation.fit_jumps import other_limbs, swap_limbs
from poselab_core.estimation.fit_limbs import LimbRating
from poselab_core.estimation.fit_starts import example_starts

FINE = Stage(1.0, 0.12, 0.03, 60.0, 0.1, 0.4, 200.0, 0.04, 0.08, 300.0, 0.04, 0.01, 0.25, 20.0, 1.5, 256.0, 1.0, 1.3)
_COARSE = Stage(
    1.0, 0.18, 0.03, 60.0, 0.15, 0.4, 100.0, 0.08, 0.15, 150.0, 0.08, 0.01, 0.25, 20.0, 0.0, 128.0, 1.0, 1.3
)
_VOTES = _COARSE._replace(surface=0.0, correspondences=0.0, vote_reach_m=0.25)
_LIMBS = LimbRating(0.05, 4.0, 2.0, 0.5)


def _best(count: int, *groups: Hypotheses) -> Hypotheses:
    joined = Hypotheses(*map(np.concatenate, zip(*groups, strict=True)))
    order = np.argsort(joined.costs, kind="stable")[:count]
    return Hypotheses(*(column[order] for column in joined))


def search(problem: Problem, previous: np.ndarray | None) -> Hypotheses:
    """The hypotheses that were tried, the best first."""
    starts = example_starts(problem.prior, problem.seen.modes, problem.seen.mode_weights, 8, 0.15, 0.12)
    starts = descend(problem, _VOTES, starts, 2).states
    if previous is not None:
        starts = np.vstack([starts, previous])
    found = _best(4, descend(problem, FINE, _best(4, descend(problem, _COARSE, starts, 3)).states, 5))
    for _ in range(2):
        found = _best(32, found, descend(problem, FINE, swap_limbs(problem, found.states[0]), 3))
        for limb in (2, 3, 0, 1):
            states, handicaps = other_limbs(problem, FINE, _LIMBS, 0.18, found.states[0], limb, 2)
            found = _best(32, found, descend(problem, FINE, states[handicaps < 6], 3))
    return _best(32, found, descend(problem, FINE, found.states[:1], 4))
