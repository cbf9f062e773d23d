"""One image of the body as it stands, the way a dataset would hold it."""

import bpy
import numpy as np

from poselab_core.evaluation.drawing import paint_labels, shade_depth
from poselab_core.imaging.camera import aim_cameras, sensor_intrinsics
from poselab_core.imaging.noise import sense, sensor_noise
from poselab_core.imaging.pictures import DenseImage, open_record, unpack
from poselab_core.imaging.rasteriser import blank_canvas
from poselab_core.imaging.settings import RenderSettings

from .engines import RasterCamera, show_actor
from .posing import read_points
from .rigs import scene_cameras, scene_characters
from .stage import NO_PROPS, Actor, read_props, scene_intrinsics

_NAME = "PoseLab Preview"


def expose_preview(scene: bpy.types.Scene, settings: RenderSettings) -> DenseImage:
    """Through the active camera when the scene is the subject; otherwise from the front, at the middle distance."""
    actor, is_scene = Actor(scene.poselab.rig, settings.parts), scene.poselab.subject == "SCENE"
    cameras, intrinsics = scene_cameras(scene) if is_scene else [], sensor_intrinsics(settings.sensor)
    if cameras:
        view = actor.view_through(scene.camera if scene.camera in cameras else cameras[len(cameras) // 2])
        intrinsics = scene_intrinsics(scene, intrinsics)
    else:
        points = read_points(actor.rig, actor.character)
        middle = (points.min(axis=0) + points.max(axis=0)) / 2
        place = [middle[0], middle[1] - max(np.mean(settings.distance_m), 1e-3), np.mean(settings.camera_height_m)]
        view = aim_cameras(np.array([place]), middle, np.zeros((1, 3)))[0]
    camera, canvas = RasterCamera(), blank_canvas(intrinsics)
    show_actor(camera, actor, read_props(scene_characters(scene)) if is_scene else NO_PROPS)
    camera.draw(canvas, intrinsics, view)
    noise = sensor_noise(settings.sensor if settings.noise == "sensor" else settings.noise)
    return unpack(open_record(sense(canvas, intrinsics, noise, settings.seed)), intrinsics)


def preview_image(exposure: DenseImage, settings: RenderSettings) -> bpy.types.Image:
    """Depth, with near as white, above the part labels."""
    depth = shade_depth(exposure.depth_mm, exposure.labels > 0)
    colors = np.vstack([depth, paint_labels(exposure.labels, settings.parts, under=depth)]) / 255
    height, width, _ = colors.shape
    image = bpy.data.images.get(_NAME) or bpy.data.images.new(_NAME, width, height)
    if tuple(image.size) != (width, height):
        image.scale(width, height)
    image.pixels.foreach_set(np.dstack([colors, np.ones((height, width))])[::-1].astype(np.float32).ravel())
    # An unpacked image with changes would make Blender ask about it on quitting.
    image.pack()
    image.update()
    return image
