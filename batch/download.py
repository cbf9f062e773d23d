"""Fetching subjects of the CMU motion capture database from its own site."""

import http.client
import json
import re
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TypeVar

from filelock import FileLock, Timeout

from poselab_core.errors import FileError, PoseLabError
from poselab_core.progress import Progress, silent
from poselab_core.storage import write_text

CMU_SITE = "https://mocap.cs.cmu.edu"
CMU_TERMS = """\
The CMU Graphics Lab Motion Capture Database (mocap.cs.cmu.edu) is free for use in research. You may include it in
products that you sell, but you may not resell the data directly, even in converted form. If you publish results, CMU
asks for this acknowledgement:

    The data used in this project was obtained from mocap.cs.cmu.edu.
    The database was created with funding from NSF EIA-0196217.
"""
FLOOR_SUBJECTS = (13, 14, 77, 85, 87, 89, 90, 108, 111, 114, 125, 144)
"""Subjects rich in poses of Type III. Those that the benchmark tests on are left out."""

ATTEMPTS = 5
_FIRST_WAIT_S = 1.0
_TIMEOUT_S = 30
_MAX_PAGE_BYTES = 2**22
_MAX_FILE_BYTES = 2**28
"""Ten times the longest trial."""
_WORTH_RETRYING = (408, 416, 429, 500, 502, 503, 504)

Result = TypeVar("Result")


@dataclass
class Download:
    """What became of each file, by name."""

    fetched: list[str] = field(default_factory=list)
    cached: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    """Listed by the site, but not on it."""


class _NotThere(Exception):
    pass


def parse_subjects(text: str) -> list[int]:
    """Subject numbers from text such as `85,113`, `13-16` or `floor`."""
    subjects: list[int] = []
    for part in re.split(r"[,\s]+", text.strip(", ")):
        span = re.fullmatch(r"([0-9]{1,3})(?:-([0-9]{1,3}))?", part)
        if part.lower() == "floor":
            subjects += FLOOR_SUBJECTS
        elif span and 0 < int(span[1]) <= int(span[2] or span[1]):
            subjects += range(int(span[1]), int(span[2] or span[1]) + 1)
        else:
            raise PoseLabError(f"subjects: '{part}' is not a subject number, a range such as 13-16, or 'floor'")
    return list(dict.fromkeys(subjects))


def download_cmu(
    subjects: Sequence[int], folder: Path, *, site: str = CMU_SITE, progress: Progress = silent
) -> Download:
    """Fetch each subject's ASF and AMC files into `folder/NN/`, one at a time, to be kind to the server.

    A file takes its name only when whole, and is then never asked for again. Half a file is continued.
    """
    if not site.startswith(("https://", "http://")):
        raise PoseLabError(f"site: '{site}' must start with https:// or http://")
    site = site.rstrip("/")
    listings: dict[int, list[str]] = {}
    for subject in subjects:
        progress("Listing subjects", len(listings), len(subjects))
        listings[subject] = _list_subject(site, subject, folder)
    if not any(listings.values()):
        raise PoseLabError(f"{site} lists no AMC files for subject {', '.join(map(str, subjects))}")
    progress("Listing subjects", len(subjects), len(subjects))

    result = Download(missing=[f"subject {subject}" for subject, names in listings.items() if not names])
    paths = [folder / f"{subject:02}" / name for subject, names in listings.items() for name in names]
    with _exclusive(folder):
        write_text(folder / "CMU-TERMS.txt", CMU_TERMS)
        for subject, names in listings.items():
            if names:
                write_text(_listing_path(folder, subject), json.dumps(names))
        for done, path in enumerate(paths):
            progress("Downloading", done, len(paths))
            if path.exists():
                result.cached.append(path.name)
                continue
            try:
                _fetch_file(f"{site}/subjects/{path.parent.name}/{path.name}", path)
                result.fetched.append(path.name)
            except _NotThere:
                result.missing.append(path.name)
    if not result.fetched and not result.cached:
        raise PoseLabError(f"{site} has none of the {len(paths)} files that it lists")
    progress("Downloading", len(paths), len(paths))
    return result


@contextmanager
def _exclusive(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".download.lock", timeout=0):
            yield
    except Timeout as error:
        raise FileError(folder, "is being written by another download") from error
    except OSError as error:
        raise FileError(folder, f"cannot be written: {error.strerror}") from error


def _listing_path(folder: Path, subject: int) -> Path:
    return folder / f"{subject:02}" / ".listing.json"


def _list_subject(site: str, subject: int, folder: Path) -> list[str]:
    """The names of a subject's files. Only names of the site's own pattern are taken, so none can leave the folder."""

    def trials(text: bytes) -> list[str]:
        return sorted({name.decode() for name in re.findall(rb"(?<!\d)%02d_\d{2,3}\.amc" % subject, text)})

    def read_page(url: str) -> bytes:
        with _open(url, {}) as response:
            return b"".join(_blocks(response, _MAX_PAGE_BYTES))

    listing = _listing_path(folder, subject)
    names = trials(listing.read_bytes()) if listing.is_file() else []
    try:
        names = names or trials(_with_retries(read_page, f"{site}/search.php?subjectnumber={subject}"))
    except _NotThere:
        return []
    return [f"{subject:02}.asf", *names] if names else []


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
                raise _NotThere from error
            cause = f"{error.code} {error.reason}"
            if error.code not in _WORTH_RETRYING:
                break
        except (ValueError, http.client.InvalidURL) as error:
            raise PoseLabError(f"{url} is not a usable address: {error}") from error
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", None) or error
            if isinstance(cause, ssl.SSLCertVerificationError):
                plain = CMU_SITE.replace("https", "http")
                raise PoseLabError(f"{url}: {cause.verify_message}; --site {plain} does without encryption") from error
    raise PoseLabError(f"{url} cannot be fetched ({cause}); run the same command again to resume")


def _append(file: IO[bytes], block: bytes) -> None:
    """A full disk is not worth retrying, unlike the connection's errors around it."""
    try:
        file.write(block)
        file.flush()
    except OSError as error:
        raise FileError(file.name, f"cannot be written: {error.strerror}") from error


def _fetch_file(url: str, path: Path) -> None:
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
            is_acclaim = re.search(rb"^\s*(:\w|root\s)", start.read(2**14), re.MULTILINE | re.IGNORECASE)
        version.unlink(missing_ok=True)
        if not is_acclaim:
            partial.unlink()
            raise PoseLabError(
                f"{url} sent something other than motion capture; a proxy or login page may be in the way"
            )
        partial.replace(path)
    finally:
        if partial.exists() and not partial.stat().st_size:
            partial.unlink()
