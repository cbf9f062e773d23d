"""Lines 1 to 4 of Algorithm 1: a library cut into clusters, each with a low-dimensional space."""

from typing import Any, NamedTuple

import numpy as np

from poselab_core.poses.library import PoseLibrary
from poselab_core.progress import Progress
from poselab_core.sampling.cells import Cells, Grid, places_in_cells
from poselab_core.sampling.clustering import cluster_poses, link_count
from poselab_core.sampling.coverage import probe_rows
from poselab_core.sampling.inspection import ClusterView
from poselab_core.sampling.neighbours import nearest_neighbours
from poselab_core.sampling.settings import ResampleSettings
from poselab_core.sampling.spaces import Spaces, fit_spaces, project
from poselab_core.sampling.vectors import pose_vectors

_CELL_RANGE_M = (0.02, 0.14)
"""Poses closer than the least look the same to a depth camera; beyond the most, few new poses are valid."""

_SPACING_RANK = 8
"""A pose is as rare as its eighth neighbour is far: the nearest ones are often frames of its own clip."""

_VIEWS = 200
_POINTS_IN_VIEW = 2000


class Strata(NamedTuple):
    cell_size_m: float
    clusters: np.ndarray
    """(N,) of each pose."""
    spaces: Spaces
    places: np.ndarray
    """(N, D) of each pose in its cluster's space."""
    spacing_m: np.ndarray
    """(N,) from each pose to its neighbour of `_SPACING_RANK`."""


def stratify(library: PoseLibrary, settings: ResampleSettings, progress: Progress, workers: int | None) -> Strata:
    """Cluster the poses and fit each cluster's space."""
    progress("Clustering poses", 0, 3)
    vectors = pose_vectors(library)
    neighbours = nearest_neighbours(vectors, link_count(len(vectors)), workers)
    cell_size_m = settings.cell_size_m
    if cell_size_m is None:
        # The paper's r = 2 r0. For fewer poses than were captured, r0 is the spacing of that many.
        nearest = neighbours
        if settings.count and settings.count < len(vectors):
            nearest = nearest_neighbours(vectors[probe_rows(len(vectors), settings.count)], 1, workers)
        spacing_m = np.sqrt(nearest.squared_m2[:, 0]).mean() if nearest.rows.size else np.inf
        cell_size_m = float(np.clip(2 * spacing_m, *_CELL_RANGE_M))
    progress("Clustering poses", 1, 3)
    merge_distance_m = settings.merge_distance * cell_size_m
    clusters = cluster_poses(vectors, neighbours, cell_size_m, merge_distance_m, settings.max_dimension, workers)
    progress("Clustering poses", 2, 3)
    spaces = fit_spaces(
        vectors, library.rotations, clusters, cell_size_m, settings.max_dimension, settings.borrow_directions, workers
    )
    progress("Clustering poses", 3, 3)
    spacings_m = np.sqrt(neighbours.squared_m2[:, :_SPACING_RANK].max(axis=1, initial=0))
    return Strata(cell_size_m, clusters, spaces, project(spaces, clusters, vectors), spacings_m)


def describe_clusters(strata: Strata) -> dict[str, Any]:
    """JSON: how many clusters there are of each intrinsic dimension, and of sizes from each power of two."""
    sizes = np.bincount(strata.clusters)
    by_size = np.bincount(np.log2(sizes).astype(int))
    return {
        "cell_size_m": round(strata.cell_size_m, 5),
        "clusters": len(sizes),
        "clusters_by_dimension": {
            str(rank): int(count) for rank, count in enumerate(np.bincount(strata.spaces.intrinsic))
        },
        "clusters_by_size": {str(2**power): int(count) for power, count in enumerate(by_size)},
    }


def _in_three_axes(places: np.ndarray) -> np.ndarray:
    return np.pad(places, [(0, 0), (0, 2)])[:, :3].astype(np.float32)


def view_clusters(strata: Strata, grid: Grid, cells: Cells, output: PoseLibrary) -> dict[int, ClusterView]:
    """Views of the clusters that gave the most poses, and of some from every size below."""
    counts = np.bincount(output.cluster[output.cluster >= 0])
    ranked = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    if len(ranked) > _VIEWS:
        ranked = ranked[np.unique(np.geomspace(1, len(ranked), _VIEWS).astype(int) - 1)]
    views, starts = {}, np.append(0, np.cumsum(np.bincount(cells.clusters)))
    for cluster in ranked.tolist():
        own_cells = np.arange(starts[cluster], starts[cluster + 1])
        captured, rows = np.flatnonzero(strata.clusters == cluster), np.flatnonzero(output.cluster == cluster)
        captured, rows = (found[probe_rows(len(found), _POINTS_IN_VIEW)] for found in (captured, rows))
        centres = places_in_cells(grid, cells.clusters[own_cells], cells.coordinates[own_cells] + 0.5)
        centres = np.unique(_in_three_axes(centres), axis=0)
        views[cluster] = ClusterView(
            dimension=int(strata.spaces.dimensions[cluster]),
            cell_size_m=grid.cell_size_m / int(grid.divisions[cluster]),
            cells=centres[probe_rows(len(centres), _POINTS_IN_VIEW)],
            captured=_in_three_axes(strata.places[captured]),
            samples=_in_three_axes(project(strata.spaces, output.cluster[rows], pose_vectors(output.select(rows)))),
            sample_rows=rows,
        )
    return views
