"""Where the independent pieces of a stage, shards and trees, are run."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from poselab_core.errors import PoseLabError

Cluster = Callable[[Callable[[int], Any], Sequence[int]], Iterator[Any]]
"""Runs a picklable task on other machines for each number, and yields as each one ends."""


class Share(NamedTuple):
    """The part of a stage that one of several separate processes takes: `--shard 2/8`."""

    number: int = 1
    of: int = 1

    @classmethod
    def parse(cls, text: str) -> "Share":
        number, _, of = text.partition("/")
        if not (number.isdecimal() and of.isdecimal() and 1 <= int(number) <= int(of)):
            raise PoseLabError(f"shard '{text}' must be I/N with I from 1 to N, such as 2/8")
        return cls(int(number), int(of))

    def take(self, tasks: Sequence[int]) -> list[int]:
        return [task for task in tasks if task % self.of == self.number - 1]


WHOLE = Share()
