"""`poselab import` and `poselab resample`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from poselab_batch.console import progress_bars, say
from poselab_batch.options import Overwrite, Workers, settings_options
from poselab_batch.tables import type_counts_text
from poselab_core.errors import FileError
from poselab_core.mocap.settings import ImportSettings
from poselab_core.sampling.settings import ResampleSettings

Output = Annotated[Path, typer.Option("--output", "-o", help="The pose library to write (.npz)")]


def _counts(by_reason: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in by_reason.items() if count) or "none"


def warn_of_skipped(summary: dict[str, Any]) -> None:
    for skipped in summary.get("skipped", []):
        say(f"Skipped {skipped['file']}: {skipped['cause']}")


@settings_options
def import_poses(
    paths: Annotated[list[Path], typer.Argument(help="BVH, AMC, FBX, glTF or VRM files, and folders of them")],
    output: Output,
    settings: ImportSettings,
    overwrite: Overwrite = False,
    workers: Workers = None,
) -> None:
    """Turn motion files into a pose library."""
    from poselab_batch.blender import scene_reader
    from poselab_core.pipeline.libraries import import_to_file

    with progress_bars() as progress:
        library = import_to_file(
            paths, output, settings, overwrite=overwrite, read_scene=scene_reader(), workers=workers, progress=progress
        )
    summary = library.made_by["summary"]
    warn_of_skipped(summary)
    for note in summary["notes"]:
        say(f"{note['file']}: {note['note']}")
    typer.echo(f"{output}: {type_counts_text(library.type_counts())}")
    typer.echo(f"Files read: {summary['files_read']:,}; skipped: {len(summary['skipped']):,}")
    typer.echo(f"Poses mended: {summary['mended']:,}")
    typer.echo(f"Frames dropped: {_counts(summary['dropped_frames'])}")


@settings_options
def resample(
    poses: Annotated[Path, typer.Argument(help="A pose library")],
    output: Output,
    settings: ResampleSettings,
    overwrite: Overwrite = False,
    workers: Workers = None,
) -> None:
    """Thin out common poses and synthesize variants of rare ones."""
    from poselab_core.pipeline.libraries import resample_to_file
    from poselab_core.poses.library import load_library

    library = load_library(poses)
    if output.exists() and output.samefile(poses):
        raise FileError(output, "is the input too; name another output, so that the captured poses are kept")
    with progress_bars() as progress:
        library = resample_to_file(library, output, settings, overwrite=overwrite, workers=workers, progress=progress)
    summary = library.made_by["summary"]
    typer.echo(f"{output}: {type_counts_text(library.type_counts())}")
    typer.echo("Kept: {kept:,}; synthesized: {synthesized:,}, of which repaired: {repaired:,}".format(**summary))
    typer.echo(f"Rejected: {_counts(summary['rejected'])}")
