"""The grid in each cluster's space: only cells in the neighbourhood of a captured pose ever exist.

Algorithm 1 visits a captured pose's unmarked cells, keeps captured poses first and fills empty cells up to the fill
ratio. Here each such visit ranks its cells in that order, and a cell's `level` is the fill ratio at which its turn
comes. Filling to any ratio, or to any count, is then a matter of taking the lowest levels.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from poselab_core.errors import PoseLabError
from poselab_core.jit import inlined, kernel
from poselab_core.sampling.spaces import Members, Spaces, group_members
from poselab_core.sampling.vectors import VECTOR_SIZE, inner, squared_distance
from poselab_core.workers import chunks, thread_map

MAX_CELLS = 40_000_000
"""About 3 GB while they are being listed."""

_STRIDES = np.random.default_rng(0).integers(2**47, size=6)
"""Turn a cell's 16-bit coordinates into one sortable number, too large for two cells of a cluster to share."""


class Grid(NamedTuple):
    """Cells of edge `cell_size_m`, each cut `divisions` times along every axis where more poses are wanted."""

    spaces: Spaces
    cell_size_m: float
    divisions: np.ndarray
    """(C,) per cluster."""


class Cells(NamedTuple):
    """Sorted by cluster, then by key."""

    clusters: np.ndarray
    keys: np.ndarray
    coordinates: np.ndarray
    """(M, D) int16"""
    seeds: np.ndarray
    """A captured pose in the cell if it is `occupied`, or else one in whose neighbourhood it lies."""
    occupied: np.ndarray
    visits: np.ndarray
    """The captured pose whose visit marked the cell."""
    levels: np.ndarray


