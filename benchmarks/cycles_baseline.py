"""The tuned Cycles baseline beside the native engine, on the same body, poses and cameras.

    python benchmarks/cycles_baseline.py [--images N] [--threads N]

Cycles gets every advantage: one sample, no bounces, persistent data, depth alone, and no file or read-back.
"""

import argparse
import tempfile
import time
from collections.abc import Callable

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
from poselab_core.pipeline.render import render_dataset
from poselab_core.poses.library import PoseLibrary
from poselab_core.poses.starter import starter_library

Clock = Callable[[], float]

_WARM_UP_IMAGES = 3


def cycles_seconds_per_image(
    library: PoseLibrary, images: int = 100, threads: int | None = None, clock: Clock = time.perf_counter
) -> float:
    """Time to hand Cycles a posed reference body and render its 320 x 240 depth pass. Skinning is not counted."""
    settings, body = RenderSettings(images=_WARM_UP_IMAGES + images), reference_body()
    shots = ShotPlanner(library, settings, 1).plan(slice(0, settings.images))
    skins = [pose_body(body, *pose).vertices for pose in zip(shots.rotations, shots.clearance_m.tolist(), strict=True)]
    scene, mesh = depth_scene(threads), new_mesh("Body", body.vertices, body.triangles)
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
            ends.append(clock())
    return float(np.mean(np.diff(ends[_WARM_UP_IMAGES - 1 :])))


def native_seconds_per_image(library: PoseLibrary, images: int, threads: int | None, clock: Clock) -> float:
    """Everything: repair, skinning, labels, surface points, noise, compression and writing."""
    with tempfile.TemporaryDirectory() as folder:
        render_dataset(library, f"{folder}/warm", RenderSettings(images=_WARM_UP_IMAGES, bodies="reference"))
        start = clock()
        render_dataset(library, f"{folder}/timed", RenderSettings(images=images, bodies="reference"), workers=threads)
        return (clock() - start) / images


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--images", type=int, default=100, help="for Cycles; the native engine renders 40 times as many"
    )
    parser.add_argument("--threads", type=int)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    options = parser.parse_args()
    library, clock = starter_library(600), time.process_time if options.cpu_time else time.perf_counter
    cycles = cycles_seconds_per_image(library, options.images, options.threads, clock)
    native = native_seconds_per_image(library, 40 * options.images, options.threads, clock)
    print(f"Cycles {1000 * cycles:.1f} ms, native {1000 * native:.2f} ms an image: {cycles / native:.0f} times as fast")


if __name__ == "__main__":
    main()
