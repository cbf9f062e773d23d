import csv

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from poselab_batch.cli import build_app
from poselab_batch.commands.experiment import NAMES
from poselab_batch.experiments import runner as runner_module
from poselab_batch.experiments.catalogue import EXPERIMENTS
from poselab_batch.experiments.results import run_experiment
from poselab_batch.experiments.runner import Runner
from poselab_batch.experiments.settings import ExperimentSettings
from poselab_batch.report.coverage import coverage_figure
from poselab_core.errors import FileError, PoseLabError
from poselab_core.poses.library import save_library
from poselab_core.poses.starter import starter_library
from poselab_core.progress import Cancelled
from poselab_core.sampling.resampling import resample
from poselab_core.sampling.settings import ResampleSettings

TINY = ExperimentSettings(images=60, seeds=2, test_images=12)


@pytest.fixture(scope="module")
def libraries():
    return starter_library(60, part="train"), starter_library(30, part="test")


def test_an_experiment_resumes_shares_runs_and_keeps_other_results(libraries, tmp_path, monkeypatch):
    trainings, train_model = [], runner_module.train_model

    def counted(*arguments, **options):
        trainings.append(1)
        return train_model(*arguments, **options)

    def stop_after_three(task, done, total):
        if len(trainings) == 3:
            raise Cancelled

    monkeypatch.setattr(runner_module, "train_model", counted)
    with pytest.raises(Cancelled):
        run_experiment("sampling", Runner(*libraries, tmp_path, TINY, progress=stop_after_three))
    assert not (tmp_path / "sampling.csv").exists()

    for name, library in zip(("train.npz", "test.npz"), libraries, strict=True):
        save_library(library, tmp_path / name)
    command = ["experiment", "sampling", str(tmp_path / "train.npz"), str(tmp_path / "test.npz"), "-o", str(tmp_path)]
    result = CliRunner().invoke(build_app(), [*command, "--images", "60", "--seeds", "2", "--test-images", "12"])
    assert result.exit_code == 0, result.output
    run_experiment("threshold", Runner(*libraries, tmp_path, TINY))
    assert len(trainings) == 6

    by_type, by_threshold = (
        list(csv.DictReader((tmp_path / f"{name}.csv").read_text().splitlines())) for name in ("sampling", "threshold")
    )
    captured = [float(row["offsets/within_10cm/all"]) for row in by_type if row["arm"] == "as captured"]
    assert f"{np.mean(captured):.1f} +-{np.std(captured, ddof=1):.1f}" in result.stdout
    curve = [float(by_threshold[0][f"offsets/within_10cm/{size} cm"]) for size in (4, 10, 20)]
    assert curve[0] < curve[1] == captured[0] < curve[2]
    assert Image.open(tmp_path / "threshold.png").width > 500

    with pytest.raises(FileError, match="--overwrite"):
        run_experiment("sampling", Runner(*libraries, tmp_path, TINY.replace(seeds=1)))
    assert "of 1 seeds" in run_experiment("sampling", Runner(*libraries, tmp_path, TINY.replace(seeds=1)), True)


def test_runs_of_another_version_of_the_code_are_not_reused(libraries, tmp_path, monkeypatch):
    def scores_with(source, scores):
        (tmp_path / "core/kernel.py").write_text(source)
        runner_module.code_digest.cache_clear()
        return Runner(*libraries, tmp_path, TINY).remembered(("run",), lambda: scores)

    (tmp_path / "core").mkdir()
    monkeypatch.setattr(runner_module.poselab_core, "__file__", str(tmp_path / "core/__init__.py"))
    found = [scores_with(source, {"poses": count}) for count, source in enumerate(["old", "old", "new"])]
    runner_module.code_digest.cache_clear()
    assert found == [{"poses": 0}, {"poses": 0}, {"poses": 2}]


@pytest.mark.parametrize("name", ["fill-ratio", "thinning", "grid", "mixtures", "ratio"])
def test_each_of_the_papers_experiments_runs(libraries, tmp_path_factory, name):
    folder = tmp_path_factory.getbasetemp() / "experiments"
    run_experiment(name, Runner(*libraries, folder, TINY.replace(seeds=1, images=30)))
    poses = [int(row["poses"]) for row in csv.DictReader((folder / f"{name}.csv").read_text().splitlines())]
    assert len(poses) >= 3
    if name == "thinning":
        assert poses[::2] == poses[1::2]
    if name == "fill-ratio":
        assert poses[0] < poses[1] < poses[2]


def test_mistakes_are_named(libraries, tmp_path):
    train, test = libraries
    with pytest.raises(PoseLabError, match="did you mean 'mixtures'"):
        run_experiment("mixture", Runner(train, test, tmp_path, TINY))
    with pytest.raises(PoseLabError, match="test library needs poses of all three types"):
        run_experiment("grid", Runner(train, test.select(test.pose_type == 1), tmp_path, TINY))
    assert not any(tmp_path.iterdir())


def test_the_objectives_experiment_tabulates_both_at_each_size_and_depth(libraries, tmp_path):
    run_experiment("objectives", Runner(*libraries, tmp_path, ExperimentSettings(images=64, seeds=1, test_images=6)))
    rows = list(csv.DictReader((tmp_path / "objectives.csv").read_text().splitlines()))
    assert [row["objective"] for row in rows] == ["parts", "msig"] * 5
    assert float(rows[-1]["surface 5 cm"]) > float(rows[1]["surface 5 cm"])
    assert (tmp_path / "objectives.png").stat().st_size > 10_000


def test_the_help_names_every_experiment():
    assert all(name in NAMES for name in EXPERIMENTS)


def test_the_coverage_figure_has_the_panels_that_apply(libraries):
    train, test = libraries
    resampled = resample(train, ResampleSettings(count=100))
    assert len(coverage_figure(train, resampled, test).axes) == 6
    assert len(coverage_figure(train.select(slice(1))).axes) == 2
