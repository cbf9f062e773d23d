"""Time the import of a folder of BVH files beside Blender's BVH importer, both warm and on one core.

PoseLab reads, retargets, grounds and classifies the sampled poses; Blender builds an armature and its action.
"""

import io
import shutil
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import bpy

from poselab_core.mocap import bvh
from poselab_core.mocap.importing import find_motion_files, import_motion
from poselab_core.mocap.settings import ImportSettings


def blender_seconds(paths: list[Path]) -> float:
    """CPU time in the importer alone. The scene is emptied between files, or it would slow down as it fills."""
    total = 0.0
    for path in paths:
        bpy.data.batch_remove([*bpy.data.objects, *bpy.data.armatures, *bpy.data.actions])
        start = time.process_time()
        with redirect_stdout(io.StringIO()):
            bpy.ops.import_anim.bvh(filepath=str(path))
        total += time.process_time() - start
    return total


def compare(folder: Path, files: int, fps: float) -> dict[str, float]:
    """CPU seconds of each on up to `files` BVH files, spread evenly over the folder."""
    paths = [path for path in find_motion_files(folder) if path.suffix.lower() == ".bvh"]
    paths = paths[:: -(-len(paths) // files)]
    settings = ImportSettings(fps=fps)

    blender_seconds(paths[:1])
    with tempfile.TemporaryDirectory() as copies:
        for number, path in enumerate(paths):
            shutil.copy(path, Path(copies, f"{number}.bvh"))
        import_motion(copies, settings, workers=1)
        bvh._parse_hierarchy.cache_clear()  # kernels stay loaded, but every skeleton is new again
        start = time.process_time()
        poses = len(import_motion(copies, settings, workers=1))
        poselab_s = time.process_time() - start
    return {"files": len(paths), "poses": poses, "poselab_s": poselab_s, "blender_s": blender_seconds(paths)}
