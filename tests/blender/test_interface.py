import subprocess
import sys
import time

import pytest

bpy = pytest.importorskip("bpy", exc_type=ImportError)

import poselab_blender
from poselab_blender.adapters.jobs import Job
from poselab_core.body.settings import BodyShape
from poselab_core.datasets.dataset import Dataset
from poselab_core.errors import FileError
from poselab_core.imaging.settings import RenderSettings
from poselab_core.pipeline.worker_tasks import POSES
from poselab_core.poses.library import save_library
from poselab_core.sampling.settings import ResampleSettings


def test_enabling_imports_nothing_heavy():
    script = "import sys, bpy, poselab_blender as addon; addon.register(); addon.unregister(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert "poselab_blender.panels" in modules
    assert not {"numba", "scipy", "PIL"} & set(modules)


def test_disabling_leaves_nothing_behind():
    def traces():
        handlers = [getattr(bpy.app.handlers, name) for name in dir(bpy.app.handlers)]
        menu = bpy.types.VIEW3D_MT_armature_add._dyn_ui_initialize()
        properties = [list(owner.bl_rna.properties.keys()) for owner in (bpy.types.Scene, bpy.types.Object)]
        return [list(each) for each in handlers if isinstance(each, list)], list(menu), properties, dir(bpy.types)

    before = traces()
    poselab_blender.register()
    assert traces() != before
    poselab_blender.unregister()
    assert traces() == before


def test_fields_start_at_the_settings_defaults_and_keep_their_limits(scene):
    state = scene.poselab
    for group in (state.shape, state.importing, state.recording, state.resampling, state.rendering):
        assert group.read().model_dump() == group.model().model_dump()
    state.shape.height_cm = 1000
    assert state.shape.read().height_cm == BodyShape.model_fields["height_cm"].metadata[1].le
    wanted = ResampleSettings(cell_size_m=0.07, neighbourhood=5, mix="1:2:3", weights=("*yoga*=10", "a=0"))
    state.resampling.write(wanted)
    assert state.resampling.read().model_dump() == wanted.model_dump()


def test_a_preset_fills_the_fields_and_only_changes_are_recorded(scene):
    rendering = scene.poselab.rendering
    rendering.preset = "benchmark"
    assert rendering.read().model_dump() == RenderSettings(preset="benchmark").model_dump()
    rendering.mirror = True
    assert rendering.read().model_dump() == RenderSettings(preset="benchmark", mirror=True).model_dump()


def test_contradictory_settings_are_reported(loaded):
    loaded.resampling.use_count = loaded.resampling.use_fill_ratio = True
    with pytest.raises(RuntimeError, match="give only one") as caught:
        bpy.ops.poselab.resample()
    assert "Traceback" not in str(caught.value)
    assert Job.running is None


def test_every_operator_has_a_tooltip_and_says_why_it_is_disabled(scene):
    disabled = 0
    for operator in (getattr(bpy.ops.poselab, name) for name in dir(bpy.ops.poselab)):
        assert len(operator.get_rna_type().description) > 30
        if not operator.poll():
            disabled += 1
            with pytest.raises(RuntimeError, match=r"poll\(\) (?!failed)"):
                operator()
    assert disabled > 15


def test_every_field_has_a_tooltip(scene):
    state = scene.poselab
    groups = [state, state.shape, state.importing, state.recording, state.resampling, state.rendering]
    operators = [getattr(bpy.ops.poselab, name).get_rna_type() for name in dir(bpy.ops.poselab)]
    fields = [field for owner in [*(group.bl_rna for group in groups), *operators] for field in owner.properties]
    shown = [field for field in fields if field.is_runtime and not field.is_hidden and field.type != "POINTER"]
    assert len(shown) > 80
    assert [field.identifier for field in shown if not field.description] == []


def test_a_stopped_render_reports_progress_and_leaves_an_unfinished_dataset(scene, poses, tmp_path):
    job = Job()
    save_library(poses, job.folder / POSES)
    settings = RenderSettings(images=1_000_000, bodies="reference")
    job.start("render_poses", output=str(tmp_path / "dataset"), settings=settings, overwrite=False)
    try:
        while not job.has_ended() and (job.status != "Rendering" or job.fraction == 0):
            time.sleep(0.02)
    finally:
        job.close()
    assert job.was_stopped
    assert not job.folder.exists()
    assert list(tmp_path.glob("dataset/shard-*.npz"))
    with pytest.raises(FileError, match="unfinished"):
        Dataset(tmp_path / "dataset")
