"""The fit as a whole, on rendered frames whose truth is known."""

import numpy as np
import pytest

from poselab_core.body.shapes import reference_body
from poselab_core.datasets.dataset import Dataset
from poselab_core.estimation.estimator import Estimator
from poselab_core.estimation.fit import fit_body
from poselab_core.estimation.fitting.body_terms import likeliest_component
from poselab_core.estimation.fitting.descent import Problem, descend, empty_scratch, total_cost
from poselab_core.estimation.fitting.model import LOG_SCALE, PARAMETER_COUNT, fit_model, pose_bones, pose_spots
from poselab_core.estimation.fitting.observation import observe
from poselab_core.estimation.fitting.search import FINE
from poselab_core.estimation.fitting.system import add_loads, empty_system
from poselab_core.estimation.modes import Modes
from poselab_core.estimation.proposals import Evidence, Proposals, Sighting
from poselab_core.forest.crops import make_crop
from poselab_core.forest.model import load_model
from poselab_core.imaging.camera import unproject
from poselab_core.imaging.pictures import open_record, pack, picture_at, unpack
from poselab_core.imaging.settings import RenderSettings
from poselab_core.pipeline.render import render_dataset
from poselab_core.poses.limits import joint_limits, pose_angles
from poselab_core.poses.prior import learn_prior
from poselab_core.poses.starter import starter_library
from poselab_core.skeleton.joints import MIRRORED, POINT_COUNT, Joint
from poselab_core.skeleton.kinematics import forward_kinematics

FRAMES = 60


def true_evidence(image, intrinsics):
    """True correspondences and nothing else: a point's one mode is the middle of the skin that shows near it."""
    picture = open_record(pack(image.depth_mm, image.surface.astype(np.uint32), 0, 0))
    crop = make_crop(picture, intrinsics, 0.015, 0.5, 0.5)
    picks = np.random.default_rng(0).permutation(len(crop.pixel))[:800]
    points, surface = (
        unproject(image.depth_mm, intrinsics)[image.depth_mm > 0][crop.pixel[picks]],
        picture.surface[crop.pixel[picks]],
    )
    body = reference_body()
    near = np.linalg.norm(body.vertices[surface] - body.bind_points[:, None], axis=2) < 0.13
    places = (near @ points / np.maximum(near.sum(axis=1, keepdims=True), 1)).astype(np.float32)
    scores = near.any(axis=1).astype(np.float32)
    proposals = Proposals(Modes(places[:, None], scores[:, None]), places, scores)
    weights = np.ones((1, len(picks)), np.float32)
    return Evidence(Sighting(crop, picks, points, None), surface[None], weights, proposals, intrinsics)


def muddled(evidence):
    """As from a forest that is lost: faint correspondences and votes, all in the wrong places."""
    random = np.random.default_rng(1)
    modes = Modes(evidence.sighting.points[:POINT_COUNT, None].copy(), np.full((POINT_COUNT, 1), 1e-3, np.float32))
    return evidence._replace(
        surface=random.permutation(evidence.surface, axis=1),
        surface_weight=0.5 * evidence.surface_weight,
        proposals=evidence.proposals._replace(modes=modes),
    )


