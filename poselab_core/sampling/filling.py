"""Lines 5 to 24 of Algorithm 1: keep or synthesize one pose per chosen cell, with no two in a cell of any cluster."""

from dataclasses import replace
from typing import Any

import numpy as np

from poselab_core.jit import kernel
from poselab_core.poses.library import PoseLibrary
from poselab_core.poses.limits import clamp_joint, joint_limits
from poselab_core.progress import Progress
from poselab_core.sampling.cells import Cells, Grid, locate, places_in_cells
from poselab_core.sampling.screening import Screen
from poselab_core.sampling.spaces import project
from poselab_core.sampling.vectors import POINTS, pose_vectors, vectors_of
from poselab_core.skeleton.joints import JOINT_COUNT, Joint
from poselab_core.skeleton.rotations import unit
from poselab_core.workers import chunks

TRIES = 2
"""Poses drawn in one cell before it is given up. Unbounded, the paper's loop never ends where all are invalid."""

_BATCH, _LEAST_ROUND = 8192, 128
_STALLED = 2000
"""Cells tried in a row without success after which the rest are not worth trying."""


@kernel
def _stop_at_limits(rotations: np.ndarray, limits: np.ndarray) -> None:
    """A knee that straightens along a direction stays straight beyond, while the other joints go on."""
    for pose in rotations:
        for joint in range(1, JOINT_COUNT):
            clamp_joint(pose, joint, limits)


def synthesize(grid: Grid, clusters: np.ndarray, seeds: PoseLibrary, targets: np.ndarray) -> np.ndarray:
    """(N, 20, 4) the `seeds` moved to `targets` (N, D) in their clusters' spaces, keeping their detail outside it."""
    spaces = grid.spaces
    turns, rises = spaces.turns[clusters], spaces.axes[clusters, :, 2] * np.sqrt(len(POINTS))

    def moved(steps: np.ndarray) -> np.ndarray:
        changes = np.einsum("pd,pdq->pq", steps.astype(np.float32), turns)
        rotations = unit(seeds.rotations + changes.reshape(-1, JOINT_COUNT, 4))
        _stop_at_limits(rotations, joint_limits())
        return rotations

    steps = targets - project(spaces, clusters, pose_vectors(seeds))
    # Joints move points along arcs, so a straight step falls short. One correction lands most poses in their cells.
    heights = seeds.joints[:, Joint.PELVIS, 2] + np.sum(steps * rises, axis=1)
    misses = targets - project(spaces, clusters, vectors_of(moved(steps), heights))
    return moved(steps + np.clip(misses, -grid.cell_size_m / 2, grid.cell_size_m / 2))


