"""Depth images as files: 16-bit or float PNG and TIFF, EXR, and NumPy arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np
from PIL import Image, UnidentifiedImageError

from poselab_core.datasets.settings import FrameSettings
from poselab_core.errors import FileError, PoseLabError
from poselab_core.imaging.camera import MAX_IMAGE_SIDE
from poselab_core.storage import atomic_write

DEPTH_SUFFIXES = (".png", ".tif", ".tiff", ".exr", ".npy")
MAX_EXR_CHANNELS = 16

_NO_READING_MM = 65535
"""Sensors that do not write zero for a missing reading write the largest number."""

_PLAUSIBLE_M = (0.1, 60.0)
"""Where a frame's median depth can lie. The ends are under a thousandfold apart, so no unit passes for the other."""

_NOT_DEPTH = "which has lost the distances; record 16-bit or float depth"


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise FileError(path, f"is larger than the limit of {MAX_IMAGE_SIDE} pixels a side") from error
    except UnidentifiedImageError as error:
        raise FileError(path, "is not a PNG or TIFF image that can be read") from error
    except (OSError, ValueError, EOFError, SyntaxError, RuntimeError, TypeError, TokenError) as error:
        reason = getattr(error, "strerror", None)
        raise FileError(path, reason.lower() if reason else f"is cut off or damaged ({error})") from error


def _check_size(path: Path, width: int, height: int) -> None:
    if not 1 <= min(width, height) <= max(width, height) <= MAX_IMAGE_SIDE:
        raise FileError(path, f"is {width} x {height} pixels; each side must be from 1 to {MAX_IMAGE_SIDE}")


def _open_picture(path: Path) -> Image.Image:
    return Image.open(path, formats=["PNG", "TIFF", "JPEG"])


def _open_array(path: Path) -> np.ndarray:
    """(H, W) or (N, H, W), mapped and so not yet read."""
    array = np.lib.format.open_memmap(path, mode="r")
    shape = array.shape[:-1] if array.ndim > 2 and array.shape[-1] == 1 else array.shape
    if array.dtype.kind not in "uif" or array.dtype.itemsize == 1:
        raise FileError(path, f"holds {array.dtype} values, not 16-bit or float depth")
    if len(shape) > 2 and shape[-1] in (3, 4):
        raise FileError(path, f"has {shape[-1]} channels, like a colour picture or a point cloud; depth has one")
    if len(shape) not in (2, 3):
        raise FileError(path, f"has the shape {array.shape}, not (height, width) or (frames, height, width)")
    _check_size(path, shape[-1], shape[-2])
    return array.reshape(shape)


def _read_exr(path: Path) -> np.ndarray:
    import OpenEXR

    with path.open("rb") as file:
        if file.read(4) != b"\x76\x2f\x31\x01":
            raise FileError(path, "is not an EXR image")
    parts = OpenEXR.File(str(path), header_only=True).parts
    for part in parts:
        first, last = part.header["dataWindow"]
        _check_size(path, int(last[0]) - int(first[0]) + 1, int(last[1]) - int(first[1]) + 1)
    if sum(len(part.header["channels"]) for part in parts) > MAX_EXR_CHANNELS:
        raise FileError(path, f"has more than the limit of {MAX_EXR_CHANNELS} channels")
    parts = OpenEXR.File(str(path), separate_channels=True).parts
    channels = {name: channel.pixels for part in parts for name, channel in part.channels.items() if name != "A"}
    if not channels:
        raise FileError(path, "is cut off or damaged")
    named = [pixels for name, pixels in channels.items() if name.rpartition(".")[2].lower() in ("z", "depth")]
    depth, *copies = named or channels.values()
    if not all(np.array_equal(depth, copy, equal_nan=True) for copy in copies):
        raise FileError(path, "is a colour picture: its channels differ, and no single one is named Z")
    return depth


def stack_size(path: Path) -> int | None:
    """How many frames a NumPy stack or a TIFF of several pages holds; None for a single image."""
    with _decoding(path):
        if path.suffix.lower() == ".npy":
            array = _open_array(path)
            return len(array) if array.ndim == 3 else None
        if path.suffix.lower() in (".tif", ".tiff"):
            with _open_picture(path) as picture:
                pages = getattr(picture, "n_frames", 1)
            return pages if pages > 1 else None
    return None


def read_values(path: Path, page: int | None = None, *, depth: bool = True) -> np.ndarray:
    """The (H, W) numbers of an image, or of one `page` of a stack. Eight bits are too few for `depth`."""
    with _decoding(path):
        if path.suffix.lower() == ".exr":
            return _read_exr(path)
        if path.suffix.lower() == ".npy":
            array = _open_array(path)
            return np.array(array if page is None else array[page])
        with _open_picture(path) as picture:
            picture.seek(page or 0)
            _check_size(path, *picture.size)
            if len(picture.getbands()) > 1:
                raise FileError(path, f"is a colour picture, {_NOT_DEPTH}" if depth else "must have one channel")
            if depth and picture.mode in ("1", "L", "P"):
                raise FileError(path, f"is an 8-bit picture, {_NOT_DEPTH}")
            return np.array(picture)


def to_millimetres(values: np.ndarray, settings: FrameSettings) -> np.ndarray:
    """uint16 depth from a frame's `values`, with 0 wherever they hold no reading."""
    readable = np.isfinite(values) & (values > 0)
    if values.dtype.kind != "f":
        readable &= values != _NO_READING_MM
    step_m = settings.depth_scale or {"m": 1.0, "mm": 0.001, "auto": None}[settings.units]
    readings = values[readable]
    if len(readings):
        # Renderers give empty space a huge depth, which says nothing about the unit.
        sample = readings[:: len(readings) // 1000 + 1].astype(np.float64)
        median = float(np.median(sample[sample < 1e6])) if (sample < 1e6).any() else None
        if step_m is None:
            step_m = 1.0 if values.dtype.kind == "f" and (median or 0) < _PLAUSIBLE_M[1] else 0.001
        if median and not _PLAUSIBLE_M[0] <= median * step_m <= _PLAUSIBLE_M[1]:
            raise PoseLabError(
                f"the median depth is {median * step_m:.3g} m when a step is read as {step_m:g} m;"
                " state the unit with --units or --depth-scale",
            )
    millimetres = np.rint(readings.astype(np.float64).clip(max=1e12) * (1000 * (step_m or 0)))
    depth_mm = np.zeros(values.shape, np.uint16)
    depth_mm[readable] = np.where(millimetres < _NO_READING_MM, millimetres, 0)
    return depth_mm


def write_png(path: Path, values: np.ndarray) -> None:
    """Write (H, W) uint8 or uint16 values, or (H, W, 3) colours."""
    with atomic_write(path) as file:
        Image.fromarray(values).save(file, "PNG", compress_level=3)


def write_exr(path: Path, depth_mm: np.ndarray) -> None:
    """Write depth as float metres in the channel Z."""
    import OpenEXR

    header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
    with atomic_write(path) as file:
        try:
            OpenEXR.File(header, {"Z": depth_mm.astype(np.float32) / np.float32(1000)}).write(file.name)
        except RuntimeError as error:
            raise FileError(path, f"cannot be written: {error}") from error
