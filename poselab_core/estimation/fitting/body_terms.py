"""The terms of the fit's cost that hold without an image: likely poses, and no self-intersection."""

import math

import numpy as np

from poselab_core.body.collision import CollisionShapes, Contacts, PosedShapes, find_contacts, pose_shapes
from poselab_core.estimation.fitting.model import ANGLES, GIRTH, LOG_SCALE, PARAMETER_COUNT, Posture, row_at
from poselab_core.estimation.fitting.system import Loads, System, along, push_bone, stiffen_bone
from poselab_core.jit import loose_kernel
from poselab_core.poses.prior import FEATURE_COUNT, VIEW_FEATURES, PosePrior
from poselab_core.skeleton.algebra import add, direction, scale, subtract, vector_at

_FREEDOM = 60.0
"""Degrees of freedom of the prior's Student's t distributions."""
_GIRTH_SPREAD_M = 0.008
_FLESH_M = 0.02
"""Limbs may sink this far into each other for free: flesh gives, and the person may be thinner than the model."""
_CONTACT_REACH_M = 0.04


@loose_kernel
def _features(state: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """The prior's features. Past the first six they are the state's own entries."""
    features = state[:FEATURE_COUNT].astype(np.float32)
    for axis in range(3):
        features[axis], features[3 + axis] = frames[0, axis, 1], frames[0, axis, 2]
    return features


@loose_kernel
def _mahalanobis(
    means: np.ndarray,
    precisions: np.ndarray,
    component: int,
    features: np.ndarray,
    error: np.ndarray,
    slope: np.ndarray,
) -> float:
    """The squared distance to a component's mean; `slope` is left holding half of its gradient."""
    for row in range(FEATURE_COUNT):
        error[row] = features[row] - means[component, row]
    squared = 0.0
    for row in range(FEATURE_COUNT):
        total = np.float32(0)
        for column in range(FEATURE_COUNT):
            total += precisions[component, row, column] * error[column]
        slope[row] = total
        squared += total * error[row]
    return squared


@loose_kernel
def _surprise(squared: float) -> float:
    """Minus the log density of Student's t, which forgives a pose that training lacked."""
    return 0.5 * (_FREEDOM + FEATURE_COUNT) * math.log1p(squared / _FREEDOM)


@loose_kernel
def likeliest_component(prior: PosePrior, state: np.ndarray, posture: Posture) -> int:
    means, precisions, penalties = prior[:3]
    features = _features(state, posture.frames)
    error, slope = np.empty_like(features), np.empty_like(features)
    best, least = 0, np.inf
    for component in range(len(means)):
        cost = penalties[component] + _surprise(_mahalanobis(means, precisions, component, features, error, slope))
        if cost < least:
            best, least = component, cost
    return best


@loose_kernel
def prior_cost(
    prior: PosePrior, component: int, state: np.ndarray, posture: Posture, weight: float, system: System
) -> float:
    """The cost of the pose, scale and girth. Being dense, this term starts the system afresh."""
    gradient, hessian = system
    precisions, frames = prior.precisions, posture.frames
    features = _features(state, frames)
    error, slope = np.empty_like(features), np.empty_like(features)
    squared = _mahalanobis(prior.means, precisions, component, features, error, slope)
    stiffness = np.float32(weight * (_FREEDOM + FEATURE_COUNT) / (_FREEDOM + squared))

    # How the six view features change with the pelvis's rotation vector.
    view = np.empty((3, VIEW_FEATURES))
    for index in range(3):
        x, y, z = row_at(posture.axes, 0, index)
        for axis in range(3):
            view[index, axis] = z * frames[0, axis, 0] - x * frames[0, axis, 2]
            view[index, 3 + axis] = x * frames[0, axis, 1] - y * frames[0, axis, 0]

    gradient[:] = 0
    hessian[:VIEW_FEATURES, :VIEW_FEATURES] = 0
    for row in range(VIEW_FEATURES, FEATURE_COUNT):
        gradient[row] = stiffness * slope[row]
        for column in range(FEATURE_COUNT):
            hessian[row, column] = stiffness * precisions[component, row, column]
        for index in range(3):
            total = 0.0
            for feature in range(VIEW_FEATURES):
                total += precisions[component, row, feature] * view[index, feature]
            hessian[row, index], hessian[row, ANGLES + index] = 0, stiffness * total
    for index in range(3):
        for feature in range(VIEW_FEATURES):
            spring = stiffness * view[index, feature]
            gradient[ANGLES + index] += spring * slope[feature]
            for other in range(index + 1):
                for column in range(VIEW_FEATURES):
                    hessian[ANGLES + index, ANGLES + other] += (
                        spring * precisions[component, feature, column] * view[other, column]
                    )

    for column in range(PARAMETER_COUNT):
        hessian[GIRTH, column] = 0
    gradient[GIRTH], hessian[GIRTH, GIRTH] = state[GIRTH] / _GIRTH_SPREAD_M**2, 1 / _GIRTH_SPREAD_M**2
    return weight * (prior.penalties[component] + _surprise(squared)) + 0.5 * (state[GIRTH] / _GIRTH_SPREAD_M) ** 2


@loose_kernel
def intersection_cost(
    shapes: CollisionShapes,
    posed: PosedShapes,
    contacts: Contacts,
    state: np.ndarray,
    posture: Posture,
    weight: float,
    loads: Loads,
) -> float:
    """A softened square of each two bones' deepest overlap, on the unscaled body so that shrinking is no escape."""
    pose_shapes(shapes, posture.rotations, posed)
    size, spheres, nothing = math.exp(state[LOG_SCALE]), posed.spheres, (0.0, 0.0, 0.0)
    cost = 0.0
    for contact in range(find_contacts(shapes, posed, _FLESH_M, contacts)):
        first, second = (
            vector_at(spheres, contacts.spheres[contact, 0]),
            vector_at(spheres, contacts.spheres[contact, 1]),
        )
        apart, middle = direction(subtract(first, second)), scale(add(first, second), 0.5 * size)
        depth_m = contacts.depth_m[contact] - _FLESH_M
        cost += weight * math.log1p((depth_m / _CONTACT_REACH_M) ** 2)
        stiffness = 2 * weight / (depth_m**2 + _CONTACT_REACH_M**2)
        for side in range(2):
            bone = contacts.bones[contact, side]
            push_bone(loads.wrenches, bone, middle, nothing, scale(apart, (2 * side - 1) * stiffness * depth_m / size))
            stiffen_bone(loads.blocks, bone, middle, nothing, along(apart, stiffness / size**2))
    return cost
