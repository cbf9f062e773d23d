"""Drawing depth, part labels, correspondences and skeletons. Colour images are (H, W, 3) uint8 arrays."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from poselab_core.body.parts import part_colors
from poselab_core.body.settings import PartScheme
from poselab_core.body.shapes import reference_body
from poselab_core.imaging.camera import Intrinsics, project
from poselab_core.imaging.rasteriser import NEAR_M
from poselab_core.skeleton.joints import PARENTS, POINT_NAMES
from poselab_core.storage import atomic_write

Color = tuple[int, int, int]
Box = tuple[int, int, int, int]
"""Left, top, right and bottom (exclusive), in pixels."""

SIDE_COLORS: dict[str, Color] = {"left": (255, 150, 30), "right": (40, 170, 255)}
"""The person's own left is orange and their right blue, a pair that colour-blind readers can tell apart."""

_MIDLINE_COLOR: Color = (255, 255, 255)
_TRUTH_COLOR: Color = (60, 230, 90)

_SUPERSAMPLING = 2
"""Pillow's lines are not antialiased, so they are drawn large and reduced."""


def shade_depth(depth_mm: np.ndarray, person: np.ndarray | None = None) -> np.ndarray:
    """Depth in grey, nearer being lighter. With a `person` mask, the person gets the contrast and the room is dim."""
    grey = np.zeros(depth_mm.shape, np.uint8)
    seen = depth_mm > 0
    subject = seen if person is None else seen & person
    for pixels, shades in ((subject, (235, 105)), (seen & ~subject, (85, 25))):
        if pixels.any():
            near, far = np.percentile(depth_mm[pixels], (1, 99))
            grey[pixels] = np.interp(depth_mm[pixels], (near, far + 1), shades)
    return np.repeat(grey[..., None], 3, axis=2)


def paint_labels(labels: np.ndarray, scheme: PartScheme, under: np.ndarray | None = None) -> np.ndarray:
    """Each part in its colour; background shows `under`, or black."""
    return np.where(labels[..., None] > 0, part_colors(scheme)[labels], np.uint8(0) if under is None else under)


@cache
def surface_colors() -> np.ndarray:
    """(V, 3) uint8 colour map of the template: red grows to the left, green with height, blue to the back."""
    vertices = reference_body().vertices[:, [0, 2, 1]]
    # Ranks spread the colours over the skin; coordinates would leave the trunk nearly all one shade.
    ranks = vertices.argsort(axis=0).argsort(axis=0) / len(vertices)
    coordinates = (vertices - vertices.min(axis=0)) / np.ptp(vertices, axis=0)
    return np.round(20 + 235 * (ranks + coordinates) / 2).astype(np.uint8)


def paint_surface(surface: np.ndarray, person: np.ndarray, under: np.ndarray | None = None) -> np.ndarray:
    """Each pixel of the `person` mask in the colour of its template surface point."""
    return np.where(person[..., None], surface_colors()[surface], np.uint8(0) if under is None else under)


def box_around(mask: np.ndarray, aspect: float = 0.8, margin: float = 0.08) -> Box:
    """A box of this width over height around a mask, or around the image if the mask is empty. It may overhang."""
    rows, columns = np.nonzero(mask if mask.any() else ~mask)
    height = round((1 + 2 * margin) * max(np.ptp(rows) + 1, (np.ptp(columns) + 1) / aspect))
    width = max(round(height * aspect), 1)
    left, top = (columns.min() + columns.max() + 1 - width) // 2, (rows.min() + rows.max() + 1 - height) // 2
    return int(left), int(top), int(left + width), int(top + height)


def draw_view(
    colors: np.ndarray,
    intrinsics: Intrinsics,
    points: np.ndarray | None = None,
    *,
    truth: np.ndarray | None = None,
    box: Box | None = None,
    height: int = 360,
) -> Image.Image:
    """A colour image, cropped to `box` and scaled to `height`, under the skeleton of `points` (25, 3).

    `truth` adds a green ring at each true point and a line to its estimate. NaN points are left out.
    """
    left, top, right, bottom = box = box or (0, 0, intrinsics.width, intrinsics.height)
    size = (max(round((right - left) * height / (bottom - top)), 1), height)
    large = (size[0] * _SUPERSAMPLING, size[1] * _SUPERSAMPLING)
    image = Image.fromarray(colors).crop(box).resize(large, Image.Resampling.NEAREST)
    pen, stroke = ImageDraw.Draw(image), max(round(large[1] / 170), 2)

    def places(shown: np.ndarray | None) -> dict[int, tuple[float, float]]:
        if shown is None:
            return {}
        ahead = np.flatnonzero(np.isfinite(shown).all(axis=1) & (shown[:, 2] > NEAR_M))
        pixels = (project(shown[ahead], intrinsics) + 0.5 - (left, top)) * large[1] / (bottom - top)
        return {int(point): (float(x), float(y)) for point, (x, y) in zip(ahead, pixels, strict=True)}

    def around(place: tuple[float, float], radius: float) -> tuple[float, ...]:
        return place[0] - radius, place[1] - radius, place[0] + radius, place[1] + radius

    estimated = places(points)
    shade = {point: SIDE_COLORS.get(POINT_NAMES[point].partition("_")[0], _MIDLINE_COLOR) for point in estimated}
    bones = [
        (point, [estimated[PARENTS[point]], place]) for point, place in estimated.items() if PARENTS[point] in estimated
    ]
    for _, ends in bones:
        pen.line(ends, (0, 0, 0), stroke + 2)
    for point, ends in bones:
        pen.line(ends, shade[point], stroke)
    for point, place in estimated.items():
        pen.ellipse(around(place, 1.2 * stroke), shade[point], (0, 0, 0))
    for point, place in places(truth).items():
        pen.line([place, estimated.get(point, place)], _TRUTH_COLOR, stroke // 2)
        pen.ellipse(around(place, 1.7 * stroke), None, _TRUTH_COLOR, stroke // 2)
    return image.reduce(_SUPERSAMPLING)


def tile(images: Sequence[Image.Image], columns: int | None = None) -> Image.Image:
    """Images side by side, in rows of `columns`."""
    columns = columns or len(images)
    widths = [max(image.width for image in images[column::columns]) for column in range(min(columns, len(images)))]
    height = max(image.height for image in images)
    sheet = Image.new("RGB", (sum(widths), height * -(-len(images) // columns)))
    for index, image in enumerate(images):
        sheet.paste(image, (sum(widths[: index % columns]), index // columns * height))
    return sheet


def save_animation(path: Path, images: Iterable[Image.Image], fps: float) -> None:
    """Write a looping GIF."""
    frames = iter(images)
    with atomic_write(path) as file:
        # Browsers slow any frame shorter than 20 ms to 100 ms.
        next(frames).save(file, "GIF", save_all=True, append_images=frames, duration=max(1000 / fps, 20), loop=0)
