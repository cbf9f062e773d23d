"""Reading Biovision Hierarchy files."""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from poselab_core.mocap.channels import POSITION, ROTATION, Channels, build_rig, pose_channels
from poselab_core.mocap.scanning import NOT_A_NUMBER, line_starts, scan_rows
from poselab_core.mocap.settings import MAX_FPS
from poselab_core.mocap.source import (
    MAX_FRAMES,
    MAX_HEADER_BYTES,
    MotionError,
    SourceMotion,
    SourcePoses,
    SourceSkeleton,
    check_frame_count,
)
from poselab_core.skeleton.rotations import IDENTITY

_KINDS = {
    f"{axis}{word}": kind + index
    for word, kind in (("position", POSITION), ("rotation", ROTATION))
    for index, axis in enumerate("xyz")
}
_UNUSED_KINDS = ("xscale", "yscale", "zscale")
_MOTION = re.compile(rb"\}\s*MOTION\b", re.IGNORECASE)
_TIMING = re.compile(rb"\s*Frames\s*:?\s*(\d{1,18})\s+Frame\s*Time\s*:?[ \t]*(\S*)", re.IGNORECASE)
# A name runs to the end of its line, spaces included.
_TOKEN = re.compile(r"\b(ROOT|JOINT)\b[ \t]*([^\r\n{]*)|[{}]|#[^\r\n]*|[^\s{}]+", re.IGNORECASE)
# Position channels replace a root's offset. Without it, the headers of a performer's clips are equal and parsed once.
_ROOT_OFFSET = re.compile(rb"\A([^{]*\{\s*OFFSET)(?:\s+[-+.\deE]+){3}(\s+CHANNELS 6 Xposition Yposition Zposition)")
_MAX_TRAILING_LINES = 1000
_RATE_TOLERANCE = 2e-3
"""Frame times are printed to as few as three digits (0.00833), which would drift by a frame in 20 seconds."""


