"""What the benchmark commands share: their inputs, their options and their tables."""

import argparse
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from benchmarks.timing import command


class Bench:
    """The inputs that benchmarks share, made on first use and kept in the scratch folder."""

    def __init__(self, data: Path, scratch: Path) -> None:
        self.data, self.mocap, self.depth, self.scratch = data, data / "mocap", data / "depth", scratch

    def made(self, name: str, *arguments: str | int | Path) -> Path:
        command(*arguments, "-o", self.scratch / name, "--overwrite")
        return self.scratch / name

    def fresh(self, name: str) -> Path:
        path = self.scratch / name
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        return path

    @cached_property
    def captured(self) -> Path:
        return self.made("train.npz", "import", self.mocap / "train")

    @cached_property
    def poses(self) -> Path:
        return self.made("resampled.npz", "resample", self.captured)

    @cached_property
    def benchmark(self) -> Path:
        return self.made(
            "benchmark", "render", self.made("test.npz", "import", self.mocap / "test"), "--preset", "benchmark"
        )

    def dataset(self, images: int) -> Path:
        return self.made(f"images-{images}", "render", self.poses, "--images", images)

    @cached_property
    def model(self) -> Path:
        return self.made("model.npz", "train", self.dataset(40_000))


Section = Callable[[Bench], Iterable[Sequence[str]]]
"""Measures one table, and gives its heading and then its rows."""


def print_tables(description: str, sections: Mapping[str, Section], on_request: Sequence[str] = ()) -> None:
    """Run the sections that the command line names, or else all but those `on_request`, and print them as Markdown."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    usual = [name for name in sections if name not in on_request]
    parser.add_argument("--only", nargs="+", choices=sections, default=usual, help=f"default: {' '.join(usual)}")
    parser.add_argument("--scratch", type=Path, help="a folder that keeps the inputs for another run")
    options = parser.parse_args()
    if "POSELAB_TEST_DATA" not in os.environ:
        parser.error("set POSELAB_TEST_DATA to a folder with mocap/, rigs/ and depth/")
    with tempfile.TemporaryDirectory() as temporary:
        bench = Bench(Path(os.environ["POSELAB_TEST_DATA"]), options.scratch or Path(temporary))
        for name in options.only:
            heading, *rows = (f"| {' | '.join(row)} |" for row in sections[name](bench))
            print(heading, "|---" * (heading.count("|") - 1) + "|", *rows, "", sep="\n", flush=True)
