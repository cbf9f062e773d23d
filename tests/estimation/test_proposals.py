import itertools

import numpy as np
import pytest

from poselab_core.datasets.dataset import Dataset
from poselab_core.errors import PoseLabError
from poselab_core.estimation.chains import _bone_cost, choose_modes
from poselab_core.estimation.estimator import Estimator
from poselab_core.estimation.modes import MODES, Modes, find_modes
from poselab_core.evaluation.scoring import evaluate
from poselab_core.forest.crops import make_crop
from poselab_core.forest.model import load_model
from poselab_core.imaging.camera import Intrinsics
from poselab_core.imaging.pictures import open_record, pack, picture_at, unpack
from poselab_core.imaging.settings import RenderSettings
from poselab_core.pipeline.render import render_dataset
from poselab_core.poses.library import load_library
from poselab_core.skeleton.joints import PARENTS, Joint


@pytest.fixture(scope="module")
def model(workshop):
    return load_model(workshop / "model.npz")


@pytest.fixture(scope="module")
def unseen(workshop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unseen")
    render_dataset(load_library(workshop / "poses.npz"), folder, RenderSettings(preset="benchmark", images=45))
    return Dataset(folder)


def test_modes_are_the_centres_of_the_clusters_by_weight():
    random = np.random.default_rng(0)
    centres = random.uniform(-0.2, 0.2, (3, 3, 32)) + np.array([0, 1, 2])[:, None, None]
    cluster = random.choice(3, 900, p=[0.5, 0.3, 0.2])
    cloud = np.ones((900, 4, 32), np.float32)
    cloud[:, :3], cloud[:, 3] = centres[cluster] + random.normal(0, 0.02, (900, 3, 32)), random.random((900, 32))
    modes = find_modes(cloud, 0.13)
    np.testing.assert_allclose(modes.places[:, 0], centres[0].T[:25], atol=0.01)
    assert (np.linalg.norm(modes.places[:, 1] - centres[1].T[:25], axis=1) < 0.01).mean() > 0.9
    assert (modes.scores[:, 0] > modes.scores[:, 1]).all()


def test_the_kinematic_checks_overrule_a_strong_mode_that_no_bone_reaches(model, unseen):
    pictures, facts = unseen.batch(0)
    crop = make_crop(picture_at(pictures, 0), unseen.intrinsics, 0.02, 0.5, 0.5)
    modes = Modes(np.repeat(facts.joints[0][:, None], MODES, axis=1), np.zeros((25, MODES), np.float32))
    modes.scores[:, 0] = 1
    modes.places[Joint.LEFT_WRIST, 1], modes.scores[Joint.LEFT_WRIST, 1] = facts.joints[0, Joint.RIGHT_ANKLE], 10
    assert not choose_modes(modes, model.calibration.bone_length_m, crop).any()


def test_the_kinematic_checks_overrule_a_strong_mode_in_empty_space(model):
    camera, joints = Intrinsics(320, 240, 285.0, 285.0, 159.5, 119.5), np.tile(np.float32([0, 0, 2.1]), (25, 1))
    slab = open_record(pack(np.full((200, 200), 2000, np.uint16), np.zeros((200, 200), np.uint32), 60, 20))
    modes = Modes(np.repeat(joints[:, None], MODES, axis=1), np.zeros((25, MODES), np.float32))
    modes.scores[:, 0], lengths = 1, np.zeros(25, np.float32)
    lengths[Joint.LEFT_HAND] = 0.3
    modes.places[Joint.LEFT_HAND, :2, 2], modes.scores[Joint.LEFT_HAND, :2] = (1.8, 2.4), (2, 1)
    assert choose_modes(modes, lengths, make_crop(slab, camera, 0.02, 0.5, 0.5))[Joint.LEFT_HAND] == 1


@pytest.mark.parametrize("method", ["parts", "offsets"])
def test_joints_lie_inside_the_body_and_not_on_its_skin(model, unseen, method):
    (pictures, facts), estimator = unseen.batch(0), Estimator(model, method)
    found = [estimator.estimate(picture_at(pictures, image), unseen.intrinsics).points for image in range(45)]
    too_deep_m = (found - facts.joints)[:, [Joint.NECK, Joint.LEFT_HIP, Joint.RIGHT_HIP, Joint.LEFT_KNEE], 2]
    assert abs(np.nanmedian(too_deep_m)) < 0.02


def test_the_chosen_modes_are_the_best_of_all_combinations(model, unseen):
    pictures, facts = unseen.batch(0)
    random, lengths = np.random.default_rng(1), model.calibration.bone_length_m
    crop = make_crop(picture_at(pictures, 1), unseen.intrinsics, 0.02, 0.5, 0.5)
    places = (facts.joints[1][:, None] + random.normal(0, 0.1, (25, MODES, 3))).astype(np.float32)
    modes = Modes(places, random.uniform(0.1, 1, (25, MODES)).astype(np.float32))

    def cost(choice):
        ends = [tuple(map(float, place)) for place in places[np.arange(25), choice]]
        bones = sum(_bone_cost(crop, ends[PARENTS[point]], ends[point], lengths[point]) for point in range(1, 25))
        return bones - np.log(modes.scores[np.arange(25), choice]).sum()

    chosen = choose_modes(modes, lengths, crop)
    for arm in itertools.product(range(MODES), repeat=4):
        other = chosen.copy()
        other[[3, 6, 7, 8]] = arm
        assert cost(other) >= cost(chosen) - 1e-4


@pytest.mark.parametrize(("method", "least"), [("parts", 0.5), ("offsets", 0.65), ("fit", 0.75)])
def test_every_method_finds_joints_on_unseen_bodies(model, unseen, method, least):
    scores = evaluate(Estimator(model, method), unseen)
    assert scores["overall"]["within_10cm"] > least
    assert scores["overall"]["part_accuracy"] > 0.35
    assert scores["overall"]["correspondence_5cm"] > 0.2


def test_another_resolution_gives_the_same_joints(model, unseen):
    picture, estimator = picture_at(unseen.batch(0).pictures, 0), Estimator(model, "offsets")
    width, height, fx, fy, cx, cy = unseen.intrinsics
    depth = unpack(picture, unseen.intrinsics).depth_mm.repeat(3, axis=0).repeat(2, axis=1)
    larger = open_record(pack(depth, np.zeros(depth.shape, np.uint32), 0, 0))
    found = estimator.estimate(larger, Intrinsics(2 * width, 3 * height, 2 * fx, 3 * fy, 2 * cx + 0.5, 3 * cy + 1))
    assert (
        np.median(np.linalg.norm(found.points - estimator.estimate(picture, unseen.intrinsics).points, axis=1)) < 0.02
    )


@pytest.mark.parametrize("method", ["parts", "offsets", "fit"])
@pytest.mark.parametrize("side", [0, 1, 8])
def test_nothing_or_a_speck_gives_no_pose(model, unseen, method, side):
    speck = open_record(pack(np.full((side, side), 2000, np.uint16), np.zeros((side, side), np.uint32), 50, 50))
    assert Estimator(model, method).estimate(speck, unseen.intrinsics) is None
    assert len(Estimator(model, method).segment(speck, unseen.intrinsics)[0]) == side * side


def test_a_misspelt_method_is_refused(model):
    with pytest.raises(PoseLabError, match="did you mean 'offsets'"):
        Estimator(model, "offset")
