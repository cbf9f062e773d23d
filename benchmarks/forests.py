"""One tree on one core, by PoseLab or by a peer; prints JSON. Each runs in its own process, for its peak memory.

    python -m benchmarks.forests poselab|sklearn|lightgbm TRAINING_DATASET TEST_DATASET

Depth 20, 2,000 pixels an image, 31 parts. A peer gets a table of 400 of PoseLab's features, filled by a compiled loop
over the full-resolution images, and tries 30 of them at each node; PoseLab tries 60 or more.
Reading the images counts for both.
"""

import json
import sys
import time
from collections.abc import Callable

import numpy as np

from poselab_core.body.shapes import reference_body
from poselab_core.datasets.dataset import Dataset
from poselab_core.forest.crops import spread_evenly
from poselab_core.forest.features import random_features
from poselab_core.forest.settings import TrainSettings
from poselab_core.imaging.camera import Intrinsics
from poselab_core.imaging.pictures import Picture, picture_at, spread
from poselab_core.jit import int32, kernel

Labeller = Callable[[Picture], np.ndarray]

SETTINGS = TrainSettings(
    objective="parts",
    trees=1,
    depth=20,
    pixels=2000,
    min_leaf=16,
    features=60,
    top_features=120,
    node_pixels=400,
)
COLUMNS = 400
TEST_IMAGES = 200
_FAR_MM = 30_000


@kernel
def fill_table(
    picture: Picture, intrinsics: Intrinsics, probes_m: np.ndarray, picks: np.ndarray, table: np.ndarray
) -> None:
    width, height = intrinsics.width, intrinsics.height
    image = np.full((height + 2, width + 2), _FAR_MM, np.uint16)
    spread(picture, picture.depth_mm, image[1:, 1:])
    rows, columns = np.nonzero(image != _FAR_MM)
    places, depths = np.empty(2 * COLUMNS, np.uint32), image.ravel()
    for sample, pixel in enumerate(picks):
        scale = np.float32(1000 * intrinsics.fx / picture.depth_mm[pixel])
        x, y = np.float32(columns[pixel] + 0.5), np.float32(rows[pixel] + 0.5)
        for probe in range(2 * COLUMNS):
            column = min(max(int32(x + scale * probes_m[0, probe]), 0), width + 1)
            places[probe] = min(max(int32(y + scale * probes_m[1, probe]), 0), height + 1) * (width + 2) + column
        for feature in range(COLUMNS):
            table[sample, feature] = int32(depths[places[2 * feature]]) - int32(depths[places[2 * feature + 1]])


def pictures_of(dataset: Dataset) -> list[Picture]:
    batches = map(dataset.batch, range(len(dataset.batch_sizes)))
    return [picture_at(pictures, image) for pictures, facts in batches for image in range(len(facts.pose))]


def train_peer(name: str, dataset: Dataset, pixels: int) -> Labeller:
    packed = random_features(COLUMNS, SETTINGS.probe_cm, np.random.default_rng(0))
    probes_m = np.ascontiguousarray(packed.view(np.int8).reshape(-1, 2).T / 100, np.float32)
    pictures = pictures_of(dataset)
    picks = [spread_evenly(len(picture.labels), pixels, seed) for seed, picture in enumerate(pictures)]
    table, filled = np.empty((sum(map(len, picks)), COLUMNS), np.float32), 0
    for picture, picked in zip(pictures, picks, strict=True):
        fill_table(picture, dataset.intrinsics, probes_m, picked, table[filled:])
        filled += len(picked)
    labels = np.concatenate([picture.labels[picked] for picture, picked in zip(pictures, picks, strict=True)])

    if name == "sklearn":
        from sklearn.tree import DecisionTreeClassifier

        peer = DecisionTreeClassifier(
            criterion="entropy",
            max_depth=SETTINGS.depth,
            max_features=30,
            min_samples_leaf=SETTINGS.min_leaf,
            random_state=0,
        )
    else:
        from lightgbm import LGBMClassifier

        # It has no tree for many classes: one round is a tree for each.
        peer = LGBMClassifier(
            n_estimators=1,
            max_depth=SETTINGS.depth,
            num_leaves=2048,
            feature_fraction_bynode=30 / COLUMNS,
            n_jobs=1,
            verbose=-1,
        )
    peer.fit(table, labels)

    def label(picture: Picture) -> np.ndarray:
        rows = np.empty((len(picture.labels), COLUMNS), np.float32)
        fill_table(picture, dataset.intrinsics, probes_m, np.arange(len(rows)), rows)
        return peer.predict(rows)

    return label


def train_poselab(name: str, dataset: Dataset, pixels: int) -> Labeller:
    from poselab_core.estimation.segmentation import segment
    from poselab_core.forest.inference import assemble_forest
    from poselab_core.forest.trees import train_tree

    tree = train_tree([dataset], SETTINGS.replace(pixels=pixels), 0, workers=1)
    forest, template = assemble_forest([tree.branches], tree.leaves, SETTINGS.cell_cm / 100), reference_body().vertices
    return lambda picture: segment(forest, picture, dataset.intrinsics, template)[0]


def main(name: str, training: str, test: str) -> None:
    train, dataset = train_poselab if name == "poselab" else train_peer, Dataset(training)
    pictures = pictures_of(Dataset(test))[:TEST_IMAGES]
    train(name, dataset, 2)(pictures[0])
    start = time.perf_counter()
    label = train(name, dataset, SETTINGS.pixels)
    trained = time.perf_counter()
    found = np.concatenate([label(picture) for picture in pictures])
    labelled = time.perf_counter()
    truth = np.concatenate([picture.labels for picture in pictures])
    accuracy = np.mean([np.mean(found[truth == part] == part) for part in range(1, 32)])
    print(
        json.dumps({"train_s": trained - start, "label_s": (labelled - trained) / len(pictures), "accuracy": accuracy})
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
