"""What a split should tell apart. Both objectives are the entropy of a smoothed histogram; only the kernel differs."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from poselab_core.body.geodesics import geodesic_distance
from poselab_core.body.shapes import reference_body
from poselab_core.forest.samples import Samples
from poselab_core.forest.settings import TrainSettings
from poselab_core.simd import LANES

_KERNEL_REACH = 2.5
"""In bandwidths. The Gaussian is cut off here, at 4% of its peak, so that the kernel is sparse."""


class Smoothing(NamedTuple):
    """A sparse matrix by rows: how a sample in each bin spreads over the bins. Every row sums to one."""

    starts: np.ndarray
    bins: np.ndarray
    weights: np.ndarray


def smoothing_from(matrix: np.ndarray) -> Smoothing:
    rows = csr_array(matrix / matrix.sum(axis=1, keepdims=True))
    return Smoothing(rows.indptr.astype(np.uint32), rows.indices.astype(np.uint32), rows.data.astype(np.float32))


@cache
def discretise_surface(count: int) -> tuple[np.ndarray, np.ndarray]:
    """`count` evenly spread vertices (farthest-point sampling), and for every vertex the nearest of them."""
    vertices = np.arange(len(reference_body().vertices))
    centres, nearest = [0], geodesic_distance(np.array(0), vertices)
    while len(centres) < count:
        centres.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, geodesic_distance(np.array(centres[-1]), vertices))
    return np.array(centres), geodesic_distance(np.array(centres)[:, None], vertices).argmin(axis=0).astype(np.uint16)


@cache
def geodesic_smoothing(count: int, bandwidth_m: float) -> Smoothing:
    """The Gaussian kernel of geodesic distance between the bins (Pons-Moll et al., equations 4 to 6)."""
    centres, _ = discretise_surface(count)
    distance = geodesic_distance(centres[:, None], centres) / bandwidth_m
    return smoothing_from(np.exp(-0.5 * distance**2) * (distance <= _KERNEL_REACH))


def split_targets(samples: Samples, settings: TrainSettings) -> tuple[np.ndarray, Smoothing]:
    """The uint16 bin of each sample, and the smoothing over those bins."""
    if settings.objective == "parts":
        return samples.label.astype(np.uint16), smoothing_from(np.eye(LANES))
    _, bin_of = discretise_surface(settings.surface_bins)
    return bin_of[samples.surface], geodesic_smoothing(settings.surface_bins, settings.bandwidth_cm / 100)
