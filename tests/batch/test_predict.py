import json

import numpy as np
import pytest
from furnished_rooms import furniture, person, shoot
from PIL import Image
from typer.testing import CliRunner

from poselab_batch.cli import build_app
from poselab_core.datasets.frames import Recording
from poselab_core.datasets.joints_csv import read_joints, write_joints
from poselab_core.errors import PoseLabError
from poselab_core.estimation.estimator import Estimator
from poselab_core.forest.model import load_model
from poselab_core.imaging.camera import sensor_intrinsics
from poselab_core.pipeline import predict
from poselab_core.pipeline.takes import load_take
from poselab_core.poses.library import load_library
from poselab_core.progress import Cancelled, silent

NAMES = ["f1", "f2", "f10"]


def run(*arguments):
    return CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """A person, nobody, and the person 30 cm further to the camera's right."""
    folder = tmp_path_factory.mktemp("frames")
    shots = [shoot(furniture(), person("star")), shoot(furniture()), shoot(furniture(), person("star", x=0.3))]
    for name, shot in zip(NAMES, shots, strict=True):
        Image.fromarray(shot.depth_mm).save(folder / f"{name}.png")
    (folder / "camera.json").write_text(json.dumps(sensor_intrinsics("kinect_v1")._asdict()))
    write_joints(folder / "joints.csv", [("f1", shots[0].points[0]), ("f10", shots[2].points[0])])
    return folder


def test_predict_writes_joints_previews_and_the_take(workshop, frames, tmp_path):
    outputs = ["--preview", tmp_path / "seen", "--bvh", tmp_path / "take.bvh", "--poses", tmp_path / "take.npz"]
    said = run("predict", workshop / "model.npz", frames, "-o", tmp_path / "out.csv", "--fps", 2, *outputs)
    assert "2 of 3 frames" in said
    assert (tmp_path / "out.csv").read_text().startswith("frame,joint,x,y,z,confidence\nf1,pelvis,")
    found, true = read_joints(tmp_path / "out.csv", NAMES), read_joints(frames / "joints.csv", NAMES)
    assert np.isnan(found[1]).all()
    assert np.nanmedian(np.linalg.norm(found - true, axis=2)) < 0.05
    assert sorted(path.stem for path in (tmp_path / "seen").iterdir()) == sorted(["animation", *NAMES])
    assert Image.open(tmp_path / "seen" / "animation.gif").n_frames == 3
    assert load_library(tmp_path / "take.npz").source_frame.tolist() == [0, 2]
    pelvis = load_take(tmp_path / "take.bvh").pelvis
    np.testing.assert_allclose(pelvis[2] - pelvis[0], (0.3, 0, 0), atol=0.06)


def test_evaluate_scores_a_recording_against_its_joints(workshop, frames):
    assert json.loads(run("evaluate", workshop / "model.npz", frames, "--json"))["overall"]["within_10cm"] > 0.9


def test_a_finished_table_is_left_alone_and_no_other_is_replaced(workshop, frames, tmp_path):
    table = tmp_path / "out.csv"
    command = ["predict", workshop / "model.npz", frames / "f1.png", "-o", table]
    said, written = run(*command), table.stat().st_mtime_ns
    assert (run(*command), table.stat().st_mtime_ns) == (said, written)
    with pytest.raises(PoseLabError, match="--overwrite"):
        run(*command, "--method", "offsets")
    original = table.read_text()
    table.write_text("edited")
    with pytest.raises(PoseLabError, match="--overwrite"):
        run(*command)
    with pytest.raises(PoseLabError, match="holds the frames"):
        run(*command, "--overwrite", "--preview", frames)
    assert table.read_text() == "edited"
    run(*command, "--overwrite")
    assert table.read_text() == original


@pytest.mark.parametrize(("method", "track", "first"), [("fit", False, 2), ("offsets", False, 0), ("fit", True, 0)])
def test_an_interrupted_prediction_ends_with_the_same_files(
    workshop, frames, tmp_path, monkeypatch, method, track, first
):
    """Independent frames resume; another method, or tracking, takes nothing from the broken run."""
    model, seen = load_model(workshop / "model.npz"), []

    def carry_out(folder, method, progress):
        takes = [folder / "take.bvh"] * (method == "fit")
        options = {"takes": takes, "track": track, "overwrite": True, "workers": 1, "progress": progress}
        predict.predict_to_files(Estimator(model, method), Recording(frames), folder / "out.csv", **options)
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    def stop_in_last_frame(task, done, total):
        if done == total:
            raise Cancelled

    unbroken = carry_out(tmp_path / "unbroken", method, silent)
    monkeypatch.setattr(predict, "FRAMES_PER_STRETCH", 1)
    with pytest.raises(Cancelled):
        carry_out(tmp_path / "broken", "fit", stop_in_last_frame)
    assert carry_out(tmp_path / "broken", method, lambda task, done, total: seen.append(done)) == unbroken
    assert seen == list(range(first, 4))


def test_export_writes_a_library_as_bvh_once(workshop, tmp_path):
    command = ["export", workshop / "poses.npz", "-o", tmp_path / "poses.bvh"]
    run(*command)
    written = (tmp_path / "poses.bvh").stat().st_mtime_ns
    run(*command)
    assert (tmp_path / "poses.bvh").stat().st_mtime_ns == written
    assert "Frames: 300\n" in (tmp_path / "poses.bvh").read_text()
    with pytest.raises(PoseLabError, match="--overwrite"):
        run(*command, "--fps", "3")
