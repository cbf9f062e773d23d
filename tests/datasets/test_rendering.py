import json
import shutil

import numpy as np
import pytest
import zstandard

from poselab_core.body.parts import own_parts
from poselab_core.datasets.dataset import Dataset
from poselab_core.errors import FileError
from poselab_core.imaging.camera import unproject
from poselab_core.imaging.settings import RenderSettings
from poselab_core.pipeline.render import render_dataset
from poselab_core.pipeline.tasks import Share
from poselab_core.poses.library import load_library
from poselab_core.poses.types import leans_or_raises_leg
from poselab_core.progress import Cancelled

SETTINGS = RenderSettings(images=900, bodies="paper")


@pytest.fixture
def library(workshop):
    return load_library(workshop / "poses.npz")


@pytest.fixture
def copy(workshop, tmp_path):
    return shutil.copytree(workshop / "dataset", tmp_path / "dataset")


def test_numpy_and_zstandard_alone_read_an_image(workshop):
    manifest = json.loads((workshop / "dataset/manifest.json").read_text())
    with np.load(workshop / "dataset" / manifest["shards"][1]["file"]) as shard:
        start, end = shard["image_bounds"][5:7]
        record = zstandard.decompress(shard["images"][start:end].tobytes())
    run_count, pixel_count = np.frombuffer(record, "<u4", 2).tolist()
    runs = np.frombuffer(record, "<u2", 3 * run_count, 8).reshape(-1, 3)
    mask, depth = np.zeros((240, 320), bool), np.zeros((240, 320), np.uint16)
    for row, first, last in runs:
        mask[row, first:last] = True
    depth[mask] = np.frombuffer(record, "<u2", pixel_count, 8 + 6 * run_count)
    np.testing.assert_array_equal(depth, Dataset(workshop / "dataset")[256 + 5]["depth_mm"])


def test_images_take_under_30_kilobytes(workshop):
    assert sum(path.stat().st_size for path in (workshop / "dataset").iterdir()) / 900 < 30_000


def test_visibility_follows_its_definition(workshop):
    dataset, hidden = Dataset(workshop / "dataset"), 0
    for index in range(0, 900, 45):
        image = dataset[index]
        points = unproject(image["depth_mm"], dataset.intrinsics)
        for joint, own, visible in zip(image["joints"], own_parts("shotton31"), image["visible"], strict=True):
            nearest = np.linalg.norm(points[own[image["labels"]]] - joint, axis=1).min(initial=1)
            assert visible == (nearest <= 0.15) or abs(nearest - 0.15) < 1e-4
        hidden += (~image["visible"]).sum()
    assert 0 < hidden < 100


def test_the_benchmark_keeps_to_its_protocol(library, tmp_path):
    render_dataset(library, tmp_path, RenderSettings(preset="benchmark", images=255))
    facts = Dataset(tmp_path).batch(0).facts
    assert np.bincount(facts.pose_type).tolist() == [0, 85, 85, 85]
    assert leans_or_raises_leg(library.joints[facts.pose[facts.pose_type == 2]]).all()
    axes, shift = facts.world_to_camera[:, :, :3], facts.world_to_camera[:, :, 3]
    heights = -np.einsum("nij,ni->nj", axes, shift)[:, 2]
    assert 0.85 <= heights.min() < heights.max() <= 1.2
    assert 30 < np.degrees(np.abs(np.arctan2(axes[:, 2, 0], axes[:, 2, 1]))).max() <= 35
    assert not facts.mirrored.any()


def test_the_papers_views_show_each_pose_three_times(library, tmp_path):
    render_dataset(library, tmp_path, RenderSettings(preset="paper", images=6))
    facts = Dataset(tmp_path).batch(0).facts
    forward = facts.world_to_camera[:, 2]
    np.testing.assert_allclose(np.degrees(np.arctan2(-forward[:, 0], forward[:, 1])), [0, 30, -30] * 2, atol=1e-3)
    assert len(set(facts.pose[:3])) == len(set(facts.pose[3:])) == 1


def test_threads_shares_and_interruptions_change_nothing(library, workshop, tmp_path):
    def stop_midway(task, done, total):
        if done >= 256:
            raise Cancelled

    with pytest.raises(Cancelled):
        render_dataset(library, tmp_path, SETTINGS, workers=1, progress=stop_midway)
    with pytest.raises(FileError, match="unfinished"):
        Dataset(tmp_path)
    assert not render_dataset(library, tmp_path, SETTINGS, share=Share(2, 2), workers=3)
    assert render_dataset(library, tmp_path, SETTINGS, share=Share(1, 2), workers=1)
    assert Dataset(tmp_path).identity == Dataset(workshop / "dataset").identity


def test_a_finished_dataset_is_left_alone(library, copy):
    before = {path: path.stat().st_mtime_ns for path in copy.iterdir()}
    assert render_dataset(library, copy, SETTINGS)
    with pytest.raises(FileError, match="--overwrite"):
        render_dataset(library, copy, SETTINGS.replace(seed=1))
    assert {path: path.stat().st_mtime_ns for path in copy.iterdir()} == before


def test_overwriting_removes_only_the_old_dataset(library, copy):
    (copy / "notes.txt").write_text("mine")
    (copy / "shard-of-my-own.npz").write_text("mine")
    render_dataset(library, copy, SETTINGS.replace(images=3), overwrite=True)
    assert len(Dataset(copy)) == 3
    assert len(list(copy.iterdir())) == 4


def test_a_job_that_loses_its_folder_leaves_the_winner_whole(library, tmp_path):
    def rival(task, done, total):
        if done == 256:
            render_dataset(library, tmp_path, SETTINGS.replace(images=3), overwrite=True)

    with pytest.raises(FileError, match="taken over"):
        render_dataset(library, tmp_path, SETTINGS.replace(images=300), workers=1, progress=rival)
    assert len(Dataset(tmp_path).batch(0).facts.pose) == 3
    assert len(list(tmp_path.iterdir())) == 2


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-2000])


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def move_the_joints(path):
    with np.load(path) as shard:
        arrays = dict(shard)
    np.savez(path, **arrays | {"joints": arrays["joints"] + 1})


@pytest.mark.parametrize("damage", [cut_short, flip_a_bit, move_the_joints, lambda path: path.unlink()])
def test_a_damaged_shard_is_named_and_rendering_again_mends_it(library, workshop, copy, damage):
    shard = sorted(copy.glob("shard-*"))[1]
    damage(shard)
    with pytest.raises(FileError, match=shard.name):
        Dataset(copy).batch(1)
    render_dataset(library, copy, SETTINGS)
    np.testing.assert_array_equal(
        Dataset(copy).batch(1).pictures.data, Dataset(workshop / "dataset").batch(1).pictures.data
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "format version 2"),
        ({"camera": {"width": 32, "height": 24, "fx": 99, "fy": 99, "cx": 1, "cy": 1}}, "camera"),
        ({"shards": [{"file": "../poses.npz", "images": 1, "checksum": ""}]}, "damaged"),
    ],
)
def test_an_altered_manifest_is_refused(copy, change, message):
    path = copy / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(FileError, match=message):
        Dataset(copy).batch(0)
