"""`poselab train`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from poselab_batch.cluster import as_workers_see
from poselab_batch.commands.sharing import run_share
from poselab_batch.console import say
from poselab_batch.options import Overwrite, Scheduler, Shard, Workers, settings_options
from poselab_core.forest.settings import TrainSettings


@settings_options
def train(
    datasets: Annotated[list[Path], typer.Argument(help="Datasets, or folders exported from them")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model to write (.npz)")],
    settings: TrainSettings,
    overwrite: Overwrite = False,
    workers: Workers = None,
    shard: Shard = "1/1",
    scheduler: Scheduler = None,
) -> None:
    """Train a forest on rendered images."""
    from poselab_core.pipeline.sources import open_images
    from poselab_core.pipeline.train import train_to_file
    from poselab_core.storage import read_header

    sources = [open_images(as_workers_see(path, scheduler)) for path in datasets]
    if not run_share(partial(train_to_file, sources, settings=settings), output, overwrite, workers, shard, scheduler):
        return
    made_by = read_header(output)["made_by"]
    if (fewest := min(made_by["images_by_tree"])) < made_by["images"]:
        say(
            f"Within {settings.memory_gb:g} GB each tree learned from its own {fewest:,} or so images; see --memory-gb."
        )
    typer.echo(
        f"{output}: {settings.trees} trees from {made_by['images']:,} images, {output.stat().st_size / 1e6:.1f} MB"
    )
