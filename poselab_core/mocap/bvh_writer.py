"""Writing poses as BVH, in the format's customary centimetres with Y up."""

import warnings
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import Body
from poselab_core.errors import PoseLabError
from poselab_core.skeleton.joints import JOINT_COUNT, JOINT_NAMES, PARENTS
from poselab_core.storage import atomic_write
from poselab_core.workers import chunks

_TO_Y_UP = np.array([[1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.0, -1.0, 0.0]])
_CM_PER_M = 100
_ROTATION_CHANNELS = "Zrotation Xrotation Yrotation"


def _hierarchy(point: int, offsets_cm: np.ndarray, order: list[int]) -> list[str]:
    """The lines for a joint and all below it, which are appended to `order` as they are written."""
    body = ["OFFSET {:.4f} {:.4f} {:.4f}".format(*offsets_cm[point])]
    title = "End Site"
    if point < JOINT_COUNT:
        order.append(point)
        title = f"{'JOINT' if point else 'ROOT'} {JOINT_NAMES[point]}"
        body.append(f"CHANNELS {'3' if point else '6 Xposition Yposition Zposition'} {_ROTATION_CHANNELS}")
        for child in np.flatnonzero(point == PARENTS):
            body += _hierarchy(int(child), offsets_cm, order)
    return [title, "{", *(f"\t{line}" for line in body), "}"]


def write_bvh(
    path: str | Path, rotations: np.ndarray, root_positions: np.ndarray, fps: float, body: Body | None = None
) -> None:
    """Write poses (F, 20, 4) with the pelvis at `root_positions` (F, 3), in metres with Z up.

    The skeleton is that of `body`, by default the reference body, in its T-pose; the landmarks are its end sites.
    """
    rotations, root_positions = np.asarray(rotations, np.float64), np.asarray(root_positions, np.float64)
    if not len(rotations) or rotations.shape[1:] != (JOINT_COUNT, 4) or root_positions.shape != (len(rotations), 3):
        raise PoseLabError(f"a BVH file needs one or more poses (F, {JOINT_COUNT}, 4) and root positions (F, 3)")
    if not (0 < fps < np.inf and np.isfinite(root_positions).all() and (np.linalg.norm(rotations, axis=2) > 0).all()):
        raise PoseLabError("a BVH file needs a positive frame rate, and poses without gaps")
    order: list[int] = []
    offsets_cm = (reference_body() if body is None else body).offsets @ _TO_Y_UP.T * _CM_PER_M
    lines = ["HIERARCHY", *_hierarchy(0, offsets_cm, order), "MOTION"]
    lines += [f"Frames: {len(rotations)}", f"Frame Time: {1 / fps:.9f}", ""]
    with atomic_write(Path(path)) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")  # the angles that SciPy picks there are still exact
        file.write("\n".join(lines).encode())
        for rows in chunks(len(rotations), 4096):
            quaternions = rotations[rows][:, order].reshape(-1, 4)
            quaternions[:, 1:] = quaternions[:, 1:] @ _TO_Y_UP.T
            angles = Rotation.from_quat(quaternions, scalar_first=True).as_euler("ZXY", degrees=True)
            table = np.hstack([root_positions[rows] @ _TO_Y_UP.T * _CM_PER_M, angles.reshape(-1, 3 * JOINT_COUNT)])
            np.savetxt(file, table, "%.4f")
