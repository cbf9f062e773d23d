import numpy as np
import pytest

from poselab_core.imaging.camera import sensor_intrinsics, unproject
from poselab_core.imaging.native import NativeEngine
from poselab_core.imaging.noise import Noise
from poselab_core.imaging.pictures import open_record, unpack
from poselab_core.imaging.settings import RenderSettings
from poselab_core.imaging.shots import ShotPlanner
from poselab_core.poses.library import load_library
from poselab_core.presets import preset_table
from poselab_core.skeleton.joints import Joint

COUNT = 8
PLAIN = {"bodies": "reference", "clothing_cm": 0, "floor_loss_cm": 0, "chairs": 0, "hair_loss": 0}


@pytest.fixture(scope="module")
def upright(workshop):
    library = load_library(workshop / "poses.npz")
    return library.select(library.pose_type == 1)


def images(library, columns=None, **settings):
    settings = RenderSettings(**PLAIN | settings)
    engine, shots = NativeEngine(settings), ShotPlanner(library, settings, 1).plan(slice(0, COUNT))
    exposures = engine.expose(shots._replace(**columns or {}), Noise())
    return [unpack(open_record(record), engine.intrinsics) for record in exposures.records], exposures


def test_floor_loss_takes_exactly_what_is_below_its_height(upright):
    plain, exposures = images(upright)
    cut, _ = images(upright, {"floor_loss_m": np.full(COUNT, 0.3, np.float32)})
    for before, after, view in zip(plain, cut, exposures.world_to_camera, strict=True):
        height_m = (unproject(before.depth_mm, sensor_intrinsics("kinect_v1")) - view[:, 3]) @ view[:, 2]
        clear_cut = (before.depth_mm > 0) & (np.abs(height_m - 0.3) > 0.002)
        np.testing.assert_array_equal(after.depth_mm[clear_cut] > 0, height_m[clear_cut] > 0.3)


def test_a_chair_is_background_with_depth_and_hair_loss_stays_on_the_head(upright):
    (plain, exposures), (seated, _), (bald, _) = (
        images(upright, **change) for change in ({}, {"chairs": 1}, {"hair_loss": 1})
    )
    assert all(((image.depth_mm > 0) & (image.labels == 0)).sum() > 20 for image in seated)
    distances_m = []
    for before, after, points in zip(plain, bald, exposures.points, strict=True):
        lost = unproject(before.depth_mm, sensor_intrinsics("kinect_v1"))[before.depth_mm != after.depth_mm]
        distances_m += np.linalg.norm(lost - points[Joint.HEAD_CENTER], axis=1).tolist()
    assert np.median(distances_m) < 0.15


def test_clothes_add_bulk_and_leave_the_joints(upright):
    (bare, undressed), (clothed, dressed) = images(upright), images(upright, clothing_cm=4)
    assert np.count_nonzero([image.labels for image in clothed]) > 1.1 * np.count_nonzero(
        [image.labels for image in bare]
    )
    np.testing.assert_allclose(dressed.points, undressed.points, atol=0.04)


@pytest.mark.parametrize("settings", [{"preset": "benchmark"}, {"preset": "paper"}, {"noise": "none"}])
def test_fixed_protocols_and_perfect_sensors_have_no_blemishes(upright, settings):
    shots = ShotPlanner(upright, RenderSettings(**settings), 1).plan(slice(0, 200))
    assert not np.any([shots.floor_loss_m, shots.chair, shots.hair_loss])


@pytest.mark.parametrize("preset", preset_table("render.toml"))
def test_every_preset_shows_the_person(upright, preset):
    assert all(image.labels.any() for image in images(upright, preset=preset)[0])
