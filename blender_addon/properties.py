"""What a scene remembers: `scene.poselab`."""

# Blender declares properties as annotations that are calls.
# mypy: disable-error-code="valid-type"

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, IntProperty, PointerProperty, StringProperty

from poselab_core.body.settings import BodyShape
from poselab_core.datasets.settings import FrameSettings
from poselab_core.imaging.settings import RenderSettings
from poselab_core.mocap.settings import ImportSettings
from poselab_core.presets import preset_table
from poselab_core.sampling.settings import ResampleSettings
from poselab_core.skeleton.joints import JOINT_NAMES

from .adapters.rigs import SENSOR, bone_map, set_bone_map
from .adapters.timeline import refresh, toggle
from .fields import PATH_OPTIONS, SettingsGroup, enum_items, title
from .summaries import TYPE_NAMES

_BODIES = preset_table("bodies/bodies.toml")
_SENSORS = list(preset_table("sensors.toml"))
_FILE = {"subtype": "FILE_PATH", "options": PATH_OPTIONS}


class PoseLabShape(SettingsGroup, model=BodyShape):
    pass


class PoseLabImport(
    SettingsGroup,
    model=ImportSettings,
    overrides={"source_fps": {"default": 30}, "bone_map": _FILE},
):
    pass


class PoseLabRecording(
    SettingsGroup,
    model=FrameSettings,
    overrides={"camera": _FILE, "empty_room": _FILE, "depth_scale": {"default": 0.001, "min": 1e-6, "precision": 5}},
):
    pass


class PoseLabResample(
    SettingsGroup,
    model=ResampleSettings,
    overrides={
        "count": {"default": 10_000},
        "like": _FILE,
        "gestures": {"default": 0.3},
        "cell_size_m": {"default": 0.06},
        "fill_ratio": {"default": 0.5},
        "thin_distance_m": {"default": 0.05},
    },
):
    pass


def _change_lenses(self: Any, _context: bpy.types.Context) -> None:
    if lenses := {item.data for item in self.id_data.objects if item.type == "CAMERA" and SENSOR in item.data}:
        from poselab_core.imaging.camera import sensor_intrinsics

        from .adapters.cameras import set_lens

        for lens in lenses:
            set_lens(lens, sensor_intrinsics(self.sensor))


class PoseLabRender(
    SettingsGroup,
    model=RenderSettings,
    choices={
        "preset": preset_table(RenderSettings.presets_file),
        "bodies": ["population", *_BODIES["group"], *_BODIES["body"]],
        "sensor": _SENSORS,
        "noise": ["sensor", "none", *_SENSORS],
    },
    overrides={"sensor": {"update": _change_lenses}},
):
    pass


def _use_body_preset(self: Any, _context: bpy.types.Context) -> None:
    self.shape.write(BodyShape.parse(_BODIES["body"][self.body_preset]))


def _refresh(self: Any, _context: bpy.types.Context) -> None:
    refresh(self.id_data)


def _start_over(self: Any, _context: bpy.types.Context) -> None:
    # Some filters put the poses in order, and what they are for comes first.
    if self.browsing:
        self.id_data.frame_current = 1
    refresh(self.id_data)


def _toggle_browsing(self: Any, _context: bpy.types.Context) -> None:
    toggle(self.id_data)


