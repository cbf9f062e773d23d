"""One take, from a source's skeleton to ours."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import pose_body
from poselab_core.mocap.calibration import calibrate
from poselab_core.mocap.flight import body_heights, find_clearance
from poselab_core.mocap.hands import lay_hands
from poselab_core.mocap.layout import Calibration
from poselab_core.mocap.mending import mend_poses
from poselab_core.mocap.placement import AXES, find_up_axis, metres_per_unit, upright_rotation
from poselab_core.mocap.recognition import check_posture, load_bone_map, recognise_rig
from poselab_core.mocap.rest_pose import standing_frame
from poselab_core.mocap.retargeting import retarget
from poselab_core.mocap.rig import Rig
from poselab_core.mocap.screening import Fault, count_added_frames, screen_frames, sound_frames
from poselab_core.mocap.settings import ImportSettings
from poselab_core.mocap.source import MotionError, SourceMotion, SourceSkeleton
from poselab_core.poses.limits import joint_limits
from poselab_core.skeleton.joints import Joint
from poselab_core.skeleton.rotations import apply
from poselab_core.workers import chunks

_SURVEY_FRAMES = 32
"""Spread over a clip to find its hinges, up axis and floor. The sampling rate has no say in them."""
_JOINTS_AT_ONCE = 50_000
"""Frames times joints decoded together, which keeps memory flat in the length of a clip."""

BoneMap = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Take:
    """A source motion with all that was found out about it."""

    motion: SourceMotion
    rig: Rig
    calibration: Calibration
    fps: float
    up_axis: str
    scale_m: float
    """Metres on the reference body for one of the source's units."""
    first_frame: int
    """After the T-pose, if one was put in front of the motion."""
    floor_m: float

    @property
    def up_m(self) -> np.ndarray:
        return AXES[self.up_axis] * self.scale_m


class Samples(NamedTuple):
    """The sound poses among some frames of a take, with heading and travel kept."""

    frames: np.ndarray
    rotations: np.ndarray
    """(N, 20, 4)"""
    hips: np.ndarray
    """(N, 3) midway between the hip joints, in the source's axes and units."""
    clearance: np.ndarray
    dropped: np.ndarray
    """How many frames had each `Fault`."""
    mended: int
    """Poses in which a flipped head, hand, foot or straight limb was put right."""


class Clip(NamedTuple):
    """A take at its own rate, on the reference body."""

    rotations: np.ndarray
    """(F, 20, 4)"""
    root_positions: np.ndarray
    """(F, 3) the pelvis in metres, Z up, with the ground at z = 0."""
    fps: float


def read_bone_map(settings: ImportSettings) -> BoneMap:
    return tuple(load_bone_map(settings.bone_map).items()) if settings.bone_map else ()


@lru_cache(maxsize=64)
def _recognise(skeleton: SourceSkeleton, bone_map: BoneMap) -> Rig:
    return recognise_rig(skeleton.names, skeleton.parents, skeleton.rest, dict(bone_map))


