"""Where descents start: the training poses that best agree with the forest's votes."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from poselab_core.estimation.fitting.model import ANGLES, LOG_SCALE, PARAMETER_COUNT
from poselab_core.estimation.fitting.observation import Observation
from poselab_core.estimation.fitting.ranking import distinct, lowest
from poselab_core.jit import loose_kernel
from poselab_core.poses.prior import PosePrior
from poselab_core.skeleton.joints import Joint, both_sides

_MATCHED = np.array([Joint.HEAD_CENTER, Joint.NECK, *both_sides("shoulder", "elbow", "wrist", "hip", "knee", "ankle")])
_REACH_M = 0.15
"""A mode this far from an example's point agrees with it by half."""
_LEAST_MODE_WEIGHT = 0.05
_SHORTLIST = 256
_APART_M = 0.12
"""Starts that are nearer to each other descend to the same minimum."""


@loose_kernel
def _match_examples(
    points: np.ndarray, size: np.float32, modes: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """Each example's agreement (E,) with the modes, and the pelvis's x, y and z (E,) at which it has it."""
    count = points.shape[2]
    x, y, z = np.zeros(count, np.float32), np.zeros(count, np.float32), np.zeros(count, np.float32)
    agreement = np.zeros(count, np.float32)
    # The first round has no reach, and so centres each example on the votes; the others are steps of mean shift.
    for sharpness in (np.float32(0), np.float32(0.5 / _REACH_M**2), np.float32(1 / _REACH_M**2)):
        sum_x, sum_y, sum_z = np.zeros(count, np.float32), np.zeros(count, np.float32), np.zeros(count, np.float32)
        agreement = np.full(count, 1e-12, np.float32)
        for point in _MATCHED:
            own_x, own_y, own_z = points[point, 0], points[point, 1], points[point, 2]
            for mode in range(modes.shape[1] if sharpness else 1):
                weight = np.float32(weights[point, mode])
                if weight < _LEAST_MODE_WEIGHT:
                    continue
                mode_x, mode_y = np.float32(modes[point, mode, 0]), np.float32(modes[point, mode, 1])
                mode_z = np.float32(modes[point, mode, 2])
                for example in range(count):
                    dx = mode_x - size * own_x[example] - x[example]
                    dy = mode_y - size * own_y[example] - y[example]
                    dz = mode_z - size * own_z[example] - z[example]
                    share = weight / (np.float32(1) + sharpness * (dx * dx + dy * dy + dz * dz))
                    agreement[example] += share
                    sum_x[example] += share * dx
                    sum_y[example] += share * dy
                    sum_z[example] += share * dz
        for example in range(count):
            x[example] += sum_x[example] / agreement[example]
            y[example] += sum_y[example] / agreement[example]
            z[example] += sum_z[example] / agreement[example]
    return agreement, (x, y, z)


def turn_states(states: np.ndarray, turns: Rotation) -> np.ndarray:
    """The bodies (H, P) turned about their pelvises, in camera space."""
    turned, pelvis = states.copy(), slice(ANGLES, ANGLES + 3)
    turned[:, pelvis] = (turns * Rotation.from_rotvec(states[:, pelvis])).as_rotvec()
    return turned


def typical_log_scale(prior: PosePrior) -> float:
    return float(prior.means[:, -1].mean())


def example_states(prior: PosePrior, examples: np.ndarray, pelvis_m: np.ndarray) -> np.ndarray:
    """States (H, P) of some of the prior's examples, at typical size and with their pelvises at (H, 3)."""
    states = np.zeros((len(examples), PARAMETER_COUNT))
    states[:, :ANGLES] = pelvis_m
    states[:, ANGLES:LOG_SCALE] = prior.example_angles[examples].reshape(-1, LOG_SCALE - ANGLES)
    states[:, LOG_SCALE] = typical_log_scale(prior)
    return states


def example_starts(prior: PosePrior, seen: Observation, count: int) -> np.ndarray:
    """Up to `count` states (H, P) that differ from each other, the best match first."""
    size = np.float32(math.exp(typical_log_scale(prior)))
    agreement, pelvis = _match_examples(prior.example_points, size, seen.modes, seen.mode_weights)
    ranked = lowest(-agreement, _SHORTLIST)
    chosen = ranked[
        distinct(prior.example_points[_MATCHED[:, None, None], np.arange(3)[:, None], ranked], count, _APART_M)
    ]
    return example_states(prior, chosen, np.column_stack([axis[chosen] for axis in pelvis]))
