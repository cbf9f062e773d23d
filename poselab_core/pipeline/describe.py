"""What any of PoseLab's files holds, as JSON."""

from pathlib import Path
from typing import Any

from poselab_core.datasets.dataset import Dataset
from poselab_core.errors import FileError
from poselab_core.forest import model as models
from poselab_core.mocap.files import MOTION_SUFFIXES, SceneReader
from poselab_core.mocap.importing import describe_motion
from poselab_core.mocap.settings import ImportSettings
from poselab_core.pipeline.recipe import load_recipe
from poselab_core.pipeline.sources import open_images
from poselab_core.poses import library as libraries
from poselab_core.sampling.coverage import measure_coverage
from poselab_core.storage import read_header


def _library(path: Path, against: Path | None) -> dict[str, Any]:
    library = libraries.load_library(path)
    return {
        "kind": libraries.KIND,
        "poses": len(library),
        "poses_by_type": dict(zip("123", library.type_counts(), strict=True)),
        "synthesized": int(library.synthesized.sum()),
        "source_files": len(library.source_files),
        "coverage": measure_coverage(library, libraries.load_library(against) if against else None),
        "made_by": library.made_by,
    }


def _model(path: Path) -> dict[str, Any]:
    model = models.load_model(path)
    sizes = {"trees": len(model.forest.roots), "leaves": len(model.forest.leaves.surface), "bytes": path.stat().st_size}
    return {"kind": models.KIND, **sizes, "parts": model.parts, "made_by": model.made_by}


def _images(path: Path) -> dict[str, Any]:
    images = open_images(path)
    facts = {
        "kind": "frames",
        "images": sum(images.batch_sizes),
        "camera": images.intrinsics._asdict(),
        "parts": images.parts,
    }
    if isinstance(images, Dataset):
        size = sum((path / shard.file).stat().st_size for shard in images.manifest.shards)
        facts |= {"kind": "dataset", "bytes_per_image": size // len(images), "bodies": len(images.manifest.body_names)}
        facts |= {"engine": images.manifest.engine, "settings": images.manifest.settings}
    return facts


def describe(
    path: Path,
    settings: ImportSettings | None = None,
    *,
    against: Path | None = None,
    read_scene: SceneReader | None = None,
) -> dict[str, Any]:
    """`settings` apply to a motion file; `against` names test poses to compare a library with."""
    if not path.exists():
        raise FileError(path, "no such file or folder")
    if against and (path.suffix.lower() != ".npz" or read_header(path).get("kind") != libraries.KIND):
        raise FileError(path, "is not a pose library, so it cannot be measured against test poses")
    if path.is_dir():
        return _images(path)
    if path.suffix.lower() in (*MOTION_SUFFIXES, ".asf"):
        return {"kind": "motion", **describe_motion(path, settings, read_scene=read_scene)}
    if path.suffix.lower() == ".toml":
        return {"kind": "recipe", **load_recipe(path).model_dump(mode="json")}
    header = read_header(path)
    if header.get("kind") == libraries.KIND:
        return _library(path, against)
    return _model(path) if header.get("kind") == models.KIND else header
