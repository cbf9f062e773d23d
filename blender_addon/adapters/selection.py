"""Which poses pass the scene's filters, and which of them is on the current frame."""

from functools import lru_cache
from typing import NamedTuple

import bpy
import numpy as np

from poselab_core.poses.library import PoseLibrary

from .libraries import Stored, shown_block, stored_in


class Selection(NamedTuple):
    stored: Stored
    poses: PoseLibrary
    """The library, or its rejected examples."""
    rows: np.ndarray
    """Those of `poses` that pass, in the order of frames from 1."""

    @property
    def is_rejected(self) -> bool:
        return self.poses is not self.stored.poses

    def place_of(self, frame: int) -> int:
        """The index into `rows` that a frame shows. Frames outside the range hold the first or last pose."""
        return min(max(frame, 1), len(self.rows)) - 1


@lru_cache(maxsize=1)
def _select(stored: Stored, origin: str, types: frozenset[str], cluster: int | None, excluded: bytes) -> Selection:
    poses = stored.poses
    if origin == "REJECTED":
        poses = stored.inspection.rejected if stored.inspection else poses.select(slice(0))
    passes = np.isin(poses.pose_type, [int(pose_type) for pose_type in types])
    if cluster is not None:
        passes &= poses.cluster == cluster
    if origin in ("CAPTURED", "SYNTHESIZED"):
        passes &= poses.synthesized == (origin == "SYNTHESIZED")
    elif origin == "EXCLUDED":
        passes &= np.frombuffer(excluded, np.bool_)
    elif origin == "ODD":
        return Selection(stored, poses, stored.oddest_first[passes[stored.oddest_first]])
    elif origin == "REPAIRED":
        rows = np.flatnonzero(passes & (poses.repair_depth > 0))
        # Those that can be compared with their unrepaired selves come first, the deepest ahead.
        order = np.lexsort((-poses.repair_depth[rows], ~np.isin(rows, list(stored.before_repair))))
        return Selection(stored, poses, rows[order])
    return Selection(stored, poses, np.flatnonzero(passes))


def selection(scene: bpy.types.Scene) -> Selection | None:
    """None without a library. It is worked out when a filter changes, so scrubbing is as quick in a large one."""
    block, filters = shown_block(scene), scene.poselab
    if block is None:
        return None
    cluster = filters.cluster if filters.use_cluster else None
    excluded = block["excluded"] if filters.origin == "EXCLUDED" else b""
    return _select(stored_in(block), filters.origin, frozenset(filters.types), cluster, excluded)


def forget_selection() -> None:
    _select.cache_clear()


def current_pose(scene: bpy.types.Scene) -> tuple[Selection, int] | None:
    """The selection and the row that the timeline is on; None unless the artist is browsing some poses."""
    selected = selection(scene) if scene.poselab.browsing else None
    if selected is None or not len(selected.rows):
        return None
    return selected, int(selected.rows[selected.place_of(scene.frame_current)])


def evenly_spaced(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]
