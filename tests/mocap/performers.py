"""A made-up performer whose true motion is known, written out as other tools would. Only SciPy does the kinematics."""

import warnings
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from poselab_core.skeleton.joints import JOINT_NAMES, PARENTS

OURS = [*JOINT_NAMES, "", "", "", "", ""]
_TRUNK = [(0, 0, 0), (0, 0, 0.09), (0, 0, 0.14), (0, 0, 0.14), (0, 0, 0.21), (0, 0, 0.1)]
_LEFT = [(0.03, 0, 0.14), (0.15, 0, 0), (0.28, 0, 0), (0.26, 0, 0), (0.09, 0, 0), (0, 0, -0.45), (0, 0, -0.436)]
_TIPS = [(0, 0, 0.18), (0.12, 0, 0), (-0.12, 0, 0), (0, -0.13, -0.066), (0, -0.13, -0.066)]
OFFSETS = np.array([*_TRUNK, *_LEFT, *(np.array(_LEFT) * (-1, 1, 1)), *_TIPS])
STANDING_M = 0.966
Y_UP = Rotation.from_euler("x", -90, degrees=True)


def rig_names(trunk, limbs, left="Left{}", right="Right{}"):
    """20 names in the order of our joints, from words for the six trunk bones and the seven bones of a side."""
    return [*trunk.split(","), *(side.format(bone) for side in (left, right) for bone in limbs.split(","))]


MIXAMO = rig_names("Hips,Spine,Spine1,Spine2,Neck,Head", "Shoulder,Arm,ForeArm,Hand,UpLeg,Leg,Foot")


def turn(**angles_deg):
    """Rotations about these axes in turn, each a number or one for each frame."""
    return Rotation.from_euler(
        "".join(angles_deg), np.stack(np.broadcast_arrays(*angles_deg.values()), -1), degrees=True
    )


@dataclass
class Performance:
    """Local rotations by joint name and the pelvis's path, in our conventions."""

    path: np.ndarray
    local: dict = field(default_factory=dict)
    fps: float = 30

    def world(self):
        """A `Rotation` over the frames for each of the 25 points, and their positions (F, 25, 3)."""
        still = Rotation.identity(len(self.path))
        rotations, positions = [], []
        for name, parent, offset in zip(OURS, PARENTS, OFFSETS, strict=True):
            above = rotations[parent] if parent >= 0 else still
            rotations.append(above * self.local.get(name, still))
            positions.append(positions[parent] + above.apply(offset) if parent >= 0 else self.path)
        return rotations, np.stack(positions, axis=1)


def standing(frames=30, fps=30, rise_m=0.0):
    path = np.zeros((frames, 3))
    path[:, 2] = STANDING_M + rise_m
    return Performance(path, {"left_shoulder": turn(y=75), "right_shoulder": turn(y=-70)}, fps)


def exercise(frames=31, fps=30):
    """Every joint moves, and the left side differently from the right. It starts upright and never turns."""
    wave = np.sin(np.arange(frames) / fps * 2.5) ** 2
    performance = standing(frames, fps)
    performance.local = {
        "spine": turn(z=10 * wave, x=12 * wave),
        "chest": turn(y=8 * wave),
        "head": turn(z=30 * wave),
        "left_shoulder": turn(x=-40 * wave, y=60 - 90 * wave, z=-30 * wave),
        "left_elbow": turn(x=20 * wave, z=-10 - 80 * wave),
        "left_wrist": turn(x=20 * wave, y=-25 * wave),
        "right_shoulder": turn(x=25 * wave, y=-70 + 10 * wave),
        "right_elbow": turn(z=5 + 45 * wave),
        "left_hip": turn(z=25 * wave, x=-70 * wave),
        "left_knee": turn(x=85 * wave),
        "left_ankle": turn(x=20 * wave),
        "right_hip": turn(x=-15 * wave),
        "right_knee": turn(x=30 * wave),
        "right_ankle": turn(x=-15 * wave),
    }
    return performance


def rest_pose(arms_deg=0, legs_deg=0):
    """World rotations of a rest pose whose arms are lowered and whose legs are splayed, feet and all."""
    angles = np.zeros(25)
    angles[[7, 8, 9]], angles[[14, 15, 16]] = arms_deg, -arms_deg
    angles[[10, 11, 12]], angles[[17, 18, 19]] = -legs_deg, legs_deg
    return turn(y=angles)


def _in_file_axes(performance, rest, axes, rest_axes):
    """Offsets (25, 3) and local rotations as a file with this rest pose holds them."""
    world, _ = performance.world()
    rest = rest_axes * rest
    turns = [axes * rotation * rest[point].inv() for point, rotation in enumerate(world)]
    local = [turns[parent].inv() * own if parent >= 0 else own for own, parent in zip(turns, PARENTS, strict=True)]
    return rest[PARENTS].apply(OFFSETS), local


