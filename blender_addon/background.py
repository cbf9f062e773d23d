"""What runs in `blender --background`: the window's long tasks that need Blender, and `blender --command poselab`."""

import argparse
import sys
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import bpy

from poselab_core.errors import PoseLabError
from poselab_core.imaging.settings import RenderSettings
from poselab_core.mocap.importing import import_takes
from poselab_core.mocap.settings import ImportSettings
from poselab_core.mocap.source import MotionError
from poselab_core.pipeline import worker, worker_tasks
from poselab_core.pipeline.tasks import Share
from poselab_core.poses.library import load_library, save_library
from poselab_core.progress import Progress

from .adapters.jobs import SCENE
from .adapters.motion import read_armature, read_scene
from .headless import open_scene, render_in_blender


def import_action(folder: Path, progress: Progress, armature: str, settings: dict) -> None:
    progress("Reading the action", 0, 1)
    open_scene(folder / SCENE)
    rig = bpy.context.scene.objects[armature]
    name = f"{armature}: {rig.animation_data.action.name}"
    try:
        motion = read_armature(rig)
    except MotionError as error:
        raise PoseLabError(f"'{armature}' {error}") from error
    save_library(
        import_takes([motion], name, ImportSettings.parse(settings), progress=progress), folder / worker_tasks.POSES
    )


def render_poses(
    folder: Path, progress: Progress, output: str, settings: dict, overwrite: bool, engine: Literal["native", "cycles"]
) -> None:
    library, scene = load_library(folder / worker_tasks.POSES), folder / SCENE
    options: dict[str, Any] = {"engine": engine, "scene": scene if scene.exists() else None, "overwrite": overwrite}
    try:
        render_in_blender(library, output, RenderSettings.parse(settings), progress=progress, **options)
    except PoseLabError as error:
        # The artist never sees the copy of their file.
        raise PoseLabError(str(error).removeprefix(f"{scene}: ")) from error


def serve_job(folder: str) -> None:
    tasks = {
        "import_files": partial(worker_tasks.import_files, read_scene=read_scene),
        "read_take": partial(worker_tasks.read_take, read_scene=read_scene),
        "import_action": import_action,
        "render_poses": render_poses,
    }
    worker.serve(Path(folder), tasks)  # type: ignore[arg-type]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="blender --command poselab")
    render = parser.add_subparsers(required=True).add_parser(
        "render", help="Render a dataset, as `poselab render` does"
    )
    render.add_argument("poses", type=Path, help="A pose library")
    render.add_argument("-o", "--output", type=Path, required=True, help="Folder of the dataset")
    render.add_argument(
        "--engine", choices=("native", "cycles"), default="native", help="PoseLab's rasteriser (default) or Cycles"
    )
    render.add_argument("--scene", type=Path, help="A .blend whose characters, props and cameras to use")
    render.add_argument("--overwrite", action="store_true", help="Replace a dataset of other poses or settings")
    render.add_argument("--shard", default="1/1", help="Take this part of the work, such as 2/8 (default: 1/1)")
    render.add_argument("--workers", type=int, help="Number of threads (default: all cores)")
    for name, field in RenderSettings.model_fields.items():
        text = f"{field.description} (default: {field.default})"
        options: dict[str, Any] = {"default": argparse.SUPPRESS, "help": text.replace("%", "%%")}
        if field.annotation is bool:
            options["action"] = argparse.BooleanOptionalAction
        elif get_origin(field.annotation) is tuple:
            options["nargs"] = len(get_args(field.annotation))
        render.add_argument(f"--{name.replace('_', '-')}", **options)
    return parser


def run_command(arguments: list[str]) -> int:
    """The exit status of `blender --command poselab ARGUMENTS`."""
    options = _parser().parse_args(arguments)

    def progress(task: str, done: int, total: int) -> None:
        sys.stderr.write(f"{task}: {done:,} of {total:,}\n")

    try:
        settings = {name: value for name, value in vars(options).items() if name in RenderSettings.model_fields}
        render_in_blender(
            load_library(options.poses),
            options.output,
            RenderSettings.parse(settings),
            engine=options.engine,
            scene=options.scene,
            overwrite=options.overwrite,
            share=Share.parse(options.shard),
            workers=options.workers,
            progress=progress,
        )
    except PoseLabError as error:
        sys.stderr.write(f"Error: {error}\n")
        return 1
    return 0
