import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from poselab_core.datasets.dataset import Dataset
from poselab_core.forest.crops import EMPTY, make_crop
from poselab_core.forest.features import random_features, unpack_nodes
from poselab_core.forest.grower import grow_tree
from poselab_core.forest.inference import find_leaves
from poselab_core.forest.leaves import OFFSET_STEP_M, fit_leaves
from poselab_core.forest.model import load_model
from poselab_core.forest.objectives import split_targets
from poselab_core.forest.samples import draw_samples, join_samples
from poselab_core.forest.settings import TrainSettings
from poselab_core.forest.trees import train_tree
from poselab_core.imaging.camera import project
from poselab_core.imaging.pictures import picture_at, unpack


@pytest.fixture(scope="module")
def dataset(workshop):
    return Dataset(workshop / "dataset")


def samples_of(dataset, batches, pixels):
    return join_samples((draw_samples(dataset.batch(each), dataset.intrinsics, 0.02, pixels, 0) for each in batches), 1)


def plain_responses(cells, grid, x, y, features):
    """Shotton's feature in plain NumPy; `x`, `y` and `features` broadcast."""
    image = cells[grid["start"] :][: grid["width"] * grid["height"]].reshape(grid["height"], -1).astype(int)
    z = grid["near_m"] + np.float32(0.01) * image[y, x].astype(np.float32)
    cells_per_cm = np.floor(np.float32(10.24) / (z * grid["step"])).astype(float) / 1024
    offsets = np.ascontiguousarray(features)[..., None].view(np.int8)

    def depth(right, down):
        column, row = (np.floor(at + by * cells_per_cm + 0.5).astype(int) for at, by in ((x, right), (y, down)))
        found = image[np.clip(row, 0, grid["height"] - 1), np.clip(column, 0, grid["width"] - 1)]
        return np.where(found == EMPTY, 1000, found)

    return np.clip(depth(offsets[..., 0], offsets[..., 1]) - depth(offsets[..., 2], offsets[..., 3]), -127, 127)


def plain_walk(features, thresholds, children, cells, grid, x, y):
    node = np.zeros(len(x), int)
    for _ in range(40):
        node = children[node] + (plain_responses(cells, grid, x, y, features[node]) > thresholds[node])
    return node


def each_image(samples):
    for grid, start, end in zip(samples.grids, [0, *samples.ends[:-1]], samples.ends, strict=True):
        yield grid, slice(start, end), samples.x[start:end].astype(int), samples.y[start:end].astype(int)


def from_pelvis(samples, image, grid, x, y):
    """The place of an image's first sample."""
    z = grid["near_m"] + 0.01 * samples.cells[grid["start"] + y[0] * grid["width"] + x[0]]
    ray = np.array([grid["left"] + x[0] * grid["step"], grid["top"] + y[0] * grid["step"], 1])
    return z * ray - samples.origin_m[image]


def test_a_crop_holds_the_depth_along_each_cells_ray(dataset):
    picture = picture_at(dataset.batch(0).pictures, 7)
    crop, depth_mm = (
        make_crop(picture, dataset.intrinsics, 0.02, 0.3, 0.8),
        unpack(picture, dataset.intrinsics).depth_mm,
    )
    grid = crop.grids[0]
    y, x = np.indices((grid["height"], grid["width"]))
    rays = np.stack([grid["left"] + x * grid["step"], grid["top"] + y * grid["step"], np.ones(x.shape)], axis=-1)
    column, row = np.floor(project(rays, dataset.intrinsics) + 0.5).astype(int).transpose(2, 0, 1)
    expected, cells = np.pad(depth_mm, 9)[row + 9, column + 9] / 1000, crop.cells.reshape(x.shape)
    found = np.where(cells == EMPTY, 0, grid["near_m"] + 0.01 * cells)
    assert (np.abs(found - expected) < 0.0051)[1:-1, 1:-1].mean() > 0.998
    assert (cells[[0, -1]] == EMPTY).all() and (cells[:, [0, -1]] == EMPTY).all()
    assert grid["step"] * np.mean(picture.depth_mm[picture.labels > 0]) == pytest.approx(20, rel=1e-3)