def bvh_text(
    performance,
    *,
    names=MIXAMO,
    rest=None,
    axes=Y_UP,
    rest_axes=None,
    unit=100,
    orders=("ZXY",),
    six_channels=(),
    relative=False,
    reference=None,
):
    """`reference` is the path (F, 3) of an extra root above the hips."""
    rest_axes = axes if rest_axes is None else rest_axes
    offsets, local = _in_file_axes(performance, rest_pose() if rest is None else rest, axes, rest_axes)
    path = axes.apply(performance.path) * unit
    lines, columns = ["HIERARCHY"], []
    if reference is not None:
        lines += ["ROOT Reference", "{", "OFFSET 0 0 0", "CHANNELS 3 Xposition Yposition Zposition"]
        columns.append(reference)
        path = path - reference

    def write(point):
        title = "End Site" if point >= 20 else f"{'JOINT' if len(lines) > 1 else 'ROOT'} {names[point]}"
        lines.extend([title, "{", "OFFSET {:.6f} {:.6f} {:.6f}".format(*offsets[point] * unit)])
        if point < 20:
            order = orders[point % len(orders)]
            channels = [f"{axis}rotation" for axis in order]
            if point == 0 or point in six_channels:
                channels = ["Xposition", "Yposition", "Zposition", *channels]
                columns.append(np.tile(offsets[point] * unit * (not relative), (len(path), 1)) if point else path)
            with warnings.catch_warnings(action="ignore"):  # gimbal lock loses nothing
                columns.append(local[point].as_euler(order, degrees=True))
            lines.append(f"CHANNELS {len(channels)} {' '.join(channels)}")
        for child in np.flatnonzero(point == PARENTS):
            write(child)
        lines.append("}")

    write(0)
    lines += ["}"] * (reference is not None)
    lines += ["MOTION", f"Frames: {len(path)}", f"Frame Time: {1 / performance.fps:.7f}"]
    return "\n".join(lines + [" ".join(f"{value:.5f}" for value in row) for row in np.hstack(columns)]) + "\n"


def acclaim_texts(performance):
    """ASF and AMC with splayed legs, each bone in axes of its own, and bones that only bridge to a limb."""
    trunk, limbs = "root,lowerback,upperback,thorax,neck,head", "clavicle,humerus,radius,hand,femur,tibia,foot"
    names = rig_names(trunk, limbs, "l{}", "r{}")
    offsets, local = _in_file_axes(performance, rest_pose(legs_deg=20), Y_UP, Y_UP)
    offsets, path = offsets * 17.7, Y_UP.apply(performance.path) * 17.7
    axes = Rotation.random(20, 3)
    bones, tree, values = [], [], {"root": np.hstack([path, local[0].as_euler("xyz", degrees=True)])}

    def add_bone(name, span, extra):
        direction = "direction {:.7f} {:.7f} {:.7f}".format(*span / np.linalg.norm(span))
        bones.extend(["begin", f"name {name}", direction, f"length {np.linalg.norm(span):.6f}", *extra, "end"])

    for joint in range(20):
        children = np.flatnonzero(joint == PARENTS)
        if joint:
            axis = "axis {:.6f} {:.6f} {:.6f} XYZ".format(*axes[joint].as_euler("xyz", degrees=True))
            add_bone(names[joint], offsets[children[0]], [axis, "dof rx ry rz", "limits (-180 180)", "(-90 90)"])
            values[names[joint]] = (axes[joint].inv() * local[joint] * axes[joint]).as_euler("xyz", degrees=True)
        for child in children[children < 20]:
            if joint and child == children[0]:
                tree.append(f"{names[joint]} {names[child]}")
            else:
                add_bone(f"link{child}", offsets[child] - offsets[children[0]] * (joint > 0), ["axis 0 0 0 XYZ"])
                tree += [f"{names[joint]} link{child}", f"link{child} {names[child]}"]
    root = [":root", "order TX TY TZ RX RY RZ", "axis XYZ", "position 0 0 0", "orientation 0 0 0"]
    asf = [":version 1.10", ":units", "angle deg", *root, ":bonedata", *bones, ":hierarchy", "begin", *tree, "end"]
    amc = ["#!OML:ASF X:\\nowhere\\else.asf", ":FULLY-SPECIFIED", ":DEGREES"]
    for frame in range(len(path)):
        amc += [
            str(frame + 1),
            *(" ".join([name, *(f"{v:.5f}" for v in rows[frame])]) for name, rows in values.items()),
        ]
    return "\n".join(asf) + "\n", "\n".join(amc) + "\n"


def rotation_errors_deg(rotations, performance, frames):
    """(N, 20) how far each bone of our poses (N, 20, 4) is turned from the performer's."""
    truth, _ = performance.world()
    world = []
    for joint in range(20):
        own = Rotation.from_quat(rotations[:, joint], scalar_first=True)
        world.append(world[PARENTS[joint]] * own if joint else own)
    return np.degrees([(ours.inv() * truth[joint][frames]).magnitude() for joint, ours in enumerate(world)]).T
