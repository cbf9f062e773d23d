"""The baseline that the paper compares with: drop every pose whose joints are all near those of a pose already kept."""

import numpy as np

from poselab_core.jit import kernel
from poselab_core.poses.library import PoseLibrary
from poselab_core.progress import Progress
from poselab_core.sampling.quotas import apportion, out_of_reach, trim_to_mix
from poselab_core.sampling.settings import ResampleSettings
from poselab_core.sampling.steering import Steering, choose, demand

DEFAULT_DISTANCE_M = 0.05
"""Shotton et al.'s."""

_HALVINGS = 7
_WIDEST_M = 1.28
"""The search for a distance that leaves a given count ends within 1 cm."""


@kernel
def _bucket(x: int, y: int, z: int) -> int:
    return (x << 40) + (y << 20) + z


@kernel
def _thin(joints: np.ndarray, buckets: np.ndarray, distance_m: float, most: int) -> np.ndarray:
    """Close poses are in adjacent `buckets` (N, 3); each bucket chains the poses kept in it."""
    kept, earlier = np.empty(len(joints), np.int64), np.empty(len(joints), np.int64)
    latest = {-1: -1}
    count = 0
    for pose in range(len(joints)):
        x, y, z = buckets[pose]
        alone = True
        for step in range(13, 13 + 27):  # From the pose's own bucket, where a twin is likeliest.
            bucket = _bucket(x + step % 3 - 1, y + step // 3 % 3 - 1, z + step // 9 % 3 - 1)
            other = latest[bucket] if bucket in latest else -1  # noqa: SIM401 (numba types `get` as optional)
            while alone and other >= 0:
                alone = False
                for joint in range(joints.shape[1]):
                    squared_m2 = 0.0
                    for axis in range(3):
                        squared_m2 += (joints[pose, joint, axis] - joints[other, joint, axis]) ** 2
                    if squared_m2 > distance_m**2:
                        alone = True
                        break
                other = earlier[other]
        if alone:
            bucket = _bucket(x, y, z)
            earlier[pose] = latest[bucket] if bucket in latest else -1  # noqa: SIM401
            latest[bucket] = kept[count] = pose
            count += 1
            if count == most:
                break
    return kept[:count]


def thin_poses(joints: np.ndarray, distance_m: float, most: int | None = None) -> np.ndarray:
    """Rows of `joints` (N, 20, 3) that differ from every earlier kept row by more than `distance_m` at some joint."""
    spreads = joints.var(axis=0)
    widest_first = np.argsort(-spreads.sum(axis=1))
    keys = joints[:, widest_first[:3], spreads[widest_first[:3]].argmax(axis=1)]
    buckets = np.floor((keys - keys.min(axis=0)) / distance_m).astype(np.int64, order="C") + 1
    return _thin(np.ascontiguousarray(joints[:, widest_first]), buckets, distance_m, most or len(joints))


def _thin_to_count(joints: np.ndarray, count: int) -> np.ndarray:
    """At least `count` rows, thinned at about the widest distance that leaves so many."""
    low, high = 0.0, _WIDEST_M
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if len(thin_poses(joints, middle, count)) == count else (low, middle)
    return thin_poses(joints, low) if low else np.arange(len(joints))


def thin_library(
    library: PoseLibrary,
    steering: Steering,
    settings: ResampleSettings,
    random: np.random.Generator,
    progress: Progress,
) -> PoseLibrary:
    """The captured poses that thinning leaves. Weights then choose among them."""
    order = random.permutation(len(library))
    weights = demand(steering, settings.replace(mix=None))
    if settings.count is None:
        rows = order[thin_poses(library.joints[order], settings.thin_distance_m or DEFAULT_DISTANCE_M)]
        rows = rows[random.random(len(rows)) * weights[rows].max() <= weights[rows]]
        return trim_to_mix(library.select(np.sort(rows)), settings, random)

    groups = steering.types * (settings.shares is not None)
    quotas = apportion(settings.count, np.array(settings.shares or (1.0, 0.0, 0.0)))
    if (quotas > np.bincount(groups, minlength=3)).any():
        advice = "thinning adds no poses, so lower the count or use the method 'stratified'"
        raise out_of_reach(settings, np.array(library.type_counts()), advice)
    chosen = []
    for group in np.flatnonzero(quotas):
        progress("Thinning poses", int(quotas[:group].sum()), settings.count)
        rows = order[groups[order] == group]
        # Weights need more survivors than the quota to choose from.
        survivors = min(len(rows), round(quotas[group] * weights[rows].max() / weights[rows].mean()))
        rows = rows[_thin_to_count(library.joints[rows], survivors)]
        chosen.append(rows[choose(weights[rows], quotas[group], random)])
    progress("Thinning poses", settings.count, settings.count)
    return library.select(np.sort(np.concatenate(chosen)))
