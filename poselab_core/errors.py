"""Failures that are the user's to mend, and so are shown as one message without a traceback."""

from os import PathLike


class PoseLabError(Exception):
    """A request that cannot be carried out; the message says why."""


class FileError(PoseLabError):
    """A file or folder that cannot be used; the message names it and the cause."""

    def __init__(self, path: str | PathLike[str], cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"
