"""What `predict --preview` shows of a frame."""

import numpy as np
from PIL import Image

from poselab_core.datasets.frames import depth_picture
from poselab_core.estimation.estimator import Estimate, Estimator
from poselab_core.evaluation.drawing import box_around, draw_view, paint_labels, paint_surface, shade_depth, tile
from poselab_core.imaging.camera import Intrinsics
from poselab_core.imaging.pictures import unpack


def preview_frame(
    estimator: Estimator, intrinsics: Intrinsics, depth_mm: np.ndarray, person_mm: np.ndarray, estimate: Estimate | None
) -> Image.Image:
    """The whole frame under the skeleton, then the person's part labels, then their correspondences."""
    picture = depth_picture(person_mm)
    if estimate:
        labels, surface = estimator.segment(picture, intrinsics)
        picture = picture._replace(labels=labels, surface=surface)
    seen, points = unpack(picture, intrinsics), estimate.points if estimate else None
    grey, box = shade_depth(depth_mm, person_mm > 0), box_around(person_mm > 0)
    return tile(
        [
            draw_view(grey, intrinsics, points),
            draw_view(paint_labels(seen.labels, estimator.model.parts, grey), intrinsics, points, box=box),
            draw_view(paint_surface(seen.surface, seen.labels > 0, grey), intrinsics, box=box),
        ]
    )
