"""The import and resampling stages, which each write a pose library."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from poselab_core.errors import FileError
from poselab_core.mocap.files import SceneReader, label_motion_files
from poselab_core.mocap.importing import import_motion
from poselab_core.mocap.settings import ImportSettings
from poselab_core.pipeline.outputs import is_up_to_date
from poselab_core.poses.library import PoseLibrary, load_library, save_library
from poselab_core.progress import Progress, silent
from poselab_core.sampling.inspection import inspection_path, save_inspection
from poselab_core.sampling.resampling import resample_inspected
from poselab_core.sampling.settings import ResampleSettings
from poselab_core.storage import fingerprint
from poselab_core.workers import thread_map

_COMPANION_SUFFIXES = (".asf", ".bin")
"""Files that a motion file in the same folder may depend on: an AMC's skeleton, a glTF's buffers."""


def _content_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"  # The import itself names the file and the cause.


def _import_job(paths: Sequence[str | Path], settings: ImportSettings, workers: int | None) -> str:
    labels = label_motion_files(paths)
    folders = sorted({file.parent for file in labels if file.suffix.lower() in (".amc", ".gltf")})
    others = [
        path for folder in folders for path in sorted(folder.iterdir()) if path.suffix.lower() in _COMPANION_SUFFIXES
    ]
    others += [Path(settings.bone_map)] if settings.bone_map else []
    digests = list(thread_map(_content_digest, [*labels, *others], workers))
    return fingerprint(list(labels.values()), digests, settings.model_dump(mode="json", exclude={"bone_map"}))


def _save(library: PoseLibrary, job: str, path: Path, overwrite: bool) -> PoseLibrary:
    library = replace(library, made_by=library.made_by | {"job": job})
    # Another job may have written the file while this one worked.
    if not is_up_to_date(path, job, overwrite):
        save_library(library, path)
    return library


def import_to_file(
    paths: Sequence[str | Path],
    output: Path,
    settings: ImportSettings,
    *,
    overwrite: bool = False,
    read_scene: SceneReader | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> PoseLibrary:
    job = _import_job(paths, settings, workers)
    if is_up_to_date(output, job, overwrite):
        return load_library(output)
    if output.exists() and any(output.samefile(path) for path in label_motion_files(paths)):
        raise FileError(output, "is one of the motion files; name another output")
    library = import_motion(paths, settings, read_scene=read_scene, progress=progress, workers=workers)
    return _save(library, job, output, overwrite)


def resample_to_file(
    library: PoseLibrary,
    output: Path,
    settings: ResampleSettings,
    *,
    overwrite: bool = False,
    workers: int | None = None,
    progress: Progress = silent,
) -> PoseLibrary:
    """Beside the library goes its inspection, which the add-on shows."""
    examples = load_library(settings.like).fingerprint() if settings.like else None
    job = fingerprint(library.fingerprint(), examples, settings.model_dump(mode="json", exclude={"like"}))
    if is_up_to_date(output, job, overwrite):
        return load_library(output)
    resampled, inspection = resample_inspected(library, settings, progress=progress, workers=workers)
    resampled = _save(resampled, job, output, overwrite)
    save_inspection(inspection, inspection_path(output))
    return resampled
