"""MSIG against the parts objective (Pons-Moll et al.), by the number of training images and by tree depth."""

from collections.abc import Callable
from functools import cache, partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from poselab_batch.experiments.runner import Runner, Scores, mean_and_spread
from poselab_batch.tables import aligned
from poselab_core.datasets.dataset import Dataset
from poselab_core.estimation.estimator import Estimator
from poselab_core.evaluation.metrics import SCORED, summarise
from poselab_core.evaluation.scoring import score_images
from poselab_core.forest.settings import TrainSettings
from poselab_core.imaging.settings import RenderSettings
from poselab_core.pipeline.render import render_dataset
from poselab_core.pipeline.train import train_model
from poselab_core.poses.library import PoseLibrary
from poselab_core.sampling.resampling import resample
from poselab_core.sampling.settings import ResampleSettings

NAME = "objectives"
TITLE = "MSIG against parts, by training images and tree depth"
COLUMNS = ("surface 5 cm", "joints 10 cm", "all joints 10 cm", "all joints 20 cm")
"""Percentages of pixels, of joints by the fit, and of frames whose 14 joints are all within the distance."""

_OBJECTIVES = ("parts", "msig")
_SHALLOW_DEPTHS = (12, 16)


class Trial(NamedTuple):
    images: int
    depth: int
    objective: str


def _trials(images: int) -> list[Trial]:
    full_depth = TrainSettings().depth
    sizes = [(max(images // share, 1), full_depth) for share in (16, 4)]
    sizes += [(images, depth) for depth in (*_SHALLOW_DEPTHS, full_depth)]
    return [Trial(*size, objective) for size, objective in product(sizes, _OBJECTIVES)]


def _score(
    runner: Runner, poses: Callable[[], PoseLibrary], folder: Path, rendering: RenderSettings, training: TrainSettings
) -> Scores:
    render_dataset(poses(), folder, rendering, workers=runner.workers)
    estimator = Estimator(train_model([Dataset(folder)], training, workers=runner.workers), "fit")
    outcomes = score_images(estimator, runner.benchmark, workers=runner.workers)
    overall, worst_m = summarise(outcomes, rendered=True)["overall"], outcomes.error_m[:, SCORED].max(axis=1)
    shares = (overall["correspondence_5cm"], overall["within_10cm"], np.mean(worst_m <= 0.1), np.mean(worst_m <= 0.2))
    return {column: 100 * float(share) for column, share in zip(COLUMNS, shares, strict=True)}


def run_trials(runner: Runner) -> dict[Trial, list[Scores]]:
    """Each trial's scores for each seed, with the default resampling, rendering and forest."""
    results: dict[Trial, list[Scores]] = {trial: [] for trial in _trials(runner.settings.images)}
    for seed in range(runner.settings.seeds):
        resampling = ResampleSettings(seed=seed)
        poses = cache(partial(resample, runner.train, resampling, workers=runner.workers))
        with TemporaryDirectory(dir=runner.folder / "runs") as scratch:
            for done, (trial, scores) in enumerate(results.items()):
                runner.progress(f"Seed {seed}", done, len(results))
                rendering = RenderSettings(images=trial.images, seed=seed)
                training = TrainSettings.parse({"objective": trial.objective, "depth": trial.depth, "seed": seed})
                measure = partial(_score, runner, poses, Path(scratch, str(trial.images)), rendering, training)
                scores.append(runner.remembered((NAME, resampling, rendering, training), measure))
    return results


def table_text(results: dict[Trial, list[Scores]]) -> str:
    rows = [
        [
            trial.objective,
            f"{trial.images:,}",
            str(trial.depth),
            *(f"{mean_and_spread(runs, column)[0]:.1f}" for column in COLUMNS),
        ]
        for trial, runs in results.items()
    ]
    seeds = len(next(iter(results.values())))
    return f"{TITLE}\n\n{aligned([['objective', 'images', 'depth', *COLUMNS], *rows])}\n\nPercent; seeds: {seeds}\n"


def csv_rows(results: dict[Trial, list[Scores]]) -> list[list[object]]:
    rows = [
        [*trial, seed, *(round(run[column], 3) for column in COLUMNS)]
        for trial, runs in results.items()
        for seed, run in enumerate(runs)
    ]
    return [[*Trial._fields, "seed", *COLUMNS], *rows]


def plot(results: dict[Trial, list[Scores]]) -> Figure:
    """A row of panels against images at full depth, and one against depth with all images."""
    figure = Figure(figsize=(12, 5.6), layout="constrained")
    figure.suptitle(TITLE)
    panels, largest = figure.subplots(2, len(COLUMNS)), max(results)
    for row, (varied, fixed) in zip(panels, (("images", "depth"), ("depth", "images")), strict=True):
        for (axes, column), objective in product(zip(row, COLUMNS, strict=True), _OBJECTIVES):
            trials = [t for t in results if t.objective == objective and getattr(t, fixed) == getattr(largest, fixed)]
            places = [getattr(trial, varied) for trial in trials]
            axes.plot(places, [mean_and_spread(results[trial], column)[0] for trial in trials], "o-", label=objective)
            axes.set(xlabel=varied, ylabel=f"{column} (%)", xscale="log" if varied == "images" else "linear")
            axes.set_xticks(places, [f"{place:,}" for place in places])
            axes.minorticks_off()
    panels[0, 0].legend(frameon=False)
    return figure
