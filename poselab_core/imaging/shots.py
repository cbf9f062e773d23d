"""The plan of a render: which pose, body and camera each image gets. Every engine follows the same plan."""

from typing import NamedTuple, Protocol

import numpy as np

from poselab_core.errors import PoseLabError
from poselab_core.imaging.camera import Intrinsics, aim_cameras
from poselab_core.imaging.noise import Noise
from poselab_core.imaging.settings import RenderSettings
from poselab_core.poses.library import PoseLibrary
from poselab_core.poses.types import leans_or_raises_leg
from poselab_core.skeleton.rotations import mirror_poses

IMAGES_PER_BODY = 16
"""Consecutive images share a body, so that an engine changes bodies seldom."""

_SIDE_DEG, _WALL_MOUNT_M, _LOW_POSE_M, _LOW_POSE_BOOST = 100, 2.4, 0.6, 3
"""Free views. Upright people mostly face a camera, but one who is on the floor may lie any way round."""

_FLOOR_SHARE = 0.6
"""The other images keep the whole body and nothing else, as a rendered or carefully masked frame does."""

_PAPER_HEADINGS_DEG = np.array([0.0, 30.0, -30.0])


class Shots(NamedTuple):
    """One row for each image."""

    pose: np.ndarray
    """Row in the library."""
    body: np.ndarray
    mirrored: np.ndarray
    rotations: np.ndarray
    """(N, 20, 4) float32, mirrored already."""
    clearance_m: np.ndarray
    clothing_m: np.ndarray
    world_to_camera: np.ndarray
    """(N, 3, 4) float32; the pelvis stands above the world's origin."""
    noise_seed: np.ndarray
    floor_loss_m: np.ndarray
    """Readings lower than this are lost; if it is negative, scraps of floor stay. See `blemishes` for these three."""
    chair: np.ndarray
    hair_loss: np.ndarray

    def rows(self, rows: slice) -> "Shots":
        return Shots(*(column[rows] for column in self))


class Exposures(NamedTuple):
    """What an engine made of some shots."""

    records: list[np.ndarray]
    """From `noise.sense`."""
    points: np.ndarray
    """(N, 25, 3) true joints and landmarks, in camera space."""
    rotations: np.ndarray
    """(N, 20, 4) the poses as shown, after repair for their body."""
    world_to_camera: np.ndarray
    """(N, 3, 4) the cameras used; an artist's scene may bring its own."""


class Engine(Protocol):
    """Poses the bodies, draws them on a `Canvas` and passes that through `noise.sense`."""

    name: str
    """Everything that sets this engine's images apart, such as a digest of its scene; part of a job's identity."""
    body_names: list[str]
    intrinsics: Intrinsics
    thread_safe: bool

    def expose(self, shots: Shots, noise: Noise) -> Exposures: ...


def _pose_pools(library: PoseLibrary, settings: RenderSettings) -> list[np.ndarray]:
    """Shuffled rows of the library. Images draw from the pools in turn, and go round each as often as needed."""
    if not len(library):
        raise PoseLabError("the library has no poses")
    pools = [np.arange(len(library))]
    if settings.balance_types:
        eligible = (library.pose_type != 2) | leans_or_raises_leg(library.joints)
        pools = [np.flatnonzero(eligible & (library.pose_type == pose_type)) for pose_type in (1, 2, 3)]
        pools = [pool for pool in pools if len(pool)] or [np.arange(len(library))]
    random = np.random.default_rng(settings.seed)
    return [random.permutation(pool) for pool in pools]


class ShotPlanner:
    """Plans any stretch of a render without planning the rest."""

    def __init__(self, library: PoseLibrary, settings: RenderSettings, body_count: int) -> None:
        self.library, self.settings, self.body_count = library, settings, body_count
        self.pools = _pose_pools(library, settings)

    def plan(self, images: slice) -> Shots:
        settings, number = self.settings, np.arange(images.start, images.stop)
        count, random = len(number), np.random.default_rng([settings.seed, images.start])
        if settings.views == "paper":
            draw, heading_deg = number // 3, _PAPER_HEADINGS_DEG[number % 3]
        else:
            draw, heading_deg = number, random.uniform(-settings.heading_deg, settings.heading_deg, count)
        pose = np.empty(count, np.int32)
        for turn, pool in enumerate(self.pools):
            drawing = draw % len(self.pools) == turn
            pose[drawing] = pool[draw[drawing] // len(self.pools) % len(pool)]

        mirrored = (random.random(count) < 0.5) & settings.mirror
        rotations, joints = self.library.rotations[pose], self.library.joints[pose]
        rotations[mirrored] = mirror_poses(rotations[mirrored])
        joints[mirrored, :, 0] *= -1
        return Shots(
            pose=pose,
            body=(number // IMAGES_PER_BODY % self.body_count).astype(np.int32),
            mirrored=mirrored,
            rotations=rotations,
            clearance_m=self.library.clearance[pose],
            clothing_m=random.uniform(0, settings.clothing_cm / 100, count).astype(np.float32),
            world_to_camera=self._cameras(joints, np.radians(heading_deg), random),
            noise_seed=random.integers(0, 2**32, count),
            **self._blemishes(count, random),
        )

    def _blemishes(self, count: int, random: np.random.Generator) -> dict[str, np.ndarray]:
        settings, imperfect = self.settings, self.settings.noise != "none"
        floor_loss_m = random.uniform(-1, 1, count) * settings.floor_loss_cm / 100
        shares = {"chair": settings.chairs, "hair_loss": settings.hair_loss}
        return {name: (random.random(count) < share) & imperfect for name, share in shares.items()} | {
            "floor_loss_m": (floor_loss_m * (random.random(count) < _FLOOR_SHARE) * imperfect).astype(np.float32)
        }

    def _cameras(self, joints: np.ndarray, heading_rad: np.ndarray, random: np.random.Generator) -> np.ndarray:
        settings, count = self.settings, len(joints)
        middle = (joints.min(axis=1) + joints.max(axis=1)) / 2
        # Straight above the body, a level camera has no "right".
        distance = np.maximum(random.uniform(*settings.distance_m, count), 1e-3)
        free = np.zeros(count, np.bool_)
        if settings.free_views and settings.views == "random":
            low = joints[:, :, 2].max(axis=1) < _LOW_POSE_M
            free = random.random(count) < settings.free_views * np.where(low, _LOW_POSE_BOOST, 1)
            widest_deg = np.where(low, 180, max(settings.heading_deg, _SIDE_DEG))
            heading_rad = np.where(free, np.radians(random.uniform(-widest_deg, widest_deg)), heading_rad)
        lowest_m, highest_m = settings.camera_height_m
        height_m = random.uniform(lowest_m, np.where(free, max(highest_m, _WALL_MOUNT_M), highest_m))
        east, north = middle[:, 0] + distance * np.sin(heading_rad), middle[:, 1] - distance * np.cos(heading_rad)
        position = np.stack([east, north, height_m], axis=1)
        wobble = random.uniform(-1, 1, (count, 3)) * np.radians(
            [settings.pitch_deg, settings.pan_deg, settings.roll_deg]
        )
        return aim_cameras(position, middle, wobble)
