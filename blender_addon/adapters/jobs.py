"""Work in another process; `poselab_core.pipeline.worker` is its other end."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, ClassVar

import bpy

from poselab_core.errors import PoseLabError
from poselab_core.pipeline import worker

SCENE = "scene.blend"
_LOG = "log.txt"
_ADDON = Path(__file__).parent.parent
_WHEELS = Path(worker.__file__).parents[2]
"""Where Blender unpacked the core and the libraries that came with it."""


def _command(folder: Path, in_blender: bool) -> list[str]:
    if not in_blender:
        return [sys.executable, "-P", "-m", worker.__name__, str(folder)]
    # The other Blender has no add-on enabled; it finds this one's folder on its path, as a plain package.
    script = f"import importlib; importlib.import_module({_ADDON.name + '.background'!r}).serve_job({str(folder)!r})"
    if not bpy.app.binary_path:
        return [sys.executable, "-P", "-c", script]
    return [
        bpy.app.binary_path,
        "--background",
        "--factory-startup",
        "--python-use-system-env",
        "--python-expr",
        script,
    ]


class Job:
    """A folder for a task's files and, once started, the process that works on them. One runs at a time."""

    running: ClassVar["Job | None"] = None

    def __init__(self, operator: str = "") -> None:
        self.operator = operator
        self.folder = Path(tempfile.mkdtemp(prefix="poselab-"))
        self.status, self.fraction = "Starting", 0.0
        self._process: subprocess.Popen[bytes] | None = None
        self._bytes_read = 0
        self._outcome: dict[str, Any] = {}

    def copy_scene(self) -> None:
        """Give the task the open file as it is now, saved or not."""
        save_copy(self.folder / SCENE)

    def start(self, task: str, *, in_blender: bool = False, **arguments: Any) -> None:
        """`arguments` are JSON values or settings."""
        request = {"task": task, "arguments": arguments}
        text = json.dumps(request, default=lambda settings: settings.model_dump(mode="json", exclude_unset=True))
        (self.folder / worker.REQUEST).write_text(text, encoding="utf-8")
        (self.folder / worker.EVENTS).touch()
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(
                filter(None, [str(_WHEELS), os.environ.get("PYTHONPATH"), str(_ADDON.parent)])
            ),
            # In the artist's own folder, a Blender with no extension enabled might tidy their wheels away.
            "BLENDER_USER_RESOURCES": str(self.folder),
        }
        environment.pop("BLENDER_USER_EXTENSIONS", None)
        with (self.folder / _LOG).open("wb") as log:
            self._process = subprocess.Popen(
                _command(self.folder, in_blender),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                env=environment,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        Job.running = self

    def has_ended(self) -> bool:
        """Catch up with the process, and say whether it is over."""
        ended = self._process is None or self._process.poll() is not None
        with (self.folder / worker.EVENTS).open("rb") as events:
            events.seek(self._bytes_read)
            lines = [line for line in events if line.endswith(b"\n")]
        self._bytes_read += sum(map(len, lines))
        for event in map(json.loads, lines):
            if "progress" in event:
                self.status, done, total = event["progress"]
                self.fraction = done / max(total, 1)
            else:
                self._outcome = event
        return ended or bool(self._outcome)

    def result(self) -> Any:
        """What the task returned, once it has ended."""
        if "result" in self._outcome:
            return self._outcome["result"]
        sys.stderr.write((self.folder / _LOG).read_text(encoding="utf-8", errors="replace"))
        raise PoseLabError(self._outcome.get("error", "the worker process ended early; the console has the details"))

    def stop(self) -> None:
        """End the process. Files are written whole or not at all, so finished shards stay and nothing is half made."""
        if self._process:
            self._process.kill()
            self._process.wait()
        self._outcome = self._outcome or {"stopped": True}

    @property
    def was_stopped(self) -> bool:
        return "stopped" in self._outcome

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)
        if Job.running is self:
            Job.running = None


def save_copy(path: Path) -> None:
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True, check_existing=False)
    except RuntimeError as error:
        raise PoseLabError(f"{path}: cannot be written: {str(error).strip()}") from error
