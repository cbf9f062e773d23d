"""A z-buffer rasteriser that samples at pixel centres, without antialiasing."""

import math
from typing import NamedTuple

import numpy as np

from poselab_core.imaging.camera import Intrinsics
from poselab_core.jit import kernel
from poselab_core.simd import LANE_NUMBERS, TILE_HEIGHT, TILE_WIDTH, convert, load, load_tile, save_tile, where

NEAR_M = 0.05
"""Nothing closer is drawn."""

_CRACK_SLACK = 1e-5
"""Triangles grow by this share, which closes the cracks that rounding would leave between them."""


class Canvas(NamedTuple):
    """A noise-free view, as any engine draws it."""

    nearness: np.ndarray
    """(H, W) float32, one over depth in metres; zero where nothing is."""
    tags: np.ndarray
    """(H, W) uint32, see `make_tags`."""
    box: np.ndarray
    """Left, top, right and bottom (exclusive) of what was drawn."""


@kernel
def blank_canvas(intrinsics: Intrinsics) -> Canvas:
    shape = (intrinsics.height, intrinsics.width)
    if shape[0] < TILE_HEIGHT or shape[1] < TILE_WIDTH:
        raise ValueError("an image must be at least 8 by 4 pixels")
    return Canvas(np.zeros(shape, np.float32), np.zeros(shape, np.uint32), np.array([shape[1], shape[0], 0, 0]))


@kernel
def clear(canvas: Canvas) -> None:
    left, top, right, bottom = canvas.box
    canvas.nearness[top:bottom, left:right] = 0
    canvas.box[0], canvas.box[1] = canvas.nearness.shape[1], canvas.nearness.shape[0]
    canvas.box[2:] = 0


def make_tags(labels: np.ndarray, surface_points: np.ndarray) -> np.ndarray:
    """A part label and a surface point in one number. Props, which are background, have tag 0."""
    return labels.astype(np.uint32) << 16 | surface_points.astype(np.uint32)


@kernel
def _project(vertices: np.ndarray, intrinsics: Intrinsics, box: np.ndarray) -> np.ndarray:
    """(V, 3) column, row and nearness. Grows `box` to hold them."""
    fx, fy = np.float32(intrinsics.fx), np.float32(intrinsics.fy)
    cx, cy = np.float32(intrinsics.cx), np.float32(intrinsics.cy)
    screen = np.empty((len(vertices), 3), np.float32)
    left = top = np.float32(1e9)
    right = bottom = np.float32(-1e9)
    for vertex in range(len(vertices)):
        nearness = np.float32(1) / max(vertices[vertex, 2], np.float32(NEAR_M))
        x, y = vertices[vertex, 0] * nearness * fx + cx, vertices[vertex, 1] * nearness * fy + cy
        screen[vertex, 0], screen[vertex, 1], screen[vertex, 2] = x, y, nearness
        left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y)
    box[0], box[2] = min(box[0], max(int(left), 0)), max(box[2], min(int(right) + 1, intrinsics.width))
    box[1], box[3] = min(box[1], max(int(top), 0)), max(box[3], min(int(bottom) + 1, intrinsics.height))
    return screen


