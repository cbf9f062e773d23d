"""How well a library covers the space of poses."""

from typing import Any

import numpy as np

from poselab_core.poses.library import PoseLibrary
from poselab_core.sampling.neighbours import distances_to, nearest_neighbours
from poselab_core.sampling.vectors import pose_vectors

_PROBES = 1000
"""Poses whose nearest neighbour is found exactly; their median is then good to a few percent."""


def probe_rows(count: int, most: int = _PROBES) -> np.ndarray:
    """At most `most` of `count` rows, always the same."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def neighbour_distances(vectors: np.ndarray, workers: int | None = None) -> np.ndarray:
    """Metres from a sample of the poses to the nearest other pose; empty for a single pose."""
    if len(vectors) < 2:
        return np.empty(0, np.float32)
    rows = probe_rows(len(vectors))
    among_probes = np.sqrt(nearest_neighbours(vectors[rows], 1).squared_m2[:, 0])
    return np.minimum(among_probes, distances_to(np.delete(vectors, rows, axis=0), vectors[rows], workers))


def distances_by_type(vectors: np.ndarray, test: PoseLibrary, workers: int | None = None) -> list[np.ndarray]:
    """For each type, metres from a sample of the test poses to the nearest of `vectors`."""
    groups = [test.select(test.pose_type == kind) for kind in (1, 2, 3)]
    return [distances_to(vectors, pose_vectors(group.select(probe_rows(len(group)))), workers) for group in groups]


def _spread(values: np.ndarray) -> dict[str, float] | None:
    if not len(values):
        return None
    figures = (*np.percentile(values, [10, 50, 90]), values.mean())
    return {
        name: round(float(figure), 4) for name, figure in zip(("p10", "median", "p90", "mean"), figures, strict=True)
    }


def measure_coverage(
    library: PoseLibrary, test: PoseLibrary | None = None, *, workers: int | None = None
) -> dict[str, Any]:
    """JSON: the type counts, the distances between nearest poses, and by type the distances from `test` poses."""
    vectors = pose_vectors(library)
    coverage: dict[str, Any] = {
        "poses": len(library),
        "type_counts": library.type_counts(),
        "nearest_neighbour_m": _spread(neighbour_distances(vectors, workers)),
    }
    if test is not None and len(library):
        by_type = distances_by_type(vectors, test, workers)
        coverage["test_to_library_m"] = {str(kind): _spread(found) for kind, found in enumerate(by_type, 1)}
    return coverage


def pose_map(*libraries: PoseLibrary, most: int = 6000) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each library, 2D places in metres and types of a sample of its poses, on principal axes that all share."""
    samples = [library.select(probe_rows(len(library), most)) for library in libraries]
    vectors = [pose_vectors(sample) for sample in samples]
    everything = np.concatenate(vectors).astype(np.float64)
    centre = everything.mean(axis=0)
    axes = np.linalg.eigh((everything - centre).T @ (everything - centre))[1][:, :-3:-1]
    return [((own - centre) @ axes, sample.pose_type) for own, sample in zip(vectors, samples, strict=True)]
