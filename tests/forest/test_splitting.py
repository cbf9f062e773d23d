import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from poselab_core.body.geodesics import geodesic_distance
from poselab_core.body.parts import template_labels
from poselab_core.datasets.dataset import Dataset
from poselab_core.forest.grower import grow_tree
from poselab_core.forest.objectives import discretise_surface, geodesic_smoothing, smoothing_from, split_targets
from poselab_core.forest.samples import draw_samples, join_samples
from poselab_core.forest.settings import TrainSettings
from poselab_core.forest.splitting import empty_histograms, information_gains
from poselab_core.jit import kernel


@kernel
def scored(rows, thresholds, smoothing):
    gains, above = np.empty((4, 32), np.float32), np.empty((4, 32), np.float32)
    scratch = empty_histograms(len(smoothing.starts) - 1)
    for _ in range(2):  # The second call sees whether the first left its scratch space clean.
        information_gains(rows, 0, 0, len(rows), thresholds, smoothing, scratch, gains, above)
    return gains[:, :30], above[:, :30]


def check_gains(random, bins, smoothing, literal_entropy):
    responses = (random.integers(-60, 60, (len(bins), 30)) + bins[:, None] % 7 * 8).astype(np.int8)
    rows = np.concatenate([responses, bins.astype("<u2")[:, None].view(np.int8)], axis=1)[:, None]
    thresholds = random.integers(-70, 100, (4, 32)).astype(np.int8)
    gains, above = scored(np.ascontiguousarray(rows), thresholds, smoothing)
    for trial, lane in zip(random.integers(0, 4, 8), random.integers(0, 30, 8), strict=True):
        second = responses[:, lane] > thresholds[trial, lane]
        after = sum(side.mean() * literal_entropy(bins[side]) for side in (second, ~second) if side.any())
        assert gains[trial, lane] == pytest.approx(literal_entropy(bins) - after, abs=3e-4)
        assert above[trial, lane] == second.sum()


@given(st.integers(0, 2**31), st.integers(2, 400))
def test_the_parts_gain_is_shannons(seed, count):
    random = np.random.default_rng(seed)
    labels = random.integers(1, 32, count)
    check_gains(random, labels, smoothing_from(np.eye(32)), lambda some: entropy(np.bincount(some), base=2))


@given(st.integers(0, 2**31), st.integers(2, 200))
def test_the_msig_gain_is_that_of_a_literal_kernel_density_estimate(seed, count):
    random, (centres, _) = np.random.default_rng(seed), discretise_surface(600)

    def literal_entropy(bins):
        density = np.zeros(len(centres))
        for sample in bins:
            distance = geodesic_distance(centres[sample], centres) / 0.04
            bump = np.where(distance <= 2.5, np.exp(-(distance**2) / 2), 0)
            density += bump / bump.sum()
        return entropy(density, base=2)

    check_gains(random, random.integers(0, 600, count), geodesic_smoothing(600, 0.04), literal_entropy)


def test_a_kernel_of_part_membership_splits_as_the_parts_objective_does(workshop):
    dataset, settings = Dataset(workshop / "dataset"), TrainSettings(objective="parts", depth=4, features=30)
    samples = join_samples([draw_samples(dataset.batch(0), dataset.intrinsics, 0.02, 50, 0)], 1)
    by_parts, _ = grow_tree(samples, *split_targets(samples, settings), settings, seed=3)
    labels = template_labels("shotton31")
    by_kernel, _ = grow_tree(
        samples, samples.surface, smoothing_from(1.0 * (labels[:, None] == labels)), settings, seed=3
    )
    assert len(by_parts.children) == 31
    np.testing.assert_array_equal(by_kernel, by_parts)
