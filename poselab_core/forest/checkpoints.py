"""Finished trees, kept in a folder beside the model until all are there."""

from pathlib import Path

from poselab_core.forest.grower import Branches
from poselab_core.forest.leaves import Leaves
from poselab_core.forest.trees import Tree
from poselab_core.storage import load_archive, remove_scratch, save_archive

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
        remove_scratch(self.folder, f"tree-{self.job}-*.npz")
