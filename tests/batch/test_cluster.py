import subprocess
import sys
import time

import numpy as np
import pytest

from poselab_core.datasets.dataset import Dataset

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two worker processes on loopback."""
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None, processes=True) as local:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address, "--host", "127.0.0.1"]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--local-directory", tmp_path / "dask"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            local.wait_for_workers(2, timeout=120)
            yield local.scheduler_address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_cluster_gives_a_local_runs_arrays_even_when_a_worker_is_killed(poselab, workshop, tmp_path, cluster):
    address, workers = cluster
    train = ["train", workshop / "dataset", "-o", "model.npz", "--preset", "quick", "--pixels", "300"]
    done = poselab(*train, "--scheduler", address, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    with np.load(tmp_path / "model.npz") as remote, np.load(workshop / "model.npz") as local:
        np.testing.assert_equal(dict(remote), dict(local))

    render = ["render", workshop / "poses.npz", "--images", "3000", "--bodies", "paper", "-o"]
    command = [sys.executable, "-m", "poselab_batch", *render, "remote", "--scheduler", address]
    process = subprocess.Popen(command, cwd=tmp_path)
    while not list(tmp_path.glob("remote/shard-*")) and process.poll() is None:
        time.sleep(0.002)
    workers[0].kill()
    assert len(list(tmp_path.glob("remote/shard-*"))) < 12
    assert process.wait(120) == 0
    poselab(*render, "local", cwd=tmp_path)
    assert Dataset(tmp_path / "remote").identity == Dataset(tmp_path / "local").identity
