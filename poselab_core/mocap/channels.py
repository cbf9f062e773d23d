"""Forward kinematics of skeletons driven by Euler-angle and position channels, as in BVH and AMC."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from poselab_core.jit import kernel
from poselab_core.mocap.source import SourcePoses, SourceSkeleton
from poselab_core.skeleton.algebra import add, inverse, multiply, quaternion_at, rotate, store, vector_at

POSITION = 0
ROTATION = 3
"""A channel's kind is one of these plus its axis, from 0 for X."""


class Channels(NamedTuple):
    """How a row of numbers moves J joints."""

    parents: np.ndarray
    offsets: np.ndarray
    """(J, 3) from the parent, at rest."""
    origins: np.ndarray
    """(J, 3) what a position channel is added to."""
    axes: np.ndarray
    """(J, 4) the frame in which each joint's angles are given."""
    first: np.ndarray
    """(J + 1,) each joint's range in `kinds` and `columns`. Rotations are listed from the outermost."""
    kinds: np.ndarray
    columns: np.ndarray


def build_rig(
    names: Sequence[str],
    parents: Sequence[int],
    offsets: np.ndarray,
    axes: np.ndarray,
    channels: Sequence[Sequence[tuple[int, int]]],
) -> tuple[SourceSkeleton, Channels]:
    """A skeleton and its channels, given as (kind, column) pairs for each joint. Positions replace offsets."""
    rest = offsets.copy()
    for joint, parent in enumerate(parents):
        if parent >= 0:
            rest[joint] += rest[parent]
    first = np.cumsum([0, *map(len, channels)])
    kinds, columns = np.array([pair for pairs in channels for pair in pairs], np.int64).reshape(-1, 2).T.copy()
    skeleton = SourceSkeleton(tuple(names), tuple(parents), rest)
    return skeleton, Channels(np.array(parents), offsets, np.zeros_like(offsets), axes, first, kinds, columns)


@kernel
def _pose_rows(rig: Channels, table: np.ndarray, unit_rad: float, turns: np.ndarray, positions: np.ndarray) -> None:
    parents, offsets, origins, axes, first, kinds, columns = rig
    for frame in range(len(table)):
        frame_turns, frame_positions = turns[frame], positions[frame]
        for joint in range(len(parents)):
            x, y, z = vector_at(offsets, joint)
            turn = (1.0, 0.0, 0.0, 0.0)
            for channel in range(first[joint], first[joint + 1]):
                kind, value = kinds[channel], table[frame, columns[channel]]
                if kind == POSITION:
                    x = origins[joint, 0] + value
                elif kind == POSITION + 1:
                    y = origins[joint, 1] + value
                elif kind == POSITION + 2:
                    z = origins[joint, 2] + value
                elif value != 0:
                    half = 0.5 * unit_rad * value
                    sine, axis = math.sin(half), kind - ROTATION
                    turn = multiply(turn, (math.cos(half), sine * (axis == 0), sine * (axis == 1), sine * (axis == 2)))
            if axes[joint, 0] != 1:
                turn = multiply(multiply(quaternion_at(axes, joint), turn), inverse(quaternion_at(axes, joint)))
            position = (x, y, z)
            if parents[joint] >= 0:
                carrier = quaternion_at(frame_turns, parents[joint])
                turn = multiply(carrier, turn)
                position = add(vector_at(frame_positions, parents[joint]), rotate(carrier, position))
            store(frame_turns, joint, turn)
            store(frame_positions, joint, position)


def pose_channels(rig: Channels, table: np.ndarray, unit_rad: float = math.pi / 180) -> SourcePoses:
    """The poses for rows of channel values (F, C), whose angles are multiples of `unit_rad`."""
    shape = (len(table), len(rig.parents))
    poses = SourcePoses(np.empty((*shape, 4)), np.empty((*shape, 3)))
    _pose_rows(rig, table, unit_rad, *poses)
    return poses