def places_in_cells(grid: Grid, clusters: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """Metres in the clusters' spaces of fractional cell coordinates (N, D)."""
    places = (coordinates / grid.divisions[clusters, None] - 0.5) * grid.cell_size_m
    return places * (np.arange(coordinates.shape[1]) < grid.spaces.dimensions[clusters, None])


@kernel
def _coordinate(place_m: np.float32, cell_size_m: float, divisions: int) -> int:
    """The centre of a cluster is the centre of an undivided cell."""
    return int(np.floor((place_m / cell_size_m + 0.5) * divisions))


@inlined
def _key(coordinates: np.ndarray) -> int:
    key = 0
    for axis in range(len(coordinates)):
        key += coordinates[axis] * _STRIDES[axis]
    return key


@kernel
def _cluster_cells(
    grid: Grid, cluster: int, members: np.ndarray, places: np.ndarray, reach: int, random: np.random.Generator
) -> Cells:
    """Visit the block of cells around each pose of a cluster, `reach` undivided cells to every side, in turn."""
    dimension, divisions = grid.spaces.dimensions[cluster], grid.divisions[cluster]
    members = members[np.argsort(random.random(len(members)))]
    homes = np.zeros((len(members), places.shape[1]), np.int64)
    residents = {}
    blocks = {}
    for member, pose in enumerate(members):
        for axis in range(dimension):
            homes[member, axis] = _coordinate(places[pose, axis], grid.cell_size_m, divisions)
        residents[_key(homes[member])] = pose
        blocks[_key(homes[member] // divisions if reach else homes[member])] = member

    edge = (2 * reach + 1) * divisions if reach else 1
    room = len(blocks) * edge**dimension
    keys, coordinates = np.empty(room, np.int64), np.zeros((room, places.shape[1]), np.int16)
    seeds, visits, offers = np.empty(room, np.int32), np.empty(room, np.int32), np.zeros(room, np.int32)
    occupied, levels = np.empty(room, np.bool_), np.empty(room, np.float32)
    marked, count = {}, 0
    spot = np.zeros(places.shape[1], np.int64)
    for member in blocks.values():
        first = count
        corner = (homes[member] // divisions - reach) * divisions if reach else homes[member]
        for step in range(edge**dimension):
            for axis in range(dimension):
                spot[axis] = corner[axis] + step // edge**axis % edge
            key = _key(spot)
            if key not in marked:
                marked[key] = count
                keys[count], visits[count], occupied[count] = key, members[member], key in residents
                for axis in range(dimension):
                    coordinates[count, axis] = spot[axis]
                count += 1
            cell = marked[key]
            # Every block that covers an empty cell has the same chance to seed it, so new poses vary in detail too.
            offers[cell] += 1
            if occupied[cell]:
                seeds[cell] = residents[key]
            elif random.random() * offers[cell] < 1:
                seeds[cell] = members[member]
        fresh = count - first
        turns = np.argsort(random.random(fresh) - occupied[first : first + fresh])
        levels[first + turns] = (np.arange(fresh) + random.random()) / fresh

    order = np.argsort(keys[:count])
    clusters = np.full(len(order), cluster, np.int32)
    return Cells(clusters, keys[order], coordinates[order], seeds[order], occupied[order], visits[order], levels[order])


def _joined(parts: list[Cells]) -> Cells:
    return Cells(*(np.concatenate(column) for column in zip(*parts, strict=True)))


@kernel
def _batch_cells(
    grid: Grid, members: Members, places: np.ndarray, reach: int, batch: tuple[slice, np.random.Generator]
) -> list[Cells]:
    (by_cluster, starts), (clusters, random) = members, batch
    return [
        _cluster_cells(grid, cluster, by_cluster[starts[cluster] : starts[cluster + 1]], places, reach, random)
        for cluster in range(clusters.start, clusters.stop)
    ]


def list_cells(
    grid: Grid,
    clusters: np.ndarray,
    places: np.ndarray,
    neighbourhood: int,
    random: np.random.Generator,
    workers: int | None = None,
) -> Cells:
    """The cells around poses at `places` (N, D) in their `clusters`. A neighbourhood of 1 gives only occupied cells."""
    batches = chunks(len(grid.divisions), 64)
    lister = partial(_batch_cells, grid, group_members(clusters), places, neighbourhood // 2)
    too_many = PoseLabError(
        f"these settings need more than {MAX_CELLS:,} cells; lower count, max_dimension or neighbourhood"
    )
    if neighbourhood > 1 and np.sum((float(neighbourhood) * grid.divisions) ** grid.spaces.dimensions) > MAX_CELLS:
        raise too_many
    parts, total = [], 0
    for listed in thread_map(lister, zip(batches, random.spawn(len(batches)), strict=True), workers):
        parts.append(_joined(listed))
        total += len(parts[-1].keys)
        if total > MAX_CELLS:
            raise too_many
    return _joined(parts)


@kernel
def locate(grid: Grid, keys: np.ndarray, starts: np.ndarray, clusters: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """(N, 1 + k) the cell that each vector lies in, in its own cluster and in the adjacent ones; -1 for none.

    A vector lies in another cluster's cell only if it is also within half a cell of that cluster's space.
    `starts` (C + 1,) gives each cluster's range of `keys`.
    """
    spaces = grid.spaces
    found = np.full((len(vectors), 1 + spaces.adjacent.shape[1]), -1, np.int32)
    offset = np.empty((1, VECTOR_SIZE), np.float32)
    axes, limit = spaces.axes.reshape(-1, VECTOR_SIZE), spaces.axes.shape[1]
    for row in range(len(vectors)):
        for slot in range(found.shape[1]):
            cluster = spaces.adjacent[clusters[row], slot - 1] if slot else clusters[row]
            for axis in range(VECTOR_SIZE):
                offset[0, axis] = vectors[row, axis] - spaces.centres[cluster, axis]
            residual_m2, key = squared_distance(vectors, row, spaces.centres, cluster), 0
            for axis in range(spaces.dimensions[cluster]):
                place_m = inner(offset, 0, axes, cluster * limit + axis)
                residual_m2 -= place_m * place_m
                key += _coordinate(place_m, grid.cell_size_m, grid.divisions[cluster]) * _STRIDES[axis]
            if slot == 0 or residual_m2 < (0.5 * grid.cell_size_m / grid.divisions[cluster]) ** 2:
                cell = starts[cluster] + np.searchsorted(keys[starts[cluster] : starts[cluster + 1]], key)
                if cell < starts[cluster + 1] and keys[cell] == key:
                    found[row, slot] = cell
    return found
