import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from poselab_batch.cli import COMMANDS, build_app, main
from poselab_core.datasets.dataset import Dataset
from poselab_core.poses.library import load_library, save_library
from poselab_core.presets import preset_table


def output_of(*arguments):
    result = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_help_needs_no_numerical_library():
    code = "import sys; from poselab_batch.cli import build_app; build_app(); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


UNITS = {"m": "in metres", "cm": "in centimetres", "deg": "in degrees", "gb": "in gigabytes", "fps": "second"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_shows_its_help_unit_and_default(name):
    shown = " ".join(output_of(name, "--help").partition("Options:")[2].split()) + " "
    parameters = typer.main.get_command(build_app()).commands[name].params
    assert all(parameter.help for parameter in parameters)
    options = [each for each in parameters if each.opts[0].startswith("-")]
    starts = [re.search(rf"(?<!\S){each.opts[0]} ", shown).start() for each in options]
    for option, start, end in zip(options, starts, [*starts[1:], shown.index("-h, --help")], strict=True):
        text = shown[start:end]
        # A plain switch is off, and an extra output is not written, unless given.
        if not (option.is_flag and not option.secondary_opts) and not option.help.startswith("Also "):
            assert re.search(r"\[required\]|\[default: |Unset: ", text), text
        if unit := UNITS.get(option.name.rpartition("_")[2]):
            assert unit in text, text
        elif "<float>" in text:
            assert re.search(r"(?i)\b(share|in pixels|in cells|metres)\b", text), text


def test_help_lists_every_preset_and_has_no_cut_summary():
    assert all(name in output_of("render", "--help") for name in preset_table("render.toml"))
    assert "..." not in output_of("--help").partition("Commands:")[2]
    assert output_of("--version") == f"PoseLab {version('poselab-depth')}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("import missing.bvh -o out", "missing.bvh: no such file"),
        ("import empty.bvh -o out", "empty.bvh: .*empty"),
        ("resample empty.bvh -o out", "empty.bvh: is empty"),
        ("render cut.npz -o out", "cut.npz: is cut off"),
        ("render {0}/model.npz -o out", "model.npz: is a model, not a pose library"),
        ("render {0}/poses.npz -o out --sensor kinekt_v1", "did you mean 'kinect_v1'"),
        ("render {0}/poses.npz -o out --heading-deg 400", "--heading-deg: .*180"),
        ("render {0}/poses.npz -o out --shard 3/2", "must be I/N"),
        ("train {0}/poses.npz -o out", "poses.npz: is a pose library"),
        ("train {0}/dataset -o cut.npz", "cut.npz: exists already"),
        ("evaluate {0}/poses.npz {0}/dataset", "is a pose library, not a model"),
        ("evaluate {0}/model.npz {0}/model.npz {0}/dataset", "model.npz: is named twice"),
        ("info {0}/model.npz --against {0}/poses.npz", "model.npz: is not a pose library"),
        ("run missing.toml", "missing.toml: no such file"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(workshop, tmp_path, monkeypatch, capsys, arguments, message):
    (tmp_path / "empty.bvh").touch()
    (tmp_path / "cut.npz").write_bytes((workshop / "poses.npz").read_bytes()[:5000])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["poselab", *(word.format(workshop) for word in arguments.split())])
    monkeypatch.setattr(signal, "signal", lambda number, handler: None)
    with pytest.raises(SystemExit, match=f"^poselab: .*{message}"):
        main()
    assert not capsys.readouterr().out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cut.npz", "empty.bvh"]


def test_a_recipe_ends_in_a_report_and_a_second_run_does_nothing(workshop, tmp_path):
    library = load_library(workshop / "poses.npz")
    sources = {"source_files": ("<script>a/1.bvh", "b/2.bvh"), "source_index": np.arange(len(library)) % 2}
    save_library(replace(library, **sources), tmp_path / "poses.npz")
    (tmp_path / "tiny.toml").write_text(
        'title = "<b>Mine</b>"\n[poses]\nlibrary = "poses.npz"\n[resample]\ncount = 400\nweights = "b=2"\n'
        '[render]\nimages = 500\nbodies = "paper"\n[train]\npreset = "quick"\n'
        '[evaluate]\nlibrary = "poses.npz"\nmethod = "offsets"\n'
    )
    first = output_of("run", tmp_path / "tiny.toml")
    page = (tmp_path / "tiny-run/report.html").read_text()
    assert "&lt;b&gt;Mine" in page and "&lt;script&gt;a" in page and "<script>" not in page
    assert "Training used 300 of the test poses" in page and "shifted the shares" in page
    assert page.count('src="data:image/png') == page.count("src=") == 4

    written = {path: path.stat().st_mtime_ns for path in (tmp_path / "tiny-run").rglob("*.[nj]*")}
    assert output_of("run", tmp_path / "tiny.toml") == first
    assert {path: path.stat().st_mtime_ns for path in written} == written

    results = tmp_path / "tiny-run"
    scored = output_of("evaluate", results / "model.npz", results / "benchmark", "--method", "offsets", "--json")
    assert json.loads(scored) == json.loads((tmp_path / "tiny-run/summary.json").read_text())["scores"]


def test_several_models_are_scored_side_by_side_on_the_same_images(workshop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output_of("render", workshop / "poses.npz", "-o", "few", "--images", 30, "--bodies", "paper", "--seed", 1)
    models = ["_<i>$\\weak$.npz", str(workshop / "model.npz")]
    output_of("train", "few", "-o", models[0], "--preset", "quick", "--pixels", 5)
    options = ["few", "--method", "offsets"]
    alone = {model: json.loads(output_of("evaluate", model, *options, "--json")) for model in models}
    assert json.loads(output_of("evaluate", *models, *options, "--json")) == alone

    text = output_of("evaluate", *models, *options, "--report", "both.html")
    weak, strong = (100 * scores["by_type"]["3"]["within_10cm"] for scores in alone.values())
    assert re.search(rf"Type III \(floor\) +{weak:.1f} +{strong:.1f} +\+{strong - weak:.1f}\n", text)
    page = (tmp_path / "both.html").read_text()
    assert f"<td>+{strong - weak:.1f}</td>" in page and "&lt;i&gt;" in page and "<i>" not in page


def test_info_describes_each_kind_of_file(workshop):
    facts = [json.loads(output_of("info", workshop / name, "--json")) for name in ("poses.npz", "dataset", "model.npz")]
    assert (facts[0]["poses"], facts[1]["images"], facts[2]["trees"]) == (300, 900, 2)


def render_command(workshop, folder):
    return ["render", workshop / "poses.npz", "-o", folder, "--images", "900", "--bodies", "paper", "--workers", "1"]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_killed_render_resumes_to_the_same_arrays(workshop, tmp_path, ending):
    arguments = render_command(workshop, tmp_path)
    process = subprocess.Popen([sys.executable, "-m", "poselab_batch", *arguments], stderr=subprocess.PIPE, text=True)
    while not list(tmp_path.glob("shard-*")) and process.poll() is None:
        time.sleep(0.002)
    process.send_signal(ending)
    assert "Traceback" not in process.communicate()[1]
    output_of(*arguments)
    assert Dataset(tmp_path).identity == Dataset(workshop / "dataset").identity
    assert len(list(tmp_path.iterdir())) == 5


def test_a_write_that_fails_is_reported_and_resumed(poselab, workshop, tmp_path):
    folder = shutil.copytree(workshop / "dataset", tmp_path / "dataset")
    sorted(folder.glob("shard-*"))[2].unlink()
    arguments = render_command(workshop, folder)
    full = poselab(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)))
    assert full.returncode == 1 and "cannot be written" in full.stderr
    assert len(list(folder.iterdir())) == 4
    output_of(*arguments)
    assert Dataset(folder).identity == Dataset(workshop / "dataset").identity


@pytest.mark.parametrize("command", ["import", "render"])
def test_a_blender_module_that_cannot_load_is_explained(poselab, workshop, tmp_path, command):
    (tmp_path / "bpy.py").write_text("raise ImportError('libXi.so.6: cannot open shared object file')")
    (tmp_path / "take.fbx").write_bytes(b"Kaydara FBX Binary")
    source = [tmp_path / "take.fbx"] if command == "import" else [workshop / "poses.npz", "--engine", "cycles"]
    done = poselab(command, *source, "-o", tmp_path / "out.npz", env={**os.environ, "PYTHONPATH": str(tmp_path)})
    assert done.returncode == 1
    assert "libXi.so.6" in done.stderr and "apt install" in done.stderr and "Traceback" not in done.stderr
