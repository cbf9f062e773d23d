"""Resample, render, train and score. Each finished run is kept, so experiments resume and share their runs."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np

import poselab_core
from poselab_batch.experiments.settings import ExperimentSettings
from poselab_core.datasets.dataset import Dataset
from poselab_core.errors import FileError
from poselab_core.estimation.estimator import Estimator
from poselab_core.evaluation.metrics import SCORED, Outcomes, joint_measures
from poselab_core.evaluation.scoring import score_images
from poselab_core.forest.settings import TrainSettings
from poselab_core.imaging.settings import RenderSettings
from poselab_core.pipeline.render import render_dataset
from poselab_core.pipeline.train import train_model
from poselab_core.poses.library import PoseLibrary
from poselab_core.presets import preset_path
from poselab_core.progress import Progress, silent
from poselab_core.sampling.coverage import probe_rows
from poselab_core.sampling.quotas import apportion, default_shares
from poselab_core.sampling.resampling import resample
from poselab_core.sampling.settings import ResampleSettings
from poselab_core.settings import Settings
from poselab_core.skeleton.joints import POINT_NAMES
from poselab_core.storage import fingerprint, write_text

THRESHOLDS_CM = (2, 4, 6, 8, 10, 12, 14, 16, 20)

_CODE_SUFFIXES = (".py", ".toml", ".npz")
_PAPER_TYPE_COUNTS = np.array([8699, 7299, 2426])
_LEGS = np.array([name.endswith(("hip", "knee", "ankle")) for name in POINT_NAMES])

Scores = dict[str, float]
"""Percentages under keys such as `offsets/within_10cm/III` or `parts/accuracy/all`, and `poses`."""


@dataclass(frozen=True)
class Arm:
    """One way of choosing the poses to train on."""

    label: str
    poses: ResampleSettings | Literal["captured", "repeated"]
    """`repeated` repeats captured poses up to the default mix."""
    whole_library: bool = False
    """Start from all captured poses, and not from a sample like the paper's."""


@cache
def code_digest() -> str:
    """Of all the code and data that decide a score. A version number would miss an edit or an update from git."""
    folders = (Path(poselab_core.__file__).parent, preset_path(""), Path(__file__).parent)
    files = [file for folder in folders for file in sorted(folder.rglob("*")) if file.suffix in _CODE_SUFFIXES]
    return fingerprint(*(file.read_bytes() for file in files))


def mean_and_spread(runs: list[Scores], key: str) -> tuple[float, float]:
    """The mean over seeds and the sample standard deviation, which is zero for one seed."""
    values = [run[key] for run in runs]
    return float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else 0.0


def _scores(method: str, outcomes: Outcomes) -> Scores:
    every = np.ones(len(outcomes.error_m), bool)
    groups = {"all": (every, SCORED), "upper": (every, SCORED & ~_LEGS), "lower": (every, SCORED & _LEGS)}
    groups |= {name: (outcomes.pose_type == kind, SCORED) for kind, name in enumerate(("I", "II", "III"), 1)}
    scores: Scores = {}
    for group, (images, joints) in groups.items():
        errors_m, visible = outcomes.error_m[images][:, joints], outcomes.visible[images][:, joints]
        measures = {"precision": 0.0} | joint_measures(errors_m, visible)
        scores |= {f"{method}/{measure}/{group}": 100 * value for measure, value in measures.items()}
    for threshold_cm in THRESHOLDS_CM:
        # Scaling the errors moves the measures' 10 cm to this threshold.
        measures = joint_measures(outcomes.error_m[:, SCORED] * 10 / threshold_cm, outcomes.visible[:, SCORED])
        scores |= {f"{method}/{measure}/{threshold_cm} cm": 100 * value for measure, value in measures.items()}
    return scores


def _like_the_papers(library: PoseLibrary, count: int) -> PoseLibrary:
    """Up to `count` of the poses, with the types in the proportions of the paper's."""
    pools = [np.flatnonzero(library.pose_type == kind) for kind in (1, 2, 3)]
    quotas = apportion(count, _PAPER_TYPE_COUNTS)
    rows = [pool[probe_rows(len(pool), quota)] for pool, quota in zip(pools, quotas, strict=True)]
    return library.select(np.concatenate(rows))


