import json

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

bpy = pytest.importorskip("bpy", exc_type=ImportError)

from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import pose_body
from poselab_core.datasets.frames import Recording
from poselab_core.imaging.camera import aim_cameras, sensor_intrinsics, to_camera
from poselab_core.imaging.rasteriser import blank_canvas, draw_mesh
from poselab_core.pipeline.takes import fitted_take, save_take
from poselab_core.skeleton.rotations import about, compose


@pytest.mark.parametrize("suffix", [".npz", ".bvh"])
def test_a_fitted_take_lands_in_its_point_cloud(scene, rig, poses, deformed, tmp_path, suffix):
    """A tilted camera watches a person who turns and moves along a floor. Frame 0 has no pose."""
    body, lens = reference_body(), sensor_intrinsics("kinect_v1")
    view = aim_cameras(np.array([[0.5, -3, 2]]), np.array([0, 0, 0.8]), np.zeros((1, 3)))[0]
    floor = np.array([[-4, -2, 0], [4, -2, 0], [4, 3, 0], [-4, 3, 0]], np.float32)
    depths, fitted, places = [], [], []
    for frame in range(6):
        rotations = poses.rotations[poses.pose_type == 1][0].copy()
        rotations[0] = compose(about(np.array([0, 0, 1.0]), 0.05 * frame + 0.5), rotations[0])
        posed, shift = pose_body(body, rotations, 0.0), np.array([0.04 * frame, 0.2, 0], np.float32)
        canvas = blank_canvas(lens)
        for vertices, triangles in (
            (posed.vertices + shift, body.triangles),
            (floor, np.array([[0, 1, 2], [0, 2, 3]])),
        ):
            draw_mesh(canvas, lens, to_camera(view, vertices), triangles, np.zeros(len(vertices)))
        depths.append(np.round(1000 / np.where(canvas.nearness > 0, canvas.nearness, np.inf)).astype(np.uint16))
        rotations[0] = compose(Rotation.from_matrix(view[:, :3]).as_quat(scalar_first=True), rotations[0])
        fitted.append(rotations)
        places.append(to_camera(view, posed.points + shift)[0])
    np.save(tmp_path / "frames.npy", depths)
    (tmp_path / "camera.json").write_text(json.dumps(lens._asdict()))
    take = fitted_take(
        Recording(tmp_path / "frames.npy"), np.arange(1, 6), np.array(fitted[1:]), np.array(places[1:]), 12
    )
    save_take(take, tmp_path / f"take{suffix}")

    rig.location.x, scene.poselab.frames = 5, str(tmp_path / "frames.npy")
    bpy.ops.poselab.load_take(filepath=str(tmp_path / f"take{suffix}"), beside=0)
    cloud = scene.objects["take Points"]
    for frame in (3, 11):
        scene.frame_set(frame)
        instances = bpy.context.evaluated_depsgraph_get().object_instances
        points = next(
            np.array([each.matrix_world @ point.co for point in each.object.data.points])
            for each in instances
            if each.object.type == "POINTCLOUD" and each.parent.original == cloud
        )
        person = points[points[:, 2] > 0.05]
        assert len(person) > 2000
        assert np.median(KDTree(deformed(rig)).query(person)[0]) < 0.02
        assert abs(np.median(points[:, 2])) < 0.02
