"""A dataset as a frames folder, with nothing lost: writing one, and reading it as the dataset it was."""

import json
from pathlib import Path

import numpy as np

from poselab_core.body.parts import part_names, template_labels
from poselab_core.body.settings import PartScheme
from poselab_core.datasets import joints_csv
from poselab_core.datasets.batches import Batch, Facts
from poselab_core.datasets.dataset import Dataset
from poselab_core.datasets.depth_files import write_exr, write_png
from poselab_core.datasets.frames import LABELS_FOLDER, Recording
from poselab_core.datasets.intrinsics import CAMERA_FILE
from poselab_core.datasets.manifest import Manifest
from poselab_core.datasets.rendering import IMAGES_PER_SHARD
from poselab_core.datasets.settings import DepthFormat, FrameSettings
from poselab_core.datasets.shards import read_shard
from poselab_core.errors import FileError, PoseLabError
from poselab_core.imaging.pictures import join_records, pack, picture_at, unpack
from poselab_core.imaging.rasteriser import make_tags
from poselab_core.progress import Progress, silent
from poselab_core.storage import PARTIAL_SUFFIX, load_archive, read_header, save_archive, write_text
from poselab_core.workers import chunks, thread_map

KIND = "frames export"
VERSION = 1
FACTS_FILE = "facts.npz"
"""Written first without arrays, to say whose folder it is, and again with them once every frame is there."""

SURFACE_FOLDER = "surface"


def _frame_names(count: int) -> list[str]:
    return [f"{index:06}" for index in range(count)]


def _frame_files(folder: Path, name: str, depth_format: str) -> list[Path]:
    layers = [folder / layer / f"{name}.png" for layer in (LABELS_FOLDER, SURFACE_FOLDER)]
    return [folder / f"{name}.{depth_format}", *layers]


def _claim(folder: Path, header: dict, overwrite: bool) -> bool:
    """Make the folder this export's. Returns whether it had been finished."""
    if folder.is_file():
        raise FileError(folder, "is a file; frames need a folder")
    if (folder / FACTS_FILE).exists():
        found, _ = load_archive(folder / FACTS_FILE, KIND, VERSION)
        if all(found.get(key) == header[key] for key in ("dataset", "format")):
            return bool(found.get("finished"))
        if not overwrite:
            raise FileError(folder, "holds the export of another dataset or format; --overwrite replaces it")
        for name in _frame_names(found["images"]):
            for path in _frame_files(folder, name, "exr" if found["format"] == "exr" else "png"):
                path.unlink(missing_ok=True)
    elif not overwrite and any(not path.name.endswith(PARTIAL_SUFFIX) for path in folder.glob("*")):
        raise FileError(folder, "holds other files; --overwrite writes the frames beside them")
    # Whatever carries one of our names would be taken for a finished frame.
    for name in _frame_names(header["images"]):
        for path in _frame_files(folder, name, header["format"]):
            path.unlink(missing_ok=True)
    save_archive(folder / FACTS_FILE, header, {})
    return False


