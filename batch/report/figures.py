"""The report's plots and contact sheets, as image addresses that hold their own data."""

import base64
import io
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from poselab_core.datasets.batches import ImageSource
from poselab_core.estimation.estimator import Estimator
from poselab_core.evaluation.pictures import box_around, draw_view, paint_labels, paint_surface, shade_depth, tile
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


def joint_bars(by_joint: dict[str, Any]) -> Figure:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    axes = figure.subplots()
    bars = axes.bar(
        [name.replace("_", " ") for name in by_joint],
        [100 * each["within_10cm"] for each in by_joint.values()],
        color="#2f6fb0",
    )
    axes.bar_label(bars, fmt="%.0f", fontsize=8)
    axes.set(ylabel="within 10 cm (%)", ylim=(0, 106), xlim=(-0.7, len(by_joint) - 0.3))
    axes.spines[["top", "right"]].set_visible(False)
    for label in axes.get_xticklabels():
        label.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")
    return figure


def _examples(images: ImageSource) -> list[tuple[Picture, np.ndarray]]:
    """Pictures and true joints spread over the source, taking the pose types in turn. They are not picked for looks."""
    examples = []
    for column, place in enumerate(np.linspace(0, len(images.batch_sizes), _SHEET_COLUMNS, endpoint=False)):
        pictures, facts = images.batch(int(place))
        rows = np.flatnonzero(facts.pose_type == 1 + 3 * column // _SHEET_COLUMNS)
        rows = rows if len(rows) else np.arange(len(facts.pose_type))
        row = rows[int(place % 1 * len(rows))]
        examples.append((picture_at(pictures, row), facts.joints[row]))
    return examples


def contact_sheet(images: ImageSource, estimator: Estimator | None) -> tuple[Image.Image, list[str]]:
    """A column for each example, and what its rows show."""
    rows: dict[str, list[Image.Image]] = {}
    for picture, truth in _examples(images):
        image = unpack(picture, images.intrinsics)
        person = image.labels > 0 if images.parts else image.depth_mm > 0
        depth = shade_depth(image.depth_mm, person)
        views: dict[str, tuple[np.ndarray, dict[str, Any]]] = {"depth": (depth, {})}
        if images.parts:
            views["true labels"] = (paint_labels(image.labels, images.parts), {})
        if estimator:
            labels, surface = estimator.segment(picture, images.intrinsics)
            guess = unpack(picture._replace(labels=labels, surface=surface), images.intrinsics)
            estimate = estimator.estimate(picture, images.intrinsics)
            views["predicted labels"] = (paint_labels(guess.labels, estimator.model.parts), {})
            views["predicted surface points"] = (paint_surface(guess.surface, guess.labels > 0), {})
            skeletons = {"points": estimate.points if estimate else None, "truth": truth}
            views["estimated skeleton, with the true joints"] = (depth, skeletons)
        for name, (colors, overlay) in views.items():
            view = draw_view(colors, images.intrinsics, box=box_around(person), height=_TILE_HEIGHT, **overlay)
            rows.setdefault(name, []).append(view)
    return tile([view for row in rows.values() for view in row], _SHEET_COLUMNS), list(rows)
