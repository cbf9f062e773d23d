"""The render stage."""

from pathlib import Path

from poselab_core.datasets.rendering import RenderJob
from poselab_core.imaging.native import NativeEngine
from poselab_core.imaging.settings import RenderSettings
from poselab_core.imaging.shots import Engine
from poselab_core.pipeline.tasks import WHOLE, Cluster, Share
from poselab_core.poses.library import PoseLibrary
from poselab_core.progress import Progress, silent
from poselab_core.workers import thread_map


def render_dataset(
    library: PoseLibrary,
    folder: str | Path,
    settings: RenderSettings,
    *,
    engine: Engine | None = None,
    overwrite: bool = False,
    share: Share = WHOLE,
    cluster: Cluster | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> bool:
    """Render the shards that `folder` lacks. Returns whether the dataset is complete, as it is unless shared out."""
    engine = engine or NativeEngine(settings)
    job = RenderJob(library, settings, engine, Path(folder))
    missing = share.take(job.claim(overwrite))
    done = settings.images - sum(job.shards[shard].stop - job.shards[shard].start for shard in missing)
    if missing:
        progress("Rendering", done, settings.images)
        threads = workers if engine.thread_safe else 1
        for images in cluster(job.render_shard, missing) if cluster else thread_map(job.render_shard, missing, threads):
            done += images
            progress("Rendering", done, settings.images)
    return job.finish()
