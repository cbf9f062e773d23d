"""A .blend as each released version of the add-on saved it. Never regenerate these: add one for a new version."""

from pathlib import Path

import numpy as np
import pytest

bpy = pytest.importorskip("bpy", exc_type=ImportError)

from poselab_blender.adapters.libraries import forget_libraries, stored_in
from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import pose_body
from poselab_core.poses.library import load_library

SCENES = sorted((Path(__file__).parents[1] / "stored").glob("*/scene.blend"))


@pytest.mark.parametrize("path", SCENES, ids=lambda path: path.parent.name)
def test_a_scene_opens_with_its_body_poses_curation_and_settings(scene, deformed, path, tmp_path):
    forget_libraries()
    bpy.ops.wm.open_mainfile(filepath=str(path))
    state, poses = bpy.context.scene.poselab, load_library(path.with_name("poses.npz"))
    assert (state.resampling.count, state.rendering.images, state.subject) == (900, 3, "SCENE")
    assert stored_in(state.loaded).inspection is not None

    bpy.context.scene.frame_set(9)
    skin = pose_body(reference_body(), poses.rotations[8], float(poses.clearance[8])).vertices
    assert np.abs(deformed(state.rig) - skin).max() < 1e-4

    bpy.ops.poselab.save_library(filepath=str(tmp_path / "curated.npz"))
    assert np.array_equal(load_library(tmp_path / "curated.npz").rotations, np.delete(poses.rotations, 3, axis=0))
