"""`poselab render`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from poselab_batch.commands.sharing import run_share
from poselab_batch.options import Overwrite, Scheduler, Shard, Workers, settings_options
from poselab_core.pipeline.recipe import RenderStage


@settings_options
def render(
    poses: Annotated[Path, typer.Argument(help="A pose library")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The dataset folder to write")],
    settings: RenderStage,
    overwrite: Overwrite = False,
    workers: Workers = None,
    shard: Shard = "1/1",
    scheduler: Scheduler = None,
) -> None:
    """Render a pose library as labelled depth images."""
    from poselab_batch.blender import render_stage
    from poselab_core.poses.library import load_library

    stage = partial(render_stage, load_library(poses), stage=settings)
    if run_share(stage, output, overwrite, workers, shard, scheduler):
        typer.echo(f"{output}: {settings.images:,} images")
