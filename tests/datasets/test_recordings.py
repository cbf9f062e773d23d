import json

import numpy as np
import OpenEXR
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from poselab_core.datasets.frames import Recording, natural_key
from poselab_core.datasets.settings import FrameSettings
from poselab_core.errors import FileError
from poselab_core.imaging.camera import unproject

CAMERA = {"width": 8, "height": 6, "fx": 20.0, "fy": 21.0, "cx": 3.0, "cy": 2.5}
DEPTH_MM = (np.random.default_rng(0).integers(500, 6000, (6, 8)) * (np.arange(8) > 1)).astype(np.uint16)
METRES = (DEPTH_MM / 1000).astype(np.float32)
WITH_GAPS = np.where(DEPTH_MM > 0, METRES, np.float32([np.nan, np.inf] * 4))


def save(path, values):
    if path.suffix == ".npy":
        np.save(path, values)
    elif path.suffix == ".exr":
        channels = values if isinstance(values, dict) else {"Y": values}
        OpenEXR.File({"type": OpenEXR.scanlineimage}, dict(channels)).write(str(path))
    else:
        Image.fromarray(values).save(path)
    return path


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "camera.json").write_text(json.dumps(CAMERA))
    return tmp_path


@pytest.mark.parametrize(
    ("name", "values", "settings"),
    [
        ("a.png", DEPTH_MM, {}),
        ("a.PNG", np.where(DEPTH_MM > 0, DEPTH_MM, 65535).astype(np.uint16), {}),
        ("a.png", DEPTH_MM * 5, {"depth_scale": 0.0002}),
        ("a.tif", DEPTH_MM.astype(">u2"), {}),
        ("a.tiff", WITH_GAPS, {}),
        ("a.exr", WITH_GAPS, {"units": "m"}),
        ("a.exr", {"R": METRES, "G": METRES, "B": METRES, "A": np.ones_like(METRES)}, {}),
        ("a.exr", {"R": METRES * 0, "Depth.Z": np.where(METRES > 0, METRES, np.float32(1e10))}, {}),
        ("a.npy", DEPTH_MM.astype(np.float64), {}),
        ("a.npy", np.where(DEPTH_MM > 0, DEPTH_MM.astype(np.int32), -1)[..., None], {}),
    ],
)
def test_every_format_gives_the_same_millimetres(folder, name, values, settings):
    path = save(folder / name, values)
    for source in (folder, path):
        recording = Recording(source, FrameSettings(**settings))
        assert recording.names == ["a"]
        np.testing.assert_array_equal(recording[0], DEPTH_MM)


def test_stacks_give_a_frame_for_each_page(folder):
    pages = [DEPTH_MM, DEPTH_MM + 1]
    np.save(folder / "a.npy", pages)
    Image.fromarray(pages[0]).save(folder / "b.tif", save_all=True, append_images=[Image.fromarray(pages[1])])
    recording = Recording(folder)
    assert recording.names == ["a_000000", "a_000001", "b_000000", "b_000001"]
    np.testing.assert_array_equal([recording[index] for index in range(4)], pages * 2)


@pytest.mark.parametrize("names", [["f", "f1", "F2", "f10", "f10_2", "f10_11"], ["7.05", "7.25", "7.5", "10.0"]])
def test_frames_come_in_natural_order(folder, names):
    for name in names:
        save(folder / f"{name}.png", DEPTH_MM)
    (folder / "._f1.png").write_bytes(b"resource fork")
    assert Recording(folder).names == names


@given(st.lists(st.text("0129._a²", max_size=6)))
def test_any_names_can_be_sorted_and_their_order_does_not_matter(names):
    assert sorted(names, key=natural_key) == sorted([*names[1:], *names[:1]], key=natural_key)


def test_a_mirrored_sensor_gives_the_mirrored_points(folder):
    save(folder / "a.png", DEPTH_MM)
    plain, mirrored = Recording(folder), Recording(folder, FrameSettings(mirrored=True))
    points = [unproject(recording[0], recording.intrinsics) for recording in (plain, mirrored)]
    np.testing.assert_allclose(points[1][:, ::-1] * (-1, 1, 1), points[0], atol=1e-6)


def test_intrinsics_come_from_options_or_a_preset_and_are_never_guessed(tmp_path):
    save(tmp_path / "a.png", np.full((480, 640), 2000, np.uint16))
    with pytest.raises(FileError, match=r"camera\.json.*--sensor or --fy --cx --cy"):
        Recording(tmp_path, FrameSettings(fx=500))
    assert Recording(tmp_path, FrameSettings(fx=500, fy=501, cx=0, cy=2)).intrinsics == (640, 480, 500, 501, 0, 2)
    scaled = Recording(tmp_path, FrameSettings(sensor="kinect_v1", cy=230)).intrinsics
    assert scaled == pytest.approx((640, 480, 571.26, 571.26, 319.5, 230))
    with pytest.raises(FileError, match="not the shape of kinect_v2"):
        Recording(tmp_path, FrameSettings(sensor="kinect_v2"))


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("a.png", np.ones((6, 8), np.uint8), "8-bit"),
        ("a.png", np.ones((6, 8, 3), np.uint8), "colour"),
        ("a.jpg", np.ones((6, 8, 3), np.uint8), "colour"),
        ("a.exr", {"R": METRES, "G": METRES * 2, "B": METRES}, "colour"),
        ("a.npy", np.ones((6, 8, 3), np.float32), "3 channels"),
        ("a.npy", np.array([{"runs": "code"}]), "damaged"),
        ("a.png", DEPTH_MM // 100, "state the unit"),
        ("a.png", DEPTH_MM.T.copy(), "6 x 8 pixels, but the camera is 8 x 6"),
        ("a.png", np.zeros((1, 5000), np.uint16), "from 1 to 4096"),
        ("a.exr", np.zeros((1, 5000), np.float32), "from 1 to 4096"),
    ],
)
def test_what_is_not_depth_is_refused_with_the_cause(folder, name, values, cause):
    with pytest.raises(FileError, match=cause) as refusal:
        Recording(save(folder / name, values))[0]
    assert refusal.value.path == folder / name


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.exr", "a.npy"])
@pytest.mark.parametrize("share", [0, 0.1, 0.6])
def test_a_cut_off_file_is_refused(folder, name, share):
    path = save(folder / name, DEPTH_MM if name == "a.png" else METRES)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(FileError):
        Recording(path)[0]


def test_the_empty_room_is_each_pixels_median_reading(folder):
    (folder / "empty").mkdir()
    np.save(folder / "empty" / "a.npy", [DEPTH_MM * 0, DEPTH_MM * 0, DEPTH_MM // 2, DEPTH_MM, DEPTH_MM * 2])
    save(folder / "a.png", DEPTH_MM)
    recording = Recording(folder, FrameSettings(empty_room=str(folder / "empty")))
    np.testing.assert_array_equal(recording.empty_room(), DEPTH_MM)
