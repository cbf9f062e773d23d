"""The work that the command hands to Blender, which is imported only when it is needed."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from poselab_core.errors import PoseLabError
from poselab_core.imaging.settings import RenderSettings
from poselab_core.mocap.files import SceneReader
from poselab_core.mocap.source import SourceMotion
from poselab_core.pipeline.recipe import RenderStage, only
from poselab_core.pipeline.render import render_dataset
from poselab_core.pipeline.tasks import Cluster
from poselab_core.poses.library import PoseLibrary


def _read_scene(path: Path) -> list[SourceMotion]:
    from poselab_blender.headless import require_blender

    require_blender()
    from poselab_blender.adapters.motion import read_scene

    return read_scene(path)


def scene_reader() -> SceneReader | None:
    """The reader of FBX, glTF and VRM files, if `bpy` is installed."""
    return _read_scene if find_spec("bpy") else None


def render_stage(
    library: PoseLibrary, folder: Path, stage: RenderStage, cluster: Cluster | None, **options: Any
) -> bool:
    """Render with whichever engine the stage names."""
    settings = only(RenderSettings, stage)
    if stage.engine == "native" and not stage.scene:
        return render_dataset(library, folder, settings, cluster=cluster, **options)
    if cluster:
        raise PoseLabError("Blender cannot render through a scheduler; share the job out with --shard I/N instead")
    from poselab_blender.headless import render_in_blender

    scene = Path(stage.scene) if stage.scene else None
    return render_in_blender(library, folder, settings, engine=stage.engine, scene=scene, **options)
