"""The search for the cost's lowest minimum. The weights were tuned on the validation set and on real frames."""

import numpy as np
from scipy.spatial.transform import Rotation

from poselab_core.estimation.fitting.assembly import assemble
from poselab_core.estimation.fitting.descent import Hypotheses, Problem, Stage, descend
from poselab_core.estimation.fitting.jumps import other_limbs, swap_limbs
from poselab_core.estimation.fitting.limbs import LimbRating
from poselab_core.estimation.fitting.ranking import lowest
from poselab_core.estimation.fitting.starts import example_starts, turn_states
from poselab_core.estimation.fitting.trunks import find_trunks
from poselab_core.skeleton.joints import LIMB_ROOTS

FINE = Stage(
    votes=1.0,
    vote_reach_m=0.12,
    correspondences=55.0,
    correspondence_reach_m=0.1,
    surface=200.0,
    surface_reach_m=0.04,
    sliding=0.07,
    free_space=220.0,
    free_space_reach_m=0.04,
    prior=0.25,
    intersection=1.5,
    pixels=256,
)
"""The cost by which hypotheses are judged."""
_COARSE = Stage(
    votes=1.0,
    vote_reach_m=0.18,
    correspondences=55.0,
    correspondence_reach_m=0.15,
    surface=100.0,
    surface_reach_m=0.08,
    sliding=0.15,
    free_space=120.0,
    free_space_reach_m=0.08,
    prior=0.25,
    intersection=0.0,
    pixels=128,
)
"""Reaches further, for starts that the forest suggests."""
_UNAIDED = _COARSE._replace(
    votes=0.2,
    correspondences=0.0,
    surface=150.0,
    surface_reach_m=0.06,
    sliding=0.05,
    free_space=200.0,
    free_space_reach_m=0.06,
    prior=0.15,
)
"""For starts that contradict the forest, which would drag them back."""
_IMAGE_ONLY = FINE._replace(votes=0.0, correspondences=0.0, prior=0.0, intersection=0.0)

_EXAMPLE_STARTS = 6
_JUMP_RATING = LimbRating(reach_m=0.05, exposure=4.0, most_exposed=2.0, rarity=0.5)
_JUMP_ROUNDS = 2
_JUMPS_A_LIMB = 3
_MOST_HANDICAP = 6.0
"""A limb pose that looks this much worse than the present one seldom wins after descent."""

_DOUBTFUL_COST, _DOUBTFUL_MISFIT = 80.0, 29.0
"""A body above both is probably wrong as a whole: the forest disagrees with it, and so does the image."""
_HOPELESS_MISFIT = 120.0
"""Even a wrong body explains a person better than this."""
_ATTEMPTS = 3
_TRUNKS, _ASSEMBLED = 64, 12
_JUMP_GAIN = 25.0
"""Limb jumps seldom lower a cost by more."""
_FOLLOWING_M = 0.15
"""A body whose points moved less than this, on average, continues the last frame's."""
_COST_JITTER = 3.0
"""By how much a still person's cost changes between frames."""


def _best(count: int | None, *groups: Hypotheses) -> Hypotheses:
    joined = Hypotheses(*map(np.concatenate, zip(*groups, strict=True)))
    order = np.argsort(joined.costs, kind="stable")[:count]
    return Hypotheses(*(column[order] for column in joined))


def misfit(problem: Problem, state: np.ndarray) -> float:
    """The part of a state's cost that depth and silhouette account for."""
    return float(descend(problem, _IMAGE_ONLY, state[None], 0).costs[0])


def _with_jumps(problem: Problem, found: Hypotheses) -> Hypotheses:
    """Add what becomes of the best body when its limbs jump, for as long as that helps. The best comes first."""
    found = _best(None, found)
    for _ in range(_JUMP_ROUNDS):
        found = _best(None, descend(problem, FINE, found.states[:1], 2), found)
        settled_cost = found.costs[0]
        found = _best(None, found, descend(problem, FINE, swap_limbs(problem, found.states[0]), 3))
        for limb in reversed(range(len(LIMB_ROOTS))):
            states, handicaps = other_limbs(problem, FINE, _JUMP_RATING, found.states[0], limb, _JUMPS_A_LIMB)
            if handicaps[0] < _MOST_HANDICAP:
                found = _best(None, found, descend(problem, FINE, states[handicaps < _MOST_HANDICAP], 3))
        if found.costs[0] > settled_cost - 1:
            break
    return found


def _from_votes(problem: Problem, previous: Hypotheses | None) -> Hypotheses:
    # Turning by nothing shortens the pelvis's rotation vector, which a cartwheel would wind up to its singularity.
    tracked = [turn_states(previous.states, Rotation.identity())] if previous else []
    starts = np.vstack([example_starts(problem.prior, problem.seen, _EXAMPLE_STARTS), *tracked])
    promising = _best(2, descend(problem, _COARSE, starts, 4)).states
    return descend(problem, FINE, np.vstack([promising, *tracked]), 3)


def _from_trunks(problem: Problem, attempt: int) -> Hypotheses:
    states = find_trunks(problem.prior, problem.seen, _TRUNKS, attempt)
    states = states[lowest(assemble(problem, states), _ASSEMBLED)]
    states = _best(4, descend(problem, _UNAIDED, states, 3)).states
    return descend(problem, FINE, descend(problem, _UNAIDED, states, 4).states, 2)


def search(problem: Problem, previous: Hypotheses | None) -> Hypotheses:
    """Every hypothesis that was judged, the best first. `previous` holds the last frame's winner."""
    attempts, doubtful_cost = _ATTEMPTS, _DOUBTFUL_COST
    found = _with_jumps(problem, _from_votes(problem, previous))
    if previous and np.linalg.norm(found.points[0] - previous.points[0], axis=1).mean() < _FOLLOWING_M:
        # Searching afresh at every frame would not explain away a chair or a coat, and would drop frames.
        attempts, doubtful_cost = 1, max(_DOUBTFUL_COST, previous.costs[0] + _COST_JITTER)
    for attempt in range(attempts):
        if found.costs[0] < doubtful_cost or not _DOUBTFUL_MISFIT < misfit(problem, found.states[0]) < _HOPELESS_MISFIT:
            break
        rivals = _from_trunks(problem, attempt)
        promising = len(rivals.costs) and rivals.costs.min() < found.costs[0] + _JUMP_GAIN
        found = _best(None, found, _with_jumps(problem, rivals) if promising else rivals)
    return _best(None, descend(problem, FINE, found.states[:1], 4), found)
