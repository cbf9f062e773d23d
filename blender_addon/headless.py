"""Rendering datasets through Blender without a window: with the `bpy` module, or in `blender --background`."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from poselab_core.errors import FileError, PoseLabError
from poselab_core.imaging.settings import RenderSettings
from poselab_core.pipeline.render import render_dataset
from poselab_core.pipeline.tasks import WHOLE, Share
from poselab_core.poses.library import PoseLibrary
from poselab_core.progress import Progress, silent

_NO_BLENDER = (
    "--engine cycles and --scene need Blender. On Python 3.11 or 3.13, run `pip install '.[blender]'` in PoseLab's"
    " folder; or install the add-on and run `blender --command poselab render` with the same options"
)


def require_blender() -> None:
    try:
        import_module("bpy")
    except ModuleNotFoundError:
        raise PoseLabError(_NO_BLENDER) from None
    except ImportError as error:
        raise PoseLabError(
            f"Blender's module cannot be loaded ({error}). It needs the system's X11 and OpenGL libraries even without"
            " a display; on Debian or Ubuntu, `apt install libxrender1 libxxf86vm1 libxfixes3 libxi6 libxkbcommon0"
            " libsm6 libxt6 libgl1 libegl1`"
        ) from None


@contextmanager
def without_blenders_chatter() -> Iterator[None]:
    """Blender writes lines about every image to standard output, which is for results."""
    sys.stdout.flush()
    original = os.dup(1)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        sys.stdout.flush()
        os.dup2(original, 1)
        os.close(original)


def open_scene(path: Path) -> None:
    """Open a .blend in Object Mode, without running its scripts."""
    import bpy

    if not path.is_file():
        raise FileError(path, "is not a file" if path.exists() else "no such file")
    try:
        bpy.ops.wm.open_mainfile(filepath=str(path.resolve()), load_ui=False, use_scripts=False)
    except RuntimeError as error:
        raise FileError(path, f"cannot be opened by Blender {bpy.app.version_string}: {str(error).strip()}") from error
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")


def render_in_blender(
    library: PoseLibrary,
    folder: str | Path,
    settings: RenderSettings,
    *,
    engine: Literal["native", "cycles"] = "cycles",
    scene: Path | None = None,
    overwrite: bool = False,
    share: Share = WHOLE,
    workers: int | None = None,
    progress: Progress = silent,
) -> bool:
    """Like `render_dataset`, with Cycles, or with the characters, props and cameras of a .blend, or both.

    A `scene` replaces the file that Blender has open. Scripts in it do not run, and it is never saved.
    """
    options: dict[str, Any] = {"overwrite": overwrite, "share": share, "workers": workers, "progress": progress}
    if engine == "native" and scene is None:
        return render_dataset(library, folder, settings, **options)
    require_blender()
    with without_blenders_chatter(), tempfile.TemporaryDirectory() as scratch:
        from .adapters.cycles import CyclesCamera
        from .adapters.engines import PresetEngine, RasterCamera, SceneEngine

        if scene:
            open_scene(Path(scene))
        camera = CyclesCamera(Path(scratch), workers) if engine == "cycles" else RasterCamera()
        try:
            made = (SceneEngine if scene else PresetEngine)(engine, camera, settings)
        except PoseLabError as error:
            raise (FileError(scene, str(error)) if scene else error) from None
        return render_dataset(library, folder, settings, engine=made, **options)
