"""Starter poses: key poses written as joint angles in `presets/poses`, and blends between those of one family."""

from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from poselab_core.errors import PoseLabError
from poselab_core.poses.building import build_library
from poselab_core.poses.library import PoseLibrary, join_libraries
from poselab_core.poses.limits import ANGLE_NAMES, pose_angles, poses_from_angles
from poselab_core.poses.validity import check_poses
from poselab_core.presets import preset_table
from poselab_core.progress import Progress, silent
from poselab_core.skeleton.joints import JOINT_COUNT, JOINT_KINDS, JOINT_NAMES
from poselab_core.skeleton.rotations import mirror_poses

Part = Literal["all", "train", "test"]

_FILES = ("poses/upright.toml", "poses/acrobatic.toml", "poses/ground.toml")
"""The key poses of Types I, II and III."""
_TEST_SHARE = 0.2
_TEST_MARGIN = 0.3
"""Test poses keep this share of a blend's length away from its key poses, which training sees."""
_BATCH = 2048


class KeyPoses(NamedTuple):
    """K authored poses."""

    names: tuple[str, ...]
    families: tuple[frozenset[str], ...]
    """Two poses that share a family can be blended."""
    rotations: np.ndarray
    """(K, 20, 4)"""


@cache
def key_poses() -> KeyPoses:
    """The key poses as written, in order of type."""
    tables = {name: table for file in _FILES for name, table in preset_table(file).items()}
    degrees = np.zeros((len(tables), JOINT_COUNT, 3))
    for pose, table in enumerate(tables.values()):
        for joint, name in enumerate(JOINT_NAMES):
            for angle, value in table.get(name, table.get(JOINT_KINDS[joint], {})).items():
                degrees[pose, joint, ANGLE_NAMES[joint].index(angle)] = value
    families = tuple(frozenset(table["families"]) for table in tables.values())
    return KeyPoses(tuple(tables), families, poses_from_angles(np.radians(degrees)))


def related_pairs(part: Part = "all", seed: int = 0) -> np.ndarray:
    """(B, 2) the key poses that are blended. `seed` deals a fifth of the pairs to `test` and the rest to `train`."""
    if part not in ("all", "train", "test"):
        raise PoseLabError(f"unknown part '{part}' of the starter poses; choose from all, train, test")
    families = key_poses().families
    pairs = np.array([(a, b) for a, b in combinations(range(len(families)), 2) if families[a] & families[b]])
    # Pairs are in order of type, so dealing within short runs gives every type its share.
    run = round(1 / _TEST_SHARE)
    places = np.random.default_rng(seed).integers(run, size=len(pairs) // run + 1)
    held_out = np.arange(len(pairs)) % run == places[np.arange(len(pairs)) // run]
    return pairs if part == "all" else pairs[held_out == (part == "test")]


def _draw_blends(pairs: np.ndarray, margin: float, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """A batch of blends, half of them mirrored: their rotations, the nearer key pose's, and its index."""
    keys = key_poses().rotations
    angles = pose_angles(keys)
    near, far = random.permuted(pairs[random.integers(len(pairs), size=_BATCH)], axis=1).T
    share = random.uniform(margin, 0.5, (_BATCH, 1, 1))
    blends, seeds = poses_from_angles((1 - share) * angles[near] + share * angles[far]), keys[near]
    mirrored = random.random((_BATCH, 1, 1)) < 0.5
    return np.where(mirrored, mirror_poses(blends), blends), np.where(mirrored, mirror_poses(seeds), seeds), near


def starter_library(
    count: int = 3000, *, part: Part = "all", seed: int = 0, workers: int | None = None, progress: Progress = silent
) -> PoseLibrary:
    """`count` valid poses, a third of each type: the key poses, then blends. Each one's source is its nearest key pose.

    With one `seed`, `train` and `test` share no pose and no blend: `test` holds the middles of blends that `train`
    leaves out, and no key pose.
    """
    if count < 1:
        raise PoseLabError(f"the number of starter poses must be at least 1, not {count}")
    pairs = related_pairs(part, seed)
    keys = key_poses()
    random = np.random.default_rng([seed, part == "test"])

    def valid_poses(rotations: np.ndarray, seeds: np.ndarray, sources: np.ndarray) -> PoseLibrary:
        checks = check_poses(rotations, 0.0, seeds=seeds, workers=workers)
        return build_library(
            checks.rotations,
            0.0,
            source_files=[f"starter/{name}" for name in keys.names],
            source_index=sources,
            source_frame=np.zeros(len(sources)),
            workers=workers,
        ).select(checks.accepted)

    batches = [] if part == "test" else [valid_poses(keys.rotations, keys.rotations, np.arange(len(keys.names)))]
    wanted = (count + np.array([2, 1, 0])) // 3
    found = np.zeros(3, int)
    while (found < wanted).any():
        batches.append(valid_poses(*_draw_blends(pairs, _TEST_MARGIN if part == "test" else 0.0, random)))
        found = np.minimum(found + batches[-1].type_counts(), wanted)
        progress("Blending starter poses", int(found.sum()), count)

    pool = join_libraries(*batches)
    rows = [np.flatnonzero(pool.pose_type == kind)[:number] for kind, number in enumerate(wanted, 1)]
    made_by = {"stage": "starter", "settings": {"count": count, "part": part, "seed": seed}}
    return replace(pool.select(np.sort(np.concatenate(rows))), made_by=made_by)
