import numpy as np
import pytest
from scipy.stats import norm

from poselab_core.imaging.camera import sensor_intrinsics
from poselab_core.imaging.noise import Noise, sense, sensor_noise
from poselab_core.imaging.pictures import open_record, unpack
from poselab_core.imaging.rasteriser import blank_canvas

STEP = np.where(np.arange(320) < 160, 2.0, 3.0)
"""Two walls, which meet between columns 158 and 159 of what `sensed_wall` returns."""


def sensed_wall(z, noise, seed=1):
    intrinsics = sensor_intrinsics("kinect_v1")
    canvas = blank_canvas(intrinsics)
    canvas.nearness[:], canvas.box[:] = 1 / z, (0, 0, 320, 240)
    return unpack(open_record(sense(canvas, intrinsics, noise, seed)), intrinsics).depth_mm[:, 1:-1]


@pytest.mark.parametrize("z", [1.5, 3.0])
def test_kinect_noise_has_the_published_spread_and_steps(z):
    kinect = sensor_noise("kinect_v1")
    unstepped = sensed_wall(z, kinect._replace(step_per_m=0.0))
    assert unstepped.std() == pytest.approx(1000 * (0.0012 + 0.0019 * (z - 0.4) ** 2), rel=0.05)
    assert unstepped.mean() == pytest.approx(1000 * z, abs=0.5)
    assert np.diff(np.unique(sensed_wall(z, kinect))).mean() == pytest.approx(2.9 * z**2, rel=0.1)
    assert (sensed_wall(z, kinect) != sensed_wall(z, kinect, seed=2)).mean() > 0.2


def test_without_noise_depth_is_exact():
    assert (sensed_wall(2.3456, Noise()) == 2346).all()


@pytest.mark.parametrize("upright", [True, False])
def test_lateral_noise_blurs_an_edge_by_its_gaussian(upright):
    noise = Noise(lateral_rad=2 / sensor_intrinsics("kinect_v1").fx)
    walls = STEP if upright else STEP[:240, None]
    far = np.mean([sensed_wall(walls, noise, seed) == 3000 for seed in range(10)], axis=0)
    across = far.mean(axis=0)[153:165] if upright else far.mean(axis=1)[154:166]
    np.testing.assert_allclose(across, norm.cdf(np.arange(-5.5, 6), scale=2), atol=0.03)


def test_dropout_takes_its_share_of_an_edge_and_nothing_else():
    lost = np.mean([sensed_wall(STEP, Noise(edge_dropout=0.3), seed) == 0 for seed in range(10)], axis=(0, 1))
    assert np.flatnonzero(lost).tolist() == [158, 159]
    np.testing.assert_allclose(lost[158:160], 0.3, atol=0.03)
