"""The Python API: the names that stay as they are from release to release. Everything else is internal."""

from poselab_core.datasets.dataset import Dataset
from poselab_core.datasets.frames import Recording
from poselab_core.datasets.settings import FrameSettings
from poselab_core.errors import FileError, PoseLabError
from poselab_core.estimation.estimator import Estimate, Estimator
from poselab_core.estimation.streams import PoseStream
from poselab_core.evaluation.scoring import evaluate
from poselab_core.forest.model import Model, load_model, save_model
from poselab_core.forest.settings import TrainSettings
from poselab_core.imaging.camera import Intrinsics, sensor_intrinsics
from poselab_core.imaging.settings import RenderSettings
from poselab_core.mocap.importing import import_motion
from poselab_core.mocap.settings import ImportSettings
from poselab_core.pipeline.render import render_dataset
from poselab_core.pipeline.sources import open_images
from poselab_core.pipeline.train import train_model, train_to_file
from poselab_core.poses.library import PoseLibrary, join_libraries, load_library, save_library
from poselab_core.poses.starter import starter_library
from poselab_core.poses.validity import check_poses
from poselab_core.progress import Cancelled
from poselab_core.sampling.resampling import resample
from poselab_core.sampling.settings import ResampleSettings
from poselab_core.skeleton.joints import JOINT_NAMES, POINT_NAMES, Joint

__all__ = [
    "JOINT_NAMES", "POINT_NAMES", "Cancelled", "Dataset", "Estimate", "Estimator", "FileError", "FrameSettings",
    "ImportSettings", "Intrinsics", "Joint", "Model", "PoseLabError", "PoseLibrary", "PoseStream", "Recording",
    "RenderSettings", "ResampleSettings", "TrainSettings", "check_poses", "evaluate", "import_motion",
    "join_libraries", "load_library", "load_model", "open_images", "render_dataset", "resample",
    "save_library", "save_model", "sensor_intrinsics", "starter_library", "train_model", "train_to_file",
]  # fmt: skip
