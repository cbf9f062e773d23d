"""Depth frames of furnished rooms, with a known person in them or nobody."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull

from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import pose_body
from poselab_core.imaging.camera import aim_cameras, sensor_intrinsics, to_camera
from poselab_core.imaging.noise import sense, sensor_noise
from poselab_core.imaging.pictures import open_record, unpack
from poselab_core.imaging.rasteriser import blank_canvas, draw_mesh, make_tags
from poselab_core.poses.starter import key_poses
from poselab_core.skeleton.joints import Joint
from poselab_core.skeleton.rotations import about, apply, compose

UP = np.array([0.0, 0.0, 1.0])


class Shot(NamedTuple):
    depth_mm: np.ndarray
    people: np.ndarray
    """(H, W) the number of the person seen, from 1."""
    points: list[np.ndarray]
    """(25, 3) in camera space, for each person."""


def box(low, high):
    corners = np.array([[x, y, z] for x in (low[0], high[0]) for y in (low[1], high[1]) for z in (low[2], high[2])])
    return corners, ConvexHull(corners).simplices


def table(x, y, width=1.0, depth=0.6, height=0.74):
    legs = [(x + dx * (width / 2 - 0.03), y + dy * (depth / 2 - 0.03)) for dx in (-1, 1) for dy in (-1, 1)]
    top = box((x - width / 2, y - depth / 2, height - 0.04), (x + width / 2, y + depth / 2, height))
    return [top, *(box((u - 0.02, v - 0.02, 0), (u + 0.02, v + 0.02, height)) for u, v in legs)]


def chair(x, y, height=0.42):
    return [*table(x, y, 0.46, 0.44, height), box((x - 0.23, y + 0.18, height + 0.1), (x + 0.23, y + 0.22, 0.9))]


def sofa(x, y):
    arms = [box((x + side - 0.1, y - 0.25, 0), (x + side + 0.1, y + 0.4, 0.6)) for side in (-0.9, 0.9)]
    seat, back = ((x - 0.9, y - 0.25, 0), (x + 0.9, y + 0.4, 0.4)), ((x - 0.9, y + 0.17, 0), (x + 0.9, y + 0.4, 0.85))
    return [box(*seat), box(*back), *arms]


def shell(back_m=1.5):
    return [box((-2.4, -5, -0.1), (2.4, back_m, 0)), box((-2.4, back_m, 0), (2.4, back_m + 0.1, 3))] + [
        box((side, -5, 0), (side + 0.1, back_m, 3)) for side in (-2.5, 2.4)
    ]


def furniture():
    return [*shell(), box((-2.0, 0.95, 0), (-1.4, 1.45, 1.7)), *table(1.6, 0.9), *chair(-1.25, -0.2)]


def person(pose, x=0.0, y=0.0, heading_deg=0.0, lift_m=0.0):
    """A key pose by name, or `sit` as on a chair."""
    names, _, poses = key_poses()
    rotations = poses[names.index("stand" if pose == "sit" else pose)].astype(np.float32)
    if pose == "sit":
        for joints, angle in (("HIP", -1.45), ("KNEE", 1.5)):
            rotations[[Joint[f"LEFT_{joints}"], Joint[f"RIGHT_{joints}"]]] = about(np.array([1.0, 0, 0]), angle)
        for side, angle in (("LEFT", -0.9), ("RIGHT", 0.9)):
            rotations[Joint[f"{side}_ELBOW"]] = compose(about(UP, angle), rotations[Joint[f"{side}_ELBOW"]])
    posed, turn = pose_body(reference_body(), rotations, lift_m), about(UP, np.radians(heading_deg))
    return tuple(apply(turn, points) + np.array([x, y, 0]) for points in (posed.vertices, posed.points))


def shoot(props, *people, camera=(0.0, -3.0, 1.2), sensor="kinect_v1", seed=0):
    intrinsics = sensor_intrinsics(sensor)
    view = aim_cameras(np.array([camera]), np.array([[0.0, 0.0, 0.8]]), np.zeros((1, 3)))[0]
    canvas = blank_canvas(intrinsics)
    bodies = [(vertices, reference_body().triangles, number) for number, (vertices, _) in enumerate(people, 1)]
    for vertices, triangles, label in [*((*prop, 0) for prop in props), *bodies]:
        tags = make_tags(np.full(len(vertices), label), np.zeros(len(vertices)))
        draw_mesh(canvas, intrinsics, to_camera(view, vertices.astype(np.float32)), triangles, tags)
    image = unpack(open_record(sense(canvas, intrinsics, sensor_noise(sensor), seed)), intrinsics)
    return Shot(image.depth_mm, image.labels, [to_camera(view, points.astype(np.float32)) for _, points in people])