@pytest.fixture(scope="module")
def prior(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    render_dataset(starter_library(1500, part="train"), folder, RenderSettings(images=1500, bodies="paper"))
    dataset = Dataset(folder)
    facts = [dataset.batch(index).facts for index in range(len(dataset.batch_sizes))]
    columns = zip(*((batch.rotations, batch.joints, batch.world_to_camera) for batch in facts), strict=True)
    return learn_prior(*map(np.concatenate, columns), seed=0)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Images, their facts and the camera, for poses of all types and for bodies that the prior has not seen."""
    folder = tmp_path_factory.mktemp("frames")
    render_dataset(starter_library(300, part="test"), folder, RenderSettings(preset="benchmark", images=FRAMES))
    dataset = Dataset(folder)
    pictures, facts = dataset.batch(0)
    return [unpack(picture_at(pictures, row), dataset.intrinsics) for row in range(FRAMES)], facts, dataset.intrinsics


@pytest.fixture(scope="module")
def evidence(scene):
    return [true_evidence(image, scene[2]) for image in scene[0]]


@pytest.fixture(scope="module")
def fits(evidence, prior):
    return [fit_body(frame, prior) for frame in evidence]


@pytest.fixture(scope="module")
def unaided_fits(evidence, prior):
    return [fit_body(muddled(frame), prior) for frame in evidence]


def errors_m(fits, joints):
    points = [fit.points if fit else np.full((POINT_COUNT, 3), np.inf) for fit in fits]
    return np.linalg.norm(np.array(points) - joints, axis=2)


def test_true_correspondences_give_the_visible_joints(scene, fits):
    facts = scene[1]
    close = errors_m(fits, facts.joints)[:, :20] < 0.05
    assert close[facts.visible[:, :20]].mean() >= 0.99
    assert close[facts.visible[:, :20] & (facts.pose_type == 3)[:, None]].mean() >= 0.98


def test_points_are_the_scaled_reference_skeleton_within_its_limits(fits):
    for fit in fits:
        points = fit.pelvis_m + fit.scale * forward_kinematics(fit.rotations, reference_body().offsets)[1]
        assert np.allclose(points, fit.points, atol=1e-4)
    angles, limits = pose_angles(np.array([fit.rotations for fit in fits]))[:, 1:], joint_limits()[1:]
    assert np.maximum(limits[..., 0] - angles, angles - limits[..., 1]).max() < 1e-3


def test_the_image_alone_gives_the_pose_when_the_forest_is_lost(scene, unaided_fits):
    assert (errors_m(unaided_fits, scene[1].joints) < 0.1).mean() > 0.8


def test_votes_with_the_legs_swapped_are_overruled(scene, evidence, prior):
    order, legs = np.arange(POINT_COUNT), [Joint.LEFT_KNEE, Joint.LEFT_ANKLE, Joint.RIGHT_KNEE, Joint.RIGHT_ANKLE]
    order[legs] = MIRRORED[legs]
    fits = []
    for frame in evidence[:30]:
        modes = Modes(*(column[order] for column in frame.proposals.modes))
        fits.append(fit_body(frame._replace(proposals=frame.proposals._replace(modes=modes)), prior))
    assert (errors_m(fits, scene[1].joints[:30])[:, legs] < 0.1).mean() > 0.9


def test_a_hidden_point_follows_its_votes(scene, evidence, prior, fits):
    facts, voted = scene[1], []
    for frame, joints in zip(evidence, facts.joints, strict=True):
        modes = Modes(joints[:, None], np.ones((POINT_COUNT, 1), np.float32))
        voted.append(fit_body(frame._replace(proposals=frame.proposals._replace(modes=modes)), prior))
    hidden = ~facts.visible
    assert errors_m(voted, facts.joints)[hidden].mean() < 0.8 * errors_m(fits, facts.joints)[hidden].mean()


def test_tracking_holds_the_pose_when_the_forest_is_lost(scene, evidence, prior, fits):
    tracked = [fit_body(muddled(frame), prior, start) for frame, start in zip(evidence, fits, strict=True)]
    assert (errors_m(tracked, scene[1].joints) < 0.1)[scene[1].visible].mean() > 0.97


def test_tracking_unwinds_a_full_turn(evidence, prior, fits):
    wound = fits[0].state.copy()
    wound[3:6] *= 1 + 2 * np.pi / np.linalg.norm(wound[3:6])
    tracked = fit_body(evidence[0], prior, fits[0]._replace(state=wound))
    assert np.linalg.norm(tracked.state[3:6]) < 4
    assert np.abs(tracked.points - fits[0].points).max() < 0.05


def test_a_stale_start_is_dropped(scene, evidence, prior, fits):
    tracked = [fit_body(frame, prior, start) for frame, start in zip(evidence[:20], fits[1:], strict=False)]
    assert (errors_m(tracked, scene[1].joints[:20]) < 0.1)[scene[1].visible[:20]].mean() > 0.98


def test_legs_below_the_frame_are_not_folded_into_view(scene, prior):
    images, facts, intrinsics = scene
    rows = [row for row in range(FRAMES) if facts.joints[row, [Joint.LEFT_ANKLE, Joint.RIGHT_ANKLE], 1].min() > 0.6]
    cut = intrinsics._replace(height=150)
    fits = [
        fit_body(true_evidence(type(images[row])(*(layer[:150] for layer in images[row])), cut), prior) for row in rows
    ]
    assert len(rows) > 5
    assert np.median(errors_m(fits, facts.joints[rows])[:, [Joint.LEFT_ANKLE, Joint.RIGHT_ANKLE]]) < 0.2


def test_confidence_tells_right_points_from_wrong_ones(scene, fits, unaided_fits):
    rows = [row for row, fit in enumerate(unaided_fits) if fit]
    both = [*fits, *(unaided_fits[row] for row in rows)]
    confidence = np.array([fit.confidence for fit in both])
    wrong = errors_m(both, np.concatenate([scene[1].joints, scene[1].joints[rows]])) > 0.1
    assert 0 <= confidence.min() <= confidence.max() <= 1
    assert (confidence[wrong][:, None] < confidence[~wrong]).mean() > 0.85


@pytest.mark.parametrize("thing", ["wall", "static", "specks", "ball"])
def test_what_is_no_body_gives_no_pose(scene, prior, thing):
    image, random = scene[0][0], np.random.default_rng(0)
    rows, columns = np.indices(image.depth_mm.shape)
    depth_mm = {
        "wall": np.full(rows.shape, 3000),
        "static": random.uniform(1000, 5000, rows.shape),
        "specks": 3000 * (random.random(rows.shape) < 0.03),
        "ball": 3000 * (np.hypot(rows - 120, columns - 160) < 90),
    }[thing].astype(np.uint16)
    surface = random.integers(0, len(reference_body().vertices), rows.shape)
    assert fit_body(true_evidence(image._replace(depth_mm=depth_mm, surface=surface), scene[2]), prior) is None


def test_the_same_evidence_gives_the_same_pose(evidence, prior):
    first, second = (fit_body(muddled(evidence[2]), prior) for _ in range(2))
    assert np.array_equal(first.state, second.state)


def test_the_fit_beats_the_votes_of_the_same_forest(scene, workshop):
    images, facts, intrinsics = scene
    model, shares = load_model(workshop / "model.npz"), {}
    pictures = [open_record(pack(image.depth_mm, np.zeros(image.depth_mm.shape, np.uint32), 0, 0)) for image in images]
    for method in ("offsets", "fit"):
        estimates = [Estimator(model, method).estimate(picture, intrinsics) for picture in pictures]
        shares[method] = (errors_m(estimates, facts.joints) < 0.1).mean()
    assert shares["fit"] > max(shares["offsets"] + 0.05, 0.9)


@pytest.mark.parametrize("term", ["prior", "votes", "correspondences", "intersection"])
def test_each_terms_gradient_matches_finite_differences(evidence, prior, fits, term):
    model, state = fit_model(), fits[0].state.copy()
    state[3:LOG_SCALE] += np.random.default_rng(2).normal(0, 0.15, LOG_SCALE - 3)
    for hip, forward_rad in ((Joint.LEFT_HIP, 0.0), (Joint.RIGHT_HIP, 0.03)):
        state[3 + 3 * hip : 9 + 3 * hip] = forward_rad, -0.2, 0, 0.1, 0, 0
    scratch, system, seen = empty_scratch(model), empty_system(), observe(evidence[0], model)
    pose_bones(model.shapes.offsets, state, scratch.posture)
    pose_spots(model, state, scratch.posture)
    # The cost jumps where a spot turns away from the camera, so correspondences keep clear of the outline.
    seen = seen._replace(anchor_weights=seen.anchor_weights * (scratch.posture.normals[seen.anchors, 2] < -0.4))
    problem, component = Problem(model, prior, seen), likeliest_component(prior, state, scratch.posture)
    nothing = FINE._replace(prior=0.0, votes=0.0, correspondences=0.0, intersection=0.0, surface=0.0)
    stage = nothing._replace(**{term: getattr(FINE, term)})

    def cost(at, stage=stage):
        pose_bones(model.shapes.offsets, at, scratch.posture)
        return total_cost(problem, stage, component, at, scratch, system)

    expected = [(cost(state + step) - cost(state - step)) / 4e-4 for step in 2e-4 * np.eye(PARAMETER_COUNT)]
    assert cost(state, nothing) + 0.5 < cost(state)
    add_loads(model, state, scratch.posture, scratch.loads, system)
    assert np.allclose(system.gradient, expected, rtol=0.01, atol=0.03)


def test_closest_points_alone_bring_a_nudged_body_back(scene, evidence, prior, fits):
    stage, errors = FINE._replace(votes=0.0, correspondences=0.0), []
    for frame, fit in zip(evidence[:15], fits, strict=False):
        nudged = fit.state.copy()
        nudged[:3] += (0.04, -0.04, 0.04)
        found = descend(Problem(fit_model(), prior, observe(frame, fit_model())), stage, nudged[None], 15)
        errors.append(np.linalg.norm(found.points[0] - fit.points, axis=1))
    assert np.median(errors) < 0.02
