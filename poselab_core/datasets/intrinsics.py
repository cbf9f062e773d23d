"""A recording's intrinsics: from its camera.json, a sensor preset, or the settings."""

import json
from pathlib import Path
from typing import Any

from poselab_core.datasets.settings import FrameSettings
from poselab_core.errors import FileError, PoseLabError
from poselab_core.imaging.camera import Intrinsics, parse_intrinsics, sensor_intrinsics

CAMERA_FILE = "camera.json"

_LENS = ("fx", "fy", "cx", "cy")


def read_camera(path: Path) -> Intrinsics:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, value in pairs:
            if key.lower() in Intrinsics._fields and key.lower() in values and values[key.lower()] != value:
                raise PoseLabError(f"the camera's '{key}' is given twice")
            values[key.lower()] = value
        return values

    try:
        return parse_intrinsics(json.loads(path.read_bytes(), object_pairs_hook=without_repeats))
    except OSError as error:
        raise FileError(path, (error.strerror or "cannot be read").lower()) from error
    except (ValueError, RecursionError) as error:
        raise FileError(path, f"is not valid JSON ({error})") from error
    except PoseLabError as error:
        raise FileError(path, str(error)) from error


def _sensor_at(name: str, frame: Path, width: int, height: int) -> Intrinsics:
    """A preset's lens at another resolution of the same view."""
    preset = sensor_intrinsics(name)
    zoom = width / preset.width
    if abs(zoom * preset.height - height) > 1:
        raise FileError(
            frame, f"is {width} x {height} pixels, not the shape of {name}'s {preset.width} x {preset.height}"
        )
    centre = ((preset.cx + 0.5) * zoom - 0.5, (preset.cy + 0.5) * zoom - 0.5)
    return Intrinsics(width, height, preset.fx * zoom, preset.fy * zoom, *centre)


def find_intrinsics(frame: Path, width: int, height: int, settings: FrameSettings) -> Intrinsics:
    """Of the camera that took a `frame` of this size."""
    lens = {key: getattr(settings, key) for key in _LENS if getattr(settings, key) is not None}
    camera_file = Path(settings.camera or frame.parent / CAMERA_FILE)
    if settings.camera and settings.sensor:
        raise PoseLabError("give either --camera or --sensor, not both")
    if len(lens) == len(_LENS):
        return parse_intrinsics({"width": width, "height": height, **lens})
    if settings.sensor:
        known = _sensor_at(settings.sensor, frame, width, height)
    elif settings.camera or camera_file.exists():
        known = read_camera(camera_file)
    else:
        missing = " ".join(f"--{key}" for key in _LENS if key not in lens)
        raise FileError(
            frame.parent,
            f"has no {CAMERA_FILE}, so the intrinsics are missing; add one, or give --sensor or {missing}",
        )
    return parse_intrinsics(known._asdict() | lens)
