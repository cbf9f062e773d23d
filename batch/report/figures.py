"""The report's plots and contact sheets, as image addresses that hold their own data."""

import base64
import io
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from poselab_core.datasets.batches import ImageSource
from poselab_core.estimation.estimator import Estimator
from poselab_core.evaluation.drawing import Box, box_around, draw_view, paint_labels, paint_surface, shade_depth, tile
from poselab_core.imaging.pictures import Picture, picture_at, unpack

_SHEET_COLUMNS = 9
_TILE_HEIGHT = 200


def embed(picture: Figure | Image.Image) -> str:
    buffer = io.BytesIO()
    if isinstance(picture, Figure):
        picture.savefig(buffer, format="png", dpi=130)
    else:
        picture.save(buffer, "png")
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def joint_bars(by_model: dict[str, Any]) -> Figure:
    """A bar for each joint from each model's scores."""
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    axes = figure.subplots()
    joints, width = list(next(iter(by_model.values()))["by_joint"]), 0.8 / len(by_model)
    bars = [
        axes.bar(
            np.arange(len(joints)) - 0.4 + (index + 0.5) * width,
            [100 * scores["by_joint"][joint]["within_10cm"] for joint in joints],
            width,
        )
        for index, scores in enumerate(by_model.values())
    ]
    if len(bars) == 1:
        axes.bar_label(bars[0], fmt="%.0f", fontsize=8)
    else:
        handles = [each[0] for each in bars]
        legend = figure.legend(handles, list(by_model), loc="outside upper center", ncols=3, frameon=False)
        for name in legend.get_texts():
            name.set_parse_math(False)
    axes.set_xticks(range(len(joints)), [joint.replace("_", " ") for joint in joints])
    axes.set(ylabel="within 10 cm (%)", ylim=(0, 106), xlim=(-0.7, len(joints) - 0.3))
    axes.spines[["top", "right"]].set_visible(False)
    for label in axes.get_xticklabels():
        label.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")
    return figure


class _Example(NamedTuple):
    picture: Picture
    truth: np.ndarray
    """(25, 3) camera metres."""
    labels: np.ndarray
    grey: np.ndarray
    box: Box


def _examples(images: ImageSource) -> list[_Example]:
    """Pictures and true joints spread over the source, taking the pose types in turn. They are not picked for looks."""
    examples = []
    for column, place in enumerate(np.linspace(0, len(images.batch_sizes), _SHEET_COLUMNS, endpoint=False)):
        pictures, facts = images.batch(int(place))
        rows = np.flatnonzero(facts.pose_type == 1 + 3 * column // _SHEET_COLUMNS)
        rows = rows if len(rows) else np.arange(len(facts.pose_type))
        row = rows[int(place % 1 * len(rows))]
        picture = picture_at(pictures, row)
        image = unpack(picture, images.intrinsics)
        person = image.labels > 0 if images.parts else image.depth_mm > 0
        grey = shade_depth(image.depth_mm, person)
        examples.append(_Example(picture, facts.joints[row], image.labels, grey, box_around(person)))
    return examples


def _draw(example: _Example, images: ImageSource, colors: np.ndarray) -> Image.Image:
    return draw_view(colors, images.intrinsics, box=example.box, height=_TILE_HEIGHT)


def _draw_skeleton(example: _Example, images: ImageSource, estimator: Estimator) -> Image.Image:
    estimate = estimator.estimate(example.picture, images.intrinsics)
    points = estimate.points if estimate else None
    return draw_view(example.grey, images.intrinsics, points, truth=example.truth, box=example.box, height=_TILE_HEIGHT)


def contact_sheet(images: ImageSource, estimator: Estimator | None) -> tuple[Image.Image, list[str]]:
    """A column for each example, and what its rows show."""
    rows: dict[str, list[Image.Image]] = defaultdict(list)
    for example in _examples(images):
        rows["depth"].append(_draw(example, images, example.grey))
        if images.parts:
            rows["true labels"].append(_draw(example, images, paint_labels(example.labels, images.parts)))
        if estimator:
            labels, surface = estimator.segment(example.picture, images.intrinsics)
            guess = unpack(example.picture._replace(labels=labels, surface=surface), images.intrinsics)
            parts, points = (
                paint_labels(guess.labels, estimator.model.parts),
                paint_surface(guess.surface, guess.labels > 0),
            )
            rows["predicted labels"].append(_draw(example, images, parts))
            rows["predicted surface points"].append(_draw(example, images, points))
            rows["estimated skeleton, with the true joints in green"].append(_draw_skeleton(example, images, estimator))
    return tile([view for row in rows.values() for view in row], _SHEET_COLUMNS), list(rows)


def comparison_sheet(images: ImageSource, estimators: list[Estimator]) -> Image.Image:
    """A row of skeletons for each estimator, on the same examples."""
    examples = _examples(images)
    return tile([_draw_skeleton(example, images, each) for each in estimators for example in examples], _SHEET_COLUMNS)
