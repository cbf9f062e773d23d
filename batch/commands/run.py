"""`poselab run` and `poselab demo`."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from poselab_batch.commands.poses import warn_of_skipped
from poselab_batch.console import on_first_compile, progress_bars, say
from poselab_batch.options import Overwrite, Scheduler, Workers
from poselab_batch.tables import scores_text
from poselab_core.pipeline.recipe import load_recipe
from poselab_core.presets import preset_path
from poselab_core.workers import worker_count


@contextmanager
def _compiling_ahead(wanted: bool) -> Iterator[None]:
    """If anything needs compiling, compile the late stages on another core meanwhile."""
    with ExitStack() as cleanup:

        def start() -> None:
            command = [sys.executable, "-P", "-m", "poselab_core.pipeline.rehearsal"]
            scratch = cleanup.enter_context(TemporaryDirectory())
            process = subprocess.Popen([*command, scratch], stderr=subprocess.DEVNULL)
            cleanup.enter_context(process)
            cleanup.callback(process.kill)

        with on_first_compile(start) if wanted else nullcontext():
            yield


def run(
    recipe: Annotated[Path, typer.Argument(help="A TOML recipe")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The folder for all results", show_default="the recipe's")
    ] = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a recipe and write a report. Stages that are up to date are skipped."""
    loaded = load_recipe(recipe)

    from poselab_batch.blender import render_stage, scene_reader
    from poselab_batch.cluster import as_workers_see, connect
    from poselab_batch.report import page
    from poselab_core.pipeline.run import Run

    folder = output or Path(loaded.output)
    loaded = loaded.model_copy(update={"output": str(as_workers_see(folder, scheduler))})
    report = folder / "report.html"
    page.check_replaceable(report, page.RUN_JOB, overwrite)
    ahead = bool(loaded.train) and worker_count(workers) > 1
    with connect(scheduler) as cluster, progress_bars() as progress, _compiling_ahead(ahead):
        done = Run(loaded, render_stage, scene_reader(), overwrite, workers, cluster, progress).carry_out()
        page.write_page(report, loaded.title, page.RUN_JOB, page.run(done))
    warn_of_skipped(done.poses.made_by.get("summary", {}))
    if done.test_poses and loaded.evaluate and not loaded.evaluate.hold_out:
        warn_of_skipped(done.test_poses.made_by.get("summary", {}))
    if done.leaked:
        say(page.leak_warning(done))
    if loaded.evaluate:
        typer.echo(scores_text(done.summary["scores"], ("by_type",)) + "\n")
    typer.echo(f"Report: {report}")


def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for all results")] = Path("poselab-demo"),
    overwrite: Overwrite = False,
    workers: Workers = None,
) -> None:
    """Train and score a model on the built-in starter poses. Needs no data."""
    run(preset_path("recipes/demo.toml"), output, overwrite, workers)
