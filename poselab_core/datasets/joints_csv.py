"""`joints.csv`: a row of `frame,joint,x,y,z` in camera metres for each joint that is known."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from poselab_core.datasets.depth_files import DEPTH_SUFFIXES
from poselab_core.errors import FileError
from poselab_core.settings import suggestion
from poselab_core.skeleton.joints import POINT_COUNT, POINT_NAMES
from poselab_core.storage import atomic_write

FILE_NAME = "joints.csv"
COLUMNS = ("frame", "joint", "x", "y", "z")

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
"""What a spreadsheet would evaluate. A leading apostrophe keeps such a cell text, and reading takes it off again."""

_FARTHEST_M = 66
_MISSING = ("", "na", "n/a", "nan", "null", "none")


def write_joints(path: Path, frames: Iterable[tuple[str, np.ndarray]], *, confidence: bool = False) -> None:
    """Write each named frame's (25, 3) points, or (25, 4) with their `confidence`. NaN points get no row."""
    with atomic_write(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", errors="backslashreplace", newline="", write_through=True)
        table = csv.writer(text, lineterminator="\n")
        table.writerow([*COLUMNS, "confidence"] if confidence else COLUMNS)
        for name, points in frames:
            cell = f"'{name}" if _FORMULA.match(name) else name
            # A float32's shortest digits read back to the same number.
            digits = points.astype(np.float32).astype(str).tolist()
            table.writerows([cell, POINT_NAMES[row], *digits[row]] for row in np.flatnonzero(~np.isnan(points[:, 2])))
        text.detach()


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The line number and the five cells of each row below the header, which also shows the delimiter."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            for header_line, line in enumerate(file, 1):  # noqa: B007
                delimiter = max(",;\t|", key=line.count)
                header = [cell.strip(' "').lower() for cell in next(csv.reader([line], delimiter=delimiter), [])]
                if set(COLUMNS) <= set(header):
                    break
            else:
                raise FileError(path, f"has no header with the columns {','.join(COLUMNS)}")
            for name in COLUMNS:
                if header.count(name) > 1:
                    raise FileError(path, f"has two columns named '{name}'")
            places = [header.index(name) for name in COLUMNS]
            table = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
            for row in table:
                number, cells = header_line + table.line_num, [cell.strip() for cell in row]
                if not any(cells) or [cell.lower() for cell in cells] == header:
                    continue
                if len(cells) <= max(places) or any(cells[len(header) :]):
                    raise FileError(path, f"line {number} has {len(cells)} cells, but the header has {len(header)}")
                yield number, [cells[place] for place in places]
    except OSError as error:
        raise FileError(path, (error.strerror or "cannot be read").lower()) from error
    except UnicodeDecodeError as error:
        raise FileError(path, "is not UTF-8 text; save it as CSV UTF-8") from error
    except csv.Error as error:
        raise FileError(path, f"is not a CSV table ({error})") from error


def _metres(path: Path, line: int, cell: str) -> float:
    if cell.lower() in _MISSING:
        return math.nan
    try:
        # No coordinate reaches a thousand metres, so a comma can only be a decimal one.
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise FileError(path, f"line {line}: {cell!r} is not a number of metres") from None
    if abs(value) > _FARTHEST_M:
        raise FileError(path, f"line {line}: {cell} is beyond any depth camera's reach; coordinates must be metres")
    return value


def _loosely(name: str) -> str:
    """A frame's name without its file's suffix, the leading zeros that a spreadsheet drops, or macOS's accents."""
    stem, dot, suffix = name.rpartition(".")
    name = stem if f"{dot}{suffix}".lower() in DEPTH_SUFFIXES else name
    return name.lstrip("0") if name.isdecimal() else unicodedata.normalize("NFC", name.strip())


def read_joints(path: Path, frame_names: Sequence[str]) -> np.ndarray:
    """(N, 25, 3) float32 points of these frames, NaN where the file lists none. Other frames' rows are passed over."""
    frames = {_loosely(name): index for index, name in enumerate(frame_names)}
    if len(frames) < len(frame_names):
        frames = {}
    frames |= {name: index for index, name in enumerate(frame_names)}
    points = np.full((len(frame_names), POINT_COUNT, 3), np.nan, np.float32)
    stranger = None
    for line, (name, joint, *cells) in _rows(path):
        name = name[1:] if name.startswith("'") and _FORMULA.match(name) else name
        known_as = re.sub(r"[\s-]+", "_", joint.lower())
        if known_as not in POINT_NAMES:
            raise FileError(path, f"line {line}: unknown joint {joint!r}; {suggestion(joint, POINT_NAMES)}")
        if not name:
            raise FileError(path, f"line {line} names no frame")
        place = np.array([_metres(path, line, cell) for cell in cells], np.float32)
        frame = frames.get(name, frames.get(_loosely(name)))
        if frame is None:
            stranger = stranger or name
        elif not np.isnan(place).any():
            point = points[frame, POINT_NAMES.index(known_as)]
            if not np.isnan(point[0]) and (point != place).any():
                raise FileError(path, f"line {line} gives '{joint}' of frame '{name}' a second, different position")
            point[:] = place
    if stranger and np.isnan(points).all():
        raise FileError(
            path, f"lists none of the frames: it has '{stranger}', and they are named like '{frame_names[0]}'"
        )
    return points
