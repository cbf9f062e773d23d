"""Which job wrote outputs that have no header to say so, such as CSV, BVH and pictures."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from poselab_core.errors import FileError
from poselab_core.storage import fingerprint, write_text


def _digest(path: Path) -> str | None:
    """Of a file's bytes, or of a folder's listing. None where there is nothing to lose."""
    if path.is_dir():
        listing = sorted((file.name, file.stat().st_size) for file in path.glob("[!.]*"))
        return fingerprint(listing) if listing else None
    return fingerprint(path.read_bytes()) if path.exists() else None


class Receipt:
    """A hidden file beside the first output. It holds the job, and a digest of each output once that is complete."""

    def __init__(self, outputs: Sequence[Path], job: str) -> None:
        self.path, self.job = outputs[0].with_name(f".{outputs[0].name}.poselab"), job
        self.outputs = {os.path.relpath(output, self.path.parent): output for output in outputs}
        try:
            found = json.loads(self.path.read_bytes())
            self.digests = dict(found["outputs"]) if found["job"] == job else {}
            self.summary = found["summary"] if self.digests else None
        except (OSError, ValueError, KeyError, TypeError):
            self.digests, self.summary = {}, None

    def is_up_to_date(self, overwrite: bool) -> bool:
        """Whether this job has written every output. Anything else in their place is an error, unless `overwrite`."""
        complete = True
        for name, path in self.outputs.items():
            digest, unfinished = _digest(path), self.digests.get(name) == ""
            if digest is None or digest != self.digests.get(name):
                complete = False
                # A folder of this job's may have lost some files; they are simply written again.
                ours = unfinished or (path.is_dir() and name in self.digests)
                if digest and not ours and not overwrite:
                    raise FileError(path, "exists already and is not this command's result; --overwrite replaces it")
        return complete

    def begin(self) -> None:
        self._write(dict.fromkeys(self.outputs, ""), None)

    def finish(self, summary: object) -> None:
        self._write({name: _digest(path) for name, path in self.outputs.items()}, summary)

    def _write(self, digests: dict, summary: object) -> None:
        write_text(self.path, json.dumps({"job": self.job, "outputs": self.digests | digests, "summary": summary}))
