"""The render engines that need Blender; see `poselab_core.imaging.shots.Engine`."""

from typing import Protocol

import bpy
import numpy as np

from poselab_core.body.foreign import grounded_pelvis, playable, transformed
from poselab_core.imaging.blemishes import capture
from poselab_core.imaging.camera import Intrinsics, sensor_intrinsics, to_camera
from poselab_core.imaging.native import NativeEngine, prepared_body, stage_shot
from poselab_core.imaging.noise import Noise, sense
from poselab_core.imaging.rasteriser import Canvas, blank_canvas, clear, draw_mesh
from poselab_core.imaging.settings import RenderSettings
from poselab_core.imaging.shots import Exposures, Shots
from poselab_core.poses.limits import joint_limits
from poselab_core.poses.repair import repair_pose
from poselab_core.storage import fingerprint

from .posing import read_points, set_pose
from .rigs import scene_cameras
from .stage import Actor, Props, find_characters, read_props, scene_intrinsics


class Camera(Protocol):
    """Holds meshes by role, and draws them."""

    def show(self, role: str, vertices: np.ndarray, triangles: np.ndarray, tags: np.ndarray) -> None: ...

    def move(self, role: str, vertices: np.ndarray) -> None: ...

    def draw(self, canvas: Canvas, intrinsics: Intrinsics, world_to_camera: np.ndarray) -> None: ...


class RasterCamera:
    """The core's rasteriser as a `Camera`."""

    def __init__(self) -> None:
        self._meshes: dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    def show(self, role: str, vertices: np.ndarray, triangles: np.ndarray, tags: np.ndarray) -> None:
        self._meshes[role] = vertices.astype(np.float32), triangles, tags

    def move(self, role: str, vertices: np.ndarray) -> None:
        self.show(role, vertices, *self._meshes[role][1:])

    def draw(self, canvas: Canvas, intrinsics: Intrinsics, world_to_camera: np.ndarray) -> None:
        clear(canvas)
        for vertices, triangles, tags in self._meshes.values():
            draw_mesh(canvas, intrinsics, to_camera(world_to_camera, vertices), triangles, tags)


def show_actor(camera: Camera, actor: Actor, props: Props) -> None:
    """Give the camera this character as it stands now, and the props around it, all in its pose space."""
    camera.show("body", actor.vertices(), actor.triangles, actor.tags)
    if len(props.triangles):
        background = np.zeros(len(props.vertices), np.uint32)
        camera.show("props", transformed(actor.world_to_pose, props.vertices), props.triangles, background)


class PresetEngine:
    """The preset bodies, staged exactly as the native engine stages them, seen by another camera."""

    thread_safe = False

    def __init__(self, name: str, camera: Camera, settings: RenderSettings) -> None:
        self._native, self._camera = NativeEngine(settings), camera
        self.name, self.body_names, self.intrinsics = name, self._native.body_names, self._native.intrinsics
        body = prepared_body(self._native.bodies[0])[0]
        camera.show("body", body.vertices, body.triangles, self._native.tags)

    def expose(self, shots: Shots, noise: Noise) -> Exposures:
        canvas, records, points, rotations = blank_canvas(self.intrinsics), [], [], []
        for shot, view in enumerate(shots.world_to_camera):
            prepared = prepared_body(self._native.bodies[shots.body[shot]])
            posed, repaired = stage_shot(*prepared, joint_limits(), shots, shot)
            self._camera.move("body", posed.vertices)
            self._camera.draw(canvas, self.intrinsics, view)
            records.append(capture(canvas, self.intrinsics, noise, shots, shot, posed.points))
            points.append(to_camera(view, posed.points))
            rotations.append(repaired)
        return Exposures(records, np.array(points), np.array(rotations), shots.world_to_camera)


class SceneEngine:
    """The open scene's characters, one in each image, among its props. It takes their rigs over for good."""

    thread_safe = False

    def __init__(self, name: str, camera: Camera, settings: RenderSettings) -> None:
        scene, self._camera = bpy.context.scene, camera
        rigs = find_characters(scene)
        for rig in rigs:
            rig.data.pose_position = "POSE"
            if rig.animation_data:
                rig.animation_data.action, rig.animation_data.use_nla = None, False
        self._actors, self._props = [Actor(rig, settings.parts) for rig in rigs], read_props(rigs)
        self._views = [np.array([actor.view_through(each) for each in scene_cameras(scene)]) for actor in self._actors]
        self._shown: Actor | None = None

        self.body_names = [rig.name for rig in rigs]
        self.intrinsics = scene_intrinsics(scene, sensor_intrinsics(settings.sensor))
        cast = [array for actor in self._actors for array in (*actor.skin, actor.tags, actor.world_to_pose)]
        bones = [actor.character.body.bind_points for actor in self._actors]
        self.name = f"{name}, scene {fingerprint(*cast, *bones, *self._props, *self._views)}"

    def expose(self, shots: Shots, noise: Noise) -> Exposures:
        canvas, records, points, rotations = blank_canvas(self.intrinsics), [], [], []
        views = shots.world_to_camera.copy()
        for shot, body in enumerate(shots.body):
            actor, clearance_m = self._actors[body], shots.clearance_m[shot : shot + 1]
            if actor is not self._shown:
                show_actor(self._camera, actor, self._props)
                self._shown = actor
            if len(self._views[body]):
                views[shot] = np.random.default_rng(shots.noise_seed[shot]).choice(self._views[body])
            repaired = repair_pose(actor.shapes, joint_limits(), shots.rotations[shot], float(clearance_m[0]))
            pelvis = grounded_pelvis(actor.character, repaired[None], clearance_m)[0]
            set_pose(actor.rig, actor.character, repaired, pelvis)
            self._camera.move("body", actor.vertices())
            self._camera.draw(canvas, self.intrinsics, views[shot])
            joints = read_points(actor.rig, actor.character)
            # Blemishes stand in for a room that was cut away, which makes no sense among the artist's own props.
            if len(self._props.triangles):
                records.append(sense(canvas, self.intrinsics, noise, shots.noise_seed[shot]))
            else:
                records.append(
                    capture(canvas, self.intrinsics, noise, shots._replace(world_to_camera=views), shot, joints)
                )
            points.append(to_camera(views[shot], joints))
            rotations.append(playable(actor.character, repaired))
        return Exposures(records, np.array(points), np.array(rotations), views)
