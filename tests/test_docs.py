"""Runs the manual's examples as they are written, on small stand-ins for the data and with jobs cut down in size.

A command in a fence of any language is run. One in prose may be a fragment, so it is checked against the real options.
Of the benchmarks and tools named in prose, which take minutes, only the arguments are parsed.
"""

import argparse
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import typer
from mocap.performers import acclaim_texts, exercise
from typer.testing import CliRunner

from poselab_batch.cli import build_app
from poselab_core.datasets.dataset import Dataset
from poselab_core.datasets.rendering import RenderJob
from poselab_core.imaging.settings import RenderSettings
from poselab_core.mocap.bvh_writer import write_bvh
from poselab_core.pipeline.render import render_dataset
from poselab_core.poses.library import load_library
from poselab_core.sampling.stratified import Sampler

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(poselab|python|make|pip|pytest|blender) ")


def fences(page):
    return FENCE.findall(page.read_text())


def fenced_commands(language, code):
    lines = [line.strip().removeprefix("$ ") for line in code.replace("\\\n", "").splitlines()]
    wanted = [
        line for line in lines if language == "sh" or (language not in ("python", "toml") and COMMAND.match(line))
    ]
    return [words for line in wanted if (words := shlex.split(line, comments=True))]


def needs_blender(words):
    return words[0] == "blender" or bool({"--scene", "cycles"} & set(words))


def poselab(*arguments):
    result = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, f"{arguments}\n{result.output}"


def check_options(name=None, *words):
    group = typer.main.get_command(build_app())
    if name in (None, "COMMAND", "--help", "--version"):
        return
    known = {option for each in group.commands[name].params for option in (*each.opts, *each.secondary_opts)}
    assert {word for word in words if re.match("--?[a-z]", word)} <= known | {"--help"}


class Mirror(BaseHTTPRequestHandler):
    """CMU's site, with one clip for any subject."""

    def do_GET(self):
        subject = self.path.rpartition("=")[2].zfill(2)
        links = "".join(f'<a href="/subjects/{subject}/{subject}{end}">file</a>' for end in (".asf", "_01.amc"))
        files = dict(zip((".asf", ".amc"), acclaim_texts(exercise(8)), strict=True))
        content = files.get(self.path[-4:], links).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content)


class Parsed(Exception):
    pass


def parse_script(*words):
    """Start a script, and stop it once it has accepted its arguments."""
    path = ROOT / (f"{words[1].replace('.', '/')}.py" if words[0] == "-m" else words[0])
    if "sys.argv[" in path.read_text():  # It has no options to get wrong.
        return
    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser):
        parse(parser, words[2:] if words[0] == "-m" else words[1:])
        raise Parsed

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Parsed):
        patch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
        patch.setattr(sys, "path", [str(path.parent), str(ROOT), *sys.path])
        runpy.run_path(str(path), run_name="__main__")


def check(words):
    """Everything that a command names exists."""
    match words:
        case ["poselab", *rest] | ["blender", "--command", "poselab", *rest]:
            check_options(*rest)
        case ["python", *rest]:
            parse_script(*rest)
        case ["make", target, *_]:
            assert re.search(f"^{target}:", (ROOT / "Makefile").read_text(), re.MULTILINE)
        case ["pip", "install", *rest]:
            extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
            assert set(re.findall(r"\w+", rest[-1].partition("[")[2].partition("]")[0])) <= set(extras)
        case ["pytest", *rest]:
            assert all((ROOT / word).exists() for word in rest if word.startswith("tests"))
        case _:
            assert words[:2] == ["blender", "--background"], f"nothing checks: {words}"


def run(words):
    match words:
        case ["poselab", "download", *rest]:
            with HTTPServer(("127.0.0.1", 0), Mirror) as server, pytest.MonkeyPatch.context() as patch:
                patch.setenv("no_proxy", "127.0.0.1")
                threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
                poselab("download", *rest, "--site", f"http://127.0.0.1:{server.server_port}")
                server.shutdown()
        case ["poselab", *rest]:
            poselab(*rest)
        case ["python", script, *rest]:
            subprocess.run([sys.executable, ROOT / script, *rest, "--count", "8"], check=True)
        case ["make", target, *_]:
            script = re.sub(r"#.*", "", (ROOT / ".ci/run").read_text())
            assert re.search(rf"\bmake {target}\b", script), f"CI does not run: {words}"
        case _:
            check(words)


