"""When a stage may write its output file."""

from pathlib import Path

from poselab_core.errors import FileError
from poselab_core.storage import read_header, verify_archive


def is_up_to_date(path: Path, job: str, overwrite: bool) -> bool:
    """Whether `path` holds the sound result of this very job. Anything else there is an error, unless `overwrite`."""
    if not path.exists():
        return False
    if path.is_dir():
        raise FileError(path, "is a folder; name a file such as poses.npz or model.npz")
    try:
        made_by = read_header(path).get("made_by")
        if isinstance(made_by, dict) and made_by.get("job") == job:
            verify_archive(path)
            return True
        cause = "was made from other inputs or settings"
    except FileError as error:
        cause = error.cause
    if not overwrite:
        raise FileError(path, f"exists already and {cause}; --overwrite replaces it")
    return False
