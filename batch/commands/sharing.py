"""What `render` and `train` share: work that can be spread over machines."""

from collections.abc import Callable
from pathlib import Path

import typer

from poselab_batch.cluster import as_workers_see, connect
from poselab_batch.console import progress_bars
from poselab_core.pipeline.tasks import Share


def run_share(
    stage: Callable[..., bool], output: Path, overwrite: bool, workers: int | None, shard: str, scheduler: str | None
) -> bool:
    """Do this process's share of `stage(output, ...)`. Returns whether that completed the output, and says if not."""
    share, place = Share.parse(shard), as_workers_see(output, scheduler)
    with connect(scheduler) as cluster, progress_bars() as progress:
        complete = stage(place, overwrite=overwrite, share=share, cluster=cluster, workers=workers, progress=progress)
    if not complete:
        typer.echo(f"{output}: share {shard} is done; others remain")
    return complete