def survey_take(motion: SourceMotion, settings: ImportSettings, bone_map: BoneMap) -> Take:
    """Recognise and calibrate the rig, and find the take's rate, up axis, scale and floor."""
    rig = _recognise(motion.skeleton, bone_map)
    fps = settings.source_fps or motion.fps or (1.0 if motion.frame_count == 1 else None)
    if fps is None:
        raise MotionError("states no usable frame rate; give one with the source_fps setting (--source-fps)")
    scale_m = metres_per_unit(rig)
    first = count_added_frames(motion, rig, fps, scale_m)
    count = min(_SURVEY_FRAMES, motion.frame_count - first)
    poses = motion.read(first + np.arange(count) * (motion.frame_count - 1 - first) // max(count - 1, 1))
    poses = poses.select(sound_frames(poses))
    if not len(poses.turns):
        raise MotionError("has gaps (NaN) all through its frames")
    up_axis = (motion.up_axis or find_up_axis(rig, poses)) if settings.up_axis == "auto" else settings.up_axis
    if standing_frame(rig) is None:
        check_posture(rig, poses.positions, AXES[up_axis])
    floor_m = float(body_heights(rig, poses, AXES[up_axis] * scale_m)[0].min())
    return Take(motion, rig, calibrate(rig, poses), fps, up_axis, scale_m, first, floor_m)


def frames_by_time(take: Take, fps: float) -> np.ndarray:
    """The frames nearest to multiples of 1 / `fps` seconds, each at most once."""
    step, last = max(take.fps / fps, 1.0), take.motion.frame_count - 1 - take.first_frame
    frames = np.floor(np.arange(int(last / step) + 2) * step + 0.5).astype(np.int64)
    return take.first_frame + frames[frames <= last]


def sample_take(take: Take, frames: np.ndarray, keep_impossible: bool = False) -> Samples:
    """Retarget these frames, dropping the faulty ones."""
    motion, rig, upright = take.motion, take.rig, upright_rotation(take.up_axis)
    dropped = np.zeros(len(Fault), np.int64)
    dropped[Fault.ADDED_T_POSE] = take.first_frame
    parts = []
    mended_count = 0
    for rows in chunks(len(frames), _JOINTS_AT_ONCE // len(motion.skeleton.names)):
        poses, faults = screen_frames(motion, rig, frames[rows], take.first_frame, take.fps, take.scale_m)
        rotations = retarget(take.calibration, poses, upright)
        faults[np.isnan(rotations.sum(axis=(1, 2)))] = Fault.NOT_A_NUMBER  # a limb that has collapsed to a point
        if not keep_impossible:
            mended, impossible = mend_poses(rotations, joint_limits())
            faults[impossible & (faults == Fault.NONE)] = Fault.IMPOSSIBLE_POSE
            mended_count += int(np.count_nonzero(mended & (faults == Fault.NONE)))
        raised_m = body_heights(rig, poses, take.up_m)[0] - take.floor_m
        clearance = find_clearance(motion, rig, frames[rows], raised_m, take.first_frame, take.fps, take.up_m)
        lay_hands(rotations, reference_body().offsets, clearance)
        hips = rig.midway(poses.positions, "hip")
        kept = faults == Fault.NONE
        dropped += np.bincount(faults[~kept], minlength=len(Fault))
        parts.append((frames[rows][kept], rotations[kept], hips[kept], clearance[kept]))
    frames, rotations, hips, clearance = (np.concatenate(column) for column in zip(*parts, strict=True))
    if not len(frames) and dropped[Fault.IMPOSSIBLE_POSE]:
        raise MotionError("has only poses far outside the joint limits; check its mapping, or use --keep-impossible")
    if not len(frames):
        raise MotionError("has only gaps (NaN) and glitches at the sampled frames")
    return Samples(frames, rotations, hips, clearance, dropped, mended_count)


def retarget_clip(motion: SourceMotion, settings: ImportSettings | None = None) -> Clip:
    """Every frame of a take, with its heading and travel. A gap or glitch repeats its neighbour, which keeps time.

    The clip is raised or lowered as a whole, so that the skin typically touches the ground.
    """
    settings = settings or ImportSettings()
    take = survey_take(motion, settings, read_bone_map(settings))
    frames = np.arange(take.first_frame, motion.frame_count)
    samples = sample_take(take, frames, keep_impossible=True)
    body = reference_body()
    hips_offset = body.offsets[[Joint.LEFT_HIP, Joint.RIGHT_HIP]].mean(axis=0)
    roots = apply(upright_rotation(take.up_axis), samples.hips) * take.scale_m
    roots -= apply(samples.rotations[:, 0], hips_offset)
    probes = np.unique(np.linspace(0, len(roots) - 1, 200).astype(int))
    gaps = [roots[row, 2] - pose_body(body, samples.rotations[row], 0.0).points[0, 2] for row in probes]
    roots[:, 2] -= np.quantile(gaps, 0.25)
    rows = np.maximum(np.searchsorted(samples.frames, frames, side="right") - 1, 0)
    return Clip(samples.rotations[rows], roots[rows].astype(np.float32), take.fps)
