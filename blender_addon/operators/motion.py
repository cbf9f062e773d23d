"""Getting poses in."""

# Blender declares properties as annotations that are calls.
# mypy: disable-error-code="valid-type"

from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import bpy
from bpy.props import CollectionProperty, EnumProperty, StringProperty

from poselab_core.pipeline.worker_tasks import POSES

from ..adapters.jobs import Job
from ..adapters.libraries import Stored, append, discard, excluded_in, read_files
from ..adapters.picking import clear_views
from ..adapters.timeline import go_to_row, refresh
from ..fields import lasting_items
from ..summaries import counted
from .base import JobOperator, KernelOperator, Operator
from .needs import Need, no_job
from .paths import MOTION_PATTERNS, FileBrowsing, absolute


def _take_in(operator: Operator, context: bpy.types.Context, stored: Stored) -> None:
    state = context.scene.poselab
    append(context.scene, "loaded", stored)
    state.library = "loaded"
    go_to_row(context.scene, len(excluded_in(state.loaded)) - len(stored.poses))
    refresh(context.scene)
    skipped = stored.poses.made_by.get("summary", {}).get("skipped", [])
    for each in skipped:
        operator.report({"WARNING"}, f"Skipped {each['file']}: {each['cause']}")
    message = f"Loaded {counted(len(stored.poses), 'pose')}"
    if skipped:
        operator.report({"WARNING"}, f"{message}; skipped {counted(len(skipped), 'file')} (see the Info editor)")
    else:
        operator.report({"INFO"}, message)


class _Loading(JobOperator):
    needs: ClassVar[tuple[Need, ...]] = (no_job,)

    def end(self, context: bpy.types.Context, job: Job) -> None:
        _take_in(self, context, replace(read_files(job.folder / POSES), paths=self.result or {}))


class POSELAB_OT_load_motion(FileBrowsing, _Loading):
    """Add the poses of BVH, AMC, FBX, glTF or VRM files. With no file selected, take the whole folder"""

    bl_idname, bl_label = "poselab.load_motion", "Import Motion"

    directory: StringProperty(subtype="DIR_PATH", options={"HIDDEN"})
    files: CollectionProperty(type=bpy.types.OperatorFileListElement, options={"HIDDEN", "SKIP_SAVE"})
    filter_glob: StringProperty(default=MOTION_PATTERNS, options={"HIDDEN"})

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.use_property_split = True
        context.scene.poselab.importing.draw_others(self.layout)
        self.layout.label(text="Select no file to import the folder", icon="INFO")

    def begin(self, context: bpy.types.Context, job: Job) -> None:
        from poselab_core.mocap.files import SCENE_SUFFIXES, label_motion_files

        folder = Path(absolute(self.directory))
        paths = [str(folder / file.name) for file in self.files if file.name] or [str(folder)]
        in_blender = any(path.suffix.lower() in SCENE_SUFFIXES for path in label_motion_files(paths))
        job.start("import_files", in_blender=in_blender, paths=paths, settings=context.scene.poselab.importing.read())


class POSELAB_OT_load_starter(_Loading):
    """Add PoseLab's own standing, acrobatic and floor poses"""

    bl_idname, bl_label = "poselab.load_starter", "Starter Poses"

    def begin(self, context: bpy.types.Context, job: Job) -> None:
        job.start("make_starter_poses")


def _animated(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    return [
        item for item in scene.objects if item.type == "ARMATURE" and item.animation_data and item.animation_data.action
    ]


@lasting_items
def _list_armatures(scene: bpy.types.Scene) -> list[tuple[str, str]]:
    return [(item.name, f"{item.name}: {item.animation_data.action.name}") for item in _animated(scene)]


class POSELAB_OT_load_action(_Loading):
    """Add the poses of the action that an armature in this scene plays"""

    bl_idname, bl_label = "poselab.load_action", "From Action"
    bl_property = "armature"
    needs = (no_job, lambda context: None if _animated(context.scene) else "No armature in the scene has an action")

    armature: EnumProperty(name="Armature", description="The armature whose action to read", items=_list_armatures)

    def begin(self, context: bpy.types.Context, job: Job) -> None:
        job.copy_scene()
        settings = context.scene.poselab.importing.read()
        job.start("import_action", in_blender=True, armature=self.armature, settings=settings)


class POSELAB_OT_load_library(FileBrowsing, KernelOperator):
    """Add the poses of a saved pose library"""

    bl_idname, bl_label = "poselab.load_library", "Load Library"
    bl_options: ClassVar[set[str]] = {"UNDO"}

    filepath: StringProperty(subtype="FILE_PATH", options={"HIDDEN"})
    filter_glob: StringProperty(default="*.npz", options={"HIDDEN"})

    def run(self, context: bpy.types.Context) -> None:
        _take_in(self, context, read_files(Path(absolute(self.filepath))))


class POSELAB_OT_clear_library(Operator):
    """Remove the loaded and the resampled poses from this file"""

    bl_idname, bl_label = "poselab.clear_library", "Clear Poses"
    needs = (no_job, lambda context: None if context.scene.poselab.loaded else "No poses are loaded")

    def run(self, context: bpy.types.Context) -> None:
        clear_views(context.scene)
        for slot in ("loaded", "resampled"):
            discard(context.scene, slot)
        context.scene.poselab.library = "loaded"


CLASSES = (
    POSELAB_OT_load_motion,
    POSELAB_OT_load_starter,
    POSELAB_OT_load_action,
    POSELAB_OT_load_library,
    POSELAB_OT_clear_library,
)
