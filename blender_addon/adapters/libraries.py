"""Pose libraries inside the .blend, so that they are saved, moved and undone with it.

A library's file lies, byte for byte, in a custom property of a hidden text data-block: a property of the scene would
be copied at every change to the scene. Its poses are never changed in place; other poses make another data-block.
"""

import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

import bpy
import numpy as np

from poselab_core.poses.library import PoseLibrary, join_libraries, load_library, save_library
from poselab_core.sampling.inspection import Inspection, inspection_path, load_inspection, save_inspection

Content = TypeVar("Content")

_KEPT_UNPACKED = 3
"""A scene's two libraries, and the one that undo brings back."""
_ODDNESS_NEIGHBOURS = 8
"""A glitch in a capture lasts a few poses, which are like each other."""


@dataclass(frozen=True, eq=False)
class Stored:
    """A library with what is known about its making."""

    poses: PoseLibrary
    inspection: Inspection | None = None
    paths: dict[str, str] = field(default_factory=dict)
    """Where the source files were when they were loaded."""

    def find_source(self, source: str) -> tuple[str, str] | None:
        """The path and the take of one of `poses.source_files`, which is `FILE` or `FILE#TAKE`."""
        for cut in (len(source), *(at for at, letter in enumerate(source) if letter == "#")):
            if source[:cut] in self.paths:
                return self.paths[source[:cut]], source[cut + 1 :]
        return None

    @cached_property
    def oddest_first(self) -> np.ndarray:
        """Every row, by falling distance from its nearest other poses."""
        from poselab_core.sampling.neighbours import nearest_neighbours
        from poselab_core.sampling.vectors import pose_vectors

        found = nearest_neighbours(pose_vectors(self.poses), _ODDNESS_NEIGHBOURS)
        return np.argsort(-found.squared_m2.sum(axis=1), kind="stable")

    @cached_property
    def before_repair(self) -> dict[int, np.ndarray]:
        """The rotations that some of the repaired rows had at first."""
        if self.inspection is None:
            return {}
        pairs = zip(self.inspection.after_repair.rotations, self.inspection.before_repair.rotations, strict=True)
        before = {after.tobytes(): rotations for after, rotations in pairs}
        keys = {row: self.poses.rotations[row].tobytes() for row in np.flatnonzero(self.poses.repair_depth).tolist()}
        return {row: before[key] for row, key in keys.items() if key in before}


_unpacked: dict[str, Stored] = {}


def _remember(token: str, stored: Stored) -> Stored:
    _unpacked[token] = stored
    if len(_unpacked) > _KEPT_UNPACKED:
        del _unpacked[next(iter(_unpacked))]
    return stored


def forget_libraries() -> None:
    _unpacked.clear()


def _pack(save: Callable[[Content, Path], None], content: Content) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        save(content, Path(folder, "packed.npz"))
        return Path(folder, "packed.npz").read_bytes()


def _unpack(load: Callable[[Path], Content], packed: bytes) -> Content:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "packed.npz").write_bytes(packed)
        return load(Path(folder, "packed.npz"))


def read_files(path: Path) -> Stored:
    """A library file, with the inspection beside it if that is its own."""
    poses, beside = load_library(path), inspection_path(path)
    inspection = load_inspection(beside) if beside.exists() else None
    return Stored(poses, inspection if inspection and inspection.library_fingerprint == poses.fingerprint() else None)


def stored_in(block: bpy.types.Text) -> Stored:
    token = block["token"]
    if token in _unpacked:
        return _remember(token, _unpacked.pop(token))
    inspection = _unpack(load_inspection, block["inspection"]) if "inspection" in block else None
    return _remember(token, Stored(_unpack(load_library, block["poses"]), inspection, json.loads(block["paths"])))


def excluded_in(block: bpy.types.Text) -> np.ndarray:
    """(N,) bool: the poses that the artist left out."""
    return np.frombuffer(block["excluded"], np.bool_)


def exclude(block: bpy.types.Text, rows: Any, excluded: bool) -> None:
    mask = excluded_in(block).copy()
    mask[rows] = excluded
    # Assigned to an existing property, bytes end at their first zero.
    del block["excluded"]
    block["excluded"] = mask.tobytes()


def curated(block: bpy.types.Text) -> PoseLibrary:
    """The library without its excluded poses."""
    poses, excluded = stored_in(block).poses, excluded_in(block)
    return poses.select(~excluded) if excluded.any() else poses


def shown_block(scene: bpy.types.Scene) -> bpy.types.Text | None:
    """The library that is inspected, curated and rendered."""
    return getattr(scene.poselab, scene.poselab.library) or scene.poselab.loaded


def shown_slot(scene: bpy.types.Scene) -> str:
    return "resampled" if shown_block(scene) == scene.poselab.resampled else "loaded"


def discard(scene: bpy.types.Scene, slot: str) -> None:
    """Empty the scene's `loaded` or `resampled` slot."""
    block = getattr(scene.poselab, slot)
    setattr(scene.poselab, slot, None)
    if block and not block.users:
        bpy.data.texts.remove(block)


def put(scene: bpy.types.Scene, slot: str, stored: Stored, excluded: np.ndarray | None = None) -> None:
    """Fill a slot. `excluded` may cover only the first poses."""
    mask = np.zeros(len(stored.poses), np.bool_)
    if excluded is not None:
        mask[: len(excluded)] = excluded
    block = bpy.data.texts.new(".PoseLab Library")
    block.use_fake_user = False
    block["token"], block["excluded"] = uuid4().hex, mask.tobytes()
    block["poses"] = _pack(save_library, stored.poses)
    block["paths"] = json.dumps(stored.paths)
    if stored.inspection:
        block["inspection"] = _pack(save_inspection, stored.inspection)
    _remember(block["token"], stored)
    discard(scene, slot)
    setattr(scene.poselab, slot, block)


def append(scene: bpy.types.Scene, slot: str, more: Stored) -> None:
    """Add poses after those in a slot, which keep their rows, exclusions and clusters."""
    block = getattr(scene.poselab, slot)
    if block is None:
        put(scene, slot, more)
        return
    first = stored_in(block)
    cluster = np.where(more.poses.cluster < 0, -1, more.poses.cluster + first.poses.cluster.max(initial=-1) + 1)
    poses = replace(join_libraries(first.poses, replace(more.poses, cluster=cluster)), made_by=first.poses.made_by)
    put(scene, slot, Stored(poses, first.inspection, first.paths | more.paths), excluded_in(block))
