"""What a training loop needs of `dataset[i]`."""

import numpy as np
import pytest

from poselab_core.datasets.dataset import Dataset


def test_items_stack_into_batches_that_pytorch_can_compute_with(workshop):
    dataset = Dataset(workshop / "dataset")
    items = [dataset[index] for index in (np.int64(700), 3, -1)]
    for name in items[0]:
        assert np.stack([item[name] for item in items]).dtype.name in ("bool", "uint8", "int16", "int32", "float32")
        assert all(item[name].flags.writeable and item[name].flags.c_contiguous for item in items)
    assert dataset.part_names[0] == "background" and len(dataset.part_names) == 32


def test_a_wrong_index_says_what_is_wrong(workshop):
    dataset = Dataset(workshop / "dataset")
    for index in (900, -901):
        with pytest.raises(IndexError, match=f"has 900 images, so there is no image {index}"):
            dataset[index]
    with pytest.raises(TypeError, match="'slice' object cannot be interpreted as an integer"):
        dataset[:2]
