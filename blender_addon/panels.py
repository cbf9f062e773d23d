"""The PoseLab tab of the viewport's sidebar, in the order of the work."""

from typing import ClassVar

import bpy

from poselab_core.pipeline.warm_up import is_compiled
from poselab_core.skeleton.joints import JOINT_NAMES

from .adapters.jobs import Job
from .adapters.libraries import excluded_in, shown_block
from .adapters.rigs import BONE_MAP, MUTED, SHAPE, is_bound, shows_other_bodies
from .adapters.selection import current_pose, selection
from .fields import title
from .operators.curate import SCOPES
from .operators.needs import library, output, subject, unmet
from .summaries import Facts, dataset_facts, library_facts, pose_facts, resampling_facts

_BUILD = ("sex", "height_cm", "weight_kg")
_RESAMPLING = ("count", "fill_ratio", "cell_size_m", "neighbourhood", "mix", "repair_depth_m")
_RENDERING = ("preset", "images", "bodies", "sensor", "noise")


def _draw_facts(layout: bpy.types.UILayout, facts: Facts) -> None:
    column = layout.box().column(align=True)
    for name, value in facts:
        row = column.row()
        left, right = row.row(), row.row()
        left.alignment, right.alignment = "LEFT", "RIGHT"
        left.label(text=name)
        right.label(text=value, translate=False)


def _draw_progress(layout: bpy.types.UILayout, *operators: str) -> bool:
    """The bar of the running job, if one of these operators (or, with none named, any) started it."""
    job = Job.running
    if job is None or (operators and job.operator not in operators):
        return False
    row = layout.row(align=True)
    row.progress(factor=job.fraction, text=job.status)
    row.operator("poselab.stop", text="", icon="X")
    return True


def draw_status_bar(header: bpy.types.Header, _context: bpy.types.Context) -> None:
    if Job.running:
        row = header.layout.row()
        row.ui_units_x = 14
        _draw_progress(row)
        header.layout.label(text="Stop", icon="EVENT_ESC")


def _draw_job_button(layout: bpy.types.UILayout, operator: str, icon: str) -> None:
    row = layout.row()
    row.scale_y = 1.3
    if not _draw_progress(row, f"poselab.{operator}"):
        row.operator(f"poselab.{operator}", icon=icon)


class Panel(bpy.types.Panel):
    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "PoseLab"

    def form(self) -> bpy.types.UILayout:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        return self.layout


class Closed(Panel):
    bl_options: ClassVar[set[str]] = {"DEFAULT_CLOSED"}


class POSELAB_PT_body(Panel):
    bl_label = "Body"

    def draw(self, context: bpy.types.Context) -> None:
        layout, state = self.form(), context.scene.poselab
        layout.prop(state, "body_preset")
        state.shape.draw(layout.column(align=True), *_BUILD)
        column = layout.column(align=True)
        column.operator("poselab.add_body", icon="ADD")
        column.operator("poselab.use_character", icon="OUTLINER_OB_ARMATURE")
        layout.prop(state, "rig")
        if state.rig and not is_bound(state.rig) and BONE_MAP not in state.rig:
            layout.label(text="Select it, then Use Active Character", icon="INFO")
        if is_bound(state.rig) and SHAPE not in state.rig:
            layout.operator("poselab.scale_character", icon="FULLSCREEN_ENTER")
        if state.rig and MUTED in state.rig:
            layout.operator("poselab.restore_constraints", icon="CONSTRAINT_BONE")


class POSELAB_PT_proportions(Closed):
    bl_label, bl_parent_id = "Proportions", "POSELAB_PT_body"

    def draw(self, context: bpy.types.Context) -> None:
        context.scene.poselab.shape.draw_others(self.form().column(align=True), *_BUILD)


class POSELAB_PT_bone_map(Closed):
    bl_label, bl_parent_id = "Bone Map", "POSELAB_PT_body"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        rig = context.scene.poselab.rig
        return rig is not None and BONE_MAP in rig and SHAPE not in rig

    def draw(self, context: bpy.types.Context) -> None:
        layout, rig = self.form(), context.scene.poselab.rig
        column = layout.column(align=True)
        for joint in JOINT_NAMES:
            column.prop_search(rig.poselab_bone_map, joint, rig.data, "bones", text=title(joint))
        column = layout.column(align=True)
        column.operator("poselab.guess_bones", icon="VIEWZOOM")
        column.operator("poselab.update_character", icon="FILE_REFRESH")
        layout.operator("poselab.release_character", icon="UNLINKED")


