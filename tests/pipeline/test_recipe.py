import pytest

from poselab_core.errors import FileError
from poselab_core.pipeline.recipe import load_recipe

RECIPE = '[poses]\nmocap = "clips"\n\n[render]\npreset = "paper"\nimages = 12\n'


@pytest.mark.parametrize("content", [RECIPE.encode(), RECIPE.replace("\n", "\r\n").encode("utf-8-sig")])
def test_paths_are_relative_to_the_recipe_and_keys_win_over_the_preset(tmp_path, content):
    (tmp_path / "yoga.toml").write_bytes(content)
    recipe = load_recipe(tmp_path / "yoga.toml")
    assert recipe.poses.mocap == (str(tmp_path / "clips"),)
    assert recipe.output == str(tmp_path / "yoga-run")
    assert (recipe.render.parts, recipe.render.images, recipe.train) == ("yang20", 12, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RECIPE + "imgaes = 3", "render: unknown key 'imgaes'; did you mean 'images'"),
        (RECIPE + "[trian]", "did you mean 'train'"),
        (RECIPE.replace("paper", "papre"), "did you mean 'paper'"),
        (RECIPE.replace("12", "0"), "render.images: .* greater than or equal to 1"),
        (RECIPE + "[evaluate]\nstarter = 'test'", r"needs a \[train\] section"),
        ("[poses]\nstarter = 'all'\nlibrary = 'a.npz'", "exactly one of"),
        (RECIPE + "[resample]\nweights = {yoga = 20}", "resample.weights: .* a list. PATTERN=FACTOR"),
        (RECIPE + "[train]\n[evaluate]\nimages = 400", "evaluate.images: .* A dataset, or a frames folder"),
        (RECIPE[:14], "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
        (RECIPE + "seed\u00a0= 1", r"not valid TOML.*seed\\xa0= 1"),
        ("", "is empty"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(FileError, match=f"bad.toml: .*{message}"):
        load_recipe(tmp_path / "bad.toml")
