"""Clocks, and the row that every benchmark reports."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    poselab: str
    peer: str = ""
    ratio: str = ""


class Cost(NamedTuple):
    seconds: float
    peak_gb: float
    output: str


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The shortest wall-clock time of some repeats."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


# A child inherits its parent's peak memory, so the measured process is started from a small one.
_WAIT = "import os, sys; _, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.executable, sys.argv[1:]), 0);"
_WAIT += "print(usage.ru_maxrss); sys.exit(status != 0)"


def python(*arguments: str | int | Path) -> Cost:
    """Wall-clock time and peak resident memory of a fresh Python process."""
    start = time.perf_counter()
    command = [sys.executable, "-S", "-c", _WAIT, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    elapsed = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(done.stderr)
    output, _, peak = done.stdout.rstrip().rpartition("\n")
    return Cost(elapsed, int(peak) * (1 if os.uname().sysname == "Darwin" else 1024) / 1e9, output)


def command(*arguments: str | int | Path) -> Cost:
    """The same for the `poselab` command."""
    return python("-m", "poselab_batch", *arguments)