def test_prediction_reaches_the_leaves_of_a_plain_walk(workshop, dataset):
    forest = load_model(workshop / "model.npz").forest
    crop = make_crop(picture_at(dataset.batch(1).pictures, 3), dataset.intrinsics, forest.cell_m, 0.5, 0.5)
    reached = find_leaves(forest, crop, np.arange(len(crop.x)))
    for tree, nodes in enumerate(np.split(forest.nodes, forest.roots[1:])):
        features, thresholds, children = unpack_nodes(nodes)
        node = plain_walk(
            features, thresholds, children, crop.cells, crop.grids[0], crop.x.astype(int), crop.y.astype(int)
        )
        assert (features[node] == reached[tree]).mean() > 0.995


def test_a_tree_is_as_accurate_as_scikit_learns(dataset):
    settings = TrainSettings(objective="parts", depth=14, min_leaf=5)
    train, test = samples_of(dataset, [0, 1], 80), samples_of(dataset, [2], 30)
    branches, ends = grow_tree(train, *split_targets(train, settings), settings, seed=0)
    walks = [
        np.concatenate([plain_walk(*branches, each.cells, grid, x, y) for grid, _, x, y in each_image(each)])
        for each in (train, test)
    ]
    assert (walks[0] == ends).mean() > 0.995
    counts = np.zeros((len(branches.children), 32))
    np.add.at(counts, (ends, train.label), 1)
    assert counts.sum(axis=1)[np.unique(ends)].min() >= 4

    features = random_features(200, settings.probe_cm, np.random.default_rng(0))
    tables = [
        np.concatenate(
            [plain_responses(each.cells, grid, x[:, None], y[:, None], features) for grid, _, x, y in each_image(each)]
        )
        for each in (train, test)
    ]
    peer = DecisionTreeClassifier(
        criterion="entropy", max_depth=14, min_samples_leaf=5, max_features=30, random_state=0
    )
    assert (counts.argmax(axis=1)[walks[1]] == test.label).mean() >= peer.fit(tables[0], train.label).score(
        tables[1], test.label
    )


def test_a_leaf_keeps_the_main_mode_of_its_offsets_and_not_their_mean(dataset):
    samples = samples_of(dataset, [0], 1)
    count = len(samples.label)
    assert count > 240
    samples.label[:], samples.surface[:] = (
        np.where(np.arange(count) % 3, 4, 9),
        np.where(np.arange(count) % 3, 100, 2500),
    )
    offsets_m = np.where(np.arange(count)[:, None] % 3, [0.3, -0.2, 0.1], [-0.5, 0.4, 0.0])
    for image, (grid, rows, x, y) in enumerate(each_image(samples)):
        if len(x):
            samples.joints_mm[image, :, 8] = np.round(
                1000 * (from_pelvis(samples, image, grid, x, y) + offsets_m[rows.start])
            )
    leaves = fit_leaves(samples, np.arange(count, dtype=np.int32) // 60, (count + 59) // 60)
    np.testing.assert_allclose(leaves.votes[0, :3, 8] * OFFSET_STEP_M, [0.3, -0.2, 0.1], atol=OFFSET_STEP_M / 2 + 0.002)
    assert leaves.votes[0, 3, 8] == pytest.approx(127 * 39 / 60, abs=5)
    assert leaves.parts[0, [4, 9]].tolist() == [170, 85]
    assert leaves.surface[0] == 100


def test_a_vote_is_rounded_to_the_nearest_step(dataset):
    samples = samples_of(dataset, [0], 1)
    offsets_m = np.random.default_rng(0).uniform(-0.15, 0.15, (3, 25))
    for image, (grid, _, x, y) in enumerate(each_image(samples)):
        if len(x):
            samples.joints_mm[image, :, :25] = np.round(
                1000 * (from_pelvis(samples, image, grid, x, y)[:, None] + offsets_m)
            )
    votes = fit_leaves(samples, np.zeros(len(samples.label), np.int32), 1).votes[0, :3, :25]
    np.testing.assert_allclose(votes * OFFSET_STEP_M, offsets_m, atol=OFFSET_STEP_M / 2 + 0.001)


def test_a_tree_does_not_depend_on_the_number_of_threads(dataset):
    one, many = (
        train_tree([dataset], TrainSettings(preset="quick", node_pixels=100), 0, workers) for workers in (1, 5)
    )
    for first, second in zip((*one.branches, *one.leaves), (*many.branches, *many.leaves), strict=True):
        np.testing.assert_array_equal(first, second)


def test_a_small_budget_gives_each_tree_a_share_of_the_images(dataset):
    settings = TrainSettings(memory_gb=0.75, pixels=2000, depth=2)
    assert 900 < train_tree([dataset] * 20, settings, 0).images < 5000
