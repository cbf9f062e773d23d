"""The fit's derivatives against finite differences, and its kernels against plain versions."""

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from poselab_core.body.skinning import pose_body
from poselab_core.estimation.fitting.evidence_terms import facing_spots, nearest_spots
from poselab_core.estimation.fitting.model import (
    ANCHOR_COUNT,
    ANGLES,
    GIRTH,
    LOG_SCALE,
    PARAMETER_COUNT,
    average_body,
    empty_posture,
    fit_model,
    pose_bones,
    pose_spots,
)
from poselab_core.estimation.fitting.system import System, add_loads, damped_step, empty_loads, empty_system
from poselab_core.farthest import farthest_points
from poselab_core.skeleton.joints import POINT_COUNT


def random_state(seed, spread=0.5):
    state = np.random.default_rng(seed).normal(0, spread, PARAMETER_COUNT)
    state[:ANGLES], state[LOG_SCALE], state[GIRTH] = (0.1, -0.2, 3.0), -0.08, 0.01
    return state


def posed(state):
    model, posture = fit_model(), empty_posture()
    pose_bones(model.shapes.offsets, state, posture)
    pose_spots(model, state, posture)
    return posture


def differences(function, state, step=1e-3):
    """Central differences, with the parameters along the last axis."""
    steps = step * np.eye(PARAMETER_COUNT)
    return np.stack([(function(state + row) - function(state - row)) / (2 * step) for row in steps], axis=-1)


def system_of(state, pulls):
    loads, system = empty_loads(), empty_system()
    loads.pulls[:] = pulls
    add_loads(fit_model(), state, posed(state), loads, system)
    return system


@pytest.mark.parametrize("seed", range(3))
def test_gradient_and_hessian_match_a_finite_difference_jacobian(seed):
    state, random = random_state(seed), np.random.default_rng(seed)
    jacobian = differences(lambda at: posed(at).places + at[:ANGLES], state)
    forces, roots = random.normal(size=(ANCHOR_COUNT, 3)), random.normal(size=(ANCHOR_COUNT, 3, 3))
    stiffness = roots @ roots.transpose(0, 2, 1)
    pulls = np.hstack([forces, stiffness[:, *np.triu_indices(3)]])
    assert np.allclose(system_of(state, pulls).gradient, np.einsum("ai,aip->p", forces, jacobian), atol=5e-3)

    # The Hessian treats each anchor as riding on one bone, so it is exact for those that do.
    rigid = fit_model().second_share == 0
    assert rigid.sum() > 100
    expected = np.einsum("aip,aij,ajq->pq", jacobian[rigid], stiffness[rigid], jacobian[rigid], optimize=True)
    assert np.allclose(system_of(state, pulls * rigid[:, None]).hessian, np.tril(expected), atol=0.02)


def test_spots_lie_on_the_skinned_body():
    state = random_state(4, 0.3)
    state[LOG_SCALE] = state[GIRTH] = 0
    posture = posed(state)
    body = pose_body(average_body(), posture.rotations, 0.0)
    assert np.allclose(posture.places[:POINT_COUNT], body.points - body.points[0], atol=1e-5)
    gaps_m = KDTree(body.vertices - body.points[0]).query(posture.places[POINT_COUNT:])[0]
    assert np.median(gaps_m) < 0.001
    # Spots keep only the two strongest of a vertex's four bones.
    assert gaps_m.max() < 0.035


def test_step_solves_the_damped_system():
    random = np.random.default_rng(0)
    root, gradient = random.normal(size=(PARAMETER_COUNT, 40)), random.normal(size=PARAMETER_COUNT)
    step, scratch = np.empty(PARAMETER_COUNT), np.ones((PARAMETER_COUNT, PARAMETER_COUNT - 1), np.float32)
    damped_step(System(gradient, np.tril(root @ root.T).astype(np.float32)), 2.0, scratch, step)
    assert np.allclose(step, np.linalg.solve(root @ root.T + 2 * np.eye(PARAMETER_COUNT), -gradient), atol=1e-4)


def test_nearest_spots_match_a_tree_search():
    state = random_state(5)
    posture, pelvis = posed(state), state[:ANGLES]
    pixels = pelvis + np.random.default_rng(5).normal(0, 0.4, (200, 3))
    spots, packed = facing_spots(tuple(pelvis), posture)
    found_m = np.linalg.norm(pelvis + posture.places[nearest_spots(pixels, spots, packed)] - pixels, axis=1)
    assert np.allclose(found_m, KDTree(pelvis + posture.places[spots]).query(pixels)[0], rtol=1e-3)


def test_each_sample_is_the_farthest_from_those_before():
    points = np.random.default_rng(6).random((300, 3), np.float32)
    chosen = farthest_points(np.ascontiguousarray(points.T), 40)
    for turn in range(1, 40):
        assert chosen[turn] == cdist(points, points[chosen[:turn]]).min(axis=1).argmax()
