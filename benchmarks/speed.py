"""Time every stage beside its peer, through the API, the command and the add-on; prints the tables of docs/results.md.

    python -m benchmarks.speed [--only NAME ...] [--scratch FOLDER]

Needs `bpy`, an idle machine, and POSELAB_TEST_DATA naming a folder with mocap/ and rigs/. Kernels are compiled
before anything is timed. `memory` renders 400,000 images (5 GB), so it runs only when named.
"""

import json
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.bench import Bench, Section, print_tables
from benchmarks.forests import pictures_of
from benchmarks.timing import Row, command, python, seconds
from poselab_core.datasets.dataset import Dataset
from poselab_core.estimation.estimator import Estimator
from poselab_core.evaluation.scoring import evaluate
from poselab_core.forest.model import load_model
from poselab_core.forest.settings import TrainSettings
from poselab_core.imaging.settings import RenderSettings
from poselab_core.pipeline.render import render_dataset
from poselab_core.pipeline.train import train_model
from poselab_core.poses.library import load_library

_REPEATS = 3
"""Importing and rendering are short enough to repeat. Both sides count their best time."""


def importing(bench: Bench) -> Iterator[Row]:
    from benchmarks.importing import compare

    for kind, folder, files in (
        ("at 120 frames a second", bench.data / "rigs/cmu_bvh", 60),
        ("of a few seconds", bench.mocap / "test/accad", 5),
        ("already thinned", bench.mocap / "train", 60),
    ):
        runs = [compare(folder, files, 3) for _ in range(_REPEATS)]
        ours, peer = (min(run[name] for run in runs) for name in ("poselab_s", "blender_s"))
        yield Row(
            f"Import {runs[0]['files']} BVH files {kind}, API, one core",
            f"{ours:.3f} s",
            f"Blender {peer:.2f} s",
            f"{peer / ours:.0f}",
        )
    cost = command("import", bench.mocap / "train", "-o", bench.fresh("timed.npz"))
    yield Row("Import all of `mocap/train`, command", f"{cost.seconds:.1f} s, {cost.peak_gb:.2f} GB")
    cost = command("resample", bench.captured, "-o", bench.fresh("timed.npz"))
    yield Row("Resample it, command", f"{cost.seconds:.1f} s, {cost.peak_gb:.2f} GB")


def _addon_render_seconds(bench: Bench, images: int) -> float:
    import bpy

    import poselab_blender

    bpy.ops.wm.read_factory_settings(use_empty=True)
    poselab_blender.register()
    bpy.ops.poselab.add_body()
    bpy.ops.poselab.load_library(filepath=str(bench.poses))
    state = bpy.context.scene.poselab
    state.rendering.images, state.output = images, str(bench.fresh("timed"))
    elapsed = seconds(bpy.ops.poselab.render)
    poselab_blender.unregister()
    return elapsed


def rendering(bench: Bench) -> Iterator[Row]:
    from benchmarks.cycles_baseline import cycles_seconds_per_image

    library = load_library(bench.poses)
    cycles = min(cycles_seconds_per_image(library, 200) for _ in range(_REPEATS))

    def row(work: str, elapsed: float, images: int, memory: str = "") -> Row:
        each = elapsed / images
        return Row(
            f"Render {images:,} images, {work}",
            f"{1000 * each:.2f} ms each{memory}",
            f"Cycles {1000 * cycles:.1f} ms",
            f"{cycles / each:.0f}",
        )

    def render(images: int, workers: int | None) -> float:
        settings = RenderSettings(images=images)
        return min(
            seconds(partial(render_dataset, library, bench.fresh("timed"), settings, workers=workers))
            for _ in range(_REPEATS)
        )

    render(1024, None)
    one, two = render(20_000, 1), render(20_000, 2)
    yield row("API", two, 20_000)
    yield Row("The same on two cores against one", f"{two:.1f} s", f"one core {one:.1f} s", f"{one / two:.2f}")
    for images in (2000, 100_000):
        cost = min(
            command("render", bench.poses, "-o", bench.fresh("timed"), "--images", images) for _ in range(_REPEATS)
        )
        yield row("command", cost.seconds, images, f", {cost.peak_gb:.2f} GB")
    yield row("add-on", _addon_render_seconds(bench, 40_000), 40_000)