class PoseLabScene(bpy.types.PropertyGroup):
    body_preset: EnumProperty(
        name="Preset",
        description="Fill in the build of one of PoseLab's bodies",
        items=enum_items(name for name in _BODIES["body"] if name not in _BODIES["group"]["benchmark"]),
        default="reference",
        update=_use_body_preset,
    )
    shape: PointerProperty(type=PoseLabShape)
    rig: PointerProperty(
        type=bpy.types.Object,
        name="Body",
        description="The armature on which poses are shown",
        poll=lambda self, item: item.type == "ARMATURE" and item.name in self.id_data.objects,
        update=_refresh,
    )

    importing: PointerProperty(type=PoseLabImport)
    frames: StringProperty(
        name="Frames",
        description="The folder, file or stack of depth frames that the take was fitted to. Empty: no point clouds",
        **_FILE,
    )
    recording: PointerProperty(type=PoseLabRecording)
    resampling: PointerProperty(type=PoseLabResample)
    loaded: PointerProperty(type=bpy.types.Text)
    resampled: PointerProperty(type=bpy.types.Text)
    library: EnumProperty(
        name="Library",
        description="The poses to work with",
        items=[
            ("loaded", "Loaded", "Inspect, curate and render the poses as they were loaded"),
            ("resampled", "Resampled", "Inspect, curate and render the resampled poses"),
        ],
        update=_refresh,
    )

    browsing: BoolProperty(
        name="Browse on Timeline",
        description="Show one pose on each frame, within the timeline's preview range",
        options=set(),
        update=_toggle_browsing,
    )
    types: EnumProperty(
        name="Types",
        description="The types of pose to show. Shift-click for several",
        items=[
            ("1", TYPE_NAMES[1], "Type I: upright"),
            ("2", TYPE_NAMES[2], "Type II: leaning, with a leg raised, or with the upper body touching a leg"),
            ("3", TYPE_NAMES[3], "Type III: sitting low, or with more than the feet on the ground"),
        ],
        default={"1", "2", "3"},
        options={"ENUM_FLAG"},
        update=_refresh,
    )
    origin: EnumProperty(
        name="Show",
        description="The poses to show",
        items=[
            ("ALL", "All", "Every pose of the library"),
            ("CAPTURED", "Captured", "Poses that came from motion files, actions or your own posing"),
            ("SYNTHESIZED", "Synthesized", "Poses that were generated"),
            ("REPAIRED", "Repaired", "Poses from which a penetration was removed"),
            ("REJECTED", "Rejected", "Examples of the poses that resampling threw away"),
            ("EXCLUDED", "Excluded", "Poses that you left out"),
            ("ODD", "Oddest First", "Every pose, starting with those least like any other"),
        ],
        options=set(),
        update=_start_over,
    )
    use_cluster: BoolProperty(name="Cluster", description="Show one cluster only", options=set(), update=_refresh)
    cluster: IntProperty(name="Cluster", description="The cluster to show", min=0, options=set(), update=_refresh)
    fit_to_body: BoolProperty(
        name="Fit to Body",
        description="Move the limbs out of this body's flesh, as rendering does",
        default=True,
        options=set(),
        update=_refresh,
    )
    views: PointerProperty(type=bpy.types.Collection)

    rendering: PointerProperty(type=PoseLabRender)
    subject: EnumProperty(
        name="Subject",
        description="Who is in the images",
        items=[
            ("PRESETS", "Preset Bodies", "PoseLab's bodies in empty space, from random viewpoints"),
            ("SCENE", "This Scene", "The scene's characters among its props, through its cameras if it has any"),
        ],
        options=set(),
    )
    engine: EnumProperty(
        name="Engine",
        description="What draws the images",
        items=[
            ("native", "Native", "PoseLab's rasteriser: the same images as Cycles, far sooner"),
            ("cycles", "Cycles", "Blender's ray tracer"),
        ],
        options=set(),
    )
    output: StringProperty(
        name="Output",
        description="The dataset folder to write. // stands for the folder of the .blend",
        default="//dataset",
        subtype="DIR_PATH",
        options=PATH_OPTIONS,
    )
    overwrite: BoolProperty(
        name="Overwrite", description="Replace a dataset of other poses or settings in that folder", options=set()
    )


def _bone_field(joint: str) -> Any:
    return StringProperty(
        name=title(joint),
        description="The bone that starts at this joint. The lower back, spine, chest, neck and collars may stay empty",
        get=lambda self: bone_map(self.id_data).get(joint, ""),
        set=lambda self, bone: set_bone_map(self.id_data, bone_map(self.id_data) | {joint: bone}),
    )


class PoseLabBoneMap(bpy.types.PropertyGroup):
    """Fields for an armature's bone map, which itself is a custom property."""


PoseLabBoneMap.__annotations__ = {joint: _bone_field(joint) for joint in JOINT_NAMES}

CLASSES = (PoseLabBoneMap, PoseLabShape, PoseLabImport, PoseLabRecording, PoseLabResample, PoseLabRender, PoseLabScene)
