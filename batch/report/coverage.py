"""The figure of how a library covers the space of poses, before and after resampling."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from poselab_core.poses.library import PoseLibrary
from poselab_core.sampling.coverage import distances_by_type, neighbour_distances, pose_map
from poselab_core.sampling.quotas import TYPE_NAMES
from poselab_core.sampling.vectors import pose_vectors

TYPE_COLORS = ("#2f6fb0", "#e08a1e", "#2e9461")
_STAGE_COLORS = ("#9aa3ad", "#6b3fa0")


def _draw_maps(panels: list[Axes], libraries: dict[str, PoseLibrary]) -> None:
    maps = pose_map(*libraries.values())
    for axes, (name, library), (places, types) in zip(panels, libraries.items(), maps, strict=True):
        for kind, (label, color) in enumerate(zip(TYPE_NAMES, TYPE_COLORS, strict=True), 1):
            axes.scatter(
                places[types == kind, 0],
                places[types == kind, 1],
                s=3,
                color=color,
                alpha=0.5,
                linewidths=0,
                label=label,
            )
        axes.set(title=f"{name}: {len(library):,} poses", xlabel="first principal axis (m)", ylabel="second (m)")
        axes.update_datalim(np.concatenate([places for places, _ in maps]))
    panels[0].legend(markerscale=4, frameon=False)


def _draw_spacing(axes: Axes, vectors: dict[str, np.ndarray]) -> None:
    distances_cm = {name: 100 * neighbour_distances(own) for name, own in vectors.items()}
    bins = np.histogram_bin_edges(np.concatenate(list(distances_cm.values())), 40)
    for (name, found), color in zip(distances_cm.items(), _STAGE_COLORS, strict=False):
        axes.hist(
            found, bins.tolist(), weights=np.full(len(found), 100.0) / len(found), color=color, alpha=0.7, label=name
        )
    axes.set(title="Distance to the nearest other pose", xlabel="cm", ylabel="poses (%)")
    axes.legend(frameon=False)


def _draw_test_distances(axes: Axes, vectors: dict[str, np.ndarray], test: PoseLibrary) -> None:
    for index, ((name, own), color) in enumerate(zip(vectors.items(), _STAGE_COLORS, strict=False)):
        means_cm = {kind: 100 * found.mean() for kind, found in enumerate(distances_by_type(own, test)) if len(found)}
        places = np.array(list(means_cm)) + 0.4 * index - 0.2 * (len(vectors) - 1)
        axes.bar_label(axes.bar(places, list(means_cm.values()), 0.4, color=color, label=name), fmt="%.1f")
    axes.set_xticks(range(3), TYPE_NAMES)
    axes.margins(y=0.1)
    axes.set(title="From test poses to the library", ylabel="mean distance (cm)")
    axes.legend(frameon=False)


def _draw_counts(axes: Axes, counts: dict[str, int], title: str, label: str) -> None:
    axes.bar(range(len(counts)), list(counts.values()), color=_STAGE_COLORS[1])
    axes.set_xticks(range(len(counts)), list(counts), rotation=45 if len(counts) > 8 else 0)
    axes.set(title=title, xlabel=label, ylabel="clusters")


def coverage_figure(before: PoseLibrary, after: PoseLibrary | None = None, test: PoseLibrary | None = None) -> Figure:
    """Maps of pose space, distances between poses and from `test` poses, and the clusters of the resampled library."""
    libraries = {"Library": before} if after is None else {"Before": before, "After": after}
    vectors = {name: pose_vectors(library) for name, library in libraries.items()}
    summary = list(libraries.values())[-1].made_by.get("summary", {})
    clustered = "clusters_by_size" in summary
    count = len(libraries) + 1 + (test is not None) + 2 * clustered
    rows = 1 + (count > 3)
    columns = -(-count // rows)
    figure = Figure(figsize=(4 * columns, 3.4 * rows), layout="constrained")
    panels = (figure.add_subplot(rows, columns, place + 1) for place in range(count))

    _draw_maps([next(panels) for _ in libraries], libraries)
    _draw_spacing(next(panels), vectors)
    if test is not None:
        _draw_test_distances(next(panels), vectors, test)
    if clustered:
        _draw_counts(next(panels), summary["clusters_by_size"], "Cluster sizes", "captured poses, at least")
        _draw_counts(next(panels), summary["clusters_by_dimension"], "Cluster dimensions", "intrinsic dimension")
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure
