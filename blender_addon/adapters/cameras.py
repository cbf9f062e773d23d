"""Blender's cameras (looking down -Z, y up, a lens in millimetres) and the core's (OpenCV's, in pixels)."""

import bpy
import numpy as np
from mathutils import Matrix

from poselab_core.errors import PoseLabError
from poselab_core.imaging.camera import Intrinsics, aim_cameras

from .rigs import SENSOR

_FLIP = np.diag([1.0, -1.0, -1.0, 1.0])
_AIM_HEIGHT_M = 0.9
"""The middle of a standing adult."""


def set_lens(camera: bpy.types.Camera, intrinsics: Intrinsics) -> None:
    width, height, fx, fy, cx, cy = intrinsics
    camera.sensor_fit = "HORIZONTAL"
    camera.lens = camera.sensor_width * fx / width
    camera.shift_x = ((width - 1) / 2 - cx) / width
    camera.shift_y = (cy - (height - 1) / 2) * fx / fy / width


def read_lens(camera: bpy.types.Object, sensor: Intrinsics) -> Intrinsics:
    """The intrinsics of the camera's lens on a sensor of the same pixels as `sensor`."""
    data, (width, height), aspect = camera.data, sensor[:2], sensor.fx / sensor.fy
    if data.type != "PERSP":
        raise PoseLabError(f"'{camera.name}' is not a perspective camera; change it, or hide it from renders")
    upright = data.sensor_fit == "VERTICAL" or (data.sensor_fit == "AUTO" and height * aspect > width)
    span = height * aspect if upright else width
    fx = span * data.lens / (data.sensor_height if data.sensor_fit == "VERTICAL" else data.sensor_width)
    cx, cy = (width - 1) / 2 - data.shift_x * span, (height - 1) / 2 + data.shift_y * span / aspect
    return Intrinsics(width, height, *(round(value, 3) for value in (fx, fx / aspect, cx, cy)))


def camera_matrix(world_to_camera: np.ndarray) -> Matrix:
    """The `matrix_world` of a camera given by the core's (3, 4) map."""
    return Matrix(np.linalg.inv(np.vstack([world_to_camera, [0, 0, 0, 1]])) @ _FLIP)


def read_view(camera: bpy.types.Object) -> np.ndarray:
    """(3, 4) from the world to the camera's space."""
    return (_FLIP @ np.array(camera.matrix_world.normalized().inverted_safe()))[:3]


def add_camera_rig(
    collection: bpy.types.Collection,
    intrinsics: Intrinsics,
    headings_deg: np.ndarray,
    distance_m: float,
    height_m: float,
) -> bpy.types.Object:
    """An empty that carries a camera for each heading, all aimed at a person who stands on it facing -Y."""
    stand = bpy.data.objects.new("Depth Cameras", None)
    stand.empty_display_type, stand.empty_display_size = "ARROWS", 0.3
    collection.objects.link(stand)
    lens = bpy.data.cameras.new("Depth Camera")
    lens.display_size, lens[SENSOR] = 0.3, True
    set_lens(lens, intrinsics)
    angles = np.radians(headings_deg)
    places = np.stack([distance_m * np.sin(angles), -distance_m * np.cos(angles), np.full(len(angles), height_m)], 1)
    for view in aim_cameras(places, np.array([0, 0, _AIM_HEIGHT_M]), np.zeros_like(places)):
        camera = bpy.data.objects.new("Depth Camera", lens)
        camera.parent, camera.matrix_basis = stand, camera_matrix(view)
        collection.objects.link(camera)
    return stand
