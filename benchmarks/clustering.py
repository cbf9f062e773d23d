"""Clustering against SciPy's complete linkage, and how resampling scales to ten times a library.

python benchmarks/clustering.py train.npz [--part scipy|scaling]
"""

import argparse
import resource
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.cluster.hierarchy import linkage

from poselab_core.poses.building import build_library
from poselab_core.poses.library import PoseLibrary, load_library
from poselab_core.sampling.clustering import cluster_poses, link_count
from poselab_core.sampling.coverage import probe_rows
from poselab_core.sampling.neighbours import nearest_neighbours
from poselab_core.sampling.resampling import resample
from poselab_core.sampling.settings import ResampleSettings
from poselab_core.sampling.vectors import pose_vectors
from poselab_core.skeleton.rotations import about, compose, unit

COMPARED_POSES = 20_000
COPIES = 10
NOISE_DEG = 3


def cluster(vectors: np.ndarray, workers: int | None) -> np.ndarray:
    """All of line 1, the neighbour search included, with the paper's settings."""
    neighbours = nearest_neighbours(vectors, link_count(len(vectors)), workers)
    cell_size_m = 2 * np.sqrt(neighbours.squared_m2[:, 0]).mean()
    return cluster_poses(vectors, neighbours, cell_size_m, 2 * cell_size_m, 3, workers)


def noisy_copies(library: PoseLibrary) -> PoseLibrary:
    random = np.random.default_rng(0)
    copies = []
    for _ in range(COPIES):
        axes = unit(random.normal(size=(*library.rotations.shape[:2], 3)))
        noise = about(axes, random.normal(0, np.radians(NOISE_DEG), axes.shape[:2]))
        copies.append(compose(library.rotations, noise).astype(np.float32))
    return build_library(np.concatenate(copies), np.tile(library.clearance, COPIES))


def compare(name: str, slow: Callable[[], object], fast: Callable[[], object]) -> None:
    times = []
    for work in (slow, fast):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        times.append(np.array([time.perf_counter() - wall, time.process_time() - cpu]))
    for clock, slow_s, fast_s in zip(("wall", "CPU"), *times, strict=True):
        print(f"{name}, {clock}: {slow_s:.2f} s / {fast_s:.2f} s = {slow_s / fast_s:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library")
    parser.add_argument("--part", choices=["scipy", "scaling"])
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    library = load_library(options.library)
    resampled = partial(resample, workers=options.workers)
    clustered = partial(cluster, workers=options.workers)
    resampled(library.select(probe_rows(len(library), 3000)), ResampleSettings(count=4000))  # Compiles the kernels.

    vectors = pose_vectors(library)
    if options.part != "scaling":
        some = vectors[probe_rows(len(vectors), COMPARED_POSES)]
        compare(f"SciPy / PoseLab on {len(some):,}", partial(linkage, some, "complete"), partial(clustered, some))
    if options.part != "scipy":
        large = noisy_copies(library)
        sizes = f"{len(large):,} / {len(library):,}"
        compare(f"Clustering {sizes}", partial(clustered, pose_vectors(large)), partial(clustered, vectors))
        settings = ResampleSettings()
        compare(f"Resampling {sizes}", partial(resampled, large, settings), partial(resampled, library, settings))
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB")


if __name__ == "__main__":
    main()