@kernel
def _fill(canvas: Canvas, screen: np.ndarray, triangles: np.ndarray, tags: np.ndarray, closed: bool) -> None:
    nearness, tag_image = canvas.nearness.reshape(-1), canvas.tags.reshape(-1)
    height, width = canvas.nearness.shape
    zero, last_column, last_row = np.float32(0), np.float32(width - 1), np.float32(height - 1)

    across = convert(load(LANE_NUMBERS, 0) & (TILE_WIDTH - 1), np.float32)
    down = (convert(load(LANE_NUMBERS, 0), np.float32) - across) / TILE_WIDTH

    # Half of the triangles face away. Listing the others first, without a branch, spares as many mispredictions.
    facing = np.empty(len(triangles) + 1, np.uint32)
    count = 0
    for triangle in range(len(triangles)):
        a, b, c = screen[triangles[triangle, 0]], screen[triangles[triangle, 1]], screen[triangles[triangle, 2]]
        area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
        facing[count] = triangle
        count += (area < 0) | ((area > 0) & (not closed))

    for triangle in facing[:count]:
        first, second, third = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
        ax, ay, a_near = screen[first, 0], screen[first, 1], screen[first, 2]
        bx, by, b_near = screen[second, 0], screen[second, 1], screen[second, 2]
        cx, cy, c_near = screen[third, 0], screen[third, 1], screen[third, 2]
        left, right = math.ceil(max(min(ax, bx, cx), zero)), math.floor(min(max(ax, bx, cx), last_column))
        top, bottom = math.ceil(max(min(ay, by, cy), zero)), math.floor(min(max(ay, by, cy), last_row))
        if left > right or top > bottom:
            continue
        per_area = np.float32(1) / ((bx - ax) * (cy - ay) - (by - ay) * (cx - ax))
        # Most triangles fit in one tile of 8 by 4 pixels, which is drawn without a branch.
        for tile_top in range(top, bottom + 1, TILE_HEIGHT):
            for tile_left in range(left, right + 1, TILE_WIDTH):
                row, column = min(tile_top, height - TILE_HEIGHT), min(tile_left, width - TILE_WIDTH)
                x, y = across + (np.float32(column) - ax), down + (np.float32(row) - ay)
                b_share = x * ((cy - ay) * per_area) - y * ((cx - ax) * per_area)
                c_share = y * ((bx - ax) * per_area) - x * ((by - ay) * per_area)
                a_share = 1 - b_share - c_share
                near = b_share * (b_near - a_near) + c_share * (c_near - a_near) + a_near
                corner = row * width + column
                before = load_tile(nearness, corner, width)
                wins = (min(min(a_share, b_share), c_share) >= -_CRACK_SLACK) & (near > before)
                tag = where(b_share > c_share, convert(tags[second], np.uint32), tags[third])
                tag = where(a_share > max(b_share, c_share), tags[first], tag)
                save_tile(nearness, corner, width, where(wins, near, before))
                save_tile(tag_image, corner, width, where(wins, tag, load_tile(tag_image, corner, width)))


@kernel
def draw_body(
    canvas: Canvas, intrinsics: Intrinsics, vertices: np.ndarray, triangles: np.ndarray, tags: np.ndarray
) -> None:
    """Draw a closed mesh in front of the camera. A pixel takes the tag of its triangle's nearest corner.

    `vertices` are float32 in camera space; `triangles` and the vertices' `tags` are uint32.
    """
    _fill(canvas, _project(vertices, intrinsics, canvas.box), triangles, tags, True)


def draw_mesh(
    canvas: Canvas, intrinsics: Intrinsics, vertices: np.ndarray, triangles: np.ndarray, tags: np.ndarray
) -> None:
    """Like `draw_body` for any mesh: both sides show, and it may reach behind the camera, as a floor does."""
    behind = (vertices[:, 2] < NEAR_M)[triangles]
    cut = triangles[behind.any(axis=1) & ~behind.all(axis=1)]
    # Each edge of a cut triangle gives its two ends, slid along it to the near plane where they lie behind it.
    ends, others = cut[:, [0, 1, 1, 2, 2, 0]], cut[:, [1, 0, 2, 1, 0, 2]]
    hidden_edge = np.maximum(vertices[ends, 2], vertices[others, 2]) < NEAR_M
    others = np.where(hidden_edge, cut[:, [2, 2, 0, 0, 1, 1]], others)
    short, rise = NEAR_M - vertices[ends, 2], vertices[others, 2] - vertices[ends, 2]
    slide = np.divide(short, rise, out=np.zeros_like(short), where=short > 0)[..., None]
    outline = vertices[ends] + slide * (vertices[others] - vertices[ends])
    fans = len(vertices) + 6 * np.arange(len(cut))[:, None, None] + [[0, corner, corner + 1] for corner in range(1, 5)]

    vertices = np.concatenate([vertices, outline.reshape(-1, 3)], dtype=np.float32)
    triangles = np.concatenate([triangles[~behind.any(axis=1)], fans.reshape(-1, 3)]).astype(np.uint32)
    tags = np.concatenate([tags, tags[ends.ravel()]]).astype(np.uint32)
    _fill(canvas, _project(vertices, intrinsics, canvas.box), triangles, tags, False)
