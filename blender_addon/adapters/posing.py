"""Core poses on an armature's bones, one at a time or as an action, and back."""

from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Euler, Matrix, Quaternion
from scipy.spatial.transform import Rotation

from poselab_core.body.foreign import Character, grounded_pelvis, joint_motions, standing_place, transformed
from poselab_core.poses.library import PoseLibrary
from poselab_core.poses.limits import joint_limits
from poselab_core.poses.repair import repair_pose
from poselab_core.skeleton.joints import JOINT_COUNT, PARENTS
from poselab_core.skeleton.kinematics import local_rotations
from poselab_core.skeleton.rotations import compose

from .characters import armature_to_rig_space, stored_character, stored_shapes
from .rigs import NO_JOINT, bone_joints, mapped_bones, mute_constraints

_STILL_M = 1e-5
_INTERPOLATIONS = {"CONSTANT": 0, "LINEAR": 1}


class Channels(NamedTuple):
    """One bone's own transform in N poses."""

    location: np.ndarray
    """(N, 3)"""
    rotation: np.ndarray
    """(N, 3, 3)"""


def _bone_channels(
    rig: bpy.types.Object, character: Character, rotations: np.ndarray, pelvis: np.ndarray
) -> dict[str, Channels]:
    """The transforms of the bones that do not simply follow their parent."""
    scale = armature_to_rig_space(rig)
    motions = np.linalg.inv(scale) @ joint_motions(character, rotations, pelvis) @ scale
    # The extra last joint is `NO_JOINT`, which stays at rest.
    motions = np.concatenate([motions, np.broadcast_to(np.eye(4), (len(motions), 1, 4, 4))], axis=1)
    joints = bone_joints(rig)
    channels = {}
    for bone in rig.data.bones:
        joint, carrier = joints[bone.name], joints[bone.parent.name] if bone.parent else NO_JOINT
        if joint == NO_JOINT or (joint == carrier and bone.use_inherit_rotation):
            continue
        rest = np.array(bone.matrix_local)
        relative = np.linalg.inv(motions[:, carrier]) @ motions[:, joint]
        turn = (relative if bone.use_inherit_rotation else motions[:, joint])[:, :3, :3]
        axes = rest if bone.use_local_location else np.array(bone.parent.matrix_local if bone.parent else np.eye(4))
        shift = (relative @ rest[:, 3] - rest[:, 3])[:, :3]
        channels[bone.name] = Channels(shift @ axes[:3, :3], rest[:3, :3].T @ turn @ rest[:3, :3])
    return channels


def _rest_the_others(rig: bpy.types.Object, posed: dict[str, Channels]) -> None:
    mute_constraints(rig)
    for bone in rig.pose.bones:
        if bone.name not in posed:
            bone.matrix_basis = Matrix()


def set_pose(rig: bpy.types.Object, character: Character, rotations: np.ndarray, pelvis: np.ndarray) -> None:
    """Put the armature in a pose (20, 4) with its pelvis at (3,), measured from the ground where it stands."""
    channels = _bone_channels(rig, character, rotations[None], pelvis[None])
    _rest_the_others(rig, channels)
    for name, (location, rotation) in channels.items():
        rig.pose.bones[name].matrix_basis = Matrix.LocRotScale(location[0], Matrix(rotation[0]), None)


def show_pose(rig: bpy.types.Object, rotations: np.ndarray, clearance_m: float, *, fit: bool) -> None:
    """Stand a bound armature on the ground in a pose; with `fit`, repaired for its own body."""
    character = stored_character(rig)
    if fit:
        rotations = repair_pose(stored_shapes(rig), joint_limits(), rotations, clearance_m)
    set_pose(rig, character, rotations, grounded_pelvis(character, rotations[None], np.array([clearance_m]))[0])


def _posed_motions(rig: bpy.types.Object, character: Character) -> np.ndarray:
    """(20, 4, 4) from the bind pose of `character.body` to the space of poses, as the evaluated bones have it."""
    bones = rig.evaluated_get(bpy.context.evaluated_depsgraph_get()).pose.bones
    scale, mapped = armature_to_rig_space(rig), mapped_bones(rig)
    motions = np.empty((JOINT_COUNT, 4, 4))
    for joint in range(JOINT_COUNT):
        bone = mapped.get(joint)
        motions[joint] = bones[bone.name].matrix @ bone.matrix_local.inverted() if bone else motions[PARENTS[joint]]
    return np.linalg.inv(standing_place(character)) @ scale @ motions @ np.linalg.inv(character.upright @ scale)


