"""Files as each released format version wrote them. Never regenerate these: add a folder for a new version."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from poselab_core import api
from poselab_core.imaging.pictures import picture_at
from poselab_core.pipeline.recipe import load_recipe
from poselab_core.sampling.inspection import inspection_path, load_inspection


@pytest.fixture(params=sorted((Path(__file__).parent / "stored").iterdir()), ids=lambda path: path.name)
def stored(request, tmp_path):
    folder = shutil.copytree(request.param, tmp_path / "stored")
    return folder, json.loads((folder / "expected.json").read_text())


def test_a_library_opens_whole(stored):
    folder, expected = stored
    library = api.load_library(folder / "poses.npz")
    assert library.type_counts() == expected["type_counts"]
    np.testing.assert_allclose(library.joints[0], expected["first_joints"], atol=1e-4)
    assert load_inspection(inspection_path(folder / "poses.npz")).library_fingerprint == library.fingerprint()


@pytest.mark.parametrize("name", ["dataset", "frames"])
def test_images_open_whole(stored, name):
    folder, expected = stored
    pictures, facts = api.open_images(folder / name).batch(0)
    picture = picture_at(pictures, 0)
    assert [int(values.sum()) for values in picture] == expected["first_image_sums"]
    np.testing.assert_allclose(facts.joints[0], expected["first_image_joints"], atol=1e-4)


@pytest.mark.parametrize("method", ["parts", "offsets", "fit"])
def test_a_model_still_finds_the_joints_of_an_image_it_learned(stored, method):
    folder, expected = stored
    images = api.open_images(folder / "dataset")
    estimator = api.Estimator(api.load_model(folder / "model.npz"), method)
    estimate = estimator.estimate(picture_at(images.batch(0).pictures, 0), images.intrinsics)
    assert np.nanmedian(np.linalg.norm(estimate.points - expected["first_image_joints"], axis=1)) < 0.06


def test_a_recipe_with_every_key_opens(stored):
    recipe = load_recipe(stored[0] / "recipe.toml")
    assert (recipe.resample.count, recipe.render.images, recipe.train.trees) == (24, 2, 1)
