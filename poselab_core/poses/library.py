"""The pose library: what `import` and `resample` write, and `render` reads."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from poselab_core.errors import FileError
from poselab_core.skeleton.joints import JOINT_COUNT, JOINT_NAMES
from poselab_core.storage import fingerprint, load_archive, save_archive

KIND = "pose library"
VERSION = 1


def _column(dtype: type, *shape: int) -> dict[str, Any]:
    return {"dtype": dtype, "shape": shape}


@dataclass(frozen=True)
class PoseLibrary:
    """N normalised poses: facing -Y, with the pelvis above the origin."""

    rotations: np.ndarray = field(metadata=_column(np.float32, JOINT_COUNT, 4))
    """Each joint relative to its parent; the pelvis relative to the world."""
    joints: np.ndarray = field(metadata=_column(np.float32, JOINT_COUNT, 3))
    """Metres, on the reference body, with the ground at z = 0."""
    clearance: np.ndarray = field(metadata=_column(np.float32))
    """Metres from the ground to the lowest point of the skin; zero unless airborne."""
    pose_type: np.ndarray = field(metadata=_column(np.uint8))
    synthesized: np.ndarray = field(metadata=_column(np.bool_))
    source_index: np.ndarray = field(metadata=_column(np.int32))
    """Into `source_files`; -1 where synthesized."""
    source_frame: np.ndarray = field(metadata=_column(np.int32))
    """From 0, in the file's own frames; -1 where synthesized."""
    cluster: np.ndarray = field(metadata=_column(np.int32))
    """The resampling cluster; -1 before resampling."""
    repair_depth: np.ndarray = field(metadata=_column(np.float32))
    """Metres of penetration that repair removed; zero for an untouched pose."""
    source_files: tuple[str, ...] = ()
    made_by: dict[str, Any] = field(default_factory=dict)
    """JSON: the stage, settings and summary that made this library."""

    def __post_init__(self) -> None:
        for column in fields(self):
            if column.metadata:
                array = np.ascontiguousarray(getattr(self, column.name), column.metadata["dtype"])
                if array.shape != (len(self.rotations), *column.metadata["shape"]):
                    raise ValueError(f"'{column.name}' has the wrong shape {array.shape}")
                object.__setattr__(self, column.name, array)

    def __len__(self) -> int:
        return len(self.rotations)

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """The arrays that have a row for each pose."""
        return {column.name: getattr(self, column.name) for column in fields(self) if column.metadata}

    def select(self, rows: np.ndarray | slice) -> Self:
        """The poses picked by indices, a mask or a slice."""
        picked: dict[str, Any] = {name: array[rows] for name, array in self.columns.items()}
        return replace(self, **picked)

    def type_counts(self) -> list[int]:
        """How many poses are of Types I, II and III."""
        return [int(count) for count in np.bincount(self.pose_type, minlength=4)[1:]]

    def fingerprint(self) -> str:
        return fingerprint(*self.columns.values(), self.source_files)


def join_libraries(*libraries: PoseLibrary) -> PoseLibrary:
    """One library with the poses of all, in order."""
    files = tuple(dict.fromkeys(name for library in libraries for name in library.source_files))
    index_of = {name: index for index, name in enumerate(files)}
    parts = []
    for library in libraries:
        renumbered = np.array([*(index_of[name] for name in library.source_files), -1])
        parts.append(library.columns | {"source_index": renumbered[library.source_index]})
    columns: dict[str, Any] = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return PoseLibrary(**columns, source_files=files)


def save_library(library: PoseLibrary, path: str | Path) -> None:
    names = {"joint_names": np.array(JOINT_NAMES), "source_files": np.array(library.source_files, dtype=np.str_)}
    save_archive(Path(path), {"kind": KIND, "version": VERSION, "made_by": library.made_by}, library.columns | names)


def load_library(path: str | Path) -> PoseLibrary:
    header, arrays = load_archive(Path(path), KIND, VERSION)
    try:
        columns: dict[str, Any] = {
            column.name: arrays[column.name] for column in fields(PoseLibrary) if column.metadata
        }
        library = PoseLibrary(**columns, source_files=tuple(arrays["source_files"].tolist()), made_by=header["made_by"])
    except (KeyError, ValueError, TypeError) as error:
        raise FileError(path, f"is a damaged pose library: {error}") from error
    checks = {
        "rotations": np.abs(np.linalg.norm(library.rotations, axis=-1) - 1) < 1e-2,
        "joints": np.isfinite(library.joints),
        "clearance": np.isfinite(library.clearance),
        "pose_type": np.isin(library.pose_type, (1, 2, 3)),
        "source_index": (library.source_index >= -1) & (library.source_index < len(library.source_files)),
    }
    for name, valid in checks.items():
        if not valid.all():
            raise FileError(path, f"is a damaged pose library: '{name}' holds impossible values")
    return library