def parse_bvh(content: bytes) -> SourceMotion:
    """The motion in a BVH file. Only the hierarchy and the places of the rows are read until frames are asked for."""
    if b"HIERARCHY" not in content[:4096].upper():
        raise MotionError("is not a BVH file: it does not start with HIERARCHY")
    motion = _MOTION.search(content, 0, MAX_HEADER_BYTES)
    if not motion:
        if len(content) > MAX_HEADER_BYTES:
            raise MotionError(f"has no MOTION section within the limit of {MAX_HEADER_BYTES // 2**20} MB")
        raise MotionError("is cut off: it has no MOTION section")
    skeleton, channels, width = _parse_hierarchy(_ROOT_OFFSET.sub(rb"\1 0 0 0\2", content[: motion.start() + 1], 1))
    timing = _TIMING.match(content, motion.end())
    if not timing:
        raise MotionError("is cut off or damaged: MOTION is not followed by 'Frames:' and 'Frame Time:'")
    declared = int(timing[1])
    text = np.frombuffer(content, np.uint8)
    starts = _find_rows(text, timing.end(), width, declared)

    def read_table(frames: np.ndarray) -> np.ndarray:
        table = np.empty((len(frames), width))
        counts = scan_rows(text, starts[frames], table)
        if (counts != width).any():
            row = np.argmax(counts != width)
            raise MotionError(_row_fault(frames[row], counts[row], width))
        return table

    # Up to three joints with positions are no more than the hips under reference nodes.
    has_positions = np.count_nonzero(channels.kinds < ROTATION) > 9
    if has_positions and _positions_are_relative(channels, read_table(np.array([len(starts) // 2]))[0]):
        channels = channels._replace(origins=channels.offsets * (channels.parents >= 0)[:, None])

    def read(frames: np.ndarray) -> SourcePoses:
        return pose_channels(channels, read_table(frames))

    notes = () if declared == len(starts) else (f"declares {declared} frames and holds {len(starts)}",)
    return SourceMotion(skeleton, len(starts), _frame_rate(timing[2]), read, notes=notes)


def _row_fault(frame: int, count: int, width: int) -> str:
    if count == NOT_A_NUMBER:
        return f"frame {frame} holds something that is not a number"
    return f"frame {frame} has {count} values for {width} channels"


def _find_rows(text: np.ndarray, at: int, width: int, declared: int) -> np.ndarray:
    """Where each frame starts. Stray lines may follow the last frame, but half a frame means that data is lost."""
    starts = line_starts(text, at, MAX_FRAMES + _MAX_TRAILING_LINES + 1, False)
    check_frame_count(max(len(starts) - _MAX_TRAILING_LINES, min(len(starts), 1)))
    row = np.empty((1, width))
    counts = []
    for line in range(len(starts) - 1, -1, -1)[:_MAX_TRAILING_LINES]:
        counts.append(scan_rows(text, starts[line : line + 1], row)[0])
        if counts[-1] == width:
            break
    else:
        raise MotionError(f"is cut off or damaged: {_row_fault(line, counts[-1], width)}")
    ends_inside_row = max(counts[:-1], default=0) > 0 or (len(counts) == 1 and text[-1] > ord(" "))
    if line + 1 < declared and ends_inside_row:
        raise MotionError(f"is cut off after {line + 1} of its {declared} frames")
    return starts[: line + 1]


def _frame_rate(frame_time: bytes) -> float | None:
    try:
        fps = 1 / float(frame_time)
    except (ValueError, ZeroDivisionError):
        return None
    if not 1 / MAX_FPS <= fps <= MAX_FPS:
        return None
    is_ntsc = abs(fps * 1.001 - round(fps)) < 2e-5 * fps
    return float(round(fps)) if abs(fps - round(fps)) < _RATE_TOLERANCE * fps and not is_ntsc else fps


def _positions_are_relative(channels: Channels, row: np.ndarray) -> bool:
    """Most exporters write a joint's whole offset into its position channels; some write only the change."""
    joints = np.repeat(np.arange(len(channels.parents)), np.diff(channels.first))
    moving = (channels.kinds < ROTATION) & (channels.parents[joints] >= 0)
    values, offsets = row[channels.columns[moving]], channels.offsets[joints[moving], channels.kinds[moving]]
    return np.count_nonzero(np.abs(values) < np.abs(values - offsets)) > np.count_nonzero(offsets) / 2


def _numbers(words: Iterator[re.Match[str]], count: int, keyword: str) -> list[float]:
    try:
        return [float(next(words)[0]) for _ in range(count)]
    except (ValueError, StopIteration):
        raise MotionError(f"is damaged: a number is missing after {keyword}") from None


@lru_cache(maxsize=64)  # the clips of a database share a few skeletons
def _parse_hierarchy(header: bytes) -> tuple[SourceSkeleton, Channels, int]:
    """The skeleton, its channels and the number of values in a frame."""
    names: list[str] = []
    parents: list[int] = []
    offsets: dict[int, list[float]] = {}
    channels: list[list[tuple[int, int]]] = []
    with_channels: set[int] = set()
    open_joints: list[int] = []
    pending: str | None = None
    width = 0
    words = _TOKEN.finditer(header.decode("utf-8-sig", "replace"))
    for token in words:
        word = token[0].lower()
        if token[1]:
            pending = token[2].strip() or "unnamed"
        elif word in ("end", "endsite"):
            pending = ""
        elif word == "{" and pending is not None:
            parents.append(open_joints[-1] if open_joints else -1)
            open_joints.append(len(names))
            names.append(pending)
            channels.append([])
            pending = None
        elif pending == "" or word.startswith("#") or (not names and word not in "{}"):
            continue
        elif not open_joints or pending is not None or word not in ("}", "offset", "channels"):
            raise MotionError(f"is damaged: unexpected {token[0][:40]!r} in its hierarchy")
        elif word == "}":
            open_joints.pop()
        elif word == "offset":
            offsets[open_joints[-1]] = _numbers(words, 3, "OFFSET")
        else:
            count = _numbers(words, 1, "CHANNELS")[0]
            if count not in range(10) or open_joints[-1] in with_channels:
                raise MotionError(f"is damaged: joint {names[open_joints[-1]]!r} has a faulty CHANNELS line")
            with_channels.add(open_joints[-1])
            for _ in range(int(count)):
                kind = next((match[0].lower() for match in words), "")
                if kind in _KINDS:
                    channels[open_joints[-1]].append((_KINDS[kind], width))
                elif kind not in _UNUSED_KINDS:
                    raise MotionError(f"is damaged: {kind[:40]!r} is not a channel")
                width += 1
    if open_joints or not width:
        raise MotionError(
            "is damaged: its hierarchy " + ("has an unclosed brace" if open_joints else "has no channels")
        )
    if len(offsets) < len(names):
        raise MotionError("is damaged: a joint has no OFFSET")
    offset_table = np.array([offsets[joint] for joint in range(len(names))])
    return *build_rig(names, parents, offset_table, np.tile(IDENTITY, (len(names), 1)), channels), width
