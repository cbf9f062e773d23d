import subprocess
import sys

import numpy as np
import pytest

bpy = pytest.importorskip("bpy", exc_type=ImportError)

from poselab_blender.adapters.cameras import read_lens, set_lens
from poselab_blender.adapters.cycles import CyclesCamera
from poselab_blender.adapters.engines import RasterCamera
from poselab_blender.headless import render_in_blender
from poselab_core.body.parts import part_names
from poselab_core.datasets.dataset import Dataset
from poselab_core.errors import FileError
from poselab_core.imaging.camera import Intrinsics
from poselab_core.imaging.rasteriser import blank_canvas
from poselab_core.imaging.settings import RenderSettings
from poselab_core.imaging.shots import IMAGES_PER_BODY
from poselab_core.pipeline.render import render_dataset
from poselab_core.skeleton.joints import Joint

CLEAN = RenderSettings(images=8, noise="none", bodies="reference", clothing_cm=0)


def stacked(folder):
    dataset = Dataset(folder)
    return {key: np.array([dataset[index][key] for index in range(len(dataset))]) for key in dataset[0]}


def assert_agree(first, second):
    body = (first["labels"] > 0) | (second["labels"] > 0)
    assert body.sum() > 10_000
    assert np.mean(first["labels"][body] == second["labels"][body]) > 0.995
    assert np.mean(first["surface"][body] == second["surface"][body]) > 0.99
    assert np.mean(np.abs(first["depth_mm"] - second["depth_mm"])[body] <= 1) > 0.995
    shift = np.argwhere(first["labels"]).mean(axis=0) - np.argwhere(second["labels"]).mean(axis=0)
    assert np.abs(shift).max() < 0.05
    assert np.abs(first["joints"] - second["joints"]).max() < 1e-3


def save(folder):
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "scene.blend"), copy=True)
    return folder / "scene.blend"


def test_cycles_agrees_with_the_rasteriser(poses, tmp_path, capfd):
    settings = RenderSettings(images=20, noise="none")
    render_dataset(poses, tmp_path / "native", settings)
    render_in_blender(poses, tmp_path / "cycles", settings, engine="cycles")
    assert_agree(stacked(tmp_path / "native"), stacked(tmp_path / "cycles"))
    assert capfd.readouterr().out == ""


def test_cycles_agrees_through_an_off_centre_lens_with_oblong_pixels(scene, tmp_path):
    intrinsics = Intrinsics(64, 80, 70.0, 55.0, 27.25, 44.5)
    quad = np.array([[-0.51, -0.62, 2], [0.43, -0.5, 2.5], [0.5, 0.71, 3], [-0.4, 0.6, 2.5]], np.float32)
    canvases = []
    for camera in (RasterCamera(), CyclesCamera(tmp_path, 1)):
        camera.show("body", quad, np.array([[0, 1, 2], [0, 2, 3]], np.uint32), np.ones(4, np.uint32))
        canvases.append(blank_canvas(intrinsics))
        camera.draw(canvases[-1], intrinsics, np.eye(3, 4, dtype=np.float32))
    assert np.mean(np.abs(canvases[0].nearness - canvases[1].nearness) > 1e-4) < 0.001
    camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    set_lens(camera.data, intrinsics)
    assert read_lens(camera, intrinsics) == pytest.approx(intrinsics)


@pytest.mark.parametrize("engine", ["native", "cycles"])
def test_a_body_rigged_in_a_scene_gives_the_native_dataset(rig, poses, tmp_path, engine):
    rig.location, rig.rotation_euler.z = (3, -1, 0.5), 2
    render_dataset(poses, tmp_path / "presets", CLEAN)
    render_in_blender(poses, tmp_path / "scene", CLEAN, engine=engine, scene=save(tmp_path))
    assert_agree(stacked(tmp_path / "presets"), stacked(tmp_path / "scene"))


def test_props_occlude_as_background_and_clothes_are_labelled(rig, poses, tmp_path):
    bpy.ops.poselab.add_cameras(count=1, distance=3, height=0.9)
    render_in_blender(poses, tmp_path / "bare", CLEAN, engine="native", scene=save(tmp_path))
    bpy.ops.mesh.primitive_plane_add(size=2, location=(1, -1.5, 1), rotation=(np.pi / 2, 0, 0))
    bpy.ops.mesh.primitive_cube_add(size=1, location=(0, -2, 1))
    bpy.context.object.hide_render = True
    bpy.ops.mesh.primitive_ico_sphere_add(radius=0.25)
    helmet = bpy.context.object
    helmet.parent, helmet.parent_type, helmet.parent_bone = bpy.context.scene.poselab.rig, "BONE", "head"
    path = save(tmp_path)
    for engine in ("native", "cycles"):
        render_in_blender(poses, tmp_path / engine, CLEAN, engine=engine, scene=path)
    bare, furnished = stacked(tmp_path / "bare"), stacked(tmp_path / "native")
    assert_agree(furnished, stacked(tmp_path / "cycles"))
    assert (bare["world_to_camera"] == bare["world_to_camera"][0]).all()
    assert bare["labels"][:, :, 160:].any()
    assert not furnished["labels"][:, :, 160:].any()
    assert (furnished["depth_mm"][:, 100:140, 160:200] == 1500).all()
    heads = [label for label, name in enumerate(part_names("shotton31")) if name.endswith("head")]
    assert np.isin(furnished["labels"], heads).sum() > 3 * np.isin(bare["labels"][:, :, :160], heads).sum()


