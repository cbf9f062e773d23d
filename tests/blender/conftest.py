import numpy as np
import pytest

from poselab_core.poses.library import save_library
from poselab_core.poses.starter import starter_library


@pytest.fixture
def scene():
    """An empty scene, with the add-on enabled."""
    bpy = pytest.importorskip("bpy", exc_type=ImportError)
    import poselab_blender

    bpy.ops.wm.read_factory_settings(use_empty=True)
    poselab_blender.register()
    yield bpy.context.scene
    poselab_blender.unregister()


@pytest.fixture
def rig(scene):
    """The reference body, added as an artist adds it."""
    import bpy

    bpy.ops.poselab.add_body()
    return scene.poselab.rig


@pytest.fixture(scope="session")
def poses():
    return starter_library(60)


@pytest.fixture
def loaded(rig, poses, tmp_path):
    """The scene's state, browsing `poses` on the reference body."""
    import bpy

    save_library(poses, tmp_path / "poses.npz")
    bpy.ops.poselab.load_library(filepath=str(tmp_path / "poses.npz"))
    return bpy.context.scene.poselab


@pytest.fixture
def deformed():
    """Gives a character's vertices in the world, as Blender deforms them."""
    import bpy

    def read(rig):
        depsgraph = bpy.context.evaluated_depsgraph_get()
        meshes = [child.evaluated_get(depsgraph) for child in rig.children if child.type == "MESH"]
        return np.array([mesh.matrix_world @ vertex.co for mesh in meshes for vertex in mesh.data.vertices])

    return read
