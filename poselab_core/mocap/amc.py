"""Reading Acclaim motion files, and finding the skeleton that each belongs to."""

import math
import os
import re
from pathlib import Path

import numpy as np

from poselab_core.jit import kernel
from poselab_core.mocap.asf import AcclaimSkeleton
from poselab_core.mocap.channels import pose_channels
from poselab_core.mocap.scanning import is_digit, line_starts, next_line, scan_numbers, word_end
from poselab_core.mocap.settings import MAX_FPS
from poselab_core.mocap.source import (
    MAX_FRAMES,
    MAX_HEADER_BYTES,
    MotionError,
    SourceMotion,
    SourcePoses,
    check_frame_count,
)

USUAL_FPS = 120.0
"""The format has no rate of its own; this is that of the CMU and HDM05 databases."""

_COMMENT, _KEYWORD, _UPPER_A, _UPPER_Z = b"#:AZ"
_RATE = re.compile(rb":SAMPLES-PER-SECOND\s+(\d{1,9}(?:\.\d{1,9})?)", re.IGNORECASE)


def find_asf(path: Path) -> Path:
    """The skeleton beside an AMC file: the only one, or the one whose name starts the motion's (`02.asf`, `02_01.amc`).

    The path in the file's header is ignored, since it is that of the studio's machine.
    """
    beside = sorted(name for name in os.listdir(path.parent) if name.lower().endswith(".asf") and name[0] != ".")  # noqa: PTH208
    matching = [name for name in beside if re.match(rf"{re.escape(name[:-4])}(?!\d)", path.stem, re.IGNORECASE)]
    if matching or len(beside) == 1:
        return path.with_name(max(matching or beside, key=len))
    if beside:
        raise MotionError(f"could belong to several ASF skeletons; name the right one {path.stem}.asf")
    raise MotionError("needs its ASF skeleton file in the same folder")


@kernel
def _name_key(text: np.ndarray, start: int, end: int) -> int:
    """A hash of a word that ignores case."""
    key = 0
    for at in range(start, end):
        key = (key * 257 + text[at] + (32 if _UPPER_A <= text[at] <= _UPPER_Z else 0)) & (2**54 - 1)
    return key


@kernel
def _scan_frames(
    text: np.ndarray, starts: np.ndarray, keys: np.ndarray, ranges: np.ndarray, table: np.ndarray, filled: np.ndarray
) -> int:
    """Fill `table`, and count in `filled` each frame's values. Returns where a line does not fit, or -1."""
    for row in range(len(starts)):
        at = next_line(text, starts[row])
        while at < len(text) and not is_digit(text[at]):
            if text[at] != _COMMENT and text[at] != _KEYWORD:
                end = word_end(text, at)
                key = _name_key(text, at, end)
                bone = min(np.searchsorted(keys, key), len(keys) - 1)
                values = table[row, ranges[bone, 0] : ranges[bone, 1]]
                if keys[bone] != key or scan_numbers(text, end, values) != len(values):
                    return at
                filled[row] += len(values)
                at = end
            at = next_line(text, at)
    return -1


def parse_amc(content: bytes, asf: AcclaimSkeleton) -> SourceMotion:
    """The motion in an AMC file. Only the places of the frames are read until some are asked for."""
    # With a line end in front, a frame number on the first line is found like any other.
    content = b"\n" + content.removeprefix(b"\xef\xbb\xbf")
    text = np.frombuffer(content, np.uint8)
    starts = line_starts(text, 0, MAX_FRAMES + 1, True)
    if not len(starts):
        raise MotionError("is not an AMC file, or is cut off: it has no frames")
    check_frame_count(len(starts))
    header = content[: min(starts[0], MAX_HEADER_BYTES)].upper()
    unit_rad = 1.0 if b":RADIANS" in header else math.pi / 180 if b":DEGREES" in header else asf.unit_rad
    keys = np.array([_name_key(np.frombuffer(name.encode(), np.uint8), 0, len(name.encode())) for name in asf.columns])
    order = np.argsort(keys)
    keys, ranges = keys[order], np.array(list(asf.columns.values()))[order]

    def read_table(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        table, filled = np.zeros((len(frames), ranges.max())), np.zeros(len(frames), np.int64)
        fault = _scan_frames(text, starts[frames], keys, ranges, table, filled)
        if fault >= 0:
            line = content[fault : fault + 60].splitlines()[0].decode("utf-8", "replace")
            raise MotionError(f"is cut off, damaged or made for another skeleton: the line {line!r} does not fit")
        return table, filled

    # Bones that never move may be left out, so the first frames say how much a whole frame holds.
    ends = read_table(np.array([0, min(1, len(starts) - 1), len(starts) - 1]))[1]
    whole = ends.max() if len(starts) > 1 else ranges.max()
    if ends[-1] < whole or whole == 0:
        raise MotionError(f"is cut off inside frame {len(starts) - 1}")

    def read(frames: np.ndarray) -> SourcePoses:
        table, filled = read_table(frames)
        table[filled != whole] = np.nan
        return pose_channels(asf.channels, table, unit_rad)

    rate = _RATE.search(header)
    fps = float(rate[1]) if rate else USUAL_FPS
    return SourceMotion(asf.skeleton, len(starts), fps if 0 < fps <= MAX_FPS else None, read)