def test_the_cube_and_camera_of_a_new_file_count_once_they_are_moved(scene, poses, tmp_path):
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    bpy.ops.poselab.add_body()
    render_dataset(poses, tmp_path / "presets", CLEAN)
    render_in_blender(poses, tmp_path / "new", CLEAN, engine="native", scene=save(tmp_path))
    assert_agree(stacked(tmp_path / "presets"), stacked(tmp_path / "new"))
    bpy.data.objects["Cube"].location.y, bpy.data.objects["Camera"].location.z = 2, 5
    render_in_blender(poses, tmp_path / "moved", CLEAN, engine="native", scene=save(tmp_path))
    moved = stacked(tmp_path / "moved")
    assert moved["joints"][..., 2].min() > 9
    assert (moved["depth_mm"] > 0).sum() > 2 * (moved["labels"] > 0).sum()


def test_scripts_in_a_scene_do_not_run(rig, poses, tmp_path):
    script = bpy.data.texts.new("greeting.py")
    script.write(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    script.use_module = True
    path = save(tmp_path)
    bpy.context.preferences.filepaths.use_scripts_auto_execute = True
    render_in_blender(poses, tmp_path / "dataset", CLEAN, engine="native", scene=path)
    assert not (tmp_path / "ran").exists()
    bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=True)
    assert (tmp_path / "ran").exists()


def test_unusable_scenes_are_named_with_their_cause(scene, poses, tmp_path):
    (tmp_path / "text.blend").write_text("not a scene")
    causes = {tmp_path / "absent.blend": "no such file", tmp_path / "text.blend": "cannot be opened"}
    for path, cause in (causes | {save(tmp_path): "no armature"}).items():
        with pytest.raises(FileError, match=f"{path.name}.*{cause}"):
            render_in_blender(poses, tmp_path / "dataset", CLEAN, engine="native", scene=path)
    assert not (tmp_path / "dataset").exists()


def test_without_bpy_the_message_says_how_to_get_it():
    script = (
        "import sys; sys.modules['bpy'] = None\n"
        "from poselab_blender.headless import render_in_blender\n"
        "render_in_blender(None, 'dataset', None)"
    )
    assert (
        "pip install '.[blender]'"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )


@pytest.mark.parametrize(
    "name", ["mixamo_glb/Soldier.glb", "quaternius_unreal_names/human-male.glb", "vrm/cryptovoxels.vrm"]
)
def test_real_characters_show_each_part_at_its_joint(scene, data, poses, tmp_path, name):
    bpy.ops.import_scene.gltf(filepath=str(data / "rigs" / name))
    standing = poses.select(poses.pose_type == 1)
    render_in_blender(standing, tmp_path / "theirs", CLEAN, engine="native", scene=save(tmp_path))
    render_dataset(standing, tmp_path / "ours", CLEAN)
    theirs, ours = stacked(tmp_path / "theirs"), stacked(tmp_path / "ours")
    # The soldier's armour hides his neck.
    assert {part_names("shotton31")[label] for label in np.unique(theirs["labels"])} >= set(part_names("shotton31")) - {
        "neck"
    }
    assert theirs["visible"][ours["visible"]].mean() > 0.9
    across = [images["joints"][:, Joint.LEFT_HIP] - images["joints"][:, Joint.RIGHT_HIP] for images in (theirs, ours)]
    assert (np.sum(across[0] * across[1], axis=1) > 0).all()


def test_several_characters_take_turns_with_their_modifiers_applied(scene, rig, poses, tmp_path):
    rig.children[0].modifiers.new("Subdivision", "SUBSURF").levels = 1
    scene.poselab.body_preset, scene.cursor.location = "small_woman", (0, -1, 0)
    bpy.ops.poselab.add_body()
    settings = CLEAN.replace(images=2 * IMAGES_PER_BODY)
    render_in_blender(poses, tmp_path / "scene", settings, engine="native", scene=save(tmp_path))
    render_dataset(poses, tmp_path / "presets", settings)
    theirs, ours = stacked(tmp_path / "scene"), stacked(tmp_path / "presets")
    assert Dataset(tmp_path / "scene").manifest.body_names == ["Reference", "Small Woman"]
    assert ((theirs["depth_mm"] > 0) == (theirs["labels"] > 0)).all()
    smoothed = (theirs["body"] == 0)[:, None, None] & (ours["labels"] > 0)
    assert 0.8 < np.mean(theirs["labels"][smoothed] == ours["labels"][smoothed]) < 0.99
    second = theirs["body"] == 1
    assert np.count_nonzero(theirs["labels"][second]) < 0.9 * np.count_nonzero(ours["labels"][second])
