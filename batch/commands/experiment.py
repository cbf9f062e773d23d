"""`poselab experiment`."""

from pathlib import Path
from typing import Annotated

import typer

from poselab_batch.console import progress_bars, say
from poselab_batch.experiments.settings import ExperimentSettings
from poselab_batch.options import Overwrite, Workers, settings_options

NAMES = "sampling, hard-poses, fill-ratio, threshold, thinning, grid, mixtures, ratio or objectives"


@settings_options
def experiment(
    name: Annotated[str, typer.Argument(help=NAMES)],
    train: Annotated[Path, typer.Argument(help="The library of captured poses to train on")],
    test: Annotated[Path, typer.Argument(help="The library from which the benchmark is rendered")],
    settings: ExperimentSettings,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for tables, plots and runs, which experiments share")
    ] = Path("experiments"),
    overwrite: Overwrite = False,
    workers: Workers = None,
) -> None:
    """Repeat one of the papers' experiments, as a table and a plot."""
    from poselab_batch.experiments.results import run_experiment
    from poselab_batch.experiments.runner import Runner
    from poselab_core.poses.library import load_library

    with progress_bars() as progress:
        runner = Runner(load_library(train), load_library(test), output, settings, workers, progress)
        text = run_experiment(name, runner, overwrite)
    typer.echo(text, nl=False)
    say(f"Wrote {output / name}.txt, .csv and .png")