class POSELAB_PT_labels(Closed):
    bl_label, bl_parent_id = "Labels", "POSELAB_PT_body"

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.form()
        layout.prop(context.scene.poselab.rendering, "parts")
        text = "Assign Part" if context.mode == "EDIT_MESH" else "Paint Part"
        layout.operator_menu_enum("poselab.paint_part", "part", text=text, icon="BRUSH_DATA")
        layout.operator("poselab.reset_labels", icon="LOOP_BACK")


class POSELAB_PT_motion(Panel):
    bl_label = "Motion"

    def draw(self, context: bpy.types.Context) -> None:
        layout, state = self.form(), context.scene.poselab
        grid = layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
        grid.operator("poselab.load_motion", text="Files...", icon="FILE_FOLDER")
        grid.operator("poselab.load_library", text="Library...", icon="ASSET_MANAGER")
        grid.operator("poselab.load_starter", text="Starter", icon="ARMATURE_DATA")
        grid.operator_menu_enum("poselab.load_action", "armature", text="Action", icon="ACTION")
        loading = ("load_motion", "load_library", "load_starter", "load_action", "play_clip")
        if not _draw_progress(layout, *(f"poselab.{name}" for name in loading)):
            layout.operator("poselab.play_clip", text="Play Clip...", icon="PLAY")
        if state.loaded:
            _draw_facts(layout, library_facts(state.loaded))
            layout.operator("poselab.clear_library", icon="TRASH")


class POSELAB_PT_import(Closed):
    bl_label, bl_parent_id = "Import Settings", "POSELAB_PT_motion"

    def draw(self, context: bpy.types.Context) -> None:
        context.scene.poselab.importing.draw_others(self.form().column())


class POSELAB_PT_resample(Closed):
    bl_label = "Resample"

    def draw(self, context: bpy.types.Context) -> None:
        layout, state = self.form(), context.scene.poselab
        state.resampling.draw(layout.column(), *_RESAMPLING)
        _draw_job_button(layout, "resample", "STICKY_UVS_DISABLE")
        if state.resampled:
            _draw_facts(layout, resampling_facts(state.resampled))


class POSELAB_PT_resample_more(Closed):
    bl_label, bl_parent_id = "Advanced", "POSELAB_PT_resample"

    def draw(self, context: bpy.types.Context) -> None:
        context.scene.poselab.resampling.draw_others(self.form().column(), *_RESAMPLING)


class POSELAB_PT_inspect(Closed):
    bl_label = "Inspect"

    def draw(self, context: bpy.types.Context) -> None:
        layout, scene, state = self.form(), context.scene, context.scene.poselab
        selected = selection(scene)
        if selected is None:
            layout.label(text="Load some motion first", icon="INFO")
            return
        wide = layout.column()
        wide.use_property_split = False
        if state.resampled:
            wide.row().prop(state, "library", expand=True)
        wide.prop(state, "browsing", toggle=True, icon="TIME")
        if state.browsing and not is_compiled():
            wide.operator("poselab.compile", icon="ERROR")

        wide.row(align=True).prop(state, "types")
        column = layout.column()
        column.prop(state, "origin")
        row = column.row(align=True, heading="Cluster")
        row.prop(state, "use_cluster", text="")
        number = row.row()
        number.active = state.use_cluster
        number.prop(state, "cluster", text="")
        column.prop(state, "fit_to_body")

        current = current_pose(scene)
        if current:
            place = f"{selected.place_of(scene.frame_current) + 1:,} of {len(selected.rows):,}"
            is_excluded = not selected.is_rejected and excluded_in(shown_block(scene))[current[1]]
            _draw_facts(layout, [("Excluded pose" if is_excluded else "Pose", place), *pose_facts(*current)])
        else:
            _draw_facts(layout, [("Poses that pass", f"{len(selected.rows):,}")])

        column = layout.column(align=True)
        row, is_ordered = column.row(align=True), state.origin in ("ODD", "REPAIRED")
        row.operator("poselab.gallery", icon="IMGDISPLAY").order = "HERE" if is_ordered else "SPREAD"
        row.operator("poselab.gallery", text="Next Page", icon="TRIA_RIGHT").order = "NEXT"
        row, inspection = column.row(align=True), selected.stored.inspection
        cluster = int(selected.poses.cluster[current[1]]) if current else -1
        if inspection and cluster in inspection.clusters:
            row.operator("poselab.show_cluster", text=f"Show Cluster {cluster}", icon="GRID").cluster = str(cluster)
            row.operator("poselab.show_cluster", text="", icon="VIEWZOOM")
        else:
            row.operator("poselab.show_cluster", text="Show Cluster...", icon="GRID")
        column.operator("poselab.compare_repair", icon="MOD_PHYSICS")
        if current and selected.stored.paths:
            source = selected.poses.source_index[current[1]]
            found = selected.stored.find_source(selected.poses.source_files[source]) if source >= 0 else None
            row = column.row(align=True)
            row.enabled = found is not None
            play = row.operator("poselab.play_clip", text="Play Its Clip", icon="PLAY")
            play.filepath, play.take = found or ("", "")
        if state.views:
            layout.operator("poselab.clear_view", icon="X")


