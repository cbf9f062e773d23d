"""Files that are written whole or not at all, say what made them, and hold no code."""

import hashlib
import json
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from lzma import LZMAError
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any
from uuid import uuid4

import numpy as np

from poselab_core.errors import FileError

MAX_UNPACKED_BYTES = 1500 * 2**20
"""Above a library of two million poses, and several times the largest preset's model."""

PARTIAL_SUFFIX = ".poselab-partial"

_DAMAGE = (zipfile.BadZipFile, zlib.error, LZMAError, TokenError, ValueError, EOFError, RuntimeError, MemoryError)
"""What zipfile and NumPy raise on a broken archive."""

Header = dict[str, Any]


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the name `path` only once all of it is on disk."""
    partial = path.with_name(f".{path.name}.{uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise FileError(path, f"cannot be written: {error.strerror}") from error
    finally:
        if partial.exists():
            partial.unlink()


def sweep_partials(folder: Path, pattern: str) -> None:
    """Remove what killed writers left of the files that match `pattern`. Call it once those files are complete."""
    for partial in folder.glob(f".{pattern}.*{PARTIAL_SUFFIX}"):
        partial.unlink(missing_ok=True)


def remove_files(folder: Path, pattern: str) -> None:
    """Remove the files that match `pattern`, whole or half written."""
    for path in folder.glob(pattern):
        path.unlink(missing_ok=True)
    sweep_partials(folder, pattern)


def remove_scratch(folder: Path, pattern: str) -> None:
    """`remove_files`, and then the folder unless something else is in it."""
    remove_files(folder, pattern)
    with suppress(OSError):
        folder.rmdir()


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 atomically."""
    with atomic_write(path) as file:
        file.write(text.encode())


def fingerprint(*things: Any) -> str:
    """A short digest of arrays, bytes and JSON-like values, to tell whether an output is up to date."""
    digest = hashlib.sha256()
    for thing in things:
        if isinstance(thing, np.ndarray):
            digest.update(f"{thing.dtype.str}{thing.shape}".encode())
            digest.update(np.ascontiguousarray(thing).tobytes())
        else:
            digest.update(thing if isinstance(thing, bytes) else json.dumps(thing, sort_keys=True).encode())
    return digest.hexdigest()[:20]


def check_header(path: Path, header: Any, kind: str, version: int) -> None:
    """Refuse a file of another kind, or from a later release."""
    if not isinstance(header, dict) or not isinstance(header.get("version"), int):
        raise FileError(path, f"is not a PoseLab {kind}")
    if header.get("kind") != kind:
        raise FileError(path, f"is a {header.get('kind')}, not a {kind}")
    if header["version"] > version:
        raise FileError(path, f"has format version {header['version']}; this PoseLab reads up to {version}. Upgrade it")


def save_archive(path: Path, header: Header, arrays: Mapping[str, np.ndarray], *, compress: bool = False) -> None:
    """Write an `.npz` whose `header` entry is JSON with at least `kind` and `version`."""
    entries: dict[str, Any] = {"header": np.array(json.dumps(header)), **arrays}
    with atomic_write(path) as file:
        (np.savez_compressed if compress else np.savez)(file, **entries)


@contextmanager
def _open_archive(path: Path, expected: str) -> Iterator[Mapping[str, np.ndarray]]:
    try:
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                raise FileError(path, f"is not a PoseLab {expected}" if file.tell() else "is empty")
            file.seek(0)
            with np.load(file, allow_pickle=False) as archive:
                if archive.zip and sum(entry.file_size for entry in archive.zip.infolist()) > MAX_UNPACKED_BYTES:
                    raise FileError(path, f"unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20} MB")
                if "header" not in archive:
                    raise FileError(path, f"is not a PoseLab {expected}")
                yield archive
    except OSError as error:
        raise FileError(path, (error.strerror or "cannot be read").lower()) from error
    except _DAMAGE as error:
        raise FileError(path, f"is cut off or damaged ({error})") from error


def read_header(path: Path) -> Header:
    """The header of any PoseLab `.npz`, without its arrays."""
    with _open_archive(path, "file") as archive:
        header = json.loads(str(archive["header"]))
    if not isinstance(header, dict):
        raise FileError(path, "is not a PoseLab file")
    return header


def load_archive(path: Path, kind: str, version: int) -> tuple[Header, dict[str, np.ndarray]]:
    """The header and arrays of an `.npz`, with its kind, version and checksums verified."""
    with _open_archive(path, kind) as archive:
        header = json.loads(str(archive["header"]))
        check_header(path, header, kind, version)
        return header, {name: archive[name] for name in archive if name != "header"}


def verify_archive(path: Path) -> None:
    """Read every array, and so check it against its checksum."""
    with _open_archive(path, "file") as archive:
        for name in archive:
            archive[name]
