"""A recipe: the settings of every stage in one TOML file. A stage without a section is skipped."""

import re
import tomllib
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import Field, model_validator

from poselab_core.errors import FileError, PoseLabError
from poselab_core.estimation.settings import DEFAULT_METHOD, Method
from poselab_core.forest.settings import TrainSettings
from poselab_core.imaging.settings import RenderSettings
from poselab_core.mocap.settings import ImportSettings
from poselab_core.sampling.settings import ResampleSettings
from poselab_core.settings import Settings

MAX_RECIPE_BYTES = 2**20

Part = TypeVar("Part", bound=Settings)


def only(kind: type[Part], section: Settings) -> Part:
    """The part of a section that a stage's own settings cover."""
    return kind.parse(section.model_dump(include=set(kind.model_fields)))


class PoseSource(ImportSettings):
    """Where poses come from: exactly one of `mocap`, `library` and `starter`."""

    mocap: tuple[str, ...] = Field((), description="Motion files and folders")
    library: str | None = Field(None, description="A saved pose library")
    starter: Literal["all", "train", "test"] | None = Field(None, description="The starter poses, or a part of them")

    def _choices(self) -> tuple[str, ...]:
        return ("mocap", "library", "starter")

    @model_validator(mode="after")
    def _require_one_source(self) -> Self:
        if sum(bool(getattr(self, name)) for name in self._choices()) != 1:
            raise ValueError(f"give exactly one of {', '.join(self._choices())}")
        return self


class RenderStage(RenderSettings):
    engine: Literal["native", "cycles"] = Field("native", description="PoseLab's rasteriser, or Blender's Cycles")
    scene: str | None = Field(None, description="A .blend whose characters, props and cameras to use")


class EvaluateStage(PoseSource):
    """Poses are rendered by the benchmark preset; `images` are taken as they are."""

    hold_out: tuple[str, ...] = Field((), description="Clips or folders of [poses] to score on, and not to train on")
    images: str | None = Field(None, description="A dataset, or a frames folder with joints.csv")
    method: Method = Field(DEFAULT_METHOD, description="How joints are estimated")

    def _choices(self) -> tuple[str, ...]:
        return (*super()._choices(), "hold_out", "images")


class Recipe(Settings):
    title: str = Field("PoseLab run", description="The report's heading")
    output: str = Field("", description="The folder for all results; by default named after the recipe")
    poses: PoseSource
    resample: ResampleSettings | None = None
    render: RenderStage | None = None
    train: TrainSettings | None = None
    evaluate: EvaluateStage | None = None

    @model_validator(mode="after")
    def _require_earlier_stages(self) -> Self:
        for stage, needed in (("train", "render"), ("evaluate", "train")):
            if getattr(self, stage) and not getattr(self, needed):
                raise ValueError(f"[{stage}] needs a [{needed}] section; an empty one takes the defaults")
        return self


PATH_KEYS = ("mocap", "library", "bone_map", "like", "scene", "images")


def _anchored(section: Settings, folder: Path) -> Settings:
    changes: dict[str, Any] = {}
    for key in PATH_KEYS:
        value = getattr(section, key, None)
        if isinstance(value, str):
            changes[key] = str(folder / Path(value).expanduser())
        elif isinstance(value, tuple):
            changes[key] = tuple(str(folder / Path(each).expanduser()) for each in value)
    return section.model_copy(update=changes)


def _quoted_line(text: str, error: Exception) -> str:
    """The line that a TOML error names, escaped so that a curly quote or a no-break space shows."""
    place = re.search(r"at line (\d+)", str(error))
    lines = text.split("\n")
    return f": {lines[int(place[1]) - 1][:80]!a}" if place else ""


def load_recipe(path: str | Path) -> Recipe:
    """A recipe whose paths, which the file gives relative to itself, are ready to use."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_RECIPE_BYTES:
            raise PoseLabError(f"is over {MAX_RECIPE_BYTES // 2**20} MB, so it is no recipe")
        text = path.read_text(encoding="utf-8-sig")
        values = tomllib.loads(text)
        if not values:
            raise PoseLabError("is empty; a recipe needs at least a [poses] section")
        recipe = Recipe.parse(values)
    except OSError as error:
        raise FileError(path, (error.strerror or "cannot be read").lower()) from error
    except UnicodeDecodeError as error:
        raise FileError(path, "is not UTF-8 text; save it with that encoding") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise FileError(path, f"is not valid TOML: {error}{_quoted_line(text, error)}") from error
    except PoseLabError as error:
        raise FileError(path, str(error)) from error
    changes: dict[str, Any] = {
        name: _anchored(value, path.parent) for name, value in recipe if isinstance(value, Settings)
    }
    changes["output"] = str(path.parent / Path(recipe.output or f"{path.stem}-run").expanduser())
    return recipe.model_copy(update=changes)
