"""The predict stage: joints for every frame of a recording, and on request fitted poses and previews."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from poselab_core.datasets.depth_files import write_png
from poselab_core.datasets.exported import SURFACE_FOLDER
from poselab_core.datasets.frames import LABELS_FOLDER, Recording
from poselab_core.datasets.joints_csv import write_joints
from poselab_core.errors import FileError, PoseLabError
from poselab_core.estimation.estimator import Estimate, Estimator
from poselab_core.estimation.streams import PoseStream
from poselab_core.evaluation.drawing import save_animation
from poselab_core.evaluation.previews import preview_frame
from poselab_core.pipeline.receipts import Receipt
from poselab_core.pipeline.stretches import FRAMES_PER_STRETCH, SavedStretches, Stretch, gather_stretch
from poselab_core.pipeline.takes import fitted_take, save_take
from poselab_core.progress import Progress, silent
from poselab_core.storage import fingerprint
from poselab_core.workers import chunks, thread_map

ANIMATION_FILE = "animation.gif"
_ANIMATION_FRAMES = 400
"""A longer sequence is thinned to this many, which keeps a GIF to some tens of megabytes."""


class Prediction(NamedTuple):
    frames: int
    found: int
    """Frames that show a person."""


def predict_frames(
    estimator: Estimator,
    recording: Recording,
    frames: Sequence[int] | None = None,
    *,
    track: bool = False,
    fps: float = 30,
    preview: Path | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> Iterator[Estimate | None]:
    """The pose in each of the `frames` (by default all), or None where nobody is. Pictures go into `preview`."""
    stream = PoseStream(
        estimator, recording.intrinsics, track=track, fps=fps, empty_room=recording.empty_room(), depth_scale=0.001
    )

    def predict(index: int) -> Estimate | None:
        depth_mm = recording[index]
        marked_mm = recording.marked_person(index, depth_mm)
        estimate, person_mm = stream.locate(depth_mm if marked_mm is None else marked_mm, alone=marked_mm is not None)
        if preview:
            image = preview_frame(estimator, recording.intrinsics, depth_mm, person_mm, estimate)
            write_png(preview / f"{recording.names[index]}.png", np.asarray(image))
        return estimate

    frames = range(len(recording)) if frames is None else frames
    skipped = len(recording) - len(frames)
    progress("Predicting", skipped, len(recording))
    for done, estimate in enumerate(thread_map(predict, frames, 1 if track else workers), skipped + 1):
        progress("Predicting", done, len(recording))
        yield estimate


def _resume(saved: SavedStretches, recording: Recording, frames: range, preview: Path | None) -> Stretch | None:
    if preview and not all((preview / f"{recording.names[frame]}.png").exists() for frame in frames):
        return None
    return saved.load(frames)


def _check_outputs(recording: Recording, files: Sequence[Path], preview: Path | None) -> None:
    for file in files:
        if file.is_dir():
            raise FileError(file, "is a folder; name a file")
    if len({file.resolve() for file in files}) < len(files):
        raise PoseLabError("two outputs have the same name")
    if preview and preview.is_file():
        raise FileError(preview, "is a file; previews need a folder")
    inputs = [recording.folder / layer for layer in ("", LABELS_FOLDER, SURFACE_FOLDER)]
    if preview and preview.resolve() in [folder.resolve() for folder in inputs]:
        raise FileError(preview, "holds the frames, which previews would replace; name another folder")


def _animate(preview: Path, names: Sequence[str], fps: float) -> None:
    def shown(name: str) -> Image.Image:
        with Image.open(preview / f"{name}.png") as image:
            return image.quantize(method=Image.Quantize.FASTOCTREE)

    stride = -(-len(names) // _ANIMATION_FRAMES)
    save_animation(preview / ANIMATION_FILE, map(shown, names[::stride]), fps / stride)


def predict_to_files(
    estimator: Estimator,
    recording: Recording,
    joints: Path,
    *,
    takes: Sequence[Path] = (),
    preview: Path | None = None,
    track: bool = False,
    fps: float = 30,
    overwrite: bool = False,
    workers: int | None = None,
    progress: Progress = silent,
) -> Prediction:
    """Write the table `joints`, and the fitted poses to each of `takes`: BVH or a pose library, by its suffix."""
    if takes and estimator.method != "fit":
        raise PoseLabError(f"the method '{estimator.method}' gives no joint rotations; poses and BVH need --method fit")
    _check_outputs(recording, [joints, *takes], preview)
    model = estimator.model
    job = fingerprint(model.made_by, model.forest.nodes, estimator.method, recording.identity(), track, fps)
    receipt = Receipt([joints, *takes, *([preview] if preview else [])], job)
    if receipt.is_up_to_date(overwrite) and receipt.summary:
        return Prediction(*receipt.summary)
    receipt.begin()

    saved = SavedStretches(joints, fingerprint(job, preview and str(preview.resolve())))
    spans = [range(len(recording))[chunk] for chunk in chunks(len(recording), FRAMES_PER_STRETCH)]
    # A tracked pose depends on every frame before it, so only independent frames resume.
    done = {span: found for span in spans if not track and (found := _resume(saved, recording, span, preview))}
    missing = [span for span in spans if span not in done]
    frames = [frame for span in missing for frame in span]
    estimates = predict_frames(
        estimator, recording, frames, track=track, fps=fps, preview=preview, workers=workers, progress=progress
    )
    for span in missing:
        done[span] = gather_stretch(span, islice(estimates, len(span)))
        if not track:
            saved.save(span, done[span])
    poses = Stretch(*map(np.concatenate, zip(*(done[span] for span in spans), strict=True)))

    names = [recording.names[frame] for frame in poses.frames]
    write_joints(joints, zip(names, poses.points, strict=True), confidence=True)
    if preview and len(recording) > 1:
        _animate(preview, recording.names, fps)
    if takes:
        take = fitted_take(recording, poses.frames, poses.rotations, poses.pelvis_m, fps)
        for path in takes:
            save_take(take, path, source=recording.path.resolve().name)
    prediction = Prediction(len(recording), len(poses.frames))
    receipt.finish(prediction)
    saved.remove()
    return prediction
