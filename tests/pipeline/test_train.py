import json

import numpy as np
import pytest

from poselab_core.datasets.dataset import Dataset
from poselab_core.errors import FileError
from poselab_core.forest.checkpoints import Checkpoints
from poselab_core.forest.model import load_model
from poselab_core.forest.settings import TrainSettings
from poselab_core.pipeline.tasks import Share
from poselab_core.pipeline.train import train_model, train_to_file
from poselab_core.progress import Cancelled

SETTINGS = TrainSettings(preset="quick", pixels=300)


def arrays_of(path):
    with np.load(path) as archive:
        return dict(archive)


def test_an_interrupted_run_resumes_to_the_same_model(workshop, tmp_path):
    sources, path, seen = [Dataset(workshop / "dataset")], tmp_path / "model.npz", []

    def stop_in_second_tree(task, done, total):
        if done > total / 2 + 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        train_to_file(sources, path, SETTINGS, progress=stop_in_second_tree)
    assert not path.exists()
    train_to_file(sources, path, SETTINGS, workers=1, progress=lambda task, done, total: seen.append(done / total))
    assert min(seen) == 0.5
    np.testing.assert_equal(arrays_of(path), arrays_of(workshop / "model.npz"))
    assert list(tmp_path.iterdir()) == [path]


def test_each_kept_tree_is_read_once_and_a_damaged_one_is_grown_again(workshop, tmp_path, monkeypatch):
    sources, path, reads, load = [Dataset(workshop / "dataset")], tmp_path / "model.npz", [], Checkpoints.load
    monkeypatch.setattr(Checkpoints, "load", lambda kept, number: reads.append(number) or load(kept, number))
    assert not train_to_file(sources, path, SETTINGS, share=Share(1, 2))
    (tree,) = tmp_path.glob("model.npz.trees/*")
    tree.write_bytes(tree.read_bytes()[:5000])
    assert train_to_file(sources, path, SETTINGS)
    assert reads == [0, 1]
    np.testing.assert_equal(arrays_of(path), arrays_of(workshop / "model.npz"))


def test_replacing_the_preset_replaces_its_values_and_keeps_ones_own():
    assert TrainSettings(preset="quick", seed=4).replace(preset="best") == TrainSettings(preset="best", seed=4)


def test_shares_make_the_same_model_and_never_use_another_jobs_trees(workshop, tmp_path):
    sources, path = [Dataset(workshop / "dataset")], tmp_path / "model.npz"
    assert not train_to_file(sources, path, SETTINGS.replace(seed=5), share=Share(1, 2))
    assert not train_to_file(sources, path, SETTINGS, share=Share(2, 2))
    assert train_to_file(sources, path, SETTINGS, share=Share(1, 2))
    np.testing.assert_equal(arrays_of(path), arrays_of(workshop / "model.npz"))
    np.testing.assert_array_equal(train_model(sources, SETTINGS).forest.nodes, load_model(path).forest.nodes)
    with pytest.raises(FileError, match="--overwrite"):
        train_to_file(sources, path, SETTINGS.replace(seed=5))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("nodes", lambda nodes: nodes + (1 << 62), "outside its tree"),
        ("nodes", lambda nodes: nodes & (1 << 40) - 1, "outside its tree"),
        ("leaf_votes", lambda votes: votes[:-1], "wrong type or shape"),
        ("leaf_surface", lambda surface: surface + 9999, "impossible"),
        ("roots", lambda roots: roots * 9, "overlap"),
        ("prior_example_points", lambda points: points[:3], "damaged"),
        ("header", lambda header: np.array(json.dumps(json.loads(str(header)) | {"version": 7})), "format version 7"),
        ("roots", lambda roots: np.array([print], dtype=object), "damaged"),
    ],
)
def test_an_altered_model_is_refused(workshop, tmp_path, name, change, message):
    arrays = arrays_of(workshop / "model.npz")
    np.savez(tmp_path / "model.npz", **arrays | {name: change(arrays[name])})
    with pytest.raises(FileError, match=message):
        load_model(tmp_path / "model.npz")
