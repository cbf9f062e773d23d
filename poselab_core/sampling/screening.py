"""Line 18 of Algorithm 1: which synthesized poses are valid, with a record of those that were not."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from poselab_core.poses.building import build_library
from poselab_core.poses.library import PoseLibrary
from poselab_core.poses.validity import Verdict, check_poses

EXAMPLES = 500
"""Rejected poses, and repaired ones, that are kept for inspection."""

_REASONS = {
    Verdict.JOINT_LIMITS: "joint limits",
    Verdict.SELF_PENETRATION: "self-penetration",
    Verdict.GROUND: "ground",
}


class Screened(NamedTuple):
    rows: np.ndarray
    """The candidates that passed."""
    poses: PoseLibrary
    """Those, as repaired."""


@dataclass
class Screen:
    """Checks candidates, counts the rejections and keeps the first few examples."""

    repair_depth_m: float
    workers: int | None
    rejections: Counter[str] = field(default_factory=Counter)
    rejected: list[PoseLibrary] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    before_repair: list[PoseLibrary] = field(default_factory=list)
    after_repair: list[PoseLibrary] = field(default_factory=list)

    def check(self, rotations: np.ndarray, seeds: PoseLibrary, clusters: np.ndarray) -> Screened:
        """Repair or reject variants (N, 20, 4) of `seeds`, which keep their seeds' contacts with the ground."""

        def built(poses: np.ndarray, rows: np.ndarray) -> PoseLibrary:
            return build_library(poses[rows], seeds.clearance[rows], cluster=clusters[rows], workers=self.workers)

        checks = check_poses(
            rotations, seeds.clearance, max_depth_m=self.repair_depth_m, seeds=seeds.rotations, workers=self.workers
        )
        rows = np.flatnonzero(checks.accepted)
        repaired = checks.verdict[rows] == Verdict.REPAIRED
        poses = replace(built(checks.rotations, rows), repair_depth=checks.depth_m[rows] * repaired)

        for verdict, reason in _REASONS.items():
            self.rejections[reason] += int(np.sum(checks.verdict == verdict))
        if len(shown := _spread(np.flatnonzero(~checks.accepted), EXAMPLES - len(self.reasons))):
            self.rejected.append(replace(built(rotations, shown), repair_depth=checks.depth_m[shown]))
            self.reasons += [_REASONS[verdict] for verdict in checks.verdict[shown]]
        if len(shown := _spread(np.flatnonzero(repaired), EXAMPLES - sum(map(len, self.after_repair)))):
            self.before_repair.append(built(rotations, rows[shown]))
            self.after_repair.append(poses.select(shown))
        return Screened(rows, poses)


def _spread(rows: np.ndarray, room: int) -> np.ndarray:
    """At most `room` of the rows, evenly spaced."""
    return rows[np.linspace(0, len(rows), min(room, len(rows)), endpoint=False, dtype=int)]
