import numpy as np
import pytest
from furnished_rooms import furniture, person, shoot

from poselab_core.errors import PoseLabError
from poselab_core.estimation.estimator import Estimator
from poselab_core.estimation.streams import PoseStream
from poselab_core.estimation.tracking import OneEuroFilter
from poselab_core.forest.model import load_model
from poselab_core.imaging.camera import sensor_intrinsics

KINECT = sensor_intrinsics("kinect_v1")


@pytest.fixture(scope="module")
def model(workshop):
    return load_model(workshop / "model.npz")


def error_m(estimate, points):
    return np.nanmedian(np.linalg.norm(estimate.points - points, axis=1))


@pytest.mark.parametrize("method", ["offsets", "fit"])
def test_a_person_in_a_room_has_joints_and_the_room_alone_has_none(model, method):
    stream, shot = PoseStream(Estimator(model, method), KINECT), shoot(furniture(), person("star"))
    assert error_m(stream(shot.depth_mm), shot.points[0]) < 0.07
    assert stream(shoot(furniture()).depth_mm) is None
    assert stream(np.full((240, 320), np.nan)) is None


def test_metres_and_mirror_images_give_the_same_pose(model):
    depth_mm, estimator = shoot(furniture(), person("wave")).depth_mm, Estimator(model)
    mirrored = PoseStream(estimator, KINECT, mirrored=True)(depth_mm[:, ::-1] / 1000)
    np.testing.assert_array_equal(mirrored.points, PoseStream(estimator, KINECT)(depth_mm).points)


def test_one_channel_and_masked_frames_give_the_same_pose(model):
    depth_mm, stream = shoot([], person("wave")).depth_mm, PoseStream(Estimator(model), KINECT)
    masked = np.ma.masked_array(np.where(depth_mm, depth_mm, 2600), depth_mm == 0)
    for frame in (depth_mm[..., None], masked):
        np.testing.assert_array_equal(stream(frame).points, stream(depth_mm).points)


def test_mixed_up_arguments_say_what_is_wanted(model):
    with pytest.raises(PoseLabError, match="load_model"):
        Estimator("model.npz")
    with pytest.raises(PoseLabError, match=r"Estimator\(model\)"):
        PoseStream(model, KINECT)
    with pytest.raises(PoseLabError, match=r"Intrinsics\("):
        PoseStream(Estimator(model), np.eye(3))


@pytest.mark.parametrize("frame", [np.ones((240, 320), np.uint8), np.ones((320, 240)), np.ones((240, 320, 3))])
def test_a_frame_that_is_not_this_cameras_depth_is_refused(model, frame):
    with pytest.raises(PoseLabError, match="a frame must"):
        PoseStream(Estimator(model), KINECT)(frame)


def test_of_two_people_the_nearer_is_taken_unless_the_other_is_tracked(model):
    first, newcomer = person("stand", -0.5, 0.4), person("stand", 0.5, -0.2)
    both = shoot(furniture(), first, newcomer)
    assert error_m(PoseStream(Estimator(model), KINECT)(both.depth_mm), both.points[1]) < 0.07
    stream = PoseStream(Estimator(model), KINECT, track=True)
    stream(shoot(furniture(), first).depth_mm)
    assert error_m(stream(both.depth_mm), both.points[0]) < 0.07


def test_tracking_steadies_a_still_person_and_recovers_after_losing_them(model):
    frames = [shoot(furniture(), person("star"), seed=seed).depth_mm for seed in range(8)]
    jitter_m = {}
    for track in (False, True):
        stream = PoseStream(Estimator(model), KINECT, track=track)
        jitter_m[track] = np.abs(np.diff([stream(frame).points for frame in frames], axis=0)).mean()
    assert jitter_m[True] < 0.6 * jitter_m[False]
    assert stream(shoot(furniture()).depth_mm) is None
    elsewhere = shoot(furniture(), person("t_pose", 0.3, 0.8))
    assert error_m(stream(elsewhere.depth_mm), elsewhere.points[0]) < 0.07


def test_the_filter_follows_fast_motion_closely_and_bridges_no_gap():
    places = np.arange(30)[:, None, None] / 30 * np.array([[1.0, 0, 0]])
    smooth = OneEuroFilter(places[0])
    assert np.abs([smooth(place, 1 / 30) - place for place in places[1:]])[-1].max() < 0.015
    assert np.isnan(smooth(np.full((1, 3), np.nan), 1 / 30)).all()
    np.testing.assert_array_equal(smooth(np.full((1, 3), 5.0), 1 / 30), 5)
