"""The process that does an application's long work: `python -m poselab_core.pipeline.worker FOLDER`.

The application writes `REQUEST` into a fresh folder, reads `EVENTS` as it grows, and cancels by ending the process.
Each event is a line of JSON: `{"progress": [task, done, total]}`, and at last `{"result": ...}` or `{"error": ...}`.
"""

import json
import sys
import time
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from poselab_core.errors import PoseLabError
from poselab_core.pipeline.warm_up import compile_kernels
from poselab_core.pipeline.worker_tasks import TASKS, Task

REQUEST, EVENTS = "request.json", "events.jsonl"

_SECONDS_BETWEEN_EVENTS = 0.05


def unexpected(error: Exception) -> str:
    """What to show for a bug, once its traceback has gone to standard error."""
    return f"PoseLab failed unexpectedly ({type(error).__name__}: {error}); the console has the details"


def serve(folder: Path, tasks: Mapping[str, Task]) -> None:
    """Carry out the folder's request. Every failure becomes an event; a bug's traceback goes to standard error."""
    request = json.loads((folder / REQUEST).read_bytes())
    with (folder / EVENTS).open("a", encoding="utf-8") as events:
        last_task, last_time = "", 0.0

        def emit(**event: Any) -> None:
            events.write(json.dumps(event) + "\n")
            events.flush()

        def progress(task: str, done: int, total: int) -> None:
            nonlocal last_task, last_time
            if task != last_task or time.monotonic() - last_time > _SECONDS_BETWEEN_EVENTS:
                last_task, last_time = task, time.monotonic()
                emit(progress=[task, int(done), int(total)])

        try:
            compile_kernels(folder, progress)
            emit(result=tasks[request["task"]](folder, progress, **request["arguments"]))
        except PoseLabError as error:
            emit(error=str(error))
        except Exception as error:
            traceback.print_exc()
            emit(error=unexpected(error))


if __name__ == "__main__":
    serve(Path(sys.argv[1]), TASKS)
