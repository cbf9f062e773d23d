"""Opening whatever holds images: a dataset, an exported folder or a recording."""

from pathlib import Path

import numpy as np

from poselab_core.body.settings import PartScheme
from poselab_core.datasets import joints_csv, manifest
from poselab_core.datasets.batches import Batch, Facts, ImageSource
from poselab_core.datasets.dataset import Dataset
from poselab_core.datasets.exported import FACTS_FILE, ExportedFrames
from poselab_core.datasets.frames import Recording, depth_record
from poselab_core.datasets.intrinsics import CAMERA_FILE
from poselab_core.datasets.settings import FrameSettings
from poselab_core.errors import FileError
from poselab_core.estimation.estimator import Estimator
from poselab_core.estimation.people import PersonFinder
from poselab_core.imaging.pictures import join_records
from poselab_core.skeleton.joints import JOINT_COUNT, POINT_COUNT
from poselab_core.storage import read_header
from poselab_core.workers import chunks

_FRAMES_PER_BATCH = 32


class RecordedImages:
    """A recording as an `ImageSource`: each picture holds the person's pixels, and none if nobody is there."""

    parts: PartScheme | None = None

    def __init__(self, recording: Recording, estimator: Estimator | None = None) -> None:
        self.recording, self.path, self.intrinsics = recording, recording.path, recording.intrinsics
        self.names = recording.names
        self.source_files: list[str] = []
        self._batches = chunks(len(recording), _FRAMES_PER_BATCH)
        self.batch_sizes = [batch.stop - batch.start for batch in self._batches]
        self._finder = PersonFinder(estimator, self.intrinsics, recording.empty_room())
        joints_file = recording.folder / joints_csv.FILE_NAME
        self.identity = recording.identity(joints_file)
        if joints_file.exists():
            self.joints = joints_csv.read_joints(joints_file, recording.names)
        else:
            self.joints = np.full((len(recording), POINT_COUNT, 3), np.nan, np.float32)

    def __len__(self) -> int:
        return len(self.recording)

    def batch(self, index: int) -> Batch:
        rows = self._batches[index]
        count = rows.stop - rows.start
        unknown = np.full(count, -1, np.int32)
        facts = Facts(
            joints=self.joints[rows],
            visible=np.zeros((count, POINT_COUNT), np.bool_),
            rotations=np.full((count, JOINT_COUNT, 4), np.nan, np.float32),
            world_to_camera=np.full((count, 3, 4), np.nan, np.float32),
            body=unknown,
            pose_type=np.zeros(count, np.uint8),
            pose=unknown,
            mirrored=np.zeros(count, np.bool_),
            source_index=unknown,
            source_frame=unknown,
        )
        return Batch(join_records([depth_record(self._person(row)) for row in range(rows.start, rows.stop)]), facts)

    def _person(self, frame: int) -> np.ndarray:
        depth_mm = self.recording[frame]
        marked_mm = self.recording.marked_person(frame, depth_mm)
        if marked_mm is not None:
            return marked_mm
        person = self._finder.find(depth_mm)
        return person.figure.depth_mm if person else np.zeros_like(depth_mm)


def open_images(
    path: str | Path, settings: FrameSettings | None = None, *, estimator: Estimator | None = None
) -> ImageSource:
    """The images at `path`. `settings` apply to recordings, where the `estimator` tells people from furniture."""
    path = Path(path)
    if path.suffix.lower() == ".npz" and path.is_file():
        raise FileError(path, f"is a {read_header(path).get('kind')}, not a dataset or frames")
    # A recorder may leave a manifest of its own beside the frames.
    if (path / manifest.FILE_NAME).exists() and not (path / CAMERA_FILE).exists():
        return Dataset(path)
    if (path / FACTS_FILE).exists():
        return ExportedFrames(path)
    return RecordedImages(Recording(path, settings), estimator)
