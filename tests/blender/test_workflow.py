import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

bpy = pytest.importorskip("bpy", exc_type=ImportError)

from poselab_blender.adapters.libraries import curated, forget_libraries, shown_block, stored_in
from poselab_blender.adapters.picking import pick
from poselab_blender.adapters.selection import current_pose, selection
from poselab_blender.summaries import dataset_facts
from poselab_core.body.shapes import reference_body
from poselab_core.body.skinning import pose_body
from poselab_core.datasets.dataset import Dataset
from poselab_core.mocap.bvh_writer import write_bvh
from poselab_core.poses.building import build_library
from poselab_core.poses.library import load_library, save_library
from poselab_core.sampling.resampling import resample
from poselab_core.sampling.settings import ResampleSettings


def skin_of(poses, row):
    return pose_body(reference_body(), poses.rotations[row], float(poses.clearance[row])).vertices


def test_the_timeline_shows_the_filtered_poses_and_is_given_back(scene, loaded, poses, deformed):
    loaded.fit_to_body, loaded.types = False, {"3"}
    floor_rows = np.flatnonzero(poses.pose_type == 3)
    assert scene.frame_preview_end == len(floor_rows)
    for frame in (1, 7, len(floor_rows)):
        scene.frame_set(frame)
        assert np.abs(deformed(loaded.rig) - skin_of(poses, floor_rows[frame - 1])).max() < 1e-4
    loaded.browsing = False
    assert (scene.use_preview_range, scene.frame_current, scene.frame_end) == (False, 1, 250)
    assert not bpy.data.actions


def test_a_moved_blend_reopens_with_its_library_and_curation(scene, loaded, poses, deformed, tmp_path):
    loaded.fit_to_body = False
    scene.frame_set(4)
    bpy.ops.poselab.exclude(scope="POSE")
    (tmp_path / "here").mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "here" / "work.blend"))
    (tmp_path / "poses.npz").unlink()
    shutil.move(tmp_path / "here", tmp_path / "there")
    forget_libraries()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "there" / "work.blend"))
    bpy.context.scene.frame_set(9)
    assert np.abs(deformed(bpy.context.scene.poselab.rig) - skin_of(poses, 8)).max() < 1e-4
    bpy.ops.poselab.save_library(filepath=str(tmp_path / "there" / "curated.npz"))
    saved = load_library(tmp_path / "there" / "curated.npz")
    assert np.array_equal(saved.rotations, np.delete(poses.rotations, 3, axis=0))


def test_undo_brings_back_exclusions_and_a_cleared_library(loaded, poses):
    bpy.ops.ed.undo_push()
    for step in (lambda: bpy.ops.poselab.exclude(scope="SHOWN"), bpy.ops.poselab.clear_library):
        step()
        bpy.ops.ed.undo_push()
    assert not bpy.data.texts
    bpy.ops.ed.undo()
    assert len(curated(shown_block(bpy.context.scene))) == 0
    bpy.ops.ed.undo()
    assert len(curated(shown_block(bpy.context.scene))) == len(poses)


def test_resampling_gives_the_cores_poses_and_its_views_lead_to_them(scene, loaded, poses, tmp_path):
    loaded.resampling.use_count, loaded.resampling.count = True, 900
    bpy.ops.poselab.resample()
    stored = stored_in(loaded.resampled)
    assert stored.poses.fingerprint() == resample(poses, ResampleSettings(count=900)).fingerprint()
    loaded.origin = "REJECTED"
    assert len(selection(scene).rows) == len(stored.inspection.rejected) > 0
    loaded.origin = "REPAIRED"
    bpy.ops.poselab.compare_repair()
    captions = [item.data.body for item in loaded.views.objects if item.type == "FONT"]
    assert any(re.match(r"Before\n[\d.]+ cm (deep|into the ground)", caption) for caption in captions), captions

    number, view = max(stored.inspection.clusters.items(), key=lambda pair: len(pair[1].samples))
    bpy.ops.poselab.show_cluster(cluster=str(number))
    samples = [item for item in loaded.views.objects if not item.hide_select]
    assert len(samples) == len(view.samples)
    pick(scene, samples[-1])
    assert current_pose(scene)[1] == view.sample_rows[-1]
    bpy.ops.poselab.exclude(scope="CLUSTER")
    assert set(curated(loaded.resampled).cluster) == set(stored.poses.cluster) - {number}
    bpy.ops.poselab.gallery(count=5)
    assert len(loaded.views.objects) == 5
    bpy.ops.poselab.clear_view()
    assert (len(bpy.data.objects), len(bpy.data.meshes), len(bpy.data.collections)) == (2, 1, 0)

    bpy.ops.poselab.save_library(filepath=str(tmp_path / "curated.npz"))
    bpy.ops.poselab.clear_library()
    bpy.ops.poselab.load_library(filepath=str(tmp_path / "curated.npz"))
    again = stored_in(loaded.loaded)
    assert all((again.poses.cluster[view.sample_rows] == key).all() for key, view in again.inspection.clusters.items())


def test_the_oddest_pose_comes_first(scene, rig, poses, tmp_path):
    standing = poses.select(poses.pose_type == 1)
    rotations = standing.rotations.copy()
    rotations[7, 0] = (0, 1, 0, 0)  # On its head.
    save_library(build_library(rotations, 0.0), tmp_path / "poses.npz")
    bpy.ops.poselab.load_library(filepath=str(tmp_path / "poses.npz"))
    scene.frame_set(3)
    scene.poselab.origin = "ODD"
    assert current_pose(scene)[1] == 7
    assert sorted(selection(scene).rows) == list(range(len(standing)))


