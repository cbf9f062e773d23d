"""Algorithm 1 steered to a fill ratio, or to an exact count and mix."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from poselab_core.poses.library import PoseLibrary, join_libraries
from poselab_core.progress import Progress
from poselab_core.sampling.cells import Cells, Grid, list_cells
from poselab_core.sampling.filling import Filler
from poselab_core.sampling.gestures import gesture_poses
from poselab_core.sampling.quotas import apportion, default_shares, out_of_reach, trim_to_mix
from poselab_core.sampling.screening import Screen
from poselab_core.sampling.settings import ResampleSettings
from poselab_core.sampling.steering import Steering, demand, favoured
from poselab_core.sampling.strata import Strata

DEFAULT_GROWTH, DEFAULT_MOST = 20, 60_000
DEFAULT_GESTURES = 0.55

_FULLEST = 0.3
"""The fill ratio above which cells are divided: the rest is room for cells with no valid pose, and for collisions."""

_REFINEMENTS = {"stratified": (1, 4, 16), "grid": (1, 8, 64, 512, 4096, 32768)}
"""How many times more cells each attempt at a count has. The grid needs far more, as few of them are occupied."""

_MOST_DIVISIONS = 128


class Filled(NamedTuple):
    poses: PoseLibrary
    grid: Grid
    cells: Cells
    screen: Screen


@dataclass
class Sampler:
    """One request on one stratified library."""

    library: PoseLibrary
    steering: Steering
    strata: Strata
    settings: ResampleSettings
    random: np.random.Generator
    progress: Progress
    workers: int | None

    def run(self) -> Filled:
        settings = self.settings
        if settings.count is not None:
            return self._to_count(settings.count)
        if settings.fill_ratio is None and settings.method == "stratified":
            return self._to_count(min(DEFAULT_GROWTH * len(self.library), DEFAULT_MOST))
        return self._to_ratio(settings.fill_ratio or 1.0)

    def _filler(self, divisions: np.ndarray | None = None) -> Filler:
        strata, settings = self.strata, self.settings
        grid = Grid(
            strata.spaces,
            strata.cell_size_m,
            np.ones_like(strata.spaces.dimensions) if divisions is None else divisions,
        )
        neighbourhood = settings.neighbourhood if settings.method == "stratified" else 1
        cells = list_cells(grid, strata.clusters, strata.places, neighbourhood, self.random, self.workers)
        screen = Screen(settings.repair_depth_m, self.workers)
        return Filler(self.library, grid, cells, screen, self.random, self.progress)

    def _to_ratio(self, fill_ratio: float) -> Filled:
        """The paper's algorithm: every neighbourhood is filled to the ratio, or to less where weights are lower."""
        filler = self._filler()
        cells = filler.cells
        weights = demand(self.steering.select(cells.seeds), self.settings.replace(mix=None))
        levels = cells.levels * (weights.max() / weights)
        quotas = np.bincount(cells.visits[levels <= fill_ratio], minlength=len(self.library))
        filler.fill_cells(np.argsort(levels, kind="stable"), cells.visits, quotas, keep_types=False)
        return self._finish(filler, trim_to_mix(filler.poses, self.settings, self.random))

    def _to_count(self, count: int) -> Filled:
        """Deal the count out to groups of cells, fill them, and divide the cells of any group that falls short."""
        settings = self.settings
        if settings.method == "grid":
            self._check_captured_suffice(count)
        balanced = settings.mix is None and settings.method == "stratified"
        by_type = balanced or settings.shares is not None
        usual_shares = default_shares(self.library.type_counts(), count) if balanced else None
        # Favoured poses have quotas of their own, or cells elsewhere would quietly make up for their rejections.
        types = self.steering.types * by_type
        groups = 2 * types + favoured(self.steering, settings)

        filler = self._filler()
        coarse = filler.cells
        wanted = count * demand(self.steering.select(coarse.seeds), settings, usual_shares)
        missing = self._group_quotas(count, groups[coarse.seeds], wanted)
        crowding = np.ones(len(missing))
        for refinement in _REFINEMENTS[settings.method] if settings.cell_size_m is None else (None,):
            if refinement:
                crowding[missing > 0] = refinement
                filler = self._divided(filler, self._divisions(coarse, wanted * crowding[groups[coarse.seeds]]))
            queue = self._queue(filler, usual_shares)
            missing = filler.fill_cells(queue, groups[filler.cells.seeds], missing, keep_types=by_type)
            if not missing.any():
                break

        # The count and a stated mix come before the steering, and the count before the default mix.
        own_types = types[filler.cells.seeds]
        missing = filler.fill_cells(queue, own_types, missing.reshape(3, 2).sum(axis=1), keep_types=by_type)
        if balanced:
            filler.fill_cells(queue, np.zeros_like(own_types), missing.sum(keepdims=True), keep_types=False)
        poses = filler.poses
        if len(poses) < count and settings.count is not None:
            advice = "lower the count" + (", or leave cell_size_m unset" if settings.cell_size_m else "")
            raise out_of_reach(settings, np.array(poses.type_counts()), advice)
        return self._finish(filler, poses if len(poses) == count else trim_to_mix(poses, settings, self.random))

    def _group_quotas(self, count: int, groups: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """(6,) whole numbers of poses for each type's ordinary and favoured cells, given what each cell wants."""
        masses = np.bincount(groups, wanted, 6).reshape(3, 2)
        quotas = apportion(count, np.array(self.settings.shares or masses.sum(axis=1)))
        return np.concatenate([apportion(quota, mass + 1e-12) for quota, mass in zip(quotas, masses, strict=True)])

    def _divided(self, coarser: Filler, divisions: np.ndarray) -> Filler:
        """The poses so far, on a grid with these divisions."""
        if (divisions == coarser.grid.divisions).all():
            return coarser
        filler = self._filler(divisions)
        filler.adopt(coarser)
        return filler

    def _check_captured_suffice(self, count: int) -> None:
        available, shares = np.array(self.library.type_counts()), self.settings.shares
        if count > available.sum() or (shares and (apportion(count, np.array(shares)) > available).any()):
            advice = "the grid adds no poses, so lower the count or use the method 'stratified'"
            raise out_of_reach(self.settings, available, advice)

    def _divisions(self, coarse: Cells, wanted: np.ndarray) -> np.ndarray:
        """Per cluster, how finely to cut cells to hold the poses `wanted` of each.

        A smaller cell size would give more cells too, but its neighbourhoods would reach less far from the captured
        poses, and it is the reach that helps a recogniser.
        """
        dimensions = self.strata.spaces.dimensions
        most = np.maximum.reduceat(wanted, np.searchsorted(coarse.clusters, np.arange(len(dimensions))))
        divisions = np.ceil((most / _FULLEST) ** (1 / np.maximum(dimensions, 1)))
        return np.clip(divisions, 1, _MOST_DIVISIONS).astype(np.int64)

    def _queue(self, filler: Filler, usual_shares: np.ndarray | None) -> np.ndarray:
        """The order in which to fill the cells."""
        cells, grid = filler.cells, filler.grid
        steering = self.steering.select(cells.seeds)
        volumes = None
        if self.settings.method == "stratified":
            volumes = (1.0 / grid.divisions**grid.spaces.dimensions)[cells.clusters]
        turns = (cells.levels / demand(steering, self.settings, usual_shares, volumes)).astype(np.float32)
        return np.argsort(turns, kind="stable")

    def _finish(self, filler: Filler, poses: PoseLibrary) -> Filled:
        """Give some upright poses gestures in place of their own arms."""
        settings, share = self.settings, self.settings.gestures
        if share is None:
            steered = settings.fill_ratio or settings.weights or settings.like or settings.method == "grid"
            share = 0 if steered else DEFAULT_GESTURES
        upright = self.random.permutation(np.flatnonzero(poses.pose_type == 1))
        if (count := round(share * len(upright))) and self.library.type_counts()[0]:
            seeds = self.library.select(self.library.pose_type == 1)
            gestures = gesture_poses(
                seeds, count, settings.shares is not None, filler.screen, self.random, self.progress
            )
            poses = join_libraries(poses.select(np.delete(np.arange(len(poses)), upright[: len(gestures)])), gestures)
        return Filled(poses, filler.grid, filler.cells, filler.screen)