def read_pose(rig: bpy.types.Object, character: Character) -> np.ndarray:
    """(20, 4) the pose that the armature is in, whether by hand, by an action or through constraints."""
    turns = Rotation.from_matrix(_posed_motions(rig, character)[:, :3, :3]).as_quat(scalar_first=True)
    return local_rotations(compose(turns, character.body.bind_world)).astype(np.float32)


def read_points(rig: bpy.types.Object, character: Character) -> np.ndarray:
    """(25, 3) where the armature's own bones put the joints and landmarks, in the space of poses."""
    motions = _posed_motions(rig, character)[[*range(JOINT_COUNT), *PARENTS[JOINT_COUNT:]]]
    return np.array([transformed(*pair) for pair in zip(motions, character.body.bind_points, strict=True)], np.float32)


def _rotation_keys(mode: str, matrices: np.ndarray) -> tuple[str, np.ndarray]:
    """The property and values for a bone's own rotation mode, each key the short way round from the one before."""
    quaternions = Rotation.from_matrix(matrices).as_quat(scalar_first=True)
    flips = np.sum(quaternions[1:] * quaternions[:-1], axis=1) < 0
    quaternions[1:] *= np.cumprod(np.where(flips, -1, 1))[:, None]
    if mode == "QUATERNION":
        return "rotation_quaternion", quaternions
    if mode == "AXIS_ANGLE":
        pairs = [Quaternion(quaternion).to_axis_angle() for quaternion in quaternions]
        return "rotation_axis_angle", np.array([(angle, *axis) for axis, angle in pairs])
    eulers = [Euler((0, 0, 0), mode)]
    for quaternion in quaternions:
        eulers.append(Quaternion(quaternion).to_euler(mode, eulers[-1]))
    return "rotation_euler", np.array(eulers[1:])


def _new_curve(rig: bpy.types.Object, bone: str, name: str, index: int) -> bpy.types.FCurve:
    action, path = rig.animation_data.action, rig.pose.bones[bone].path_from_id(name)
    if bpy.app.version < (4, 4):
        return action.fcurves.new(path, index=index, action_group=bone)
    group = {"group_name": bone} if bpy.app.version >= (5, 0) else {}
    return action.fcurve_ensure_for_datablock(rig, path, index=index, **group)


def bake_action(
    rig: bpy.types.Object,
    character: Character,
    name: str,
    *,
    frames: np.ndarray,
    rotations: np.ndarray,
    pelvis: np.ndarray,
    interpolation: str,
) -> bpy.types.Action:
    """Give the armature a new action with a key at each of `frames`. The action that it had stays in the file."""
    animation = rig.animation_data_create()
    if animation.action and animation.action.users == 1:
        animation.action.use_fake_user = True
    animation.action = bpy.data.actions.new(name)
    channels = _bone_channels(rig, character, rotations, pelvis)
    _rest_the_others(rig, channels)
    still = _STILL_M / abs(rig.matrix_world.median_scale)
    for bone, (location, rotation) in channels.items():
        rig.pose.bones[bone].matrix_basis = Matrix()
        tracks = [_rotation_keys(rig.pose.bones[bone].rotation_mode, rotation)]
        if np.abs(location).max() > still:
            tracks.append(("location", location))
        for attribute, values in tracks:
            for index, column in enumerate(values.T):
                curve = _new_curve(rig, bone, attribute, index)
                keys = curve.keyframe_points
                keys.add(len(frames))
                keys.foreach_set("co", np.stack([frames, column], axis=1).astype(np.float32).ravel())
                keys.foreach_set("interpolation", np.full(len(frames), _INTERPOLATIONS[interpolation], np.int32))
                curve.update()
    return animation.action


def fitted_rotations(rig: bpy.types.Object, poses: PoseLibrary) -> np.ndarray:
    """(N, 20, 4) the poses, repaired for the armature's own body."""
    shapes, pairs = stored_shapes(rig), zip(poses.rotations, poses.clearance.tolist(), strict=True)
    return np.array([repair_pose(shapes, joint_limits(), *pair) for pair in pairs])


def bake_poses(rig: bpy.types.Object, poses: PoseLibrary, *, fit: bool) -> bpy.types.Action:
    """An action that holds one pose on each frame from 1, as `show_pose` would show it."""
    character, rotations = stored_character(rig), fitted_rotations(rig, poses) if fit else poses.rotations
    return bake_action(
        rig,
        character,
        "Poses",
        frames=1 + np.arange(len(poses)),
        rotations=rotations,
        pelvis=grounded_pelvis(character, rotations, poses.clearance),
        interpolation="CONSTANT",
    )
