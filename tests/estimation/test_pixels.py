"""What single pixels say, against plain NumPy."""

import numpy as np
import pytest

from poselab_core.body.shapes import reference_body
from poselab_core.datasets.dataset import Dataset
from poselab_core.estimation.proposals import sight
from poselab_core.estimation.segmentation import segment
from poselab_core.estimation.votes import offset_votes
from poselab_core.forest.crops import make_crop
from poselab_core.forest.inference import find_leaves
from poselab_core.forest.model import load_model
from poselab_core.imaging.pictures import picture_at


@pytest.fixture(scope="module")
def view(workshop):
    dataset = Dataset(workshop / "dataset")
    return load_model(workshop / "model.npz").forest, picture_at(dataset.batch(0).pictures, 5), dataset.intrinsics


def test_a_vote_is_its_pixel_plus_the_leafs_offset(view):
    forest, picture, intrinsics = view
    _, _, points, reached = sight(forest, picture, intrinsics, 200)
    stored = forest.leaves.votes[reached.T].astype(float)
    offsets_m, shares = 0.0125 * stored[:, :, :3], stored[:, :, 3] / 127
    weights = shares**2 / (1 + (offsets_m**2).sum(axis=2) / 0.12**2) / reached.size
    cloud = offset_votes(forest.leaves, reached, points).reshape(stored.shape)
    np.testing.assert_allclose(cloud[:, :, :3], points[:, None, :, None] + offsets_m, atol=1e-5)
    np.testing.assert_allclose(cloud[:, :, 3], weights, rtol=1e-4)


def test_a_pixel_gets_the_likeliest_part_and_the_surer_surface_point_of_its_own_cell(view):
    forest, picture, intrinsics = view
    crop = make_crop(picture, intrinsics, forest.cell_m, 0.5, 0.5)
    reached = find_leaves(forest, crop, np.arange(len(crop.x)))
    labels, surface = (each[crop.pixel] for each in segment(forest, picture, intrinsics, reference_body().vertices))
    chances, cells = forest.leaves.parts[reached].sum(axis=0), np.arange(len(crop.x))
    assert (chances[cells, labels] == chances.max(axis=1)).all()
    # Two trees support each other equally, so the surer one wins.
    assert len(reached) == 2
    sureness = forest.leaves.votes[reached, 3, 25]
    surer = forest.leaves.surface[reached[sureness.argmax(axis=0), cells]]
    assert (surface == surer)[sureness[0] != sureness[1]].all()
