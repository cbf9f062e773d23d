"""The first guess at an armature's bone map."""

import bpy
import numpy as np

from poselab_core.errors import PoseLabError
from poselab_core.mocap.recognition import recognise_rig
from poselab_core.mocap.source import MotionError

from .rigs import bone_map


def guess_bone_map(rig: bpy.types.Object) -> dict[str, str]:
    """Bones by joint name. Those that the armature's map gives already are kept, and the rest found around them."""
    bones = sorted(rig.data.bones, key=lambda bone: len(bone.parent_recursive))
    parents = [bones.index(bone.parent) if bone.parent else -1 for bone in bones]
    rest = np.array([bone.head_local for bone in bones]).reshape(-1, 3)
    try:
        return recognise_rig([bone.name for bone in bones], parents, rest, bone_map(rig)).bone_names()
    except MotionError as error:
        raise PoseLabError(f"'{rig.name}' {error}") from error