@pytest.fixture(scope="module")
def desk(workshop, tmp_path_factory):
    """What the examples expect to find."""
    folder = shutil.copytree(workshop, tmp_path_factory.mktemp("docs") / "desk")
    shutil.copy(folder / "poses.npz", folder / "resampled.npz")
    library = load_library(folder / "poses.npz")
    order = np.random.default_rng(0).permutation(len(library))
    clips = ("train/yoga/01", "train/yoga/02", "train/walk/01", "test/01")
    for name, rows in zip(clips, np.split(order, [90, 130, 240]), strict=True):
        write_bvh(folder / f"mocap/{name}.bvh", library.rotations[rows], library.joints[rows, 0], 3)
    poselab("import", folder / "mocap/train", "-o", folder / "poses.npz", "--overwrite")
    render_dataset(library, folder / "few", RenderSettings(preset="benchmark", images=3))
    poselab("export", folder / "few", "-o", folder / "frames")
    return folder


@pytest.fixture
def small_jobs(monkeypatch):
    start_job, start_sampler = RenderJob.__init__, Sampler.__init__

    def start_small_job(job, library, settings, *others):
        start_job(job, library, settings.replace(images=min(settings.images, 40)), *others)

    def start_small_sampler(sampler, library, steering, strata, settings, *others):
        start_sampler(
            sampler,
            library,
            steering,
            strata,
            settings if settings.fill_ratio else settings.replace(count=200),
            *others,
        )

    monkeypatch.setattr(RenderJob, "__init__", start_small_job)
    monkeypatch.setattr(Sampler, "__init__", start_small_sampler)


@pytest.mark.parametrize("page", [page for page in PAGES if fences(page)], ids=lambda page: page.name)
def test_every_example_runs(page, desk, small_jobs, tmp_path, monkeypatch):
    written = re.findall(r" -o (\S+)", "".join(code for _, code in fences(page)))
    shutil.copytree(desk, tmp_path / "desk", ignore=lambda folder, names: written if folder == str(desk) else [])
    monkeypatch.chdir(tmp_path / "desk")
    for language, code in fences(page):
        if language == "python":
            exec(code, {})
        elif language == "toml":
            assert tomllib.loads(code)
            if name := re.match(r"# (\S+\.toml)", code):
                Path(name[1]).write_text(code)
        for words in fenced_commands(language, code):
            if not needs_blender(words):
                run(words)


@pytest.mark.parametrize(
    "words",
    [words for page in PAGES for fence in fences(page) for words in fenced_commands(*fence) if needs_blender(words)],
    ids=" ".join,
)
def test_every_example_for_blender_runs(words, workshop, tmp_path, monkeypatch):
    bpy = pytest.importorskip("bpy", exc_type=ImportError)
    import poselab_blender
    from poselab_blender.background import run_command

    monkeypatch.chdir(tmp_path)
    shutil.copy(workshop / "poses.npz", tmp_path)
    bpy.ops.wm.read_factory_settings(use_empty=True)
    poselab_blender.register()
    try:
        bpy.ops.poselab.add_body()
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "studio.blend"))
        arguments = [*words[words.index("poselab") + 1 :], "--images", "2"]
        if words[0] == "blender":
            # The module has no command line; this is the function that Blender hands the arguments to.
            assert run_command(arguments) == 0
        else:
            poselab(*arguments)
    finally:
        poselab_blender.unregister()
    assert len(Dataset(words[words.index("-o") + 1])) == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_in_prose_is_understood(page):
    for span in re.findall(r"`([^`]+)`", FENCE.sub("", page.read_text())):
        if COMMAND.match(span := " ".join(span.split())):
            check(shlex.split(span))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], heading
