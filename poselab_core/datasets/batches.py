"""Labelled images as training and evaluation take them, wherever they are stored."""

from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from poselab_core.body.settings import PartScheme
from poselab_core.imaging.camera import Intrinsics
from poselab_core.imaging.pictures import Pictures


class Facts(NamedTuple):
    """What is known about each of N images."""

    joints: np.ndarray
    """(N, 25, 3) float32 joints and landmarks in camera metres; NaN where unknown."""
    visible: np.ndarray
    """(N, 25) bool"""
    rotations: np.ndarray
    """(N, 20, 4) float32, the pose as a library holds it."""
    world_to_camera: np.ndarray
    """(N, 3, 4) float32"""
    body: np.ndarray
    """int32, into the body names."""
    pose_type: np.ndarray
    """uint8; 0 where unknown."""
    pose: np.ndarray
    """int32 row of the library that was rendered."""
    mirrored: np.ndarray
    source_index: np.ndarray
    """int32, into the source files; -1 where synthesized or unknown."""
    source_frame: np.ndarray


class Batch(NamedTuple):
    pictures: Pictures
    facts: Facts


class ImageSource(Protocol):
    """A dataset or a frames folder, read a batch at a time. `batch` may be called from several threads."""

    path: Path
    intrinsics: Intrinsics
    parts: PartScheme | None
    """None for recordings, which have neither labels, surface points nor visibility."""
    source_files: list[str]
    batch_sizes: list[int]
    identity: str
    """Changes whenever the images do."""

    def batch(self, index: int) -> Batch: ...
