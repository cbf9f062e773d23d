"""Motion files in, pose library out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from poselab_core.errors import FileError, PoseLabError
from poselab_core.mocap.clips import BoneMap, Samples, frames_by_time, read_bone_map, sample_take, survey_take
from poselab_core.mocap.files import (
    SCENE_SUFFIXES,
    Paths,
    SceneReader,
    blaming,
    label_motion_files,
    path_list,
    read_motions,
)
from poselab_core.mocap.placement import unit_name
from poselab_core.mocap.rest_pose import standing_frame
from poselab_core.mocap.screening import Fault
from poselab_core.mocap.settings import ImportSettings
from poselab_core.mocap.source import MotionError, SourceMotion
from poselab_core.poses.building import build_library
from poselab_core.poses.library import PoseLibrary
from poselab_core.progress import Progress, silent
from poselab_core.workers import thread_map


class _Outcome(NamedTuple):
    """What became of one take, or of a file that gave none."""

    source: str
    result: Samples | FileError
    notes: tuple[str, ...] = ()


def find_motion_files(paths: Paths) -> list[Path]:
    """The files that an import of these files and folders reads, in its order."""
    return list(label_motion_files(paths))


def import_motion(
    paths: Paths,
    settings: ImportSettings | None = None,
    *,
    read_scene: SceneReader | None = None,
    progress: Progress = silent,
    workers: int | None = None,
) -> PoseLibrary:
    """The poses in motion files and folders, retargeted, normalised, grounded and classified.

    A bad file inside a folder is skipped and listed in `made_by["summary"]`. A bad file that was asked for by name
    raises `FileError`, and so does a folder without a good one.
    """
    settings = settings or ImportSettings()
    bone_map = read_bone_map(settings)
    asked = path_list(paths)
    labels, named = label_motion_files(asked), set(asked)

    def import_file(path: Path) -> list[_Outcome]:
        try:
            motions = read_motions(path, read_scene)
        except FileError as error:
            return [_Outcome(labels[path], error)]
        return _sample_takes(motions, path, labels[path], settings, bone_map)

    # Blender may be called from this thread only.
    scenes = [path for path in labels if path.suffix.lower() in SCENE_SUFFIXES]
    texts = [path for path in labels if path.suffix.lower() not in SCENE_SUFFIXES]
    by_file: dict[Path, list[_Outcome]] = {}
    for group, threads in ((texts, workers), (scenes, 1)):
        for path, outcomes in zip(group, thread_map(import_file, group, threads), strict=True):
            if path in named:
                _require_poses(outcomes)
            by_file[path] = outcomes
            progress("Importing motion", len(by_file), len(labels))
    return _assemble([by_file[path] for path in labels], settings, progress, workers)


def import_takes(
    motions: Sequence[SourceMotion], name: str, settings: ImportSettings | None = None, *, progress: Progress = silent
) -> PoseLibrary:
    """The poses of takes that are already in memory, such as an armature's actions. `name` stands for their file."""
    settings = settings or ImportSettings()
    outcomes = _sample_takes(motions, name, name, settings, read_bone_map(settings))
    return _assemble([outcomes], settings, progress, None)


def describe_motion(
    path: str | Path, settings: ImportSettings | None = None, *, read_scene: SceneReader | None = None
) -> dict[str, Any]:
    """What an import finds out about a file, as JSON. Where it has several takes, the rig is that of the first."""
    settings = settings or ImportSettings()
    bone_map = read_bone_map(settings)
    takes, errors = [], []
    for motion in read_motions(path, read_scene):
        try:
            takes.append(survey_take(motion, settings, bone_map))
        except MotionError as error:
            errors.append(error)
    with blaming(path):
        if not takes:
            raise errors[0] if errors else MotionError("holds no motion")
    take = takes[0]
    description = {
        "kind": "motion",
        "format": Path(path).suffix[1:].lower(),
        "bones": sum(map(bool, take.rig.skeleton.names)),
        "frames": sum(each.motion.frame_count for each in takes),
        "fps": take.fps,
        "seconds": round(sum(each.motion.frame_count / each.fps for each in takes), 3),
        "units": unit_name(take.scale_m),
        "leg_length": round(take.rig.limb_length("leg"), 4),
        "up_axis": take.up_axis,
        "rest_pose": "not used" if standing_frame(take.rig) is None else "standing",
        "added_t_pose": bool(take.first_frame),
        "mapping": take.rig.bone_names(),
        "notes": list(take.motion.notes),
    }
    if take.motion.take:
        description["takes"] = {each.motion.take: each.motion.frame_count for each in takes}
    return description


def _sample_takes(
    motions: Sequence[SourceMotion], path: str | Path, label: str, settings: ImportSettings, bone_map: BoneMap
) -> list[_Outcome]:
    outcomes = []
    for motion in motions:
        source = f"{label}#{motion.take}" if len(motions) > 1 else label
        try:
            take = survey_take(motion, settings, bone_map)
            samples = sample_take(take, frames_by_time(take, settings.fps), settings.keep_impossible)
            outcomes.append(_Outcome(source, samples, motion.notes))
        except MotionError as error:
            outcomes.append(_Outcome(source, FileError(path, str(error))))
    return outcomes or [_Outcome(label, FileError(path, "holds no motion"))]


def _require_poses(outcomes: list[_Outcome]) -> None:
    errors = [outcome.result for outcome in outcomes if isinstance(outcome.result, FileError)]
    if len(errors) == len(outcomes):
        if len({error.path for error in errors}) == 1:
            raise errors[0]
        raise PoseLabError(f"none of the {len(errors)} motion files can be imported; the first is {errors[0]}")


def _assemble(
    files: list[list[_Outcome]], settings: ImportSettings, progress: Progress, workers: int | None
) -> PoseLibrary:
    outcomes = [outcome for file in files for outcome in file]
    _require_poses(outcomes)
    sources = [outcome.source for outcome in outcomes if isinstance(outcome.result, Samples)]
    samples = [outcome.result for outcome in outcomes if isinstance(outcome.result, Samples)]
    clearance = np.concatenate([part.clearance for part in samples])
    dropped = np.sum([part.dropped for part in samples], axis=0)

    def cause(source: str, error: FileError) -> str:
        culprit = Path(error.path).name  # an AMC file may fail through its ASF file
        return error.cause if culprit in source else f"{culprit} {error.cause}"

    summary = {
        "files_read": sum(any(isinstance(outcome.result, Samples) for outcome in file) for file in files),
        "takes": len(samples),
        "poses": len(clearance),
        "airborne": int(np.count_nonzero(clearance)),
        "mended": sum(part.mended for part in samples),
        "skipped": [
            {"file": source, "cause": cause(source, result)}
            for source, result, _ in outcomes
            if isinstance(result, FileError)
        ],
        "dropped_frames": {fault.name.lower(): int(dropped[fault]) for fault in Fault if fault != Fault.NONE},
        "notes": [{"file": outcome.source, "note": note} for outcome in outcomes for note in outcome.notes],
    }
    return build_library(
        np.concatenate([part.rotations for part in samples]),
        clearance,
        source_files=sources,
        source_index=np.repeat(np.arange(len(samples)), [len(part.frames) for part in samples]),
        source_frame=np.concatenate([part.frames for part in samples]),
        made_by={"stage": "import", "settings": settings.model_dump(mode="json"), "summary": summary},
        progress=progress,
        workers=workers,
    )
