"""Pinhole cameras in OpenCV's convention: x right, y down, z forward, pixel centres at whole numbers."""

from typing import Any, NamedTuple

import numpy as np

from poselab_core.errors import PoseLabError
from poselab_core.jit import kernel
from poselab_core.presets import preset_table
from poselab_core.settings import suggestion
from poselab_core.skeleton.rotations import unit

MAX_IMAGE_SIDE = 4096


class Intrinsics(NamedTuple):
    """Image size, focal lengths and principal point, all in pixels."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float


def parse_intrinsics(values: Any) -> Intrinsics:
    """Checked intrinsics from a mapping such as `camera.json`; other keys are ignored."""
    for key in Intrinsics._fields:
        if not isinstance(values, dict) or key not in values:
            raise PoseLabError(f"the camera's '{key}' is missing")
        if isinstance(values[key], bool) or not isinstance(values[key], int | float) or not abs(values[key]) < 1e6:
            raise PoseLabError(f"the camera's '{key}' must be a number of pixels, not {values[key]!r}")
    width, height, fx, fy, cx, cy = (float(values[key]) for key in Intrinsics._fields)
    if not all(side.is_integer() and 1 <= side <= MAX_IMAGE_SIDE for side in (width, height)):
        raise PoseLabError(f"the camera's width and height must be whole numbers from 1 to {MAX_IMAGE_SIDE}")
    if min(fx, fy) < 10:
        raise PoseLabError("the camera's fx and fy must be focal lengths in pixels, at least 10")
    return Intrinsics(int(width), int(height), fx, fy, cx, cy)


def sensor_preset(name: str) -> dict[str, Any]:
    sensors = preset_table("sensors.toml")
    if name not in sensors:
        raise PoseLabError(f"unknown sensor '{name}'; {suggestion(name, sensors)}")
    return sensors[name]


def sensor_intrinsics(name: str) -> Intrinsics:
    return parse_intrinsics(sensor_preset(name)["intrinsics"])


def aim_cameras(position: np.ndarray, target: np.ndarray, wobble_rad: np.ndarray) -> np.ndarray:
    """(N, 3, 4) world-to-camera maps of level cameras aimed at `target`, then tilted, panned and rolled (N, 3)."""
    forward = unit(target - position)
    right = unit(np.cross(forward, [0.0, 0.0, 1.0]))
    axes = np.stack([right, np.cross(forward, right), forward], axis=1)
    for about, angle in enumerate(wobble_rad.T):
        first, second = (about + 1) % 3, (about + 2) % 3
        cosine, sine = np.cos(angle)[:, None], np.sin(angle)[:, None]
        axes[:, first], axes[:, second] = (
            cosine * axes[:, first] + sine * axes[:, second],
            cosine * axes[:, second] - sine * axes[:, first],
        )
    return np.concatenate([axes, -axes @ position[:, :, None]], axis=2).astype(np.float32)


@kernel
def to_camera(world_to_camera: np.ndarray, points: np.ndarray) -> np.ndarray:
    """World points (N, 3) in the camera's space."""
    seen = np.empty((len(points), 3), np.float32)
    for axis in range(3):
        by_x, by_y, by_z, shift = world_to_camera[axis]
        for point in range(len(points)):
            seen[point, axis] = by_x * points[point, 0] + by_y * points[point, 1] + by_z * points[point, 2] + shift
    return seen


def project(points: np.ndarray, intrinsics: Intrinsics) -> np.ndarray:
    """Pixel positions (..., 2) of camera-space points (..., 3)."""
    return points[..., :2] / points[..., 2:] * (intrinsics.fx, intrinsics.fy) + (intrinsics.cx, intrinsics.cy)


def unproject(depth_mm: np.ndarray, intrinsics: Intrinsics) -> np.ndarray:
    """(H, W, 3) camera-space metres of a depth image; zero where it has no reading."""
    rows, columns = np.indices(depth_mm.shape, np.float32)
    rays = [(columns - intrinsics.cx) / intrinsics.fx, (rows - intrinsics.cy) / intrinsics.fy, np.ones_like(rows)]
    return np.stack(rays, axis=-1) * (depth_mm.astype(np.float32) / 1000)[..., None]
