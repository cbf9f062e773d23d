"""Playing motion on the body: a clip at its full rate, or poses that were fitted to a recording."""

# Blender declares properties as annotations that are calls.
# mypy: disable-error-code="valid-type"

import math
from pathlib import Path

import bpy
import numpy as np
from bpy.props import FloatProperty, StringProperty

from poselab_core.pipeline.worker_tasks import TAKE

from ..adapters.jobs import Job
from ..adapters.rigs import skin_objects
from ..adapters.timeline import frame_timelines
from ..adapters.viewport import frame_objects
from ..summaries import counted
from .base import JobOperator
from .needs import body, no_job, object_or_pose_mode, require
from .paths import MOTION_PATTERNS, FileBrowsing, absolute


class _Playing(FileBrowsing, JobOperator):
    needs = (no_job, body, object_or_pose_mode)

    filepath: StringProperty(subtype="FILE_PATH", options={"HIDDEN"})

    def play(self, context: bpy.types.Context, job: Job, *, beside_m: float = 0) -> None:
        from poselab_core.body.foreign import transformed

        from ..adapters.characters import pose_to_world
        from ..adapters.takes import add_point_clouds, play_take

        require(context, (body, object_or_pose_mode))
        scene, name = context.scene, Path(self.filepath).stem
        with np.load(job.folder / TAKE) as file:
            take = dict(file)
        # Keys fall between the scene's frames rather than change its frame rate.
        step = scene.render.fps / scene.render.fps_base / self.result if self.result else 1.0
        frames, start = scene.frame_start + step * take["frames"], take["pelvis"][0] * (1, 1, 0)
        scene.poselab.browsing = False
        rig, shown = scene.poselab.rig, skin_objects(scene.poselab.rig)
        play_take(rig, name, frames, take["rotations"], take["pelvis"] - start, resize="points" not in take)
        if "points" in take:
            points = take["points"] - start
            shown.append(add_point_clouds(context, f"{name} Points", points, take["point_frames"], step, beside_m))
        scene.use_preview_range = True
        scene.frame_preview_start, scene.frame_preview_end = scene.frame_start, math.ceil(frames[-1])
        scene.frame_set(math.ceil(frames[0]))
        frame_timelines()
        frame_objects(context, shown, transformed(np.array(pose_to_world(rig)), take["pelvis"] - start))
        rate = f" at {self.result:.4g} a second" if self.result else ""
        self.report({"INFO"}, f"'{name}': {counted(len(frames), 'frame')}{rate}")


class POSELAB_OT_play_clip(_Playing):
    """Put a motion file on the body as an action, with every frame and its travel"""

    bl_idname, bl_label = "poselab.play_clip", "Play Clip"

    filter_glob: StringProperty(default=MOTION_PATTERNS, options={"HIDDEN"})
    take: StringProperty(
        name="Take", description="Which take, if the file has several. Empty: the longest", options={"SKIP_SAVE"}
    )

    def begin(self, context: bpy.types.Context, job: Job) -> None:
        from poselab_core.mocap.files import SCENE_SUFFIXES

        path, settings = absolute(self.filepath), context.scene.poselab.importing.read()
        job.start(
            "read_take", in_blender=path.lower().endswith(SCENE_SUFFIXES), path=path, name=self.take, settings=settings
        )

    def end(self, context: bpy.types.Context, job: Job) -> None:
        self.play(context, job)
        if self.options.is_invoke and context.screen and not context.screen.is_animation_playing:
            bpy.ops.screen.animation_play()


class POSELAB_OT_load_take(_Playing):
    """Put poses that `poselab predict` fitted, as a library or BVH, on the body, beside the frames' point clouds"""

    bl_idname, bl_label = "poselab.load_take", "Load Take"

    filter_glob: StringProperty(default="*.npz;*.bvh", options={"HIDDEN"})
    beside: FloatProperty(
        name="Beside",
        description="How far to the side the points stand, in metres; zero for on the body",
        default=1,
        subtype="DISTANCE",
    )

    def begin(self, context: bpy.types.Context, job: Job) -> None:
        state = context.scene.poselab
        frames = {"frames": absolute(state.frames), "frame_settings": state.recording.read()} if state.frames else {}
        job.start("read_take", path=absolute(self.filepath), name="", settings={}, **frames)

    def end(self, context: bpy.types.Context, job: Job) -> None:
        self.play(context, job, beside_m=self.beside)


CLASSES = (POSELAB_OT_play_clip, POSELAB_OT_load_take)
