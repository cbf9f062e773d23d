"""Fetching subjects of the CMU motion capture database from its own site."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from poselab_batch.fetching import NotThere, fetch_file, fetch_page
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


@dataclass
class Download:
    """What became of each file, by name."""

    fetched: list[str] = field(default_factory=list)
    cached: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    """Listed by the site, but not on it."""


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
                fetch_file(f"{site}/subjects/{path.parent.name}/{path.name}", path, _is_acclaim)
                result.fetched.append(path.name)
            except NotThere:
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


def _is_acclaim(start: bytes) -> bool:
    return bool(re.search(rb"^\s*(:\w|root\s)", start, re.MULTILINE | re.IGNORECASE))


def _listing_path(folder: Path, subject: int) -> Path:
    return folder / f"{subject:02}" / ".listing.json"


def _list_subject(site: str, subject: int, folder: Path) -> list[str]:
    """The names of a subject's files. Only names of the site's own pattern are taken, so none can leave the folder."""

    def trials(text: bytes) -> list[str]:
        return sorted({name.decode() for name in re.findall(rb"(?<!\d)%02d_\d{2,3}\.amc" % subject, text)})

    listing = _listing_path(folder, subject)
    names = trials(listing.read_bytes()) if listing.is_file() else []
    try:
        names = names or trials(fetch_page(f"{site}/search.php?subjectnumber={subject}"))
    except NotThere:
        return []
    return [f"{subject:02}.asf", *names] if names else []
