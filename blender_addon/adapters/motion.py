"""Armatures, and the files that Blender imports, as source motions."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from scipy.spatial.transform import Rotation

from poselab_core.errors import FileError
from poselab_core.mocap.files import blaming
from poselab_core.mocap.source import MotionError, SourceMotion, SourcePoses, SourceSkeleton, read_bytes

MAX_BONE_FRAMES = 20_000_000
"""Bones times frames of one take: 80 minutes of a 130-bone character at 30 frames a second, held in 560 MB."""

_GLTF_FPS = 30
"""glTF counts in seconds, so any rate is right; most of its animations were keyed at this one."""


def read_armature(armature: Any, action: Any = None) -> SourceMotion:
    """An action played on an armature with its constraints: by default its own, or else the pose that it holds.

    A copy plays in a scene of its own, so the armature and the current frame stay as they are.
    """
    render = bpy.context.scene.render
    action = action or (armature.animation_data and armature.animation_data.action)
    return _play(armature, action, render.fps / render.fps_base, action.name if action else "pose")


def read_scene(path: Path) -> list[SourceMotion]:
    """Every take of every armature in an FBX, glTF, GLB or VRM file; a character without any gives its pose.

    Whatever the importer adds to the open file is removed again.
    """
    read_bytes(path)
    with _scratch_scene() as scene, blaming(path):
        known = set(bpy.data.actions)
        _run_importer(path, scene)
        armatures = [thing for thing in scene.objects if thing.type == "ARMATURE"]
        if not armatures:
            raise MotionError("holds no armature")
        actions = [action for action in bpy.data.actions if action not in known]
        motions = []
        for armature in armatures:
            own = [action for action in actions if _animates(action, armature, len(armatures) == 1)]
            for action in own or [None]:
                take = _take_name(action, armature, known) if action else "pose"
                take = f"{armature.name}/{take}" if len(armatures) > 1 else take
                motions.append(_play(armature, action, scene.render.fps / scene.render.fps_base, take))
        return motions


def _take_name(action: Any, armature: Any, known: set[Any]) -> str:
    """Without the owner that the FBX importer puts in front, or the number that keeps it apart from an open action."""
    plain = re.sub(r"\.\d{3}$", "", action.name)
    name = plain if any(other.name == plain for other in known) else action.name
    return name.removeprefix(f"{armature.name}|")


def _data_blocks() -> set[Any]:
    collections = (
        getattr(bpy.data, prop.identifier) for prop in bpy.data.bl_rna.properties if prop.type == "COLLECTION"
    )
    return {block for collection in collections for block in collection}


@contextmanager
def _scratch_scene() -> Iterator[Any]:
    """An empty scene that is removed afterwards, with every data-block made meanwhile."""
    known = _data_blocks()
    try:
        yield bpy.data.scenes.new("PoseLab scratch")
    finally:
        # Shape keys go with their meshes and cannot be removed by themselves.
        bpy.data.batch_remove([block for block in _data_blocks() - known if not isinstance(block, bpy.types.Key)])


def _run_importer(path: Path, scene: Any) -> None:
    scene.render.fps = _GLTF_FPS
    window = bpy.context.window
    shown = (window.scene, window.view_layer) if window else None
    chatter = io.StringIO()
    try:
        if window:
            window.scene = scene
        with (
            bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0]),
            redirect_stdout(chatter),
            redirect_stderr(chatter),
        ):
            if path.suffix.lower() == ".fbx":
                bpy.ops.import_scene.fbx(filepath=str(path), use_image_search=False)
            else:
                bpy.ops.import_scene.gltf(filepath=str(path), import_pack_images=False)
    except AttributeError as error:
        raise FileError(path, "needs Blender's FBX and glTF add-ons; enable them in the preferences") from error
    except RuntimeError as error:
        lines = [line for line in str(error).splitlines() if line and not line.startswith("Location:")]
        cause = lines[-1].removeprefix("Error: ")[:200] if lines else "no reason given"
        raise FileError(path, f"is cut off, damaged or of a kind that Blender cannot import ({cause})") from error
    finally:
        if shown:
            window.scene, window.view_layer = shown


def _bone_slots(action: Any) -> list[Any]:
    """The slots of an action that move bones; before Blender 4.4 an action has no slots, and None stands for it."""
    if hasattr(action, "slots"):
        curves = [
            (bag.slot, bag.fcurves) for layer in action.layers for strip in layer.strips for bag in strip.channelbags
        ]
    else:
        curves = [(None, action.fcurves)]
    return [slot for slot, fcurves in curves if any(curve.data_path.startswith("pose.bones") for curve in fcurves)]


def _animates(action: Any, armature: Any, is_alone: bool) -> bool:
    slots, animation = _bone_slots(action), armature.animation_data
    if not slots or is_alone:
        return bool(slots)
    strips = [strip for track in animation.nla_tracks for strip in track.strips] if animation else []
    is_used = animation and action in (animation.action, *(strip.action for strip in strips))
    return is_used or action.name.startswith(f"{armature.name}|")


def _assign(player: Any, action: Any, owner_name: str) -> None:
    animation = player.animation_data_create()
    animation.use_nla = False
    if animation.action != action:
        animation.use_tweak_mode = False
        animation.action = action
        if slots := [slot for slot in _bone_slots(action) if slot]:
            animation.action_slot = next((slot for slot in slots if slot.name_display == owner_name), slots[0])


def _matrices(bones: Any, attribute: str) -> np.ndarray:
    """(1 + B, 4, 4) in the armature's space: the object itself, then its bones."""
    flat = np.empty(16 * len(bones), np.float32)
    bones.foreach_get(attribute, flat)
    return np.concatenate([np.eye(4)[None], flat.reshape(-1, 4, 4).transpose(0, 2, 1)])


