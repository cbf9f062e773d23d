"""The tuned Cycles baseline, on the native engine's mesh, poses and cameras.

Cycles gets every advantage: one sample, no bounces, persistent data, depth alone, and no file or read-back.
"""

import time

import bpy
import numpy as np

from poselab_blender.adapters.cameras import camera_matrix
from poselab_blender.adapters.cycles import depth_scene, set_sensor
from poselab_blender.adapters.meshes import new_mesh
from poselab_blender.headless import without_blenders_chatter
from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import pose_body
from poselab_core.imaging.camera import sensor_intrinsics
from poselab_core.imaging.settings import RenderSettings
from poselab_core.imaging.shots import ShotPlanner
from poselab_core.poses.library import PoseLibrary

_WARM_UP_IMAGES = 3


def cycles_seconds_per_image(library: PoseLibrary, images: int) -> float:
    """Time to hand Cycles a posed reference body and render its 320 x 240 depth pass. Skinning is not counted."""
    settings, body = RenderSettings(images=_WARM_UP_IMAGES + images), reference_body()
    shots = ShotPlanner(library, settings, 1).plan(slice(0, settings.images))
    skins = [pose_body(body, *pose).vertices for pose in zip(shots.rotations, shots.clearance_m.tolist(), strict=True)]
    scene, mesh = depth_scene(None), new_mesh("Body", body.vertices, body.triangles)
    set_sensor(scene, sensor_intrinsics("kinect_v1"))
    scene.view_layers[0].use_pass_z = True
    scene.collection.objects.link(bpy.data.objects.new("Body", mesh))
    ends = []
    with without_blenders_chatter():
        for vertices, view in zip(skins, shots.world_to_camera, strict=True):
            mesh.vertices.foreach_set("co", vertices.ravel())
            mesh.update()
            scene.camera.matrix_world = camera_matrix(view)
            bpy.ops.render.render(scene=scene.name)
            ends.append(time.perf_counter())
    return float(np.mean(np.diff(ends[_WARM_UP_IMAGES - 1 :])))
