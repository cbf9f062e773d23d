"""Build the Blender extension: one zip for each platform and Python, with its wheels inside.

python -m tools.build_addon [--platform windows-x64 ...] [--python 3.13 ...] [-o dist]
"""

import argparse
import platform
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import NamedTuple

import tomli_w

ROOT = Path(__file__).resolve().parent.parent
ADDON = ROOT / "blender_addon"
MANIFEST = "blender_manifest.toml"

BUNDLED = ("numba", "openexr", "pillow", "pydantic", "scipy", "tomli-w", "zstandard")
"""What the add-on and its workers import. NumPy is Blender's own."""


class Blenders(NamedTuple):
    """The Blender releases that share a Python."""

    first: str
    before: str | None
    numpy: str
    """The oldest that any of them ships; the bundled wheels must accept it."""


# Debian builds 4.3 against its own Python 3.13.
BLENDERS = {"3.11": Blenders("4.5.0", "5.1.0", "1.26.4"), "3.13": Blenders("4.3.0", None, "2.2.4")}

# The oldest system that Blender still runs on decides each wheel tag.
PLATFORMS = {
    "linux-x64": [f"manylinux_2_{minor}_x86_64" for minor in range(28, 16, -1)] + ["manylinux2014_x86_64"],
    "linux-arm64": [f"manylinux_2_{minor}_aarch64" for minor in range(28, 16, -1)] + ["manylinux2014_aarch64"],
    "windows-x64": ["win_amd64"],
    "macos-arm64": ["macosx_12_0_arm64"],
    "macos-x64": ["macosx_12_0_x86_64"],
}


def this_platform() -> str:
    system = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform)
    return f"{system}-{'arm64' if platform.machine().lower() in ('arm64', 'aarch64') else 'x64'}"


def pip(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments], check=True)


def build_core_wheel(project: dict, scratch: Path) -> Path:
    """A wheel of the core and its presets alone, which needs only the bundled libraries."""
    source = scratch / "core"
    for package, folder in (("poselab_core", "poselab_core"), ("poselab_presets", "presets")):
        shutil.copytree(ROOT / folder, source / package, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    wanted = [need for need in project["project"]["dependencies"] if need.split(">")[0] in BUNDLED]
    description = {"name": "poselab-core", "version": project["project"]["version"], "dependencies": wanted}
    settings = {"packages": {"find": {}}, "package-data": {"*": ["**/*"]}}
    recipe = {"build-system": project["build-system"], "project": description, "tool": {"setuptools": settings}}
    (source / "pyproject.toml").write_text(tomli_w.dumps(recipe), encoding="utf-8")
    pip("wheel", "--no-deps", "--wheel-dir", scratch, source)
    return next(scratch.glob("poselab_core-*.whl"))


def gather_wheels(core: Path, system: str, python: str, folder: Path) -> list[Path]:
    tags = [f"--platform={tag}" for tag in PLATFORMS[system]]
    numpy = f"numpy=={BLENDERS[python].numpy}"
    pip("download", "--only-binary=:all:", f"--python-version={python}", *tags, "--dest", folder, core, numpy)
    return sorted(wheel for wheel in folder.glob("*.whl") if not wheel.name.startswith("numpy-"))


def write_zip(path: Path, version: str, system: str, python: str, wheels: list[Path]) -> None:
    blenders = BLENDERS[python]
    manifest = {
        "version": version,
        "blender_version_min": blenders.first,
        **({"blender_version_max": blenders.before} if blenders.before else {}),
        "platforms": [system],
        "wheels": [f"./wheels/{wheel.name}" for wheel in wheels],
        **tomllib.loads((ADDON / MANIFEST).read_text(encoding="utf-8")),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(MANIFEST, tomli_w.dumps(manifest))
        for file in [*sorted(ADDON.rglob("*.py")), ADDON / "LICENSE"]:
            archive.write(file, file.relative_to(ADDON))
        for wheel in wheels:
            archive.write(wheel, f"wheels/{wheel.name}", zipfile.ZIP_STORED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--platform", nargs="+", choices=PLATFORMS, default=[this_platform()], help="default: this one")
    parser.add_argument(
        "--python", nargs="+", choices=BLENDERS, default=list(BLENDERS), help="Blender's; default: both"
    )
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist", help="folder of the zips; default: dist")
    options = parser.parse_args()

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    version = project["project"]["version"]
    with tempfile.TemporaryDirectory() as scratch:
        core = build_core_wheel(project, Path(scratch))
        for system in options.platform:
            for python in options.python:
                path = options.output / f"poselab-{version}-{system}-python{python}.zip"
                wheels = gather_wheels(core, system, python, Path(scratch, system, python))
                write_zip(path, version, system, python, wheels)
                print(f"{path} ({path.stat().st_size / 1e6:.0f} MB)")


if __name__ == "__main__":
    main()