def trees(bench: Bench) -> Iterator[Row]:
    costs = [
        python("-m", "benchmarks.forests", name, bench.dataset(1000), bench.benchmark)
        for name in ("poselab", "sklearn")
    ]
    ours, peer = (json.loads(cost.output) | {"gb": cost.peak_gb} for cost in costs)
    grown = "{train_s:.1f} s, {gb:.2f} GB, part accuracy {accuracy:.3f}".format
    yield Row(
        "Grow one tree on one core",
        grown(**ours),
        f"scikit-learn {grown(**peer)}",
        f"{peer['train_s'] / ours['train_s']:.0f}",
    )
    ours_ms, peer_ms = 1000 * ours["label_s"], 1000 * peer["label_s"]
    yield Row(
        "Label every body pixel of a frame",
        f"{ours_ms:.2f} ms",
        f"scikit-learn {peer_ms:.1f} ms",
        f"{peer_ms / ours_ms:.0f}",
    )


def training(bench: Bench) -> Iterator[Row]:
    sources = [Dataset(bench.dataset(16_000))]
    train_model([Dataset(bench.dataset(1000))], TrainSettings(preset="quick"))
    one, two = (seconds(partial(train_model, sources, TrainSettings(), workers=workers)) for workers in (1, 2))
    yield Row(
        "Train `default` on 16,000 images, API, two cores against one",
        f"{two:.1f} s",
        f"one core {one:.1f} s",
        f"{one / two:.2f}",
    )
    parts = seconds(partial(train_model, sources, TrainSettings(objective="parts"), workers=2))
    yield Row(
        "The same with the `parts` objective against `msig`",
        f"{parts:.1f} s",
        f"msig {two:.1f} s",
        f"{two / parts:.2f}",
    )

    render = command("render", bench.poses, "-o", bench.fresh("timed"), "--images", 61_000)
    train = command("train", bench.scratch / "timed", "-o", bench.fresh("timed.npz"))
    scores = evaluate(Estimator(load_model(bench.scratch / "timed.npz"), "offsets"), Dataset(bench.benchmark))
    within = " / ".join(f"{100 * each['within_10cm']:.1f}" for each in scores["by_type"].values())
    size = (bench.scratch / "timed.npz").stat().st_size / 1e6
    elapsed = render.seconds + train.seconds
    outcome = f"{elapsed:.0f} s, {train.peak_gb:.1f} GB; {size:.0f} MB model; `offsets` scores {within}"
    yield Row("Render 61,000 images and train 3 trees, commands", outcome, "Yang et al. 244 core-hours (published)")


def estimating(bench: Bench) -> Iterator[Row]:
    model, images = load_model(bench.model), Dataset(bench.benchmark)
    pictures = pictures_of(images)

    def rate(estimator: Estimator, step: int) -> str:
        estimator.estimate(pictures[0], images.intrinsics)
        elapsed = seconds(lambda: [estimator.estimate(each, images.intrinsics) for each in pictures[::step]], 2)
        within = evaluate(estimator, images)["overall"]["within_10cm"]
        return f"{len(pictures[::step]) / elapsed:,.0f} frames/s, {100 * within:.1f}% within 10 cm"

    every_pixel = rate(Estimator(model, "offsets", pixels=100_000), 4)
    yield Row("Joints by `offsets`, one core", rate(Estimator(model, "offsets"), 1), f"from every pixel {every_pixel}")
    yield Row("Joints by `fit`, one core", rate(Estimator(model, "fit"), 4))


def starting(bench: Bench) -> Iterator[Row]:
    yield Row("`poselab --help`", f"{seconds(partial(command, '--help'), 5):.2f} s")
    frames = bench.made("frames", "export", bench.dataset(1))
    for method in ("offsets", "fit"):
        costs = [
            command("predict", bench.model, frames, "-o", bench.fresh("joints.csv"), "--method", method)
            for _ in range(3)
        ]
        yield Row(f"`poselab predict` on one frame by `{method}`", f"{min(cost.seconds for cost in costs):.2f} s")


def memory(bench: Bench) -> Iterator[Row]:
    for images in (40_000, 400_000):
        cost = command(
            "train", bench.dataset(images), "-o", bench.fresh("timed.npz"), "--preset", "quick", "--memory-gb", 4
        )
        used = min(load_model(bench.scratch / "timed.npz").made_by["images_by_tree"])
        yield Row(
            f"Train `quick` on {images:,} images in 4 GB",
            f"{cost.seconds:.0f} s, {cost.peak_gb:.2f} GB, {used:,} images a tree",
        )


def _as_table(benchmark: Callable[[Bench], Iterator[Row]]) -> Section:
    return lambda bench: [Row("Work", "PoseLab", "Peer", "Ratio"), *benchmark(bench)]


if __name__ == "__main__":
    sections = (importing, rendering, trees, training, estimating, starting, memory)
    print_tables(__doc__, {each.__name__: _as_table(each) for each in sections}, on_request=["memory"])
