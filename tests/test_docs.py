"""Runs the manual's examples as they are written, on small stand-ins for the data and with jobs cut down in size."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from poselab_batch.cli import build_app
from poselab_core.datasets.rendering import RenderJob
from poselab_core.imaging.settings import RenderSettings
from poselab_core.mocap.bvh_writer import write_bvh
from poselab_core.pipeline.render import render_dataset
from poselab_core.poses.library import load_library
from poselab_core.sampling.stratified import Sampler

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run_command(line):
    result = CliRunner().invoke(build_app(), shlex.split(line, comments=True)[1:], catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.fixture(scope="module")
def desk(workshop, tmp_path_factory):
    """What the examples expect to find."""
    folder = shutil.copytree(workshop, tmp_path_factory.mktemp("docs") / "desk")
    shutil.copy(folder / "poses.npz", folder / "resampled.npz")
    library = load_library(folder / "poses.npz")
    order = np.random.default_rng(0).permutation(len(library))
    for name, rows in (("train/yoga/01", order[:120]), ("train/walk/01", order[120:240]), ("test/01", order[240:])):
        write_bvh(folder / f"mocap/{name}.bvh", library.rotations[rows], library.joints[rows, 0], 3)
    run_command(f"poselab import {folder / 'mocap/train'} -o {folder / 'poses.npz'} --overwrite")
    render_dataset(library, folder / "few", RenderSettings(preset="benchmark", images=3))
    run_command(f"poselab export {folder / 'few'} -o {folder / 'frames'}")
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


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_every_example_runs(page, desk, small_jobs, tmp_path, monkeypatch):
    written = re.findall(r" -o (\S+)", "".join(code for _, code in examples(page)))
    shutil.copytree(desk, tmp_path / "desk", ignore=lambda folder, names: written if folder == str(desk) else [])
    monkeypatch.chdir(tmp_path / "desk")
    for language, code in examples(page):
        if language == "python":
            exec(code, {})
        elif language == "toml" and (name := re.match(r"# (\S+\.toml)", code)):
            Path(name[1]).write_text(code)
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                if line.startswith("poselab "):
                    run_command(line)
                else:
                    assert line.split("#")[0].strip() in (ROOT / ".ci/run").read_text(), f"nothing runs: {line}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], heading
