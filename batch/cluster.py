"""Running shards and trees on a dask cluster whose workers see the same folders."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from poselab_core.errors import PoseLabError
from poselab_core.pipeline.tasks import Cluster

_CONNECT_SECONDS = 15


def as_workers_see(path: Path, address: str | None) -> Path:
    """A scheduler's workers have working folders of their own."""
    return path.absolute() if address else path


def _call(task: Callable[[int], Any], number: int) -> Any:
    return task(number)


@contextmanager
def connect(address: str | None) -> Iterator[Cluster | None]:
    """The cluster behind a scheduler, or None without an address."""
    if address is None:
        yield None
        return
    try:
        from dask import delayed
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise PoseLabError("--scheduler needs dask: install PoseLab with its 'cluster' extra") from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PoseLabError(f"{address}: no dask scheduler answers there ({error})") from error

    def run(task: Callable[[int], Any], numbers: Sequence[int]) -> Iterator[Any]:
        # As a node of the graph the job travels once to each worker, and unlike scattered data it outlives them.
        job = delayed(task, traverse=False)
        try:
            for future in as_completed(
                client.compute([delayed(_call)(job, number) for number in numbers]), loop=client.loop
            ):
                yield future.result()
        except KilledWorker as error:
            raise PoseLabError(f"{address}: workers keep dying on one task, perhaps out of memory") from error

    with client:
        yield run
