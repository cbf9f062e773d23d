"""Access to the data files in `poselab_presets`."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import poselab_presets


def preset_path(name: str) -> Path:
    """Where a data file such as `bodies/template.npz` is installed."""
    return Path(poselab_presets.__file__).parent / name


@cache
def preset_table(name: str) -> dict[str, Any]:
    """A TOML data file. The result is shared, so do not change it."""
    return tomllib.loads(preset_path(name).read_text(encoding="utf-8"))
