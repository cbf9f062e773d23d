"""`poselab render`."""

from pathlib import Path
from typing import Annotated

import typer

from poselab_batch.console import progress_bars
from poselab_batch.options import Overwrite, Scheduler, Shard, Workers, settings_options
from poselab_core.pipeline.recipe import RenderStage
from poselab_core.pipeline.tasks import Share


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
    """Render a pose library as labelled depth images.

    Presets: default, benchmark, paper, full_circle, overhead.
    """
    from poselab_batch.blender import render_stage
    from poselab_batch.cluster import connect
    from poselab_core.poses.library import load_library

    library, share = load_library(poses), Share.parse(shard)
    with connect(scheduler) as cluster, progress_bars() as progress:
        complete = render_stage(
            library,
            output.absolute() if cluster else output,
            settings,
            cluster,
            overwrite=overwrite,
            share=share,
            workers=workers,
            progress=progress,
        )
    typer.echo(
        f"{output}: {settings.images:,} images" if complete else f"{output}: share {shard} is done; others remain"
    )
