"""What resampling did, in a form small enough to keep beside the library and look through."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from poselab_core.errors import FileError
from poselab_core.poses.library import PoseLibrary
from poselab_core.storage import load_archive, save_archive

KIND = "resampling inspection"
VERSION = 1

_LIBRARIES = ("rejected", "before_repair", "after_repair")


class ClusterView(NamedTuple):
    """One cluster in the first three axes of its PCA space, in metres: the paper's Figure 3."""

    dimension: int
    cell_size_m: float
    cells: np.ndarray
    """(C, 3) centres."""
    captured: np.ndarray
    """(M, 3) input poses."""
    samples: np.ndarray
    """(S, 3) output poses."""
    sample_rows: np.ndarray
    """(S,) their rows in the output library."""


@dataclass(frozen=True)
class Inspection:
    """Examples, not the full record: the library's summary has the counts."""

    rejected: PoseLibrary
    """`repair_depth` holds how deep each one's fault is."""
    reasons: tuple[str, ...]
    before_repair: PoseLibrary
    after_repair: PoseLibrary
    clusters: dict[int, ClusterView]
    library_fingerprint: str
    """Of the output library, to tell an inspection that was left over from another run."""


def inspection_path(library_path: str | Path) -> Path:
    """Where the inspection of a resampled library is kept."""
    return Path(library_path).with_suffix(".inspection.npz")


def save_inspection(inspection: Inspection, path: str | Path) -> None:
    header = {
        "kind": KIND,
        "version": VERSION,
        "reasons": inspection.reasons,
        "library_fingerprint": inspection.library_fingerprint,
        "clusters": [[cluster, view.dimension, view.cell_size_m] for cluster, view in inspection.clusters.items()],
    }
    arrays = {
        f"{name}.{column}": array for name in _LIBRARIES for column, array in getattr(inspection, name).columns.items()
    }
    for cluster, view in inspection.clusters.items():
        arrays |= {f"{cluster}.{name}": getattr(view, name) for name in ClusterView._fields[2:]}
    save_archive(Path(path), header, arrays, compress=True)


def load_inspection(path: str | Path) -> Inspection:
    header, arrays = load_archive(Path(path), KIND, VERSION)

    def under(owner: str | int) -> dict[str, Any]:
        return {name.removeprefix(f"{owner}."): array for name, array in arrays.items() if name.startswith(f"{owner}.")}

    try:
        rejected, before, after = (PoseLibrary(**under(name)) for name in _LIBRARIES)
        clusters = {cluster: ClusterView(rank, size, **under(cluster)) for cluster, rank, size in header["clusters"]}
        return Inspection(rejected, tuple(header["reasons"]), before, after, clusters, header["library_fingerprint"])
    except (KeyError, ValueError, TypeError) as error:
        raise FileError(path, f"is a damaged {KIND}: {error}") from error
