import shutil

import numpy as np
import OpenEXR
import pytest
from PIL import Image

from poselab_core.datasets.dataset import Dataset
from poselab_core.datasets.exported import export_frames
from poselab_core.errors import FileError
from poselab_core.imaging.settings import RenderSettings
from poselab_core.pipeline.render import render_dataset
from poselab_core.pipeline.sources import open_images
from poselab_core.poses.library import load_library
from poselab_core.progress import Cancelled


@pytest.fixture(scope="module")
def dataset(workshop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset")
    render_dataset(load_library(workshop / "poses.npz"), folder, RenderSettings(images=12, bodies="paper", chairs=1))
    return Dataset(folder)


def assert_same_images(exported, dataset):
    assert (exported.intrinsics, exported.parts) == (dataset.intrinsics, dataset.parts)
    assert (exported.batch_sizes, exported.source_files) == (dataset.batch_sizes, dataset.source_files)
    for found, wanted in zip(exported.batch(0), dataset.batch(0), strict=True):
        for column, original in zip(found, wanted, strict=True):
            np.testing.assert_array_equal(column, original, strict=True)


@pytest.mark.parametrize("depth_format", ["png", "exr"])
def test_an_export_loses_nothing_and_other_programs_read_it(dataset, tmp_path, depth_format):
    export_frames(dataset, tmp_path, depth_format)
    assert_same_images(open_images(tmp_path), dataset)
    if depth_format == "png":
        depth_mm = np.array(Image.open(tmp_path / "000003.png"))
    else:
        depth_mm = 1000 * OpenEXR.File(str(tmp_path / "000003.exr")).channels()["Z"].pixels
    np.testing.assert_allclose(depth_mm, dataset[3]["depth_mm"], atol=1e-3)
    np.testing.assert_array_equal(Image.open(tmp_path / "labels" / "000003.png"), dataset[3]["labels"])


def test_a_broken_export_is_not_used_and_resumes(dataset, tmp_path):
    def cancel(*_):
        raise Cancelled

    with pytest.raises(Cancelled):
        export_frames(dataset, tmp_path, progress=cancel)
    (tmp_path / "000005.png").unlink()
    kept = (tmp_path / "000004.png").stat().st_mtime_ns
    with pytest.raises(FileError, match="unfinished"):
        open_images(tmp_path)
    export_frames(dataset, tmp_path)
    assert_same_images(open_images(tmp_path), dataset)
    assert (tmp_path / "000004.png").stat().st_mtime_ns == kept


def test_only_overwrite_replaces_and_only_our_own_files(dataset, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FileError, match="other files"):
        export_frames(dataset, tmp_path)
    export_frames(dataset, tmp_path, overwrite=True)
    with pytest.raises(FileError, match="another dataset or format"):
        export_frames(dataset, tmp_path, "exr")
    export_frames(dataset, tmp_path, "exr", overwrite=True)
    assert not list(tmp_path.glob("*.png"))
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_frames_may_be_deleted_but_not_spoilt(dataset, tmp_path):
    export_frames(dataset, tmp_path)
    identity = open_images(tmp_path).identity
    (tmp_path / "000000.png").unlink()
    exported = open_images(tmp_path)
    assert exported.identity != identity
    np.testing.assert_array_equal(exported.batch(0).facts.joints, dataset.batch(0).facts.joints[1:])
    shutil.copy(tmp_path / "000001.png", tmp_path / "labels" / "000001.png")
    with pytest.raises(FileError, match="values outside"):
        exported.batch(0)
