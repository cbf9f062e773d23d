"""One file of a dataset: the facts of some hundred images, and each image's record as a Zstandard frame."""

import zipfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import zstandard

from poselab_core.datasets.batches import Facts
from poselab_core.errors import FileError
from poselab_core.imaging.camera import Intrinsics
from poselab_core.imaging.pictures import Pictures, join_records
from poselab_core.skeleton.joints import JOINT_COUNT, POINT_COUNT
from poselab_core.storage import fingerprint, load_archive, save_archive

KIND = "dataset shard"
VERSION = 1

_COMPRESSION = zstandard.ZstdCompressionParameters.from_level(-3, source_size=2**15, hash_log=12, min_match=7)
"""Takes two thirds of the time of level 1, for 40% more bytes."""

_ROW_SHAPES = {
    "joints": (POINT_COUNT, 3),
    "visible": (POINT_COUNT,),
    "rotations": (JOINT_COUNT, 4),
    "world_to_camera": (3, 4),
}


def write_shard(path: Path, records: list[np.ndarray], facts: Facts) -> None:
    compressor = zstandard.ZstdCompressor(compression_params=_COMPRESSION)
    frames = [compressor.compress(record.data) for record in records]
    images = {"images": np.frombuffer(b"".join(frames), np.uint8), "image_bounds": np.cumsum([0, *map(len, frames)])}
    save_archive(path, {"kind": KIND, "version": VERSION}, facts._asdict() | images)


def shard_checksum(path: Path) -> str:
    """A digest of the checksums in the archive's directory. Reading an array then verifies it against those."""
    try:
        with zipfile.ZipFile(path) as archive:
            return fingerprint([(entry.filename, entry.CRC, entry.file_size) for entry in archive.infolist()])
    except OSError as error:
        raise FileError(path, (error.strerror or "cannot be read").lower()) from error
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise FileError(path, "is cut off or damaged") from error


def read_shard(path: Path, count: int) -> tuple[list[np.ndarray], Facts]:
    """The `count` compressed images of a shard, and their facts."""
    _, arrays = load_archive(path, KIND, VERSION)
    shapes = {name: (count, *_ROW_SHAPES.get(name, ())) for name in Facts._fields} | {"image_bounds": (count + 1,)}
    if "images" not in arrays or any(name not in arrays or arrays[name].shape != shapes[name] for name in shapes):
        raise FileError(path, f"does not hold the {count} images that the manifest lists")
    frames = [arrays["images"][start:end] for start, end in pairwise(arrays["image_bounds"].tolist())]
    return frames, Facts(*(arrays[name] for name in Facts._fields))


def decompress(path: Path, frames: list[np.ndarray], intrinsics: Intrinsics) -> Pictures:
    largest = 16 + 11 * intrinsics.width * intrinsics.height
    decompressor = zstandard.ZstdDecompressor()
    try:
        if any(not 0 <= zstandard.frame_content_size(frame.data) <= largest for frame in frames):
            raise FileError(path, "holds an image larger than the camera's")
        return join_records([np.frombuffer(decompressor.decompress(frame.data), np.uint8) for frame in frames])
    except zstandard.ZstdError as error:
        raise FileError(path, f"is damaged ({error})") from error


def images_offset(path: Path) -> int:
    """Where in the file the compressed images begin; the archive stores them as they are."""
    with path.open("rb") as file, zipfile.ZipFile(file) as archive, archive.open("images.npy") as member:
        start = file.tell()
        np.lib.format.read_magic(member)
        np.lib.format.read_array_header_1_0(member)
        return start + member.tell()
