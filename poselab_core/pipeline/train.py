"""The training stage."""

import glob
from collections.abc import Callable, Sequence
from pathlib import Path

from poselab_core.datasets.batches import ImageSource
from poselab_core.errors import FileError
from poselab_core.estimation.training import build_model, shared_parts
from poselab_core.forest.checkpoints import Checkpoints
from poselab_core.forest.model import Model, save_model
from poselab_core.forest.settings import TrainSettings
from poselab_core.forest.trees import Tree, train_tree
from poselab_core.pipeline.outputs import is_up_to_date
from poselab_core.pipeline.tasks import WHOLE, Cluster, Share
from poselab_core.progress import Progress, silent
from poselab_core.storage import fingerprint, sweep_partials


def _level_reporter(progress: Progress, done: int, settings: TrainSettings) -> Callable[[int], None]:
    return lambda level: progress("Training", done * settings.depth + level, settings.trees * settings.depth)


def train_model(
    sources: Sequence[ImageSource], settings: TrainSettings, *, workers: int | None = None, progress: Progress = silent
) -> Model:
    """Train in memory, writing nothing. `train_to_file` gives the same model, and can resume."""
    shared_parts(sources)
    trees = [
        train_tree(sources, settings, number, workers, _level_reporter(progress, number, settings))
        for number in range(settings.trees)
    ]
    return build_model(trees, sources, settings, {"settings": settings.model_dump(mode="json")}, workers)


class _TrainJob:
    def __init__(
        self, sources: Sequence[ImageSource], settings: TrainSettings, path: Path, workers: int | None
    ) -> None:
        self.sources, self.settings, self.workers = sources, settings, workers
        self.digest = fingerprint([source.identity for source in sources], settings.model_dump(mode="json"))
        self.checkpoints = Checkpoints(path, self.digest)

    def grow(self, number: int, on_level: Callable[[int], None] = lambda level: None) -> None:
        self.checkpoints.save(number, train_tree(self.sources, self.settings, number, self.workers, on_level))

    def collect(self) -> list[Tree] | None:
        """Every tree, or None while any is missing. One that was damaged on disk is grown again."""
        trees = []
        paths = [self.checkpoints.path(number) for number in range(self.settings.trees)]
        for number, path in enumerate(paths):
            if not all(other.exists() for other in paths[number:]):
                return None
            try:
                trees.append(self.checkpoints.load(number))
            except FileError:
                if not path.exists():
                    return None
                trees.append(train_tree(self.sources, self.settings, number, self.workers))
        return trees


def train_to_file(
    sources: Sequence[ImageSource],
    path: str | Path,
    settings: TrainSettings,
    *,
    overwrite: bool = False,
    share: Share = WHOLE,
    cluster: Cluster | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> bool:
    """Grow the trees that are not finished yet. Returns whether the model is written, as it is unless shared out."""
    shared_parts(sources)
    path = Path(path)
    job, numbers = _TrainJob(sources, settings, path, workers), range(settings.trees)
    if is_up_to_date(path, job.digest, overwrite):
        job.checkpoints.remove()
        return True
    missing = [number for number in share.take(numbers) if not job.checkpoints.path(number).exists()]
    first = settings.trees - len(missing)
    _level_reporter(progress, first, settings)(0)
    if cluster:
        for done, _ in enumerate(cluster(job.grow, missing), first + 1):
            _level_reporter(progress, done, settings)(0)
    else:
        for done, number in enumerate(missing, first):
            job.grow(number, _level_reporter(progress, done, settings))

    trees = job.collect()
    if trees is None:
        # Other shares are still growing theirs, or an equal job has finished first and cleared them away.
        if path.exists() and is_up_to_date(path, job.digest, overwrite):
            return True
        if share == WHOLE:
            raise FileError(job.checkpoints.folder, "lost a tree while training ran; repeat the command")
        return False
    made_by = {
        "job": job.digest,
        "settings": settings.model_dump(mode="json"),
        "images": sum(sum(source.batch_sizes) for source in sources),
        "images_by_tree": [tree.images for tree in trees],
    }
    model = build_model(trees, sources, settings, made_by, workers)
    del trees
    if not is_up_to_date(path, job.digest, overwrite):
        save_model(model, path)
    job.checkpoints.remove()
    sweep_partials(path.parent, glob.escape(path.name))
    _level_reporter(progress, settings.trees, settings)(0)
    return True