@kernel
def _next_cells(queue: np.ndarray, tries: np.ndarray, groups: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The first `wanted[group]` open cells of each group."""
    wanted, chosen = wanted.copy(), np.empty(wanted.sum(), np.int64)
    count = 0
    for cell in queue:
        if count == len(chosen):
            break
        if wanted[groups[cell]] > 0 and tries[cell] < TRIES:
            wanted[groups[cell]] -= 1
            chosen[count] = cell
            count += 1
    return chosen[:count]


@kernel
def remove_collisions(
    located: np.ndarray, groups: np.ndarray, missing: np.ndarray, taken: np.ndarray
) -> tuple[np.ndarray, int]:
    """Which poses are first in every cell that they lie in, while their group has room; and how many were not first."""
    kept, collisions = np.zeros(len(located), np.bool_), 0
    for row in range(len(located)):
        if missing[groups[row]] == 0:
            continue
        cells = located[row][located[row] >= 0]
        if taken[cells].any():
            collisions += 1
        else:
            taken[cells] = kept[row] = True
            missing[groups[row]] -= 1
    return kept, collisions


class Filler:
    """The cells of a grid and the poses put in them so far."""

    def __init__(
        self,
        library: PoseLibrary,
        grid: Grid,
        cells: Cells,
        screen: Screen,
        random: np.random.Generator,
        progress: Progress,
    ) -> None:
        self.library, self.grid, self.cells = library, grid, cells
        self.screen, self.random, self.progress = screen, random, progress
        self.starts = np.searchsorted(cells.clusters, np.arange(len(grid.divisions) + 1))
        self.tries = np.zeros(len(cells.keys), np.uint8)
        self.taken = np.zeros(len(cells.keys), bool)
        self.parts = [library.select(slice(0))]
        self.used = np.zeros(len(library), bool)

    @property
    def poses(self) -> PoseLibrary:
        return self._joined(*self.parts)

    def adopt(self, coarser: "Filler") -> None:
        """Start with the poses of the same grid less finely divided."""
        poses = coarser.poses
        located = locate(self.grid, self.cells.keys, self.starts, poses.cluster, pose_vectors(poses))
        self.taken[located[located >= 0]] = True
        self.tries[self.taken | (self.cells.occupied & coarser.used[self.cells.seeds])] = TRIES
        self.parts.append(poses)
        self.screen, self.used = coarser.screen, coarser.used

    def fill_cells(self, queue: np.ndarray, groups: np.ndarray, quotas: np.ndarray, keep_types: bool) -> np.ndarray:
        """Fill `quotas[g]` cells of each group, in the order of `queue`. Returns what each group is still short of.

        A cell whose pose is rejected is tried again before a later one is, so regions where few poses are valid, such
        as the floor, keep their share. With `keep_types`, a pose counts only if it has its seed's type.
        """
        missing = quotas.astype(np.int64)
        fruitless = 0
        while fruitless < _STALLED and (before := missing.sum()):
            # The last few poses would otherwise take dozens of rounds of one cell each.
            chosen = _next_cells(queue, self.tries, groups, missing * max(1, _LEAST_ROUND // before))
            if not len(chosen):
                break
            for rows in chunks(len(chosen), _BATCH):
                self.progress("Filling cells", int(quotas.sum() - missing.sum()), int(quotas.sum()))
                self._attempt(chosen[rows], groups, missing, keep_types)
            fruitless = fruitless + len(chosen) if missing.sum() == before else 0
        return missing

    def _joined(self, *parts: PoseLibrary) -> PoseLibrary:
        """Quicker than `join_libraries`, as every part numbers its sources as the library does."""
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in self.library.columns
        }
        return replace(self.library, **columns)

    def _attempt(self, chosen: np.ndarray, groups: np.ndarray, missing: np.ndarray, keep_types: bool) -> None:
        cells = self.cells
        held, empty = chosen[cells.occupied[chosen]], chosen[~cells.occupied[chosen]]
        self.tries[held] = TRIES
        self.tries[empty] += 1
        empty, variants = self._variants(empty, keep_types)
        chosen = np.concatenate([held, empty])
        poses = self._joined(self.library.select(cells.seeds[held]), variants)
        poses = replace(poses, cluster=cells.clusters[chosen])

        located = locate(self.grid, cells.keys, self.starts, poses.cluster, pose_vectors(poses))
        located[: len(held), 0] = held
        # Repair and grounding move a pose a little. It may end up in any cell that is not a captured pose's by right.
        strayed = (located[:, 0] < 0) | (cells.occupied[located[:, 0]] & ~cells.occupied[chosen])
        rows = np.flatnonzero(~strayed)
        kept, collisions = remove_collisions(located[rows], groups[chosen[rows]], missing, self.taken)
        filled = located[rows[kept]]
        self.tries[filled[filled >= 0]] = TRIES
        self.screen.rejections.update({"left the empty cells": int(strayed.sum()), "collision": collisions})
        self.used[cells.seeds[chosen[rows[kept & (rows < len(held))]]]] = True
        self.parts.append(poses.select(rows[kept]))

    def _variants(self, empty: np.ndarray, keep_types: bool) -> tuple[np.ndarray, PoseLibrary]:
        """The cells in which a random pose was valid, and those poses."""
        if not len(empty):
            return empty, self.parts[0]
        clusters, coordinates = self.cells.clusters[empty], self.cells.coordinates[empty]
        seeds = self.library.select(self.cells.seeds[empty])
        medoids = self.library.rotations[self.grid.spaces.medoids[clusters]]
        sides = np.copysign(np.float32(1), np.sum(seeds.rotations * medoids, axis=-1, keepdims=True))
        targets = places_in_cells(self.grid, clusters, coordinates + self.random.random(coordinates.shape))
        rotations = synthesize(self.grid, clusters, replace(seeds, rotations=seeds.rotations * sides), targets)
        rows, poses = self.screen.check(rotations, seeds, clusters)
        fitting = (poses.pose_type == seeds.pose_type[rows]) | (not keep_types)
        self.screen.rejections["changed type"] += int(np.sum(~fitting))
        return empty[rows[fitting]], poses.select(fitting)
