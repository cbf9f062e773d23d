"""`poselab info`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from poselab_batch.console import progress_bars
from poselab_batch.options import AsJson, Overwrite, settings_options
from poselab_batch.tables import facts_text
from poselab_core.errors import FileError
from poselab_core.mocap.settings import ImportSettings


def _plot_coverage(library: Path, against: Path | None, plot: Path, overwrite: bool) -> None:
    from poselab_batch.report.coverage import coverage_figure
    from poselab_core.poses.library import load_library
    from poselab_core.storage import atomic_write

    if plot.exists() and not overwrite:
        raise FileError(plot, "exists already; --overwrite replaces it")
    figure = coverage_figure(load_library(library), None, load_library(against) if against else None)
    with atomic_write(plot) as file:
        figure.savefig(file, format="png", dpi=130)


@settings_options
def info(
    file: Annotated[Path, typer.Argument(help="A motion file, pose library, dataset, frames folder, model or recipe")],
    *,
    as_json: AsJson = False,
    against: Annotated[
        Path | None, typer.Option(help="Also measure how near a library comes to these test poses")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Also draw a library's coverage of pose space in this new PNG")
    ] = None,
    settings: ImportSettings,
    overwrite: Overwrite = False,
) -> None:
    """Describe a file. For motion, show the rig, units, up axis and rate that were found."""
    from poselab_batch.blender import scene_reader
    from poselab_core.pipeline.describe import describe

    with progress_bars():
        facts = describe(file, settings, against=against, read_scene=scene_reader())
        if plot:
            _plot_coverage(file, against, plot, overwrite)
    typer.echo(json.dumps(facts, indent=1) if as_json else facts_text(facts))
