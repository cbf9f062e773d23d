"""What people record: a folder of depth files, one file, or a stack, with the camera that took them."""

import operator
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from poselab_core.datasets import manifest
from poselab_core.datasets.depth_files import DEPTH_SUFFIXES, read_values, stack_size, to_millimetres
from poselab_core.datasets.intrinsics import find_intrinsics
from poselab_core.datasets.settings import FrameSettings
from poselab_core.errors import FileError, PoseLabError
from poselab_core.imaging.pictures import Picture, open_record, pack
from poselab_core.storage import fingerprint

LABELS_FOLDER = "labels"
MAX_FRAMES = 2_000_000


class Frame(NamedTuple):
    name: str
    path: Path
    page: int | None
    """Where in a stack; None for a file of its own."""


def natural_key(name: str) -> tuple[list[Any], str]:
    """Sorts `frame2` before `frame10`, and the time stamp `7.25` before `7.5`."""
    pieces = re.split(r"([0-9]+(?:\.[0-9]+$)?)" if name.count(".") == 1 else r"([0-9]+)", name.casefold())
    numbers = [(int(piece.partition(".")[0]), piece.partition(".")[2]) for piece in pieces[1::2]]
    return [item for pair in zip(pieces[::2], [*numbers, (-1, "")], strict=True) for item in pair], name


def list_frames(path: Path) -> list[Frame]:
    """The frames of a folder or a file, in natural order. Those of a stack are named `STEM_000012`."""
    if not path.exists():
        raise FileError(path, "no such file or folder")
    if (path / manifest.FILE_NAME).exists() and any(path.glob("shard-*.npz")):
        raise FileError(path, "is a dataset, not frames; export it first, or evaluate it")
    files = [path]
    if path.is_dir():
        files = [file for file in path.glob("[!.]*") if file.suffix.lower() in DEPTH_SUFFIXES and not file.is_dir()]
    elif path.suffix.lower() in (".jpg", ".jpeg", ".gif", ".bmp", ".webp"):
        raise FileError(path, "is an 8-bit or colour picture; depth is 16-bit or float PNG, TIFF, EXR or .npy")
    elif path.suffix.lower() not in DEPTH_SUFFIXES:
        raise FileError(path, f"is not a depth file ({', '.join(DEPTH_SUFFIXES)})")
    frames: dict[str, Frame] = {}
    for file in sorted(files, key=lambda file: natural_key(file.stem)):
        pages = stack_size(file)
        if len(frames) + (pages or 1) > MAX_FRAMES:
            raise FileError(path, f"holds more than the limit of {MAX_FRAMES:,} frames")
        for page in [None] if pages is None else range(pages):
            name = file.stem if page is None else f"{file.stem}_{page:06}"
            if name in frames:
                raise FileError(file, f"and {frames[name].path.name} are both the frame '{name}'; move one away")
            frames[name] = Frame(name, file, page)
    if not frames:
        raise FileError(path, f"holds no depth frames ({', '.join(DEPTH_SUFFIXES)})")
    return list(frames.values())


def depth_record(depth_mm: np.ndarray) -> np.ndarray:
    """The record (see `imaging.pictures`) of an unlabelled uint16 depth image."""
    return pack(depth_mm, np.zeros(depth_mm.shape, np.uint32), 0, 0)


def depth_picture(depth_mm: np.ndarray) -> Picture:
    return open_record(depth_record(depth_mm))


class Recording:
    """Depth frames as uint16 millimetres, un-mirrored. `recording[i]` reads one."""

    def __init__(self, path: str | Path, settings: FrameSettings | None = None) -> None:
        self.path, self.settings = Path(path), settings or FrameSettings()
        self.frames = list_frames(self.path)
        self.names = [frame.name for frame in self.frames]
        self.folder = self.frames[0].path.parent
        first = self.frames[0]
        height, width = read_values(first.path, first.page).shape
        self.intrinsics = find_intrinsics(first.path, width, height, self.settings)
        if self.settings.mirrored:
            self.intrinsics = self.intrinsics._replace(cx=self.intrinsics.width - 1 - self.intrinsics.cx)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: int) -> np.ndarray:
        return self._depth(self.frames[operator.index(index)])

    def _depth(self, frame: Frame) -> np.ndarray:
        values = self._values(frame.path, frame.page, depth=True)
        try:
            return to_millimetres(values, self.settings)
        except PoseLabError as error:
            raise FileError(frame.path, str(error)) from error

    def _values(self, path: Path, page: int | None, *, depth: bool) -> np.ndarray:
        values, camera = read_values(path, page, depth=depth), self.intrinsics
        if values.shape != (camera.height, camera.width):
            size = f"{values.shape[1]} x {values.shape[0]}"
            raise FileError(path, f"is {size} pixels, but the camera is {camera.width} x {camera.height}")
        return values[:, ::-1] if self.settings.mirrored else values

    def layer_path(self, layer: str, index: int) -> Path:
        return self.folder / layer / f"{self.names[index]}.png"

    def layer(self, layer: str, index: int) -> np.ndarray:
        """The (H, W) image that goes with a frame in a folder such as `labels`."""
        return self._values(self.layer_path(layer, index), None, depth=False)

    def marked_person(self, index: int, depth_mm: np.ndarray) -> np.ndarray | None:
        """The person's readings, if the settings or the frame's labels say which they are."""
        if self.layer_path(LABELS_FOLDER, index).exists():
            return depth_mm * (self.layer(LABELS_FOLDER, index) > 0)
        return depth_mm if self.settings.room == "none" else None

    def empty_room(self) -> np.ndarray | None:
        """The depth of the room with nobody in it, if the settings name any: each pixel's median reading."""
        if self.settings.empty_room is None:
            return None
        frames = list_frames(Path(self.settings.empty_room))
        ranked = np.sort([self._depth(frame) for frame in frames[:: len(frames) // 16 + 1]], axis=0)
        middle = (len(ranked) - 1 + (ranked == 0).sum(axis=0) + 1) // 2
        return np.take_along_axis(ranked, np.minimum(middle, len(ranked) - 1)[None], axis=0)[0]

    def identity(self, *others: Path) -> str:
        """Changes when the frames, their labels, the way they are read, or any of the `others` files do."""
        files = [*dict.fromkeys(frame.path for frame in self.frames), *others]
        files += sorted((self.folder / LABELS_FOLDER).glob("*.png"))
        if self.settings.empty_room:
            files += dict.fromkeys(frame.path for frame in list_frames(Path(self.settings.empty_room)))
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()]
        return fingerprint(stamps, self.intrinsics, self.settings.model_dump())
