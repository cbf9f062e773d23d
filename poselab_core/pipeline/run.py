"""Carrying out a recipe. Each stage skips itself if its output is up to date."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from poselab_core.datasets.batches import ImageSource
from poselab_core.datasets.dataset import Dataset
from poselab_core.errors import FileError
from poselab_core.estimation.estimator import Estimator
from poselab_core.evaluation.scoring import evaluate
from poselab_core.forest.model import load_model
from poselab_core.imaging.settings import RenderSettings
from poselab_core.mocap.files import SceneReader
from poselab_core.mocap.settings import ImportSettings
from poselab_core.pipeline.holdout import count_leaked, hold_out
from poselab_core.pipeline.libraries import import_to_file, resample_to_file
from poselab_core.pipeline.recipe import EvaluateStage, PoseSource, Recipe, only
from poselab_core.pipeline.render import render_dataset
from poselab_core.pipeline.sources import open_images
from poselab_core.pipeline.tasks import Cluster
from poselab_core.pipeline.train import train_to_file
from poselab_core.poses.library import PoseLibrary, load_library
from poselab_core.poses.starter import starter_library
from poselab_core.progress import Progress, silent
from poselab_core.storage import check_header, fingerprint, write_text

KIND = "run summary"
VERSION = 1
SUMMARY_FILE = "summary.json"


@dataclass
class Run:
    """A recipe's results, as far as it has stages for them."""

    recipe: Recipe
    render: Callable[..., bool]
    read_scene: SceneReader | None
    """`render` and `read_scene` come from the caller, because they may need Blender."""
    overwrite: bool = False
    workers: int | None = None
    cluster: Cluster | None = None
    progress: Progress = silent

    poses: PoseLibrary = field(init=False)
    resampled: PoseLibrary | None = field(init=False, default=None)
    test_poses: PoseLibrary | None = field(init=False, default=None)
    leaked: int = field(init=False, default=0)
    """Test poses that training starts from too."""
    dataset: Dataset | None = field(init=False, default=None)
    estimator: Estimator | None = field(init=False, default=None)
    test_images: ImageSource | None = field(init=False, default=None)
    summary: dict[str, Any] = field(init=False)
    """`seconds` that each stage took when it last had work to do, and `scores`."""

    @property
    def folder(self) -> Path:
        return Path(self.recipe.output)

    def carry_out(self) -> "Run":
        recipe = self.recipe
        self.summary = self._read_summary()
        self.poses = self._poses(recipe.poses, "import", "poses.npz")
        if recipe.evaluate:
            # Before the long stages, so that a wrong path shows at once.
            self._open_test(recipe.evaluate)
        library = self.poses
        if recipe.resample:
            with self._stage("resample") as options:
                self.resampled = library = resample_to_file(
                    library, self.folder / "resampled.npz", recipe.resample, **options
                )
        if recipe.render:
            with self._stage("render") as options:
                self.render(library, self.folder / "dataset", recipe.render, cluster=self.cluster, **options)
            self.dataset = Dataset(self.folder / "dataset")
        if recipe.train and self.dataset:
            with self._stage("train") as options:
                train_to_file([self.dataset], self.folder / "model.npz", recipe.train, cluster=self.cluster, **options)
        if recipe.evaluate:
            self._evaluate(recipe.evaluate)
        return self

    def _poses(self, source: PoseSource, stage: str, file: str) -> PoseLibrary:
        if source.library:
            return load_library(source.library)
        with self._stage(stage) as options:
            if source.starter:
                return starter_library(part=source.starter, workers=self.workers, progress=options["progress"])
            settings = only(ImportSettings, source)
            return import_to_file(source.mocap, self.folder / file, settings, read_scene=self.read_scene, **options)

    def _open_test(self, stage: EvaluateStage) -> None:
        if stage.images:
            open_images(stage.images)
        elif stage.hold_out:
            self.poses, self.test_poses = hold_out(self.poses, stage.hold_out)
        else:
            self.test_poses = self._poses(stage, "import test poses", "test-poses.npz")
            self.leaked = count_leaked(self.test_poses, self.poses, self.recipe.resample)

    def _evaluate(self, stage: EvaluateStage) -> None:
        model = load_model(self.folder / "model.npz")
        self.estimator = Estimator(model, stage.method)
        if self.test_poses:
            with self._stage("render benchmark") as options:
                settings = RenderSettings.parse({"preset": "benchmark", "parts": model.parts})
                render_dataset(self.test_poses, self.folder / "benchmark", settings, **options)
        self.test_images = open_images(stage.images or self.folder / "benchmark", estimator=self.estimator)
        job = fingerprint(model.made_by["job"], self.test_images.identity, stage.method)
        if self.summary.get("scored") != job:
            with self._stage("evaluate") as options:
                scores = evaluate(self.estimator, self.test_images, workers=self.workers, progress=options["progress"])
                self.summary |= {"scored": job, "scores": scores}

    @contextmanager
    def _stage(self, name: str) -> Iterator[dict[str, Any]]:
        """Times a stage and gives its options. A stage that reports no progress had nothing to do."""
        start, worked = time.perf_counter(), False

        def progress(task: str, done: int, total: int) -> None:
            nonlocal worked
            worked = True
            self.progress(task, done, total)

        yield {"overwrite": self.overwrite, "workers": self.workers, "progress": progress}
        if worked:
            self.summary["seconds"][name] = round(time.perf_counter() - start, 2)
            write_text(self.folder / SUMMARY_FILE, json.dumps(self.summary, indent=1))

    def _read_summary(self) -> dict[str, Any]:
        path, fresh = self.folder / SUMMARY_FILE, {"kind": KIND, "version": VERSION, "seconds": {}}
        if self.folder.is_file():
            raise FileError(self.folder, "is a file; a run needs a folder")
        try:
            summary = json.loads(path.read_bytes()) if path.exists() else fresh
            check_header(path, summary, KIND, VERSION)
        except (ValueError, FileError) as error:
            if self.overwrite:
                return fresh
            raise FileError(
                path, "is not the summary of a run that this PoseLab reads; --overwrite replaces it"
            ) from error
        return fresh | summary
