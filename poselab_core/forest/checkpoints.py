"""Finished trees, kept in a folder beside the model until all are there."""

from contextlib import suppress
from pathlib import Path

from poselab_core.forest.grower import Branches
from poselab_core.forest.leaves import Leaves
from poselab_core.forest.trees import Tree
from poselab_core.storage import load_archive, save_archive, sweep_partials

KIND = "tree"
VERSION = 1


class Checkpoints:
    """Files carry the job's digest in their names, so trees of other settings or images are never picked up."""

    def __init__(self, model_path: Path, job: str) -> None:
        self.folder, self.job = model_path.with_name(f"{model_path.name}.trees"), job

    def path(self, number: int) -> Path:
        return self.folder / f"tree-{self.job}-{number:02}.npz"

    def save(self, number: int, tree: Tree) -> None:
        header = {"kind": KIND, "version": VERSION, "images": tree.images}
        save_archive(self.path(number), header, tree.branches._asdict() | tree.leaves._asdict())

    def load(self, number: int) -> Tree:
        header, arrays = load_archive(self.path(number), KIND, VERSION)
        branches, leaves = ([arrays[name] for name in kind._fields] for kind in (Branches, Leaves))
        return Tree(Branches(*branches), Leaves(*leaves), header["images"])

    def remove(self) -> None:
        """Remove this job's trees, and the folder unless something else is in it."""
        for path in self.folder.glob(f"tree-{self.job}-*.npz"):
            path.unlink(missing_ok=True)
        sweep_partials(self.folder, f"tree-{self.job}-*.npz")
        with suppress(OSError):
            self.folder.rmdir()
