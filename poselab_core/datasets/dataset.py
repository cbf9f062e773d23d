"""Reading a rendered dataset."""

import operator
from bisect import bisect_right
from itertools import accumulate
from pathlib import Path

import numpy as np

from poselab_core.body.parts import part_names, template_labels
from poselab_core.body.settings import PartScheme
from poselab_core.datasets.batches import Batch, Facts
from poselab_core.datasets.manifest import read_manifest
from poselab_core.datasets.shards import decompress, images_offset, read_shard, shard_checksum
from poselab_core.errors import FileError
from poselab_core.imaging.camera import parse_intrinsics
from poselab_core.imaging.pictures import Pictures, picture_at, unpack, well_formed
from poselab_core.storage import fingerprint


class Dataset:
    """A finished dataset. `dataset[i]` is a dict of arrays, so a PyTorch `DataLoader` takes it as it is."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.manifest = read_manifest(self.path)
        if not self.manifest.shards:
            raise FileError(path, "is unfinished; repeat the render command to finish it")
        for shard in self.manifest.shards:
            if shard_checksum(self.path / shard.file) != shard.checksum:
                raise FileError(self.path / shard.file, "was altered after it was rendered")
        self.intrinsics = parse_intrinsics(self.manifest.camera)
        self.parts: PartScheme | None = self.manifest.parts
        self.part_names = self.manifest.part_names
        self.source_files = self.manifest.source_files
        self.batch_sizes = [shard.images for shard in self.manifest.shards]
        self.identity = fingerprint([shard.checksum for shard in self.manifest.shards], self.manifest.camera)
        self._starts = [0, *accumulate(self.batch_sizes)]
        self._visited: dict[int, tuple[int, np.ndarray, Facts]] = {}

    def __len__(self) -> int:
        return self._starts[-1]

    def batch(self, index: int) -> Batch:
        """All the images of one shard."""
        path = self.path / self.manifest.shards[index].file
        frames, facts = read_shard(path, self.batch_sizes[index])
        return Batch(self._pictures(path, frames), facts)

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        """`depth_mm` (int32), `labels` (uint8) and `surface` (int16) as (H, W) images, and the fields of `Facts`."""
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"{self.path} has {len(self):,} images, so there is no image {index}")
        index = int(index) % len(self)
        shard = bisect_right(self._starts, index) - 1
        path, row = self.path / self.manifest.shards[shard].file, index - self._starts[shard]
        # The first visit verifies the whole shard; later ones read one image, which keeps shuffled access quick.
        if shard not in self._visited:
            frames, facts = read_shard(path, self.batch_sizes[shard])
            self._visited[shard] = (images_offset(path), np.cumsum([0, *map(len, frames)]), facts)
        offset, bounds, facts = self._visited[shard]
        frame = np.fromfile(path, np.uint8, count=bounds[row + 1] - bounds[row], offset=offset + bounds[row])
        image = unpack(picture_at(self._pictures(path, [frame]), 0), self.intrinsics)
        return {
            # PyTorch has little use for unsigned 16-bit tensors.
            "depth_mm": image.depth_mm.astype(np.int32),
            "surface": image.surface.astype(np.int16),
            "labels": image.labels,
            **{name: np.array(column[row]) for name, column in facts._asdict().items()},
        }

    def _pictures(self, path: Path, frames: list[np.ndarray]) -> Pictures:
        pictures, scheme = decompress(path, frames, self.intrinsics), self.manifest.parts
        if not well_formed(pictures, self.intrinsics, len(part_names(scheme)), len(template_labels(scheme))):
            raise FileError(path, "holds images that do not fit the manifest's camera and parts")
        return pictures