def export_frames(
    dataset: Dataset,
    folder: Path,
    depth_format: DepthFormat = "png",
    *,
    overwrite: bool = False,
    workers: int | None = None,
    progress: Progress = silent,
) -> None:
    """Write the frames that `folder` lacks, with their labels, surface points, joints and facts."""
    names, intrinsics = _frame_names(len(dataset)), dataset.intrinsics
    header = {
        "kind": KIND,
        "version": VERSION,
        "dataset": dataset.identity,
        "format": depth_format,
        "images": len(dataset),
        "manifest": dataset.manifest.model_dump(mode="json", exclude={"shards"}),
    }
    finished = _claim(folder, header, overwrite)
    starts = np.cumsum([0, *dataset.batch_sizes])

    def export_shard(shard: int) -> int:
        files = [_frame_files(folder, name, depth_format) for name in names[starts[shard] : starts[shard + 1]]]
        missing = [row for row, paths in enumerate(files) if not all(path.exists() for path in paths)]
        if missing:
            pictures = dataset.batch(shard).pictures
        for row in missing:
            image, (depth, labels, surface) = unpack(picture_at(pictures, row), intrinsics), files[row]
            write_png(labels, image.labels)
            write_png(surface, image.surface)
            (write_exr if depth_format == "exr" else write_png)(depth, image.depth_mm)
        return int(starts[shard + 1])

    for done in thread_map(export_shard, range(len(dataset.batch_sizes)), workers):
        progress("Exporting", done, len(dataset))
    if finished and (folder / CAMERA_FILE).exists() and (folder / joints_csv.FILE_NAME).exists():
        return
    shards = [read_shard(dataset.path / shard.file, shard.images)[1] for shard in dataset.manifest.shards]
    facts = Facts(*map(np.concatenate, zip(*shards, strict=True)))._asdict()
    write_text(folder / CAMERA_FILE, json.dumps(intrinsics._asdict(), indent=1) + "\n")
    joints_csv.write_joints(folder / joints_csv.FILE_NAME, zip(names, facts.pop("joints"), strict=True))
    if read_header(folder / FACTS_FILE).get("dataset") != dataset.identity:
        raise FileError(folder, "was taken over by another export while this one ran")
    save_archive(folder / FACTS_FILE, header | {"finished": True}, facts | {"frame": np.array(names)}, compress=True)


class ExportedFrames:
    """An exported folder as an `ImageSource`. Frames may have been deleted from it, or edited."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        facts_file, joints_file = self.path / FACTS_FILE, self.path / joints_csv.FILE_NAME
        header, arrays = load_archive(facts_file, KIND, VERSION)
        if not header.get("finished"):
            raise FileError(path, "is unfinished; repeat the export command to finish it")
        self.recording = Recording(path, FrameSettings(units="m" if header.get("format") == "exr" else "mm"))
        self.names, self.intrinsics = self.recording.names, self.recording.intrinsics
        try:
            self.manifest = Manifest.parse(header["manifest"])
            row_of = {name: row for row, name in enumerate(arrays["frame"].tolist())}
            rows = [row_of[name] for name in self.names if name in row_of]
            columns = {name: arrays[name][rows] for name in Facts._fields if name != "joints"}
        except (KeyError, IndexError, TypeError, PoseLabError) as error:
            raise FileError(facts_file, f"is damaged ({error})") from error
        for frame in self.recording.frames:
            if frame.name not in row_of:
                raise FileError(frame.path, f"is not one of the exported frames that {FACTS_FILE} describes")
        self.facts = Facts(joints=joints_csv.read_joints(joints_file, self.names), **columns)
        self.parts: PartScheme | None = self.manifest.parts
        self.source_files = self.manifest.source_files
        self._batches = chunks(len(rows), IMAGES_PER_SHARD)
        self.batch_sizes = [batch.stop - batch.start for batch in self._batches]
        layers = [self.recording.layer_path(SURFACE_FOLDER, frame) for frame in range(len(rows))]
        self.identity = self.recording.identity(facts_file, joints_file, *layers)

    def __len__(self) -> int:
        return len(self.names)

    def batch(self, index: int) -> Batch:
        rows = self._batches[index]
        records = [self._record(frame) for frame in range(rows.start, rows.stop)]
        return Batch(join_records(records), Facts(*(column[rows] for column in self.facts)))

    def _record(self, frame: int) -> np.ndarray:
        scheme, layers = self.manifest.parts, []
        for layer, count in ((LABELS_FOLDER, len(part_names(scheme))), (SURFACE_FOLDER, len(template_labels(scheme)))):
            layers.append(self.recording.layer(layer, frame))
            if not 0 <= layers[-1].min() <= layers[-1].max() < count:
                raise FileError(self.recording.layer_path(layer, frame), f"holds values outside 0 to {count - 1}")
        return pack(self.recording[frame], make_tags(*layers), 0, 0)
