"""`poselab info`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from poselab_batch.console import progress_bars
from poselab_batch.options import AsJson, settings_options
from poselab_batch.tables import facts_text
from poselab_core.mocap.settings import ImportSettings


@settings_options
def info(
    file: Annotated[Path, typer.Argument(help="A motion file, pose library, dataset, frames folder, model or recipe")],
    *,
    as_json: AsJson = False,
    against: Annotated[
        Path | None, typer.Option(help="Test poses, to measure how near a library comes to them")
    ] = None,
    settings: ImportSettings,
) -> None:
    """Describe a file. For motion, show the rig, units, up axis and rate that were found."""
    from poselab_batch.blender import scene_reader
    from poselab_core.pipeline.describe import describe

    with progress_bars():
        facts = describe(file, settings, against=against, read_scene=scene_reader())
    typer.echo(json.dumps(facts, indent=1) if as_json else facts_text(facts))
