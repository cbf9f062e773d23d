"""Train the presets and score them on the benchmark and on real frames; prints the accuracy tables of docs/.

    python -m benchmarks.accuracy [--only NAME ...] [--scratch FOLDER]

POSELAB_TEST_DATA names a folder with mocap/train, mocap/test and depth/. All of it takes about 15 minutes on two cores,
most of that to train `best`.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.bench import Bench, print_tables
from benchmarks.forests import pictures_of
from benchmarks.real_frames import held_out_scores, people_found
from poselab_core.datasets.dataset import Dataset
from poselab_core.datasets.frames import Recording
from poselab_core.estimation.estimator import Estimator
from poselab_core.estimation.fitting import search
from poselab_core.estimation.settings import HIT_M, Method
from poselab_core.evaluation.scoring import evaluate
from poselab_core.forest.model import load_model
from poselab_core.sampling.quotas import TYPE_NAMES

Table = Iterator[list[str]]

_METHODS: tuple[Method, ...] = ("fit", "offsets", "parts")
_REALISM = ("--clothing-cm", "--floor-loss-cm", "--chairs", "--hair-loss", "--free-views")


def _percent(shares: Iterable[float]) -> list[str]:
    return [f"{100 * share:.1f}" for share in shares]


def _within_10cm(groups: dict[str, dict[str, float]]) -> list[str]:
    return _percent(measures["within_10cm"] for measures in groups.values())


@cache
def _best(bench: Bench) -> Path:
    return bench.made("best.npz", "train", bench.dataset(100_000), "--preset", "best")


@cache
def _scores(bench: Bench, model: Path, method: Method) -> dict[str, Any]:
    return evaluate(Estimator(load_model(model), method), Dataset(bench.benchmark))


def presets(bench: Bench) -> Table:
    measures = ("precision", "accuracy", "part_accuracy", "correspondence_5cm")
    yield ["Model", "Method", *TYPE_NAMES, *measures, "File"]
    for name, model in (("`default`, 40,000 images", bench.model), ("`best`, 100,000 images", _best(bench))):
        for method in _METHODS:
            scores, size = _scores(bench, model, method), f"{model.stat().st_size / 1e6:.0f} MB"
            overall = _percent(scores["overall"][measure] for measure in measures)
            yield [name, f"`{method}`", *_within_10cm(scores["by_type"]), *overall, size]


def sources(bench: Bench) -> Table:
    by_source = _scores(bench, bench.model, "fit")["by_source"]
    yield list(by_source)
    yield _within_10cm(by_source)


def real(bench: Bench) -> Table:
    yield ["Model", "Recording", "Frames", "Within 10 cm", "A constant offset per joint would add"]
    fall = Recording(bench.depth / "room-fall")
    for name, model in (("`default`", bench.model), ("`best`", _best(bench))):
        estimator = Estimator(load_model(model))
        for title, frames, *shares in held_out_scores(estimator, bench.depth):
            yield [name, title, f"{frames:,}", *_percent(shares)]
        yield [name, "UR Fall", str(len(fall)), "found in {}; erased, in {}".format(*people_found(estimator, fall)), ""]


def realism(bench: Bench) -> Table:
    """What rendering clothes, chairs, sensor faults and free views is worth to the `quick` forest."""
    zeros = [word for option in _REALISM for word in (option, "0")]
    plain = bench.made("plain-images", "render", bench.poses, *zeros)
    yield ["Method", "Options", "UTD-MHAD", "Its actions 24 to 27", "ITOP", *TYPE_NAMES]
    for method in _METHODS[:2]:
        for options, images in (("all 0", plain), ("default", bench.dataset(40_000))):
            model = bench.made(f"quick-{images.name}.npz", "train", images, "--preset", "quick")
            recorded = held_out_scores(Estimator(load_model(model), method), bench.depth)
            rendered = _within_10cm(_scores(bench, model, method)["by_type"])
            yield [f"`{method}`", options, *_percent(score.within_10cm for score in recorded), *rendered]


def searching(bench: Bench) -> Table:
    """What each step of the fit's search gains."""
    yield ["Fit", *TYPE_NAMES]
    for name, rounds in (("Descent alone", 0), ("With the jumps", search._JUMP_ROUNDS)):
        with patch.multiple(search, _JUMP_ROUNDS=rounds, _ATTEMPTS=0):
            scores = evaluate(Estimator(load_model(bench.model)), Dataset(bench.benchmark))
        yield [name, *_within_10cm(scores["by_type"])]


def confidence(bench: Bench) -> Table:
    """Whether the fit's confidence is the chance that it claims to be."""
    estimator, images = Estimator(load_model(bench.model)), Dataset(bench.benchmark)
    claimed, hits = [], []
    for index, picture in enumerate(pictures_of(images)):
        if estimate := estimator.estimate(picture, images.intrinsics):
            claimed.append(estimate.confidence)
            hits.append(np.linalg.norm(estimate.points - images[index]["joints"], axis=1) <= HIT_M)
    bands = np.digitize(claimed, (0.9, 0.5))
    yield ["Confidence", "Share of points", "Within 10 cm"]
    for band, name in enumerate(("0.9 and above", "0.5 to 0.9", "Below 0.5")):
        yield [name, *_percent([np.mean(bands == band), np.array(hits)[bands == band].mean()])]


if __name__ == "__main__":
    print_tables(__doc__, {each.__name__: each for each in (presets, sources, real, realism, searching, confidence)})
