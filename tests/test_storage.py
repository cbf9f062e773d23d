import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from poselab_core import storage
from poselab_core.errors import FileError
from poselab_core.poses.library import load_library, save_library


@pytest.fixture(scope="module")
def original(workshop, tmp_path_factory):
    path = tmp_path_factory.mktemp("storage") / "poses.npz"
    save_library(load_library(workshop / "poses.npz").select(slice(2)), path)
    return path


@given(st.integers(0, 2**31))
def test_a_changed_or_cut_file_is_refused_or_reads_the_same(original, seed):
    random, path = np.random.default_rng(seed), original.with_name("changed.npz")
    for _ in range(15):
        content = np.fromfile(original, np.uint8)
        content[random.integers(len(content), size=random.integers(1, 3))] = random.integers(256)
        content[: random.integers(len(content)) if random.random() < 0.1 else None].tofile(path)
        try:
            assert load_library(path).fingerprint() == load_library(original).fingerprint()
        except FileError as error:
            assert error.path == path


def test_an_archive_that_unpacks_past_the_limit_is_refused_unread(original, monkeypatch):
    monkeypatch.setattr(storage, "MAX_UNPACKED_BYTES", 2**20)
    path = original.with_name("bomb.npz")
    np.savez_compressed(path, header=np.zeros(2**21, np.uint8))
    with pytest.raises(FileError, match="limit of 1 MB"):
        load_library(path)


def test_an_array_that_claims_a_huge_shape_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive, archive.open("header.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (2**45,)})
    with pytest.raises(FileError, match="damaged"):
        load_library(tmp_path / "huge.npz")


def test_a_failed_write_keeps_the_old_file(tmp_path):
    storage.write_text(tmp_path / "notes.txt", "old")
    with pytest.raises(ZeroDivisionError), storage.atomic_write(tmp_path / "notes.txt") as file:
        file.write(b"new" * (1 // 0))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
