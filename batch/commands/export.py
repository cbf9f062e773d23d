"""`poselab export`."""

from pathlib import Path
from typing import Annotated

import typer

from poselab_batch.console import progress_bars
from poselab_batch.options import Overwrite, Workers
from poselab_core.datasets.settings import DepthFormat
from poselab_core.errors import FileError


def export(
    source: Annotated[Path, typer.Argument(help="A pose library or a dataset")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The BVH file, or the folder of frames, to write")],
    depth_format: Annotated[
        DepthFormat, typer.Option("--format", help="A dataset's depth: 16-bit PNG in millimetres, or EXR in metres")
    ] = "png",
    fps: Annotated[
        float | None,
        typer.Option(
            min=0.001, metavar="<float>", help="Frames a second of a library", show_default="a take's own, or 30"
        ),
    ] = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
) -> None:
    """Write a pose library as BVH, or a dataset as frames."""
    from poselab_core.datasets.dataset import Dataset
    from poselab_core.datasets.exported import export_frames
    from poselab_core.pipeline.export import export_bvh

    if not source.exists():
        raise FileError(source, "no such file or folder")
    if not source.is_dir():
        typer.echo(f"{output}: {export_bvh(source, output, fps=fps, overwrite=overwrite):,} poses")
        return
    if output.suffix.lower() == ".bvh":
        raise FileError(output, "a dataset is exported as frames; name a folder")
    with progress_bars() as progress:
        dataset = Dataset(source)
        export_frames(dataset, output, depth_format, overwrite=overwrite, workers=workers, progress=progress)
    typer.echo(f"{output}: {len(dataset):,} frames as {depth_format.upper()}")
