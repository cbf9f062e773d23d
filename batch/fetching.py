"""HTTP requests that are retried, and files that continue where a broken connection left them."""

import http.client
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, TypeVar
from urllib.parse import urlsplit

from poselab_core.errors import FileError, PoseLabError
from poselab_core.storage import write_text

ATTEMPTS = 5
_FIRST_WAIT_S = 1.0
_TIMEOUT_S = 30
_MAX_PAGE_BYTES = 2**22
_MAX_FILE_BYTES = 2**28
"""Ten times the longest of CMU's trials."""
_WORTH_RETRYING = (408, 416, 429, 500, 502, 503, 504)

Result = TypeVar("Result")


class NotThere(Exception):
    """The server has no such file."""


def fetch_page(url: str) -> bytes:
    def read(url: str) -> bytes:
        with _open(url, {}) as response:
            return b"".join(_blocks(response, _MAX_PAGE_BYTES))

    return _with_retries(read, url)


def _open(url: str, headers: dict[str, str]) -> http.client.HTTPResponse:
    request = urllib.request.Request(url, headers={"User-Agent": "PoseLab", **headers})
    return urllib.request.urlopen(request, timeout=_TIMEOUT_S)


def _blocks(response: http.client.HTTPResponse, limit: int) -> Iterator[bytes]:
    size = 0
    while block := response.read1(2**16):
        size += len(block)
        if size > limit:
            raise PoseLabError(f"{response.url} is larger than the limit of {limit // 2**20} MB")
        yield block
    if response.length:
        raise ConnectionError("the connection closed early")


def _with_retries(request: Callable[[str], Result], url: str) -> Result:
    cause: object = None
    for attempt in range(ATTEMPTS):
        if attempt:
            time.sleep(_FIRST_WAIT_S * 2 ** (attempt - 1))
        try:
            return request(url)
        except urllib.error.HTTPError as error:
            error.close()
            if error.code in (404, 410):
                raise NotThere from error
            cause = f"{error.code} {error.reason}"
            if error.code not in _WORTH_RETRYING:
                break
        except (ValueError, http.client.InvalidURL) as error:
            raise PoseLabError(f"{url} is not a usable address: {error}") from error
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", None) or error
            if isinstance(cause, ssl.SSLCertVerificationError):
                plain = f"http://{urlsplit(url).netloc}"
                raise PoseLabError(f"{url}: {cause.verify_message}; --site {plain} does without encryption") from error
    raise PoseLabError(f"{url} cannot be fetched ({cause}); run the same command again to resume")


def _append(file: IO[bytes], block: bytes) -> None:
    """A full disk is not worth retrying, unlike the connection's errors around it."""
    try:
        file.write(block)
        file.flush()
    except OSError as error:
        raise FileError(file.name, f"cannot be written: {error.strerror}") from error


def fetch_file(url: str, path: Path, is_wanted: Callable[[bytes], bool]) -> None:
    """`path` appears once the file is whole, and `is_wanted` accepts its first bytes."""
    partial, version = path.with_name(f".{path.name}.part"), path.with_name(f".{path.name}.version")

    def continue_file(url: str) -> None:
        # If-Range makes the server start afresh if the file has changed since the first half came.
        have = file.tell() if version.exists() else 0
        headers = {"Range": f"bytes={have}-", "If-Range": version.read_text("ascii", "ignore")} if have else {}
        try:
            response = _open(url, headers)
        except urllib.error.HTTPError as error:
            if error.code == 416:  # there is nothing after what we have, so start afresh
                version.unlink(missing_ok=True)
            raise
        with response:
            if response.status != 206:
                file.truncate(0)
                file.seek(0)
            elif not response.headers.get("Content-Range", "").startswith(f"bytes {have}-"):
                version.unlink(missing_ok=True)
                raise ConnectionError("the server sent another part than was asked for")
            if tag := response.headers.get("ETag") or response.headers.get("Last-Modified"):
                write_text(version, tag)
            for block in _blocks(response, _MAX_FILE_BYTES):
                _append(file, block)

    try:
        with partial.open("ab") as file:
            _with_retries(continue_file, url)
        with partial.open("rb") as start:
            wanted = is_wanted(start.read(2**14))
        version.unlink(missing_ok=True)
        if not wanted:
            partial.unlink()
            raise PoseLabError(f"{url} sent something other than the file; a proxy or login page may be in the way")
        partial.replace(path)
    finally:
        if partial.exists() and not partial.stat().st_size:
            partial.unlink()