def test_a_gallery_is_weeded_page_by_page(scene, loaded, poses):
    def figures():
        return {int(item.name.split()[1]): item for item in loaded.views.objects}

    bpy.ops.poselab.gallery(count=25, order="HERE")
    with pytest.raises(RuntimeError, match="Select poses"):
        bpy.ops.poselab.exclude(scope="SELECTED")
    bpy.ops.poselab.gallery(count=25, order="NEXT")
    assert sorted(figures()) == list(range(26, 51))
    for number in (30, 41):
        figures()[number].select_set(True)
    bpy.ops.poselab.exclude(scope="SELECTED")
    assert np.array_equal(curated(loaded.loaded).rotations, np.delete(poses.rotations, [29, 40], axis=0))
    assert {number for number, item in figures().items() if item.display_type == "WIRE"} == {30, 41}
    assert ("Poses", "58 loaded") in dataset_facts(scene)
    bpy.ops.poselab.gallery(count=25, order="NEXT")
    assert sorted(figures()) == list(range(51, 61))
    with pytest.raises(RuntimeError, match="last pose"):
        bpy.ops.poselab.gallery(order="NEXT")


def test_a_gallery_shows_poses_as_they_are_fitted_to_the_body(scene, loaded, deformed):
    loaded.body_preset = "heavy_man"
    bpy.ops.poselab.add_body()
    bpy.ops.poselab.gallery(count=6)
    for figure in loaded.views.objects:
        pick(scene, figure)
        assert np.abs(deformed(loaded.rig) - [vertex.co for vertex in figure.data.vertices]).max() < 1e-3


def test_a_pose_made_by_hand_is_checked_repaired_and_added(scene, rig):
    from mathutils import Quaternion

    from poselab_blender.adapters.characters import stored_character
    from poselab_blender.adapters.checking import examine
    from poselab_blender.adapters.posing import read_pose

    def finding():
        return examine(rig, read_pose(rig, stored_character(rig)), 0.0)

    assert finding().is_sound
    bone = rig.pose.bones["shoulder.L"]
    bone.rotation_quaternion = Quaternion(bone.bone.matrix_local.to_3x3().inverted().col[1], 0.95)
    assert finding().bone_depth_m.max() > 0.01
    bpy.ops.poselab.check_pose()
    assert scene.poselab.views
    bpy.ops.poselab.repair_pose()
    assert finding().is_sound
    bpy.ops.poselab.add_pose()
    (added,) = curated(scene.poselab.loaded).rotations
    assert np.abs(np.sum(added * read_pose(rig, stored_character(rig)), axis=1))[1:].min() > 0.9999


@pytest.mark.parametrize("mode", ["QUATERNION", "ZXY", "AXIS_ANGLE"])
def test_a_baked_action_holds_the_poses_in_any_rotation_mode(scene, loaded, poses, deformed, mode):
    for bone in loaded.rig.pose.bones:
        bone.rotation_mode = mode
    loaded.fit_to_body = False
    bpy.ops.poselab.exclude(scope="POSE")
    bpy.ops.poselab.bake()
    for frame in (1, 20, 59):
        scene.frame_set(frame)
        assert np.abs(deformed(loaded.rig) - skin_of(poses, frame)).max() < 1e-3


def test_files_are_loaded_and_a_clip_plays_at_its_own_rate(scene, rig, poses, tmp_path):
    standing = poses.select(np.flatnonzero(poses.pose_type == 1)[:1].repeat(97))
    travel = standing.joints[:, 0] + np.linspace(0, 1, 97)[:, None] * (0, -2, 0)
    write_bvh(tmp_path / "walk.bvh", standing.rotations, travel, 48)
    (tmp_path / "broken.bvh").write_text("HIERARCHY")
    bpy.ops.poselab.load_motion(directory=str(tmp_path))
    stored = stored_in(scene.poselab.loaded)
    assert len(stored.poses) == 7
    bpy.ops.poselab.play_clip(filepath=stored.find_source(stored.poses.source_files[0])[0])
    assert tuple(rig.animation_data.action.frame_range) == pytest.approx((1, 49))
    scene.frame_set(25)
    assert rig.pose.bones["pelvis"].head.y == pytest.approx(-1, abs=0.01)

    bpy.ops.poselab.load_action(armature=rig.name)
    assert len(stored_in(scene.poselab.loaded).poses) == 14
    with pytest.raises(RuntimeError, match=r"broken\.bvh: is cut off"):
        bpy.ops.poselab.load_motion(directory=str(tmp_path), files=[{"name": "broken.bvh"}])


def test_rendering_the_scene_leaves_it_as_it_was(scene, loaded, tmp_path):
    bpy.ops.poselab.add_cameras()
    loaded.rendering.images, loaded.output = 6, str(tmp_path / "dataset")

    def state():
        render = [getattr(scene.render, name) for name in ("engine", "resolution_x", "filepath", "filter_size")]
        return render, list(bpy.data.objects), list(bpy.data.scenes), bpy.data.filepath, loaded.rig.data.pose_position

    before = state()
    bpy.ops.poselab.preview()
    bpy.ops.poselab.render()
    assert state() == before
    assert tuple(bpy.data.images["PoseLab Preview"].size) == (320, 480)
    dataset = Dataset(tmp_path / "dataset")
    assert (len(dataset), dataset.manifest.body_names) == (6, [loaded.rig.name])

    bpy.ops.poselab.save_recipe(filepath=str(tmp_path / "set-up.toml"))
    subprocess.run([sys.executable, "-m", "poselab_batch", "run", tmp_path / "set-up.toml"], check=True, timeout=300)
    assert Dataset(tmp_path / "set-up-run" / "dataset").identity == dataset.identity
