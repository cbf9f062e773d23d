"""Cameras, the preview, the dataset and the recipe."""

# Blender declares properties as annotations that are calls.
# mypy: disable-error-code="valid-type"

from pathlib import Path
from typing import ClassVar

import bpy
import numpy as np
import tomli_w
from bpy.props import FloatProperty, IntProperty, StringProperty
from bpy_extras.io_utils import ExportHelper

from poselab_core.errors import PoseLabError
from poselab_core.pipeline.worker_tasks import POSES
from poselab_core.poses.library import save_library
from poselab_core.storage import write_text

from ..adapters.jobs import Job, save_copy
from ..adapters.libraries import curated, shown_block
from ..adapters.rigs import is_bound, shows_other_bodies
from ..adapters.viewport import frame_objects, show_image
from ..summaries import counted
from .base import JobOperator, KernelOperator, Operator
from .needs import body, library, no_job, object_or_pose_mode, output, subject
from .paths import absolute


class POSELAB_OT_add_cameras(Operator):
    """Add cameras with the sensor's lens on an arc in front of the body, and render this scene through them"""

    bl_idname, bl_label = "poselab.add_cameras", "Add Camera Rig"
    needs = (object_or_pose_mode,)

    count: IntProperty(name="Cameras", description="Each image is seen by one of them", default=3, min=1, max=360)
    arc: FloatProperty(
        name="Arc",
        description="Angle that the cameras span, in degrees",
        default=np.pi / 3,
        min=0,
        max=2 * np.pi,
        subtype="ANGLE",
    )
    distance: FloatProperty(
        name="Distance",
        description="From the body along the ground, in metres",
        default=3,
        min=0.01,
        subtype="DISTANCE",
    )
    height: FloatProperty(name="Height", description="Above the ground, in metres", default=1, subtype="DISTANCE")

    def run(self, context: bpy.types.Context) -> None:
        from poselab_core.imaging.camera import sensor_intrinsics

        from ..adapters.cameras import add_camera_rig
        from ..adapters.characters import pose_to_world

        state = context.scene.poselab
        # On a full circle the last camera must not land on the first.
        step = min(self.arc / max(self.count - 1, 1), 2 * np.pi / self.count)
        headings_deg = np.degrees(step * (np.arange(self.count) - (self.count - 1) / 2))
        intrinsics = sensor_intrinsics(state.rendering.sensor)
        stand = add_camera_rig(context.collection, intrinsics, headings_deg, self.distance, self.height)
        if is_bound(state.rig):
            stand.matrix_world = pose_to_world(state.rig)
        if context.scene.camera is None:
            context.scene.camera = stand.children[self.count // 2]
        state.subject = "SCENE"
        frame_objects(context, [stand, *stand.children], np.add(stand.location, (0, 0, 2)), tilt_deg=60)


class POSELAB_OT_preview(KernelOperator):
    """Show the depth and labels of the body as it stands now, in the image editor"""

    bl_idname, bl_label = "poselab.preview", "Preview"
    needs = (body, object_or_pose_mode)

    def run(self, context: bpy.types.Context) -> None:
        from ..adapters.preview import expose_preview, preview_image

        settings = context.scene.poselab.rendering.read()
        exposure = expose_preview(context.scene, settings)
        show_image(context, preview_image(exposure, settings))
        if not exposure.labels.any():
            self.report({"WARNING"}, "The camera does not see the body: it is out of view or behind a prop")
        elif shows_other_bodies(context.scene):
            self.report({"WARNING"}, "The dataset will show preset bodies, not this one; set Subject to This Scene")


class POSELAB_OT_render(JobOperator):
    """Render the poses that are not excluded as a dataset. An unfinished one is resumed"""

    bl_idname, bl_label = "poselab.render", "Render Dataset"
    bl_options: ClassVar[set[str]] = set()
    needs = (no_job, library, subject, output)

    def begin(self, context: bpy.types.Context, job: Job) -> None:
        state = context.scene.poselab
        self._settings, self._output = state.rendering.read(), absolute(state.output)
        save_library(curated(shown_block(context.scene)), job.folder / POSES)
        if state.subject == "SCENE":
            job.copy_scene()
        blender = (
            {"in_blender": True, "engine": state.engine} if state.subject == "SCENE" or state.engine != "native" else {}
        )
        job.start("render_poses", output=self._output, settings=self._settings, overwrite=state.overwrite, **blender)

    def end(self, context: bpy.types.Context, job: Job) -> None:
        self.report({"INFO"}, f"Rendered {counted(self._settings.images, 'image')} to {self._output}")


class POSELAB_OT_save_recipe(Operator, ExportHelper):
    """Save a recipe with which `poselab run` renders the same dataset. Its poses and scene go beside it"""

    bl_idname, bl_label = "poselab.save_recipe", "Save Recipe"
    bl_options: ClassVar[set[str]] = set()
    needs = (library, subject)

    filename_ext = ".toml"
    filter_glob: StringProperty(default="*.toml", options={"HIDDEN"})

    def run(self, context: bpy.types.Context) -> None:
        state, path = context.scene.poselab, Path(absolute(self.filepath))
        settings = state.rendering.read()
        poses = path.with_suffix(".poses.npz")
        scene = path.with_suffix(".scene.blend") if state.subject == "SCENE" else None
        # The file browser has asked about the recipe, and these two go with it.
        for companion in filter(None, (poses, scene)):
            if companion.exists() and not path.exists():
                raise PoseLabError(f"{companion} is in the way; choose another name for the recipe")
        save_library(curated(shown_block(context.scene)), poses)
        if scene:
            save_copy(scene)
        # Every setting is spelt out, so that a later release's defaults cannot change the images.
        render = settings.model_dump(mode="json", exclude_none=True) | {"engine": state.engine}
        recipe = {"poses": {"library": poses.name}, "render": render | ({"scene": scene.name} if scene else {})}
        write_text(path, tomli_w.dumps(recipe))
        self.report({"INFO"}, f"Saved {path}")


CLASSES = (POSELAB_OT_add_cameras, POSELAB_OT_preview, POSELAB_OT_render, POSELAB_OT_save_recipe)
