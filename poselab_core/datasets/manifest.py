"""A dataset's table of contents. It is written when rendering starts, and lists the shards once all are there."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from poselab_core.body.settings import PartScheme
from poselab_core.errors import FileError, PoseLabError
from poselab_core.imaging.camera import parse_intrinsics
from poselab_core.settings import Settings
from poselab_core.storage import check_header, write_text

KIND = "dataset"
VERSION = 1
FILE_NAME = "manifest.json"


class ShardEntry(Settings):
    file: Annotated[str, Field(pattern=r"^shard-[\w-]+\.npz$")]
    images: Annotated[int, Field(ge=1)]
    checksum: str


class Manifest(Settings):
    kind: str = KIND
    version: int = VERSION
    job: Annotated[str, Field(pattern=r"^\w+$")]
    """A digest of the library, settings and engine: all that decides the images."""
    engine: str
    settings: dict[str, Any]
    camera: dict[str, Any]
    parts: PartScheme
    part_names: list[str]
    joint_names: list[str]
    body_names: list[str]
    source_files: list[str]
    shards: list[ShardEntry] = Field(default_factory=list)
    """Empty while unfinished."""


def read_manifest(folder: Path) -> Manifest:
    path = folder / FILE_NAME
    if not path.is_file():
        raise FileError(folder, f"is not a dataset: it has no {FILE_NAME}" if folder.exists() else "no such folder")
    try:
        values = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise FileError(path, f"is cut off or damaged ({error})") from error
    check_header(path, values, KIND, VERSION)
    try:
        manifest = Manifest.parse(values)
        parse_intrinsics(manifest.camera)
    except PoseLabError as error:
        raise FileError(path, f"is damaged: {error}") from error
    return manifest


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_text(folder / FILE_NAME, manifest.model_dump_json(indent=1))
