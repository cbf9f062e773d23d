"""Install an extension zip into a Blender that has nothing of PoseLab, use it, and disable it.

BLENDER_USER_RESOURCES=$(mktemp -d) python tests/blender/installed.py ZIP      (a Python with only bpy)
BLENDER_USER_RESOURCES=$(mktemp -d) blender -b --python-exit-code 1 -P tests/blender/installed.py -- ZIP
"""

import json
import os
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import bpy

assert os.environ.get("BLENDER_USER_RESOURCES"), "name an empty folder, so that your own Blender is left alone"
assert not find_spec("poselab_core"), "this Blender is not clean"
archive = Path(sys.argv[-1]).resolve()
bpy.ops.extensions.package_install_files(filepath=str(archive), repo="user_default", enable_on_install=True)
assert "numba" not in sys.modules

with tempfile.TemporaryDirectory() as folder:
    bpy.data.batch_remove(list(bpy.data.objects))
    state, poselab = bpy.context.scene.poselab, bpy.ops.poselab
    state.rendering.images, state.subject, state.engine, state.output = 4, "SCENE", "cycles", f"{folder}/dataset"
    for step in (poselab.add_body, poselab.load_starter, poselab.gallery, poselab.preview, poselab.render):
        assert step() == {"FINISHED"}
    assert poselab.save_recipe(filepath=f"{folder}/recipe.toml") == {"FINISHED"}
    manifest = json.loads(Path(folder, "dataset", "manifest.json").read_bytes())
    assert sum(shard["images"] for shard in manifest["shards"]) == 4

# The workers of the other buttons need nothing that the zip lacks.
import poselab_core.pipeline.takes
import poselab_core.sampling.resampling  # noqa: F401

bpy.ops.preferences.addon_disable(module="bl_ext.user_default.poselab")
assert not hasattr(bpy.types.Scene, "poselab")
assert "NUMBA_CACHE_DIR" not in os.environ
sys.stdout.write(f"{archive.name} works in Blender {bpy.app.version_string}\n")
