"""How long calls report progress, and how they are cancelled."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called as `progress(task, done, total)` on the caller's thread. Raising from it cancels the call."""


class Cancelled(Exception):
    """For a progress callback to raise. Finished shards and trees stay on disk for the next run."""


def silent(task: str, done: int, total: int) -> None:
    """The progress callback that reports nothing."""