def _rotation_part(matrices: np.ndarray) -> Rotation:
    """Without scale. A mirrored bone is mirrored at rest too, and a bone scaled to nothing has no rotation."""
    left, _, right = np.linalg.svd(np.nan_to_num(matrices[:, :3, :3], posinf=0, neginf=0))
    orthogonal = left @ right
    return Rotation.from_matrix(orthogonal * np.linalg.det(orthogonal)[:, None, None])


def _play(armature: Any, action: Any, fps: float, take: str) -> SourceMotion:
    first, last = (round(frame) for frame in action.frame_range) if action else (bpy.context.scene.frame_current,) * 2
    bones = armature.data.bones  # parents first
    if (last - first + 1) * len(bones) > MAX_BONE_FRAMES:
        raise MotionError(f"has a take above the limit of {MAX_BONE_FRAMES:,} bones times frames")
    # The object is the root: importers make it of a file's top bone, which may be the hips.
    index_of = {bone.name: index for index, bone in enumerate(bones, 1)}
    parents = (-1, *(index_of[bone.parent.name] if bone.parent else 0 for bone in bones))
    rest = np.array(armature.matrix_world) @ _matrices(bones, "matrix_local")
    skeleton = SourceSkeleton((armature.name, *index_of), parents, rest[:, :3, 3].copy())
    from_rest = _rotation_part(rest).inv()

    turns = np.empty((last - first + 1, len(parents), 4), np.float32)
    positions = np.empty((last - first + 1, len(parents), 3), np.float32)
    with _scratch_scene() as scene:
        player = armature.copy()
        player.hide_viewport = False
        if armature.data.pose_position != "POSE":
            player.data = armature.data.copy()
            player.data.pose_position = "POSE"
        scene.collection.objects.link(player)
        if action:
            _assign(player, action, armature.name)
        for row in range(len(turns)):
            scene.frame_set(first + row)
            posed = player.evaluated_get(scene.view_layers[0].depsgraph)
            if row == 0:
                order = [0, *(1 + posed.pose.bones.find(name) for name in index_of)]
            world = np.array(posed.matrix_world) @ _matrices(posed.pose.bones, "matrix")[order]
            turns[row] = (_rotation_part(world) * from_rest).as_quat(scalar_first=True)
            positions[row] = world[:, :3, 3]

    def read(frames: np.ndarray) -> SourcePoses:
        return SourcePoses(turns[frames].astype(np.float64), positions[frames].astype(np.float64))

    return SourceMotion(skeleton, len(turns), fps, read, take, up_axis="z")
