from functools import cache
from itertools import combinations

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

from poselab_core.poses.starter import starter_library
from poselab_core.sampling.clustering import cluster_poses, link_count
from poselab_core.sampling.dimension import intrinsic_dimension
from poselab_core.sampling.neighbours import distances_to, nearest_neighbours
from poselab_core.sampling.thinning import thin_poses
from poselab_core.sampling.vectors import pose_vectors


def literal_dimension(vectors, cell_size):
    centred = np.float64(vectors) - vectors.mean(axis=0)
    extents = np.ptp(centred @ np.linalg.svd(centred, full_matrices=False)[2].T, axis=0)
    return int(np.cumprod(extents > cell_size).sum())


def literal_clusters(vectors, cell_size, merge_distance, max_dimension):
    """The paper's text: of all pairs that may merge, the one of least max-distance does."""
    distances = cdist(vectors, vectors)

    @cache
    def cost(first, second):
        between = distances[np.ix_(first, second)]
        if between.min() >= merge_distance:
            return np.inf
        return between.max() if literal_dimension(vectors[[*first, *second]], cell_size) <= max_dimension else np.inf

    clusters = [(pose,) for pose in range(len(vectors))]
    while len(clusters) > 1 and cost(*(pair := min(combinations(clusters, 2), key=lambda two: cost(*two)))) < np.inf:
        clusters = [cluster for cluster in clusters if cluster not in pair] + [pair[0] + pair[1]]
    return {frozenset(cluster) for cluster in clusters}


def clustered(vectors, *limits):
    return cluster_poses(vectors, nearest_neighbours(vectors, link_count(len(vectors))), *limits)


def as_sets(labels):
    return {frozenset(np.flatnonzero(labels == label).tolist()) for label in np.unique(labels)}


@pytest.fixture(scope="module")
def many():
    return pose_vectors(starter_library(5000))


@pytest.mark.parametrize(("seed", "limits"), [(0, (0.12, 0.24, 3)), (1, (0.08, 0.3, 2)), (2, (0.2, 0.4, 1))])
def test_small_inputs_cluster_as_the_literal_algorithm_does(captured, seed, limits):
    vectors = np.random.default_rng(seed).permutation(pose_vectors(captured))[:130]
    expected = literal_clusters(vectors, *limits)
    assert 5 < len(expected) < 100
    assert as_sets(clustered(vectors, *limits)) == expected


def test_with_no_limit_on_dimension_clusters_are_the_linked_groups(captured):
    vectors = pose_vectors(captured)[:400]
    assert as_sets(clustered(vectors, 10.0, 0.1, 3)) == as_sets(fcluster(linkage(vectors, "single"), 0.1, "distance"))


def test_large_inputs_keep_the_dimension_limit_but_for_the_width_of_a_crowd(many):
    labels = clustered(many, 0.08, 0.16, 2)
    sizes = np.bincount(labels)
    dimensions = [literal_dimension(many[labels == label], 2 * 0.08) for label in range(len(sizes))]
    assert np.median(sizes[labels]) > 20
    assert max(dimensions) == 2


def test_dimension_agrees_with_the_singular_value_decomposition():
    random = np.random.default_rng(0)
    for _ in range(200):
        count = random.integers(1, 90)
        vectors = np.float32(1 + random.normal(size=(count, 60)) * random.uniform(0.3, 0.9) ** np.arange(60))
        cell_size = random.uniform(0.2, 3)
        found = intrinsic_dimension(vectors, np.arange(count, dtype=np.int32), cell_size, 7, 60)
        assert found == min(7, literal_dimension(vectors, cell_size))


def test_approximate_neighbours_are_nearly_all_the_true_ones(many):
    found = nearest_neighbours(many, 8, workers=2)
    true = np.sort(cdist(many[:500], many), axis=1)[:, 1:9]
    assert np.mean(np.sqrt(found.squared_m2[:500]) <= true[:, -1:] + 1e-6) > 0.9
    assert np.array_equal(found.rows, nearest_neighbours(many, 8, workers=1).rows)


def test_equal_poses_make_one_cluster(many):
    assert not clustered(np.repeat(many[:1], 3000, axis=0), 0.05, 0.1, 3).any()


def test_distances_to_a_library_are_exact(many):
    assert np.allclose(distances_to(many[300:], many[:300]), cdist(many[:300], many[300:]).min(axis=1), atol=1e-5)


@pytest.mark.parametrize("distance", [0.03, 0.15])
def test_thinning_agrees_with_comparing_all_pairs(captured, distance):
    kept = [0]
    for pose, joints in enumerate(captured.joints):
        if np.linalg.norm(captured.joints[kept] - joints, axis=-1).max(axis=1).min() > distance:
            kept.append(pose)
    assert len(kept) < len(captured)
    assert thin_poses(captured.joints, distance).tolist() == kept
