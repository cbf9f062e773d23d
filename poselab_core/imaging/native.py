"""The native engine: repair, skin and rasterise in numba, with no Blender."""

from functools import lru_cache
from itertools import groupby

import numpy as np

from poselab_core.body.collision import CollisionShapes, collision_shapes
from poselab_core.body.parts import template_labels
from poselab_core.body.settings import BodyShape
from poselab_core.body.shapes import body_group, build_body
from poselab_core.body.skinning import Body, PosedBody, pose_body
from poselab_core.imaging.blemishes import capture
from poselab_core.imaging.camera import Intrinsics, sensor_intrinsics, to_camera
from poselab_core.imaging.clothing import dress, garment_bulk
from poselab_core.imaging.noise import Noise
from poselab_core.imaging.rasteriser import blank_canvas, clear, draw_body, make_tags
from poselab_core.imaging.settings import RenderSettings
from poselab_core.imaging.shots import Exposures, Shots
from poselab_core.jit import float64, kernel
from poselab_core.poses.limits import joint_limits
from poselab_core.poses.repair import repair_pose
from poselab_core.skeleton.joints import POINT_COUNT


def body_name(shape: BodyShape) -> str:
    return f"{shape.sex} {shape.height_cm:g} cm {shape.weight_kg:g} kg"


@lru_cache(maxsize=256)
def prepared_body(shape: BodyShape) -> tuple[Body, CollisionShapes, np.ndarray]:
    """The arguments that `stage_shot` needs for a body."""
    body = build_body(shape)
    return body, collision_shapes(body), garment_bulk(body)


@kernel
def stage_shot(
    body: Body, shapes: CollisionShapes, bulk: np.ndarray, limits: np.ndarray, shots: Shots, shot: int
) -> tuple[PosedBody, np.ndarray]:
    """The dressed, repaired and grounded body that a shot shows, and its repaired rotations."""
    rotations = repair_pose(shapes, limits, shots.rotations[shot], float64(shots.clearance_m[shot]))
    dressed = dress(body, bulk, shots.clothing_m[shot], shots.noise_seed[shot])
    return pose_body(dressed, rotations, float64(shots.clearance_m[shot])), rotations


@kernel
def _expose(
    prepared: tuple[Body, CollisionShapes, np.ndarray],
    limits: np.ndarray,
    tags: np.ndarray,
    shots: Shots,
    intrinsics: Intrinsics,
    noise: Noise,
    points: np.ndarray,
    rotations: np.ndarray,
) -> list[np.ndarray]:
    body, shapes, bulk = prepared
    canvas, records = blank_canvas(intrinsics), []
    for shot in range(len(shots.pose)):
        posed, rotations[shot] = stage_shot(body, shapes, bulk, limits, shots, shot)
        points[shot] = to_camera(shots.world_to_camera[shot], posed.points)
        draw_body(canvas, intrinsics, to_camera(shots.world_to_camera[shot], posed.vertices), body.triangles, tags)
        records.append(capture(canvas, intrinsics, noise, shots, shot, posed.points))
        clear(canvas)
    return records


class NativeEngine:
    """Renders the preset bodies; see `shots.Engine`."""

    name = "native"
    thread_safe = True

    def __init__(self, settings: RenderSettings) -> None:
        self.bodies = body_group(settings.bodies)
        self.body_names = [body_name(shape) for shape in self.bodies]
        self.intrinsics = sensor_intrinsics(settings.sensor)
        labels = template_labels(settings.parts)
        self.tags = make_tags(labels, np.arange(len(labels)))

    def expose(self, shots: Shots, noise: Noise) -> Exposures:
        points, rotations = np.empty((len(shots.pose), POINT_COUNT, 3), np.float32), np.empty_like(shots.rotations)
        records: list[np.ndarray] = []
        for body, run in groupby(shots.body.tolist()):
            rows = slice(len(records), len(records) + len(list(run)))
            prepared = prepared_body(self.bodies[body])
            records += _expose(
                prepared,
                joint_limits(),
                self.tags,
                shots.rows(rows),
                self.intrinsics,
                noise,
                points[rows],
                rotations[rows],
            )
        return Exposures(records, points, rotations, shots.world_to_camera)
