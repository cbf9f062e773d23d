"""The fit's cost, and Levenberg-Marquardt descent on it."""

from typing import NamedTuple

import numpy as np

from poselab_core.body.collision import Contacts, PosedShapes, empty_contacts, empty_posed_shapes
from poselab_core.estimation.fitting.body_terms import intersection_cost, likeliest_component, prior_cost
from poselab_core.estimation.fitting.evidence_terms import (
    correspondence_cost,
    facing_spots,
    free_space_cost,
    nearest_spots,
    surface_cost,
    vote_cost,
)
from poselab_core.estimation.fitting.model import (
    PARAMETER_COUNT,
    FitModel,
    Posture,
    empty_posture,
    pose_bones,
    pose_spots,
    triple_at,
)
from poselab_core.estimation.fitting.observation import Observation
from poselab_core.estimation.fitting.system import (
    Loads,
    System,
    add_loads,
    clear_loads,
    damped_step,
    empty_loads,
    empty_system,
)
from poselab_core.jit import loose_kernel
from poselab_core.poses.prior import PosePrior
from poselab_core.skeleton.algebra import add, store, vector_at
from poselab_core.skeleton.joints import POINT_COUNT

_FROZEN_STIFFNESS = 1e6
_LEAST_DAMPING = 2.0
_STRIDE = 1.7
"""Reweighted least squares falls short of the minimum, so steps are lengthened for as long as they succeed."""


class Stage(NamedTuple):
    """A weighting of the terms. Zero skips a term; a reach is the distance at which a term has half given up."""

    votes: float
    vote_reach_m: float
    correspondences: float
    correspondence_reach_m: float
    surface: float
    surface_reach_m: float
    sliding: float
    """See `surface_gap_m2`."""
    free_space: float
    free_space_reach_m: float
    prior: float
    intersection: float
    pixels: int


class Problem(NamedTuple):
    model: FitModel
    prior: PosePrior
    seen: Observation


class Hypotheses(NamedTuple):
    """H candidate bodies."""

    states: np.ndarray
    """(H, P)"""
    costs: np.ndarray
    """(H,)"""
    points: np.ndarray
    """(H, 25, 3) camera metres."""


class Scratch(NamedTuple):
    posture: Posture
    loads: Loads
    shapes: PosedShapes
    contacts: Contacts


@loose_kernel
def empty_scratch(model: FitModel) -> Scratch:
    return Scratch(empty_posture(), empty_loads(), empty_posed_shapes(model.shapes), empty_contacts())


@loose_kernel
def total_cost(
    problem: Problem, stage: Stage, component: int, state: np.ndarray, scratch: Scratch, system: System
) -> float:
    """The cost of a state whose bones are posed. `add_loads` then completes `system`."""
    model, prior, seen = problem
    posture, loads, shapes, contacts = scratch
    pelvis, pulls, count = triple_at(state, 0), loads.pulls, min(stage.pixels, len(seen.pixels))
    clear_loads(loads)
    cost = prior_cost(prior, component, state, posture, stage.prior, system)
    cost += vote_cost(seen, pelvis, posture, stage.votes, stage.vote_reach_m, pulls)
    if stage.intersection:
        cost += intersection_cost(model.shapes, shapes, contacts, state, posture, stage.intersection, loads)
    if stage.correspondences or stage.surface:
        pose_spots(model, state, posture)
    if stage.correspondences:
        cost += correspondence_cost(
            seen, count, pelvis, posture, stage.correspondences, stage.correspondence_reach_m, pulls
        )
    if stage.surface:
        spots, packed = facing_spots(pelvis, posture)
        pixels = seen.pixels[:count]
        nearest = nearest_spots(pixels, spots, packed)
        cost += surface_cost(
            pixels, nearest, pelvis, posture, stage.surface, stage.surface_reach_m, stage.sliding, pulls
        )
        cost += free_space_cost(seen, spots, pelvis, posture, stage.free_space, stage.free_space_reach_m, pulls)
    return cost


@loose_kernel
def _hold_at_limits(limits: np.ndarray, state: np.ndarray, system: System) -> None:
    """Freeze the angles that press against a limit, so that the other joints make up for them."""
    gradient, hessian = system
    for parameter in range(PARAMETER_COUNT):
        if state[parameter] == limits[parameter, 1 if gradient[parameter] < 0 else 0]:
            hessian[parameter, parameter] += _FROZEN_STIFFNESS


@loose_kernel
def descend(problem: Problem, stage: Stage, starts: np.ndarray, steps: int) -> Hypotheses:
    """Try `steps` steps from each state (H, P), within the joint limits and with fresh closest points at each."""
    model = problem.model
    states, costs, points = starts.copy(), np.full(len(starts), np.inf), np.zeros((len(starts), POINT_COUNT, 3))
    scratch, system, trial_system = empty_scratch(model), empty_system(), empty_system()
    posture, limits = scratch.posture, model.limits
    lower, step = np.empty((PARAMETER_COUNT, PARAMETER_COUNT - 1), np.float32), np.empty(PARAMETER_COUNT)
    for index in range(len(states)):
        state, damping, component = states[index], _LEAST_DAMPING, 0
        trial = state.copy()
        for turn in range(steps + 1):
            for parameter in range(PARAMETER_COUNT):
                trial[parameter] = min(max(trial[parameter], limits[parameter, 0]), limits[parameter, 1])
            pose_bones(model.shapes.offsets, trial, posture)
            if turn == 0:
                component = likeliest_component(problem.prior, trial, posture)
            cost = total_cost(problem, stage, component, trial, scratch, trial_system)
            if cost < costs[index]:
                costs[index], damping = cost, max(damping / 4, _LEAST_DAMPING)
                for parameter in range(PARAMETER_COUNT):
                    state[parameter] = trial[parameter]
                for point in range(POINT_COUNT):
                    store(points[index], point, add(triple_at(state, 0), vector_at(posture.places, point)))
                if turn < steps:
                    add_loads(model, state, posture, scratch.loads, trial_system)
                    _hold_at_limits(limits, state, trial_system)
                    system, trial_system = trial_system, system
            else:
                damping *= 16
            if turn < steps:
                damped_step(system, damping, lower, step)
                stride = _STRIDE if damping == _LEAST_DAMPING else 1.0
                for parameter in range(PARAMETER_COUNT):
                    trial[parameter] = state[parameter] + stride * step[parameter]
    return Hypotheses(states, costs, points)
