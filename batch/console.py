"""Progress and messages, which go to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from poselab_core.progress import Progress


def say(message: str) -> None:
    sys.stderr.write(f"{message}\n")


@contextmanager
def on_first_compile(action: Callable[[], object]) -> Iterator[None]:
    from numba.core import event

    class Listener(event.Listener):
        pending = True

        def on_start(self, _: Any) -> None:
            if self.pending:
                self.pending = False
                action()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A progress callback that draws a bar for each task; in a log it writes a line for each quarter instead."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = (bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeRemainingColumn(elapsed_when_finished=True))
    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        *columns,
        console=console,
        disable=not console.is_terminal,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    current, bar, quarter = None, bars.TaskID(0), -1

    def report(task: str, done: int, total: int) -> None:
        nonlocal current, bar, quarter
        if task != current:
            if current is not None:
                display.update(bar, completed=1, total=1)
            current, bar, quarter = task, display.add_task(task), -1
        display.update(bar, completed=done, total=total)
        if display.disable and 4 * done // max(total, 1) != quarter:
            quarter = 4 * done // max(total, 1)
            say(f"{task}: {done / max(total, 1):.0%}")

    notice = "Compiling kernels for this machine. It takes a minute or so, and happens once."
    with on_first_compile(lambda: say(notice)), display.live if console.is_terminal else nullcontext():
        yield report
        if current is not None:
            display.update(bar, completed=1, total=1)
