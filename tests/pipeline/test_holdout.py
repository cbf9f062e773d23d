from dataclasses import replace

import numpy as np
import pytest

from poselab_core.errors import PoseLabError
from poselab_core.imaging.settings import RenderSettings
from poselab_core.pipeline.holdout import count_leaked, hold_out
from poselab_core.pipeline.recipe import load_recipe, only
from poselab_core.pipeline.render import render_dataset
from poselab_core.pipeline.run import Run
from poselab_core.poses.library import load_library, save_library
from poselab_core.progress import Cancelled
from poselab_core.sampling.settings import ResampleSettings


@pytest.fixture
def captured(workshop):
    """Three clips that take turns."""
    library = load_library(workshop / "poses.npz")
    clips = {"source_files": ("yoga/01.bvh", "yoga/02.bvh", "walk/01.bvh"), "source_index": np.arange(300) % 3}
    return replace(library, synthesized=np.zeros(300, bool), **clips)


def test_held_out_clips_are_the_test_poses_and_reach_no_training_image(captured, tmp_path):
    def render(library, folder, stage, **options):
        render_dataset(library, folder, only(RenderSettings, stage), **options)

    def stop_at_training(task, done, total):
        if task == "Training":
            raise Cancelled

    save_library(captured, tmp_path / "poses.npz")
    (tmp_path / "yoga.toml").write_text(
        '[poses]\nlibrary = "poses.npz"\n[render]\nimages = 60\nbodies = "paper"\n[train]\n'
        '[evaluate]\nhold_out = "yoga/02"\n'
    )
    run = Run(load_recipe(tmp_path / "yoga.toml"), render, None, progress=stop_at_training)
    with pytest.raises(Cancelled):
        run.carry_out()
    np.testing.assert_array_equal(run.test_poses.rotations, captured.rotations[1::3])
    assert set(run.dataset.batch(0).facts.source_index) == {0, 2}


@pytest.mark.parametrize(
    ("patterns", "message"),
    [(("pilates",), "^hold_out: 'pilates' matches no"), (("yoga", "walk"), "no poses to train")],
)
def test_a_hold_out_that_cannot_work_is_refused(captured, patterns, message):
    with pytest.raises(PoseLabError, match=message):
        hold_out(captured, patterns)


def test_nothing_is_held_out_of_a_resampled_library(captured):
    with pytest.raises(PoseLabError, match="needs captured poses"):
        hold_out(replace(captured, synthesized=np.arange(300) == 7), ("walk",))


def test_test_poses_count_as_leaked_unless_a_weight_leaves_them_out(captured):
    test = captured.select(slice(30))
    assert count_leaked(test, captured.select(slice(20, None)), None) == 10
    assert count_leaked(test, captured, ResampleSettings(weights=["yoga=0"])) == 10
