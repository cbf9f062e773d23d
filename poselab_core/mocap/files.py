"""Finding motion files and handing each to its reader."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from poselab_core.errors import FileError, PoseLabError
from poselab_core.mocap.amc import find_asf, parse_amc
from poselab_core.mocap.asf import parse_asf
from poselab_core.mocap.bvh import parse_bvh
from poselab_core.mocap.source import MAX_HEADER_BYTES, MotionError, SourceMotion, read_bytes

SCENE_SUFFIXES = (".fbx", ".gltf", ".glb", ".vrm")
MOTION_SUFFIXES = (".bvh", ".amc", *SCENE_SUFFIXES)
_FORMATS = "BVH, AMC, FBX, glTF, GLB or VRM"

SceneReader = Callable[[Path], list[SourceMotion]]
"""Reads every take of an FBX, glTF, GLB or VRM file. It is only ever called on the caller's thread."""

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@contextmanager
def blaming(path: str | Path) -> Iterator[None]:
    """Put a file's name to a `MotionError`."""
    try:
        yield
    except MotionError as error:
        raise FileError(path, str(error)) from error


def _motion_files_under(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise FileError(error.filename, (error.strerror or "cannot be read").lower())

    found = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        # Hidden files include the "._" twins that macOS leaves in archives.
        found += [
            Path(parent, name) for name in sorted(names) if name.lower().endswith(MOTION_SUFFIXES) and name[0] != "."
        ]
    if not found:
        raise FileError(folder, f"holds no {_FORMATS} files")
    return found


def path_list(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def label_motion_files(paths: Paths) -> dict[Path, str]:
    """Each motion file once, with a name that starts at the folder that was asked for and is unique among them."""
    asked = path_list(paths)
    if not asked:
        raise PoseLabError("no motion files or folders were given")
    found: dict[tuple[str, ...], Path] = {}
    depths: dict[tuple[str, ...], int] = {}
    for path in asked:
        if not path.exists():
            raise FileError(path, "no such file or folder")
        if path.suffix.lower() == ".asf" and any(other.suffix.lower() == ".amc" for other in asked):
            continue
        base = Path(os.path.abspath(path)).parts[1:]  # noqa: PTH100 (a link keeps the name that the user gave it)
        for file in _motion_files_under(path) if path.is_dir() else [path]:
            inside = file.parts[len(path.parts) :]
            found.setdefault(base + inside, file)
            depths.setdefault(base + inside, len(inside) + 1)
    while True:
        sharing: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
        for parts, depth in depths.items():
            sharing.setdefault(parts[-depth:], []).append(parts)
        if len(sharing) == len(found):
            return {file: "/".join(parts[-depths[parts] :]) for parts, file in found.items()}
        for group in sharing.values():
            for parts in group:
                depths[parts] += len(group) > 1


def read_motions(path: str | Path, read_scene: SceneReader | None = None) -> list[SourceMotion]:
    """Every take in a file."""
    path = Path(path)
    suffix = path.suffix.lower()
    with blaming(path):
        if suffix == ".bvh":
            return [parse_bvh(read_bytes(path))]
        if suffix == ".amc":
            content, asf_path = read_bytes(path), find_asf(path)
            with blaming(asf_path):
                asf = parse_asf(read_bytes(asf_path, MAX_HEADER_BYTES))
            return [parse_amc(content, asf)]
        if suffix == ".asf":
            raise MotionError("is a skeleton without motion; give the AMC files beside it, or their folder")
        if suffix not in SCENE_SUFFIXES:
            raise MotionError(f"is not a {_FORMATS} file")
        if read_scene is None:
            raise MotionError(
                "is read by Blender's importer; install PoseLab with its 'blender' extra (pip install bpy, on Python "
                "3.11 or 3.13), or use the add-on"
            )
        return read_scene(path)