class POSELAB_PT_curate(Closed):
    bl_label = "Curate"

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.form()
        row = layout.row()
        for heading, restore in (("Exclude", False), ("Restore", True)):
            column = row.column(align=True)
            column.label(text=heading)
            for scope, text, _ in SCOPES:
                button = column.operator("poselab.exclude", text=text)
                button.scope, button.restore = scope, restore
        column = layout.column(align=True)
        column.label(text="Your Own Pose")
        row = column.row(align=True)
        row.operator("poselab.check_pose", icon="CHECKMARK")
        row.operator("poselab.repair_pose", icon="MODIFIER")
        column.operator("poselab.add_pose", icon="ADD")
        if context.scene.poselab.views:
            column.operator("poselab.clear_view", icon="X")
        layout.separator()
        column = layout.column(align=True)
        column.operator("poselab.save_library", text="Save Library...", icon="FILE_TICK")
        column.operator("poselab.bake", icon="ACTION")


class POSELAB_PT_render(Closed):
    bl_label = "Render"

    def draw(self, context: bpy.types.Context) -> None:
        layout, scene, state = self.form(), context.scene, context.scene.poselab
        column = layout.column()
        column.prop(state, "subject")
        column.prop(state, "engine")
        state.rendering.draw(column, *(name for name in _RENDERING if name != "bodies" or state.subject == "PRESETS"))
        if facts := dataset_facts(scene):
            _draw_facts(layout, facts)
        if shows_other_bodies(scene):
            layout.label(text="Your character is not rendered", icon="ERROR")
        column = layout.column(align=True)
        column.operator("poselab.add_cameras", icon="OUTLINER_OB_CAMERA")
        column.operator("poselab.preview", icon="IMAGE_ZDEPTH")
        column = layout.column()
        column.prop(state, "output")
        column.prop(state, "overwrite")
        _draw_job_button(layout, "render", "RENDER_ANIMATION")
        if reason := unmet(context, (library, subject, output)):
            layout.label(text=reason, icon="INFO")
        layout.operator("poselab.save_recipe", text="Save Recipe...", icon="FILE_TEXT")


class POSELAB_PT_render_more(Closed):
    bl_label, bl_parent_id = "Views and Variety", "POSELAB_PT_render"

    def draw(self, context: bpy.types.Context) -> None:
        context.scene.poselab.rendering.draw_others(self.form().column(), *_RENDERING)


class POSELAB_PT_take(Closed):
    bl_label = "Recorded Take"

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.form()
        layout.prop(context.scene.poselab, "frames")
        if not _draw_progress(layout, "poselab.load_take"):
            layout.operator("poselab.load_take", text="Load Take...", icon="OUTLINER_OB_POINTCLOUD")


class POSELAB_PT_take_frames(Closed):
    bl_label, bl_parent_id = "Frame Settings", "POSELAB_PT_take"

    def draw(self, context: bpy.types.Context) -> None:
        context.scene.poselab.recording.draw_others(self.form().column(), "room", "empty_room")


CLASSES = (
    POSELAB_PT_body,
    POSELAB_PT_proportions,
    POSELAB_PT_bone_map,
    POSELAB_PT_labels,
    POSELAB_PT_motion,
    POSELAB_PT_import,
    POSELAB_PT_resample,
    POSELAB_PT_resample_more,
    POSELAB_PT_inspect,
    POSELAB_PT_curate,
    POSELAB_PT_render,
    POSELAB_PT_render_more,
    POSELAB_PT_take,
    POSELAB_PT_take_frames,
)