def _repeated(library: PoseLibrary, count: int, seed: int) -> PoseLibrary:
    random = np.random.default_rng(seed)
    quotas = apportion(count, default_shares(library.type_counts(), count))
    pools = [random.permutation(np.flatnonzero(library.pose_type == kind)) for kind in (1, 2, 3)]
    return library.select(np.concatenate([np.resize(pool, quota) for pool, quota in zip(pools, quotas, strict=True)]))


@dataclass
class Runner:
    """Runs arms on one training library against the benchmark rendered from one test library."""

    train: PoseLibrary
    test: PoseLibrary
    folder: Path
    settings: ExperimentSettings
    workers: int | None = None
    progress: Progress = field(default=silent)

    @cached_property
    def _test_settings(self) -> RenderSettings:
        images = {} if self.settings.test_images is None else {"images": self.settings.test_images}
        return RenderSettings.parse({"preset": "benchmark", **images})

    @cached_property
    def _test_identity(self) -> str:
        return fingerprint(self.test.fingerprint(), self._test_settings.model_dump(mode="json"), code_digest())

    @cached_property
    def identity(self) -> str:
        """Of the poses, the test images and PoseLab itself."""
        return fingerprint(self.train.fingerprint(), self._test_identity)

    @cached_property
    def benchmark(self) -> Dataset:
        folder = self.folder / "runs" / f"benchmark-{self._test_identity}"
        render_dataset(self.test, folder, self._test_settings, workers=self.workers)
        return Dataset(folder)

    def run(self, arm: Arm) -> list[Scores]:
        """The arm's scores for each seed. Arms share their seeds, and so their bodies and cameras."""
        scores = []
        for seed in range(self.settings.seeds):
            self.progress(arm.label, seed, self.settings.seeds)
            scores.append(self._run_once(arm, seed))
        self.progress(arm.label, self.settings.seeds, self.settings.seeds)
        return scores

    def remembered(self, stages: tuple[Settings | str | int | None, ...], measure: Callable[[], Scores]) -> Scores:
        """The kept scores of the run that `stages` describe, which is measured if it is new."""
        described = [each.model_dump(mode="json") if isinstance(each, Settings) else each for each in stages]
        path = self.folder / "runs" / f"{fingerprint(self.identity, described)}.json"
        if not path.exists():
            write_text(path, json.dumps({"stages": described, "scores": measure()}, indent=1))
        return read_json(path)["scores"]

    def _run_once(self, arm: Arm, seed: int) -> Scores:
        stages = (
            None if arm.whole_library else self.settings.paper_poses,
            arm.poses if isinstance(arm.poses, str) else arm.poses.replace(seed=seed),
            RenderSettings.parse({"images": self.settings.images, "seed": seed}),
            TrainSettings.parse({"preset": "quick", "seed": seed}),
        )
        return self.remembered(stages, lambda: self._measure(*stages))

    def _measure(
        self, captured: int | None, poses: ResampleSettings | str, rendering: RenderSettings, training: TrainSettings
    ) -> Scores:
        benchmark = self.benchmark
        library = self.train if captured is None else _like_the_papers(self.train, captured)
        if isinstance(poses, ResampleSettings):
            library = resample(library, poses, workers=self.workers)
        elif poses == "repeated":
            library = _repeated(library, rendering.images, rendering.seed)
        with TemporaryDirectory(dir=self.folder / "runs") as scratch:
            render_dataset(library, Path(scratch, "images"), rendering, workers=self.workers)
            model = train_model([Dataset(Path(scratch, "images"))], training, workers=self.workers)
        scores: Scores = {"poses": len(library)}
        for estimator in (Estimator(model, "offsets"), Estimator(model, "parts")):
            outcomes = score_images(estimator, benchmark, segmentation=False, workers=self.workers)
            scores |= _scores(estimator.method, outcomes)
        return scores


def read_json(path: Path) -> dict[str, Any]:
    """A record that an experiment wrote."""
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise FileError(path, "is damaged; delete it and run the experiment again") from error
    if not isinstance(record, dict):
        raise FileError(path, "is not an experiment's record; delete it or name another folder")
    return record
