"""The lowest skin of a pose, found exactly while skinning only the few patches of the mesh that can hold it.

A skinned vertex is a blend of the places to which its bones would each carry it, so it is no lower than the lowest of
those. A box around a patch, carried by each bone that pulls on the patch, therefore bounds all of it from below.
"""

from typing import NamedTuple

import numpy as np

from poselab_core.body.skinning import Body, skin_vertex
from poselab_core.jit import inlined, kernel

_PATCH_VERTICES = 32
"""Smaller patches have tighter boxes, but then the boxes cost more than the skinning that they save."""
_ROUNDING_M = 1e-4
"""Far more than single precision loses in a bound."""


class Patches(NamedTuple):
    """P runs of consecutive vertices with one strongest bone, and the L links between a patch and a bone."""

    starts: np.ndarray
    """(P + 1,) patch p holds vertices `starts[p]` up to `starts[p + 1]`."""
    links: np.ndarray
    """(L, 2) a patch, and a bone that pulls on it."""
    boxes: np.ndarray
    """(L, 6) centre and half size, in the bind pose, of a box around the vertices of the patch that the bone pulls."""


def skin_patches(body: Body) -> Patches:
    """Any order of vertices gives right answers. The template's, by bone and height, gives tight boxes."""
    count = len(body.vertices)
    opens = (np.diff(body.skin_joints[:, 0].astype(int), prepend=-1) != 0) | (np.arange(count) % _PATCH_VERTICES == 0)
    pulled, slots = np.nonzero(body.skin_weights)
    pulls = np.column_stack([np.cumsum(opens)[pulled] - 1, body.skin_joints[pulled, slots]])
    order = np.lexsort(pulls.T[::-1])
    links, firsts = np.unique(pulls[order], axis=0, return_index=True)
    places = body.vertices[pulled[order]]
    low, high = np.minimum.reduceat(places, firsts), np.maximum.reduceat(places, firsts)
    starts = np.append(np.flatnonzero(opens), count)
    return Patches(
        starts.astype(np.uint32), links.astype(np.uint32, order="C"), np.hstack([high + low, high - low]) / 2
    )


@inlined
def _patch_bottom(body: Body, patches: Patches, matrices: np.ndarray, patch: int) -> np.float32:
    bottom = np.float32(np.inf)
    for vertex in range(patches.starts[patch], patches.starts[patch + 1]):
        bottom = min(bottom, skin_vertex(body, matrices, vertex)[2])
    return bottom


@kernel
def bone_bottoms(body: Body, patches: Patches, matrices: np.ndarray, band_m: float, bottoms: np.ndarray) -> None:
    """Fill float32 `bottoms` (20,) with the height of each bone's lowest skin under `skinning_matrices`.

    A height is exact if it is within `band_m` of the lowest of all. The others are only known to be above that band.
    """
    starts, links, boxes = patches
    bounds = np.full(len(starts) - 1, np.inf, np.float32)
    for link in range(len(links)):
        patch, bone = links[link, 0], links[link, 1]
        bound = matrices[bone, 2, 3]
        for axis in range(3):
            bound += matrices[bone, 2, axis] * boxes[link, axis] - abs(matrices[bone, 2, axis]) * boxes[link, 3 + axis]
        bounds[patch] = min(bounds[patch], bound)

    lowest = _patch_bottom(body, patches, matrices, int(bounds.argmin()))
    bottoms[:] = np.inf
    for patch in range(len(bounds)):
        if bounds[patch] < lowest + band_m + _ROUNDING_M:
            bone, bottom = body.skin_joints[starts[patch], 0], _patch_bottom(body, patches, matrices, patch)
            bottoms[bone], lowest = min(bottoms[bone], bottom), min(lowest, bottom)
